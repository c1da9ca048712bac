//! The rules' side of the store: who owns a partition, its book, and the one commit that moves
//! both.

use market::{Address, CardState, Context, Sale, time::Timestamp};
use sqlx::AnyConnection;

use crate::{
    DeliveryKey, Outcome, Parked, Result, RoutedAlert, Store, StoreError, book,
    book::BookRow,
    deliveries::{self, Settlement},
    handle::Durability,
    outbox,
    outbox::FirstAttempts,
    parked, sales,
    sql::{from_json, to_json},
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
    pub progress: Vec<(Progress, Option<Context>)>,
    pub sales: Vec<(Address, Timestamp, Sale)>,
    pub prices: Vec<(Address, Timestamp, market::Usdc)>,
    pub alerts: Vec<RoutedAlert>,
    /// The deliveries of those alerts that have had an attempt, with its outcome if that is in.
    pub first_attempts: FirstAttempts,
    /// The outcomes that an earlier batch had to leave open.
    pub late_outcomes: Vec<(DeliveryKey, Outcome)>,
    pub parked: Vec<Parked>,
    changed: Vec<BookRow>,
    forgotten: Vec<Address>,
}

impl Batch {
    /// Sets a card's state, or forgets the card. Once for each card and batch. `wallets` are the
    /// user's, whose bids do not count as the card's best.
    pub fn put_card(
        &mut self,
        partition: u32,
        mint: Address,
        state: Option<&CardState>,
        wallets: &[Address],
    ) {
        match state {
            Some(state) => self
                .changed
                .push(BookRow::new(mint, partition, state, wallets)),
            None => self.forgotten.push(mint),
        }
    }

    fn count_outcomes(&self) {
        for (key, outcome) in &self.first_attempts {
            if let Some(outcome) = outcome {
                outcome.count(&key.channel);
            }
        }
        for (key, outcome) in &self.late_outcomes {
            outcome.count(&key.channel);
        }
    }
}

#[derive(sqlx::FromRow)]
struct PartitionRow {
    epoch: i64,
    next_offset: i64,
    context: String,
}

/// Fails if the partition has a newer owner.
async fn advance(
    connection: &mut AnyConnection,
    progress: Progress,
    context: Option<&Context>,
) -> Result<()> {
    let update = "UPDATE partitions
        SET next_offset = $1, context = COALESCE($2, context)
        WHERE part = $3 AND epoch = $4";
    let update = sqlx::query(update)
        .bind(progress.next_offset)
        .bind(context.map(to_json))
        .bind(i64::from(progress.partition))
        .bind(progress.epoch);
    let changed = update.execute(connection).await?.rows_affected();
    if changed == 0 {
        return Err(StoreError::Fenced(progress.partition));
    }
    Ok(())
}

impl Store {
    /// Takes a partition over. From here on its previous owner can commit nothing.
    /// Offsets belong to one `stream`, so on another one reading starts from the beginning.
    pub async fn claim(&self, stream: &str, partition: u32) -> Result<OwnedPartition> {
        let mut transaction = self.begin(Durability::Derived).await?;
        let upsert = "INSERT INTO partitions (part, epoch, stream, next_offset, context)
            VALUES ($1, 1, $2, 0, '{}')
            ON CONFLICT (part) DO UPDATE
            SET epoch = partitions.epoch + 1,
                stream = excluded.stream,
                next_offset = CASE
                    WHEN partitions.stream = excluded.stream THEN partitions.next_offset
                    ELSE 0
                END
            RETURNING epoch, next_offset, context";
        let query = sqlx::query_as(upsert)
            .bind(i64::from(partition))
            .bind(stream);
        let row: PartitionRow = query.fetch_one(&mut *transaction).await?;
        transaction.commit().await?;

        let progress = Progress {
            partition,
            epoch: row.epoch,
            next_offset: row.next_offset,
        };
        let context = from_json(
            &row.context,
            format_args!("context of partition {partition}"),
        )?;
        let book = self.partition_book(partition).await?;
        Ok(OwnedPartition {
            progress,
            context,
            book,
        })
    }

    /// Stores a batch in one transaction. Fails if one of its partitions has a newer owner.
    pub async fn commit(&self, batch: &Batch) -> Result<()> {
        let mut late = Vec::new();
        for (DeliveryKey { alert_id, channel }, outcome) in &batch.late_outcomes {
            late.push(Settlement {
                alert_id,
                channel,
                outcome,
            });
        }

        let mut transaction = self.begin(Durability::Derived).await?;
        for (progress, context) in &batch.progress {
            advance(&mut transaction, *progress, context.as_ref()).await?;
        }
        book::write(&mut transaction, &batch.changed, &batch.forgotten).await?;
        sales::insert(&mut transaction, &batch.sales).await?;
        sales::insert_prices(&mut transaction, &batch.prices).await?;
        outbox::enqueue_attempted(&mut transaction, &batch.alerts, &batch.first_attempts).await?;
        deliveries::settle(&mut transaction, &late).await?;
        parked::insert(&mut transaction, &batch.parked).await?;
        if batch.alerts.is_empty() && late.is_empty() {
            transaction.commit().await?;
        } else {
            self.commit_and_wake(transaction).await?;
        }
        batch.count_outcomes();
        Ok(())
    }

    /// Where the rules will read next in each partition.
    pub async fn offsets(&self) -> Result<Vec<(i64, i64)>> {
        let query = sqlx::query_as("SELECT part, next_offset FROM partitions");
        Ok(query.fetch_all(&self.reader).await?)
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
