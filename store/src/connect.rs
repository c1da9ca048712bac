//! Opening the database, and the little that differs between engines.

use std::{
    fmt,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{Any, AnyPool, Executor, Transaction, any::AnyPoolOptions, migrate::MigrateError};
use tokio::sync::watch;

use crate::{Result, StoreError};

/// Where the data lives.
#[derive(Clone, Debug, PartialEq)]
pub enum Database {
    Sqlite(PathBuf),
}

impl std::str::FromStr for Database {
    type Err = &'static str;

    fn from_str(url: &str) -> std::result::Result<Self, Self::Err> {
        let path = url.strip_prefix("sqlite:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
        let path = path.and_then(|path| path.split('?').next()).filter(|path| !["", ":memory:"].contains(path));
        path.map(|path| Self::Sqlite(path.into())).ok_or("write it as sqlite://PATH, such as sqlite://slabscout.db")
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Sqlite(path) = self;
        path.display().fmt(f)
    }
}

#[derive(Clone)]
pub struct Store {
    database: Database,
    /// SQLite has one writer. A pool of one queues ours fairly, where its own busy handler would sleep.
    writer: AnyPool,
    pub(crate) reader: AnyPool,
    pub(crate) outbox_changed: watch::Sender<()>,
}

/// Whether a commit waits for the disk.
#[derive(Clone, Copy)]
pub(crate) enum Durability {
    /// For what we acknowledge to others.
    Synced,
    /// For what can be derived again from the log. It survives a crash, and a power cut only rolls it back whole.
    Derived,
}

/// Proof that no other process runs the pipeline on this database. The system releases it when we exit.
pub struct ExclusiveRun {
    _lock: File,
}

impl Store {
    /// Creates the database if it is missing, and brings its schema up to date.
    pub async fn open(database: &Database) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let failed =
            |cause: &dyn fmt::Display| StoreError::Open { place: database.to_string(), cause: cause.to_string() };
        let Database::Sqlite(path) = database;
        let url = sqlite_url(path).map_err(|cause| failed(&cause))?;
        let writer = sqlite_pool(1).connect(&url).await.map_err(|cause| failed(&cause))?;
        writer.execute("PRAGMA journal_mode = WAL").await.map_err(|cause| failed(&cause))?;
        sqlx::migrate!().run(&writer).await.map_err(|error| match error {
            MigrateError::VersionMissing(version) => StoreError::Newer { place: database.to_string(), version },
            other => failed(&other),
        })?;
        let reader = sqlite_pool(4).connect_lazy(&url)?;
        Ok(Self { database: database.clone(), writer, reader, outbox_changed: watch::Sender::new(()) })
    }

    pub fn run_exclusively(&self) -> Result<ExclusiveRun> {
        let Database::Sqlite(path) = &self.database;
        let failed =
            |cause: std::io::Error| StoreError::Open { place: self.database.to_string(), cause: cause.to_string() };
        let lock = File::create(path.with_added_extension("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(ExclusiveRun { _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(path.clone())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    /// Succeeds if the database would take a write now.
    pub async fn check(&self) -> Result<()> {
        Ok(self.begin(Durability::Derived).await?.rollback().await?)
    }

    /// Closing the last connection folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.reader.close().await;
        self.writer.close().await;
    }

    pub(crate) async fn begin(&self, durability: Durability) -> Result<Transaction<'static, Any>> {
        let statement = match durability {
            Durability::Synced => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            Durability::Derived => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        };
        Ok(self.writer.begin_with(statement).await?)
    }
}

fn sqlite_url(path: &Path) -> std::io::Result<String> {
    let url = url::Url::from_file_path(std::path::absolute(path)?).map_err(|()| std::io::ErrorKind::InvalidInput)?;
    Ok(format!("sqlite://{}?mode=rwc", url.path()))
}

fn sqlite_pool(connections: u32) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .acquire_timeout(Duration::from_secs(15))
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute("PRAGMA journal_size_limit = 16777216").await.map(drop) })
        })
}
