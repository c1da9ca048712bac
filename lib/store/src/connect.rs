//! Opening the database, and the little that differs between engines.

use std::{
    fmt,
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

use sqlx::{
    AnyConnection, Connection, Executor, PgConnection,
    any::AnyPoolOptions,
    migrate::{Migrate, MigrateError},
};
use tokio::sync::watch;

use crate::{Database, Result, Store, StoreError, files, upgrade, upgrade::UpgradeError};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A large batch fits in the cache, and the pages that many commits touch are copied out of the
/// write-ahead log once.
const WRITER_SETTINGS: &str = "PRAGMA cache_size = -8192;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 16777216";
/// Any number that no other program on the database uses.
const EXCLUSIVE_LOCK: i64 = 0x736c_6162_7363_6f75;

/// Proof that no other process runs the pipeline on this database. It is released when we exit.
pub enum ExclusiveRun {
    File(File),
    Session(PgConnection),
}

impl Store {
    /// Creates the database if it is missing, and brings its schema up to date. Processes that
    /// start together do that in turn.
    pub async fn open(database: &Database) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let _turn = take_turn_to_open(database).await;
        let url = match database {
            Database::Sqlite(path) => prepare_sqlite(database, path)?,
            Database::Postgres(url) => url.to_string(),
        };

        // A pool would hide why it cannot connect behind a timeout.
        let mut connection = connect_once(database, &url).await?;
        let (writer, reader) = match database {
            Database::Sqlite(_) => {
                connection
                    .execute("PRAGMA journal_mode = WAL")
                    .await
                    .map_err(|cause| cannot_open(database, cause))?;
                let writer = sqlite_pool(1, WRITER_SETTINGS).connect_lazy(&url)?;
                let reader = sqlite_pool(4, "").connect_lazy(&url)?;
                (writer, reader)
            }
            Database::Postgres(_) => {
                let pool = postgres_pool().connect_lazy(&url)?;
                (pool.clone(), pool)
            }
        };
        migrate(database, &mut connection).await?;
        connection.close().await?;
        Ok(Self {
            database: database.clone(),
            writer,
            reader,
            outbox_changed: watch::Sender::new(()),
        })
    }

    /// Fails if another process runs the pipeline on this database.
    pub async fn run_exclusively(&self) -> Result<ExclusiveRun> {
        let lock = try_lock(&self.database).await?;
        lock.ok_or_else(|| StoreError::InUse(self.database.to_string()))
    }
}

/// Nothing if another process runs the pipeline on this database.
async fn try_lock(database: &Database) -> Result<Option<ExclusiveRun>> {
    match database {
        Database::Sqlite(path) => try_lock_file(path).map_err(|cause| cannot_open(database, cause)),
        Database::Postgres(url) => try_lock_session(url).await,
    }
}

/// Neither creates nor migrates the database. Nothing if its file is missing or empty.
pub(crate) async fn connect_to_existing(database: &Database) -> Result<Option<AnyConnection>> {
    sqlx::any::install_default_drivers();
    let url = match database {
        Database::Sqlite(path) => {
            // SQLite would clear away the traces by which a lost database is noticed.
            if !path.exists() || files::is_empty(path) {
                return Ok(None);
            }
            sqlite_url(path).map_err(|cause| cannot_open(database, cause))?
        }
        Database::Postgres(url) => url.to_string(),
    };
    Ok(Some(connect_once(database, &url).await?))
}

fn cannot_open(database: &Database, cause: impl fmt::Display) -> StoreError {
    StoreError::Open {
        place: database.to_string(),
        cause: cause.to_string(),
    }
}

/// SQLite has no lock for migrations, so its folder is locked. Closing a second handle on the file
/// itself would release SQLite's own locks. Nothing where a folder cannot be locked.
async fn take_turn_to_open(database: &Database) -> Option<File> {
    let Database::Sqlite(path) = database else {
        return None;
    };
    let folder = File::open(std::path::absolute(path).ok()?.parent()?).ok()?;
    let lock = move || folder.lock().ok().map(|()| folder);
    tokio::task::spawn_blocking(lock).await.ok()?
}

/// Gets the file ready, and returns its URL.
fn prepare_sqlite(database: &Database, path: &Path) -> Result<String> {
    if let Some(trace) = files::trace_of_lost_database(path) {
        return Err(StoreError::Emptied {
            place: database.to_string(),
            trace: trace.display().to_string(),
        });
    }
    files::prepare(path).map_err(|cause| cannot_open(database, cause))?;
    sqlite_url(path).map_err(|cause| cannot_open(database, cause))
}

async fn connect_once(database: &Database, url: &str) -> Result<AnyConnection> {
    match tokio::time::timeout(CONNECT_LIMIT, AnyConnection::connect(url)).await {
        Ok(Ok(connection)) => Ok(connection),
        Ok(Err(cause)) => Err(cannot_open(database, cause)),
        Err(_) => Err(cannot_open(database, "it did not answer within 10 s")),
    }
}

async fn migrate(database: &Database, connection: &mut AnyConnection) -> Result<()> {
    // On Postgres, replicas that start together take turns.
    connection
        .lock()
        .await
        .map_err(|cause| cannot_open(database, cause))?;
    let mut exclusive = None;
    if upgrade::is_behind(connection).await {
        // An earlier release that is still running would lose its tables.
        let lock = try_lock(database).await?;
        exclusive = Some(lock.ok_or_else(|| StoreError::UpgradeBlocked(database.to_string()))?);
    }
    apply_migrations(database, connection).await?;
    if let Some(ExclusiveRun::Session(mut session)) = exclusive {
        session.execute("SELECT pg_advisory_unlock_all()").await?;
    }
    connection
        .unlock()
        .await
        .map_err(|cause| cannot_open(database, cause))
}

async fn apply_migrations(database: &Database, connection: &mut AnyConnection) -> Result<()> {
    match upgrade::migrate(connection).await {
        Ok(()) => Ok(()),
        Err(UpgradeError::Schema(MigrateError::VersionMissing(version))) => {
            Err(StoreError::Newer {
                place: database.to_string(),
                version,
            })
        }
        Err(cause) => Err(cannot_open(database, cause)),
    }
}

/// Nothing if another process has the lock.
fn try_lock_file(database: &Path) -> std::io::Result<Option<ExclusiveRun>> {
    let file = files::private()
        .create(true)
        .truncate(true)
        .open(files::lock_path(database))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(ExclusiveRun::File(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// Nothing if another session has the lock.
async fn try_lock_session(url: &url::Url) -> Result<Option<ExclusiveRun>> {
    let mut session = PgConnection::connect(url.as_str()).await?;
    let query = sqlx::query_scalar("SELECT pg_try_advisory_lock($1)").bind(EXCLUSIVE_LOCK);
    let is_ours: bool = query.fetch_one(&mut session).await?;
    Ok(is_ours.then_some(ExclusiveRun::Session(session)))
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
            Box::pin(async move {
                connection.execute(settings).await?;
                Ok(())
            })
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
                    .await?;
                Ok(())
            })
        })
}
