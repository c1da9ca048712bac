//! Opening the database, and the little that differs between engines.

use crate::Database;
use crate::Result;
use crate::Store;
use crate::StoreError;
use crate::files;
use crate::upgrade;
use crate::upgrade::UpgradeError;
use sqlx::AnyConnection;
use sqlx::Connection;
use sqlx::Executor;
use sqlx::PgConnection;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::MigrateError;
use std::fmt;
use std::fs::File;
use std::fs::TryLockError;
use std::path::Path;
use std::time::Duration;
use tokio::sync::watch;



const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A large batch fits in the cache, and the pages that many commits touch are copied out of the
/// write-ahead log once.
const WRITER_SETTINGS: &str = "PRAGMA cache_size = -8192; PRAGMA wal_autocheckpoint = 4000; \
                               PRAGMA journal_size_limit = 16777216";
/// Any number that no other program on the database uses.
const EXCLUSIVE_LOCK: i64 = 0x736c_6162_7363_6f75;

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
        upgrade::migrate(&mut connection).await.map_err(|error| match error {
            UpgradeError::Schema(MigrateError::VersionMissing(version)) => StoreError::Newer { place: database.to_string(), version },
            other => failed(&other),
        })?;
        connection.close().await?;
        Ok(Self {
            database: database.clone(),
            writer,
            reader,
            outbox_changed: watch::Sender::new(()),
            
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
