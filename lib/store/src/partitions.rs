//! The rules' side of the store: who owns a partition, its book, and the one commit that moves
//! both.

use market::{Address, CardState, Context, Sale, time::Timestamp};

use crate::{
    Confirmation, Parked, Result, RoutedAlert, Store, StoreError, book, book::BookRow,
    connect::Durability, outbox, parked, sales, sql::from_json,
};

/// A partition as its new owner finds it.
pub struct OwnedPartition {
    pub progress: Progress,
    pub context: Context,
    pub book: Vec<(Address, CardState)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub partition: u32,
    pub epoch: i64,
    pub next_offset: i64,
}

/// Everything that follows from a run of records. It is stored whole or not at all.
#[derive(Default)]
pub struct Batch {
    /// Each with its new context, if that changed.
    pub progress: Vec<(Progress, Option<String>)>,
    pub sales: Vec<(Address, Timestamp, Sale)>,
    pub prices: Vec<(Address, Timestamp, market::Usdc)>,
    pub alerts: Vec<RoutedAlert>,
    pub parked: Vec<Parked>,
    pub(crate) confirmation: Confirmation,
    changed: Vec<BookRow>,
    forgotten: Vec<Address>,
}

impl Batch {
    /// Sets a card's state, or forgets the card. Once per card and batch.
    pub fn put_card(&mut self, partition: u32, mint: Address, state: Option<&CardState>) {
        let Some(state) = state else {
            return self.forgotten.push(mint);
        };
        self.changed.push(BookRow::new(mint, partition, state));
    }
}

impl Store {
    /// Takes a partition over. From here on its previous owner can commit nothing.
    /// Offsets belong to one `stream`, so on another one reading starts from the beginning.
    pub async fn claim(&self, stream: &str, partition: u32) -> Result<OwnedPartition> {
        let mut transaction = self.begin(Durability::Derived).await?;
        let (epoch, next_offset, context): (i64, i64, String) = sqlx::query_as(
            "INSERT INTO partitions (part, epoch, stream, next_offset, context) VALUES ($1, 1, \
             $2, 0, '{}')
             ON CONFLICT (part) DO UPDATE SET epoch = partitions.epoch + 1, stream = \
             excluded.stream,
                 next_offset = CASE WHEN partitions.stream = excluded.stream THEN \
             partitions.next_offset ELSE 0 END
             RETURNING epoch, next_offset, context",
        )
        .bind(i64::from(partition))
        .bind(stream)
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        let context = from_json(&context, format_args!("context of partition {partition}"))?;
        let book = self.partition_book(partition).await?;
        Ok(OwnedPartition {
            progress: Progress {
                partition,
                epoch,
                next_offset,
            },
            context,
            book,
        })
    }

    pub async fn commit(&self, batch: &Batch) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        for (progress, context) in &batch.progress {
            let moved = sqlx::query(
                "UPDATE partitions SET next_offset = $1, context = COALESCE($2, context) WHERE \
                 part = $3 AND epoch = $4",
            )
            .bind(progress.next_offset)
            .bind(context.clone())
            .bind(i64::from(progress.partition))
            .bind(progress.epoch)
            .execute(&mut *transaction)
            .await?;
            if moved.rows_affected() == 0 {
                return Err(StoreError::Fenced(progress.partition));
            }
        }
        book::write(&mut transaction, &batch.changed, &batch.forgotten).await?;
        sales::insert(&mut transaction, &batch.sales).await?;
        sales::insert_prices(&mut transaction, &batch.prices).await?;
        outbox::enqueue(&mut transaction, &batch.alerts).await?;
        parked::insert(&mut transaction, &batch.parked).await?;
        if batch.alerts.is_empty() {
            return Ok(transaction.commit().await?);
        }
        self.commit_then_wake(transaction, || batch.confirmation.confirm())
            .await
    }

    /// Where the rules will read next in each partition.
    pub async fn offsets(&self) -> Result<Vec<(i64, i64)>> {
        Ok(sqlx::query_as("SELECT part, next_offset FROM partitions")
            .fetch_all(&self.reader)
            .await?)
    }

    /// [`Self::context`] for every partition that has been claimed.
    pub async fn contexts(&self) -> Result<Vec<Context>> {
        let rows: Vec<String> = sqlx::query_scalar("SELECT context FROM partitions")
            .fetch_all(&self.reader)
            .await?;
        rows.iter().map(|json| from_json(json, "context")).collect()
    }

    /// What holds for every card, as far as the first partition has read the log.
    pub async fn context(&self) -> Result<Context> {
        let select = sqlx::query_scalar("SELECT context FROM partitions WHERE part = 0");
        let json: Option<String> = select.fetch_optional(&self.reader).await?;
        match json {
            Some(json) => from_json(&json, "context of partition 0"),
            None => Ok(Context::default()),
        }
    }
}
