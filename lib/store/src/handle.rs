//! The handle that every query goes through: transactions, and waking whoever waits on the outbox.

use std::time::Duration;

use sqlx::{Any, AnyPool, AssertSqlSafe, Executor, Transaction, postgres::PgListener};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{Database, Result, sql::Query};

const OUTBOX_CHANNEL: &str = "slabscout_outbox";

#[derive(Clone)]
pub struct Store {
    pub(crate) database: Database,
    /// SQLite has one writer. A pool of one queues ours fairly, where its busy handler would
    /// sleep.
    pub(crate) writer: AnyPool,
    pub(crate) reader: AnyPool,
    pub(crate) outbox_changed: watch::Sender<()>,
}

/// Whether a commit waits for the disk. On Postgres each one does, since other processes act on it
/// at once.
#[derive(Clone, Copy)]
pub(crate) enum Durability {
    /// For what we acknowledge to others.
    Synced,
    /// For what can be derived again from the log. It survives a crash, and a power cut only rolls
    /// it back whole.
    Derived,
}

impl Store {
    /// Closing the last connection folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.reader.close().await;
        self.writer.close().await;
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.database, Database::Sqlite(_))
    }

    /// SQL to put before a write.
    pub(crate) fn durability_setting(&self, durability: Durability) -> &'static str {
        match durability {
            _ if !self.is_sqlite() => "",
            Durability::Synced => "PRAGMA synchronous = FULL;",
            Durability::Derived => "PRAGMA synchronous = NORMAL;",
        }
    }

    pub(crate) async fn begin(&self, durability: Durability) -> Result<Transaction<'static, Any>> {
        let setting = self.durability_setting(durability);
        let begin = if self.is_sqlite() {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        };
        Ok(self
            .writer
            .begin_with(AssertSqlSafe(format!("{setting}{begin}")))
            .await?)
    }

    /// Folds SQLite's write-ahead log into its file, without the writer. Bulk writes call it, or
    /// the writer would do so for them, while a live event waits to be synced.
    pub(crate) async fn checkpoint_aside(&self) -> Result<()> {
        if self.is_sqlite() {
            self.reader
                .execute("PRAGMA wal_checkpoint(PASSIVE)")
                .await?;
        }
        Ok(())
    }

    /// Runs one statement by itself, and returns how many rows it changed.
    pub(crate) async fn write(&self, durability: Durability, query: Query<'_>) -> Result<u64> {
        let mut transaction = self.begin(durability).await?;
        let changed = query.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(changed)
    }

    /// Commits, and wakes whoever waits on the outbox, in this process or another.
    pub(crate) async fn commit_and_wake(
        &self,
        mut transaction: Transaction<'static, Any>,
    ) -> Result<()> {
        if !self.is_sqlite() {
            transaction
                .execute(AssertSqlSafe(format!("NOTIFY {OUTBOX_CHANNEL}")))
                .await?;
        }
        transaction.commit().await?;
        self.outbox_changed.send_replace(());
        Ok(())
    }

    /// Changes whenever alerts or deliveries are added.
    pub fn watch_outbox(&self) -> watch::Receiver<()> {
        self.outbox_changed.subscribe()
    }

    /// Makes [`Self::watch_outbox`] follow other processes too.
    pub async fn listen_for_others(&self) -> Result<()> {
        let Database::Postgres(url) = &self.database else {
            // On SQLite those are only commands, so a look now and then will do.
            loop {
                sleep(Duration::from_secs(1)).await;
                self.outbox_changed.send_replace(());
            }
        };
        let mut listener = PgListener::connect(url.as_str()).await?;
        listener.listen(OUTBOX_CHANNEL).await?;
        loop {
            // Also after a reconnection or a long silence, either of which may hide a notice.
            self.outbox_changed.send_replace(());
            if let Ok(notice) = timeout(Duration::from_secs(2), listener.try_recv()).await {
                notice?;
            }
        }
    }
}
