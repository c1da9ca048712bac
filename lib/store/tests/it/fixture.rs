//! A database in a temporary folder, and rows to put in it.

use std::path::PathBuf;

use market::{Alert, AlertData, AlertKind, time::Timestamp};
use sqlx::{Connection, SqliteConnection};
use store::{Database, RoutedAlert, Store};
use tempfile::TempDir;

pub const CHANNEL: &str = "team";

pub struct TestDatabase {
    folder: TempDir,
}

impl TestDatabase {
    pub fn create() -> Self {
        let folder = TempDir::new().unwrap();
        Self { folder }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("test.db")
    }

    pub async fn open(&self) -> Store {
        Store::open(&Database::Sqlite(self.path())).await.unwrap()
    }

    /// As after a restart.
    pub async fn reopen(&self, store: Store) -> Store {
        store.close().await;
        self.open().await
    }

    /// For columns that the store does not show, and rows that it cannot write.
    pub async fn connect(&self) -> SqliteConnection {
        let path = self.path();
        SqliteConnection::connect(path.to_str().unwrap())
            .await
            .unwrap()
    }

    pub async fn execute(&self, statement: &'static str) {
        let mut connection = self.connect().await;
        sqlx::query(statement)
            .execute(&mut connection)
            .await
            .unwrap();
    }
}

/// An alert for [`CHANNEL`].
pub fn alert(id: &str) -> RoutedAlert {
    let alert = Alert {
        id: id.into(),
        kind: AlertKind::Listing,
        created_at: Timestamp::now(),
        data: AlertData::default(),
    };
    RoutedAlert {
        alert,
        channels: vec![CHANNEL.into()],
    }
}

/// The alerts that [`CHANNEL`]'s worker would take at `now`, in its order.
pub async fn due_ids(store: &Store, now: Timestamp) -> Vec<String> {
    let due = store.due_deliveries(CHANNEL, now, 100).await.unwrap();
    due.into_iter().map(|delivery| delivery.alert_id).collect()
}

/// A time that the store's microseconds hold exactly.
pub fn at_second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}
