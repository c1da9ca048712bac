//! The rules' side of the store: who owns a partition, its book, and the one commit that moves both.

use market::{Address, CardState};

use crate::{
    Parked, Result, RoutedAlert, Store, StoreError,
    connect::Durability,
    outbox, parked,
    sql::{corrupt, for_rows, from_json, to_json},
};

/// A partition as its new owner finds it.
pub struct Claim {
    pub progress: Progress,
    pub book: Vec<(Address, CardState)>,
}

#[derive(Clone, Debug)]
pub struct Progress {
    pub partition: u32,
    pub epoch: i64,
    pub next_offset: i64,
    /// What the engine has learnt from broadcasts, as JSON.
    pub context: String,
}

/// Everything that follows from a run of records. It is stored whole or not at all.
#[derive(Default)]
pub struct Batch {
    pub progress: Vec<Progress>,
    pub alerts: Vec<RoutedAlert>,
    pub parked: Vec<Parked>,
    changed: Vec<BookRow>,
    forgotten: Vec<Address>,
}

struct BookRow {
    mint: Address,
    partition: u32,
    ask: Option<i64>,
    state: String,
}

impl Batch {
    /// Sets a card's state, or forgets the card. Once per card and batch.
    pub fn put_card(&mut self, partition: u32, mint: Address, state: Option<&CardState>) {
        let Some(state) = state else { return self.forgotten.push(mint) };
        let ask = state.best_ask().and_then(|listing| listing.price);
        let ask = ask.map(|price| price.micro().try_into().unwrap_or(i64::MAX));
        self.changed.push(BookRow { mint, partition, ask, state: to_json(state) });
    }
}

impl Store {
    /// Takes a partition over. From here on its previous owner can commit nothing.
    /// Offsets belong to one `stream`, so on another one reading starts from the beginning.
    pub async fn claim(&self, stream: &str, partition: u32) -> Result<Claim> {
        let mut transaction = self.begin(Durability::Derived).await?;
        let (epoch, next_offset, context) = sqlx::query_as(
            "INSERT INTO partitions (part, epoch, stream, next_offset, context) VALUES ($1, 1, $2, 0, '{}')
             ON CONFLICT (part) DO UPDATE SET epoch = partitions.epoch + 1, stream = excluded.stream,
                 next_offset = CASE WHEN partitions.stream = excluded.stream THEN partitions.next_offset ELSE 0 END
             RETURNING epoch, next_offset, context",
        )
        .bind(i64::from(partition))
        .bind(stream)
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        let rows = sqlx::query_as("SELECT mint, state FROM book WHERE part = $1").bind(i64::from(partition));
        let book = parse_book(rows.fetch_all(&self.reader).await?)?;
        Ok(Claim { progress: Progress { partition, epoch, next_offset, context }, book })
    }

    pub async fn commit(&self, batch: &Batch) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        for progress in &batch.progress {
            let moved =
                sqlx::query("UPDATE partitions SET next_offset = $1, context = $2 WHERE part = $3 AND epoch = $4")
                    .bind(progress.next_offset)
                    .bind(progress.context.as_str())
                    .bind(i64::from(progress.partition))
                    .bind(progress.epoch)
                    .execute(&mut *transaction)
                    .await?;
            if moved.rows_affected() == 0 {
                return Err(StoreError::Fenced(progress.partition));
            }
        }
        let upsert = "INSERT INTO book (mint, part, ask, state) VALUES {rows}
                      ON CONFLICT (mint) DO UPDATE SET ask = excluded.ask, state = excluded.state";
        for_rows(&mut transaction, upsert, 4, &batch.changed, |query, row| {
            query.bind(row.mint.to_string()).bind(i64::from(row.partition)).bind(row.ask).bind(row.state.as_str())
        })
        .await?;
        let delete = "DELETE FROM book WHERE mint IN ({rows})";
        for_rows(&mut transaction, delete, 1, &batch.forgotten, |query, mint| query.bind(mint.to_string())).await?;
        outbox::enqueue(&mut transaction, &batch.alerts).await?;
        parked::insert(&mut transaction, &batch.parked).await?;
        transaction.commit().await?;
        if !batch.alerts.is_empty() {
            self.outbox_changed.send_replace(());
        }
        Ok(())
    }

    pub async fn card_state(&self, mint: Address) -> Result<Option<CardState>> {
        let rows = sqlx::query_as("SELECT mint, state FROM book WHERE mint = $1").bind(mint.to_string());
        Ok(parse_book(rows.fetch_all(&self.reader).await?)?.pop().map(|(_, state)| state))
    }

    /// Every card with an open ask.
    pub async fn listed_cards(&self) -> Result<Vec<(Address, CardState)>> {
        parse_book(sqlx::query_as("SELECT mint, state FROM book WHERE ask IS NOT NULL").fetch_all(&self.reader).await?)
    }

    pub async fn count_listed(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT COUNT(*) FROM book WHERE ask IS NOT NULL").fetch_one(&self.reader).await?)
    }
}

fn parse_book(rows: Vec<(String, String)>) -> Result<Vec<(Address, CardState)>> {
    let parse = |(mint, state): (String, String)| {
        let what = format_args!("book entry {mint}");
        Ok((mint.parse().map_err(|cause| corrupt(what, cause))?, from_json(&state, what)?))
    };
    rows.into_iter().map(parse).collect()
}
