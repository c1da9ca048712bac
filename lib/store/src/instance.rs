//! The one row about the installation as a whole.

use market::time::Timestamp;

use crate::{
    Result, Store,
    handle::Durability,
    sql::{Query, timestamp},
};

impl Store {
    /// Succeeds if the database takes a write now. Only a real one shows a full disk.
    pub async fn check(&self) -> Result<()> {
        self.write(Durability::Derived, probe()).await?;
        Ok(())
    }

    /// The latest time of day that has been noted.
    pub async fn latest_time(&self) -> Result<Option<Timestamp>> {
        let select = sqlx::query_scalar("SELECT MAX(latest_time) FROM instance");
        let latest: Option<i64> = select.fetch_one(&self.reader).await?;
        Ok(latest.map(timestamp))
    }

    pub async fn save_latest_time(&self, now: Timestamp) -> Result<()> {
        self.write(Durability::Synced, upsert_latest_time(now))
            .await?;
        Ok(())
    }

    /// Whether a feed has lost events, which a crawl of the listings must make up for.
    pub async fn is_recrawl_wanted(&self) -> Result<bool> {
        let select = sqlx::query("SELECT 1 FROM instance WHERE recrawl_wanted = 1");
        Ok(select.fetch_optional(&self.reader).await?.is_some())
    }

    pub async fn set_recrawl_wanted(&self, is_wanted: bool) -> Result<()> {
        self.write(Durability::Synced, upsert_recrawl_wanted(is_wanted))
            .await?;
        Ok(())
    }
}

/// A write that means nothing. It also locks the row, so transactions that begin with it take
/// turns.
pub(crate) fn probe() -> Query<'static> {
    let upsert = "INSERT INTO instance (id, probed_at) VALUES (1, $1)
        ON CONFLICT (id) DO UPDATE SET probed_at = excluded.probed_at";
    sqlx::query(upsert).bind(Timestamp::now().as_microsecond())
}

pub(crate) fn upsert_latest_time(now: Timestamp) -> Query<'static> {
    let upsert = "INSERT INTO instance (id, latest_time) VALUES (1, $1)
        ON CONFLICT (id) DO UPDATE SET latest_time = excluded.latest_time";
    sqlx::query(upsert).bind(now.as_microsecond())
}

pub(crate) fn upsert_recrawl_wanted(is_wanted: bool) -> Query<'static> {
    let upsert = "INSERT INTO instance (id, recrawl_wanted) VALUES (1, $1)
        ON CONFLICT (id) DO UPDATE SET recrawl_wanted = excluded.recrawl_wanted";
    sqlx::query(upsert).bind(i64::from(is_wanted))
}
