//! Opening the database, and the little that differs between engines.

use std::{
    fmt,
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

use sqlx::{
    Any, AnyConnection, AnyPool, Connection, Executor, PgConnection, Transaction,
    any::AnyPoolOptions, migrate::MigrateError, postgres::PgListener,
};
use tokio::sync::watch;

use crate::{Database, Result, StoreError, files, outbox::Couriers};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A large batch fits in the cache, and the pages that many commits touch are copied out of the
/// write-ahead log once.
const WRITER_SETTINGS: &str = "PRAGMA cache_size = -8192; PRAGMA wal_autocheckpoint = 4000; \
                               PRAGMA journal_size_limit = 16777216";
/// Any number that no other program on the database uses.
const EXCLUSIVE_LOCK: i64 = 0x736c_6162_7363_6f75;

#[derive(Clone)]
pub struct Store {
    pub(crate) database: Database,
    /// SQLite has one writer. A pool of one queues ours fairly, where its own busy handler would
    /// sleep.
    pub(crate) writer: AnyPool,
    pub(crate) reader: AnyPool,
    pub(crate) outbox_changed: watch::Sender<()>,
    pub(crate) couriers: Couriers,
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

/// Proof that no other process runs the pipeline on this database. It is released when we exit.
pub enum ExclusiveRun {
    File(File),
    Session(PgConnection),
}

impl Store {
    /// Creates the database if it is missing, and brings its schema up to date. Postgres has
    /// replicas do that in turn.
    pub async fn open(database: &Database) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let failed = |cause: &dyn fmt::Display| StoreError::Open {
            place: database.to_string(),
            cause: cause.to_string(),
        };
        let url = match database {
            Database::Sqlite(path) => {
                if let Some(trace) = files::trace_of_lost_database(path) {
                    return Err(StoreError::Emptied {
                        place: database.to_string(),
                        trace: trace.display().to_string(),
                    });
                }
                files::prepare(path).map_err(|cause| failed(&cause))?;
                sqlite_url(path).map_err(|cause| failed(&cause))?
            }
            Database::Postgres(url) => url.to_string(),
        };
        // A pool would hide why it cannot connect behind a timeout.
        let connection = tokio::time::timeout(CONNECT_LIMIT, AnyConnection::connect(&url)).await;
        let mut connection = connection
            .map_err(|_| failed(&"it did not answer within 10 s"))?
            .map_err(|cause| failed(&cause))?;
        let (writer, reader) = match database {
            Database::Sqlite(_) => {
                connection
                    .execute("PRAGMA journal_mode = WAL")
                    .await
                    .map_err(|cause| failed(&cause))?;
                (
                    sqlite_pool(1, WRITER_SETTINGS).connect_lazy(&url)?,
                    sqlite_pool(4, "").connect_lazy(&url)?,
                )
            }
            Database::Postgres(_) => {
                let pool = postgres_pool().connect_lazy(&url)?;
                (pool.clone(), pool)
            }
        };
        sqlx::migrate!()
            .run_direct(None, &mut connection, false)
            .await
            .map_err(|error| match error {
                MigrateError::VersionMissing(version) => StoreError::Newer {
                    place: database.to_string(),
                    version,
                },
                other => failed(&other),
            })?;
        connection.close().await?;
        Ok(Self {
            database: database.clone(),
            writer,
            reader,
            outbox_changed: watch::Sender::new(()),
            couriers: Couriers::default(),
        })
    }

    pub async fn run_exclusively(&self) -> Result<ExclusiveRun> {
        let in_use = || StoreError::InUse(self.database.to_string());
        let path = match &self.database {
            Database::Sqlite(path) => path,
            Database::Postgres(url) => {
                let mut session = PgConnection::connect(url.as_str()).await?;
                let lock =
                    sqlx::query_scalar("SELECT pg_try_advisory_lock($1)").bind(EXCLUSIVE_LOCK);
                return if lock.fetch_one(&mut session).await? {
                    Ok(ExclusiveRun::Session(session))
                } else {
                    Err(in_use())
                };
            }
        };
        let failed = |cause: std::io::Error| StoreError::Open {
            place: self.database.to_string(),
            cause: cause.to_string(),
        };
        let lock = files::private()
            .create(true)
            .truncate(true)
            .open(files::lock_path(path))
            .map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(ExclusiveRun::File(lock)),
            Err(TryLockError::WouldBlock) => Err(in_use()),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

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
        let begin = if self.is_sqlite() {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        };
        Ok(self
            .writer
            .begin_with(sqlx::AssertSqlSafe(format!(
                "{}{begin}",
                self.durability_setting(durability)
            )))
            .await?)
    }

    /// Runs one statement by itself, and returns how many rows it changed.
    pub(crate) async fn write(
        &self,
        durability: Durability,
        query: crate::sql::Query<'_>,
    ) -> Result<u64> {
        let mut transaction = self.begin(durability).await?;
        let changed = query.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(changed)
    }

    /// Commits, and wakes whoever waits on the outbox, in this process or another.
    pub(crate) async fn commit_and_wake(
        &self,
        transaction: Transaction<'static, Any>,
    ) -> Result<()> {
        self.commit_then_wake(transaction, || ()).await
    }

    /// [`Self::commit_and_wake`], with something to do in between.
    pub(crate) async fn commit_then_wake(
        &self,
        mut transaction: Transaction<'static, Any>,
        between: impl FnOnce(),
    ) -> Result<()> {
        if let Database::Postgres(_) = self.database {
            transaction.execute("NOTIFY slabscout_outbox").await?;
        }
        transaction.commit().await?;
        between();
        self.outbox_changed.send_replace(());
        Ok(())
    }

    /// Makes [`Self::watch_outbox`] follow other processes too. On SQLite those are only commands,
    /// so a look will do.
    pub async fn listen_for_others(&self) -> Result<()> {
        let Database::Postgres(url) = &self.database else {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                self.outbox_changed.send_replace(());
            }
        };
        let mut listener = PgListener::connect(url.as_str()).await?;
        listener.listen("slabscout_outbox").await?;
        loop {
            // Also after a reconnection or a long silence, either of which may hide a notice.
            self.outbox_changed.send_replace(());
            if let Ok(notice) =
                tokio::time::timeout(Duration::from_secs(2), listener.try_recv()).await
            {
                notice?;
            }
        }
    }
}

fn sqlite_url(path: &Path) -> std::io::Result<String> {
    let url = url::Url::from_file_path(std::path::absolute(path)?)
        .map_err(|()| std::io::ErrorKind::InvalidInput)?;
    Ok(format!("sqlite://{}?mode=rwc", url.path()))
}

fn sqlite_pool(connections: u32, settings: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .acquire_timeout(Duration::from_secs(15))
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(settings).await.map(drop) })
        })
}

/// Eight replicas stay inside Postgres's default of 100 connections.
fn postgres_pool() -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(8)
        .acquire_timeout(Duration::from_secs(3))
        .test_before_acquire(false)
        .before_acquire(|connection, about| {
            Box::pin(async move {
                Ok(about.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok())
            })
        })
        .after_connect(|connection, _| {
            // A frozen process must not keep a partition's row locked against its successor.
            Box::pin(async move {
                connection
                    .execute("SET idle_in_transaction_session_timeout = '5s'")
                    .await
                    .map(drop)
            })
        })
}
