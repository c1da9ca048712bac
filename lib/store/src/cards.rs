//! The catalogue: the facts of every card that Collector Crypt has shown us.

use std::collections::HashMap;

use market::{Address, Card};
use sqlx::{AnyConnection, Connection};

use crate::{
    Database, Result, Store,
    connect::connect_to_existing,
    handle::Durability,
    sql::{for_rows, keyed, select_for, to_json},
};

const SLICE: usize = 32;
const SLICES_PER_CHECKPOINT: usize = 4;

impl Store {
    /// No mint may appear twice.
    pub async fn save_cards(&self, cards: &[(Address, Card)]) -> Result<()> {
        let upsert = "INSERT INTO cards (mint, facts)
            VALUES {rows}
            ON CONFLICT (mint) DO UPDATE SET facts = excluded.facts";
        // In slices, so that a live event never waits long for the writer.
        for (index, slice) in cards.chunks(SLICE).enumerate() {
            let mut transaction = self.begin(Durability::Derived).await?;
            for_rows(&mut transaction, upsert, 2, slice, |query, (mint, card)| {
                query.bind(mint.to_string()).bind(to_json(card))
            })
            .await?;
            transaction.commit().await?;
            if (index + 1) % SLICES_PER_CHECKPOINT == 0 {
                self.checkpoint_aside().await?;
            }
        }
        Ok(())
    }

    pub async fn cards(&self, mints: &[Address]) -> Result<HashMap<Address, Card>> {
        let select = "SELECT mint, facts FROM cards WHERE mint IN ({rows})";
        let rows = select_for(&self.reader, select, mints).await?;
        rows.into_iter().map(keyed).collect()
    }

    /// The next page of the whole catalogue.
    pub async fn cards_after(&self, last: Option<Address>) -> Result<Vec<(Address, Card)>> {
        let mut connection = self.reader.acquire().await?;
        page_after(&mut connection, last).await
    }
}

/// Reads the catalogue of a database that must stay as it is, since an older release may still be
/// running on it. Every release has the same table of cards.
pub struct CatalogueReader {
    connection: AnyConnection,
    last: Option<Address>,
}

impl CatalogueReader {
    /// Nothing if no run has set the database up.
    pub async fn open(database: &Database) -> Result<Option<Self>> {
        let Some(mut connection) = connect_to_existing(database).await? else {
            return Ok(None);
        };
        let find_table = match database {
            Database::Sqlite(_) => "SELECT 1 FROM sqlite_master WHERE name = 'cards'",
            Database::Postgres(_) => "SELECT 1 WHERE to_regclass('cards') IS NOT NULL",
        };
        let table = sqlx::query(find_table)
            .fetch_optional(&mut connection)
            .await?;
        if table.is_none() {
            connection.close().await?;
            return Ok(None);
        }
        Ok(Some(Self {
            connection,
            last: None,
        }))
    }

    /// Nothing after the last page.
    pub async fn next_page(&mut self) -> Result<Option<Vec<(Address, Card)>>> {
        let page = page_after(&mut self.connection, self.last).await?;
        let Some((last, _)) = page.last() else {
            return Ok(None);
        };
        self.last = Some(*last);
        Ok(Some(page))
    }

    /// Lets SQLite remove the files that it keeps beside an open database.
    pub async fn close(self) -> Result<()> {
        Ok(self.connection.close().await?)
    }
}

async fn page_after(
    connection: &mut AnyConnection,
    last: Option<Address>,
) -> Result<Vec<(Address, Card)>> {
    let select = "SELECT mint, facts FROM cards
        WHERE mint > $1
        ORDER BY mint
        LIMIT 1000";
    let last = last.map(|mint| mint.to_string()).unwrap_or_default();
    let query = sqlx::query_as(select).bind(last);
    let rows = query.fetch_all(connection).await?;
    rows.into_iter().map(keyed).collect()
}
