//! How far each source has been read.

use market::time::Timestamp;
use serde::Deserialize;
use sqlx::FromRow;

use crate::{
    Result, Store,
    handle::Durability,
    sql::{Query, timestamp},
};

pub enum CursorName {
    /// One of GrailSwap's feeds, under a name that changes with the key and the filters.
    Feed(String),
    /// The crawl of every card.
    Catalogue,
    /// The crawl of every listing.
    FullCrawl,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cursor {
    /// Where the source goes on, in its own terms.
    pub position: Option<String>,
    /// When a feed was last read, when the catalogue's crawl finished, or when the last full crawl
    /// began.
    pub at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct ChainProgress {
    /// The newest confirmed slot up to which the book was whole.
    pub slot: u64,
    /// Counts new and repriced listings.
    pub asks: u64,
    /// Every sale before this slot is recorded. Without it, `slot` says that too.
    pub sales_slot: Option<u64>,
}

impl CursorName {
    fn key(&self) -> &str {
        match self {
            Self::Feed(name) => name,
            Self::Catalogue => "catalogue",
            Self::FullCrawl => "full crawl",
        }
    }
}

impl Store {
    /// An empty cursor, if the source has never been read.
    pub async fn cursor(&self, name: &CursorName) -> Result<Cursor> {
        let select = sqlx::query_as("SELECT position, read_at FROM source_cursors WHERE name = $1");
        let row: Option<(Option<String>, Option<i64>)> =
            select.bind(name.key()).fetch_optional(&self.reader).await?;
        let (position, read_at) = row.unwrap_or_default();
        Ok(Cursor {
            position,
            at: read_at.map(timestamp),
        })
    }

    /// Returns once it is on disk.
    pub async fn save_cursor(&self, name: &CursorName, cursor: &Cursor) -> Result<()> {
        self.write(Durability::Synced, upsert_cursor(name, cursor))
            .await?;
        Ok(())
    }

    pub async fn chain_progress(&self) -> Result<Option<ChainProgress>> {
        #[derive(FromRow)]
        struct Row {
            slot: i64,
            asks: i64,
            sales_slot: Option<i64>,
        }
        let select = sqlx::query_as("SELECT slot, asks, sales_slot FROM chain_progress");
        let row: Option<Row> = select.fetch_optional(&self.reader).await?;
        Ok(row.map(|row| ChainProgress {
            slot: row.slot.cast_unsigned(),
            asks: row.asks.cast_unsigned(),
            sales_slot: row.sales_slot.map(i64::cast_unsigned),
        }))
    }

    pub async fn save_chain_progress(&self, progress: ChainProgress) -> Result<()> {
        self.write(Durability::Derived, upsert_chain_progress(progress))
            .await?;
        Ok(())
    }
}

pub(crate) fn upsert_cursor(name: &CursorName, cursor: &Cursor) -> Query<'static> {
    let upsert = "INSERT INTO source_cursors (name, position, read_at) VALUES ($1, $2, $3)
        ON CONFLICT (name) DO UPDATE SET position = excluded.position, read_at = excluded.read_at";
    sqlx::query(upsert)
        .bind(name.key())
        .bind(cursor.position.clone())
        .bind(cursor.at.map(Timestamp::as_microsecond))
}

pub(crate) fn upsert_chain_progress(progress: ChainProgress) -> Query<'static> {
    let upsert = "INSERT INTO chain_progress (id, slot, asks, sales_slot) VALUES (1, $1, $2, $3)
        ON CONFLICT (id) DO UPDATE
        SET slot = excluded.slot, asks = excluded.asks, sales_slot = excluded.sales_slot";
    sqlx::query(upsert)
        .bind(progress.slot.cast_signed())
        .bind(progress.asks.cast_signed())
        .bind(progress.sales_slot.map(u64::cast_signed))
}
