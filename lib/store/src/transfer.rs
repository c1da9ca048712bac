//! Copies of a whole SQLite database: into a file, or into Postgres.

use crate::Result;
use crate::Store;
use crate::StoreError;
use crate::files;
use crate::handle::Durability;
use crate::sql::to_json;
use futures::StreamExt;
use futures::TryStreamExt;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use sqlx::Column;
use sqlx::Row;
use sqlx::any::AnyRow;


const ROWS_PER_INSERT: usize = 1_000;

/// Every column is text or a whole number.
fn to_object(row: &AnyRow) -> Result<Value> {
    let value = |index| {
        row.try_get::<Option<i64>, _>(index)
            .map(Value::from)
            .or_else(|_| row.try_get::<Option<String>, _>(index).map(Value::from))
    };
    row.columns()
        .iter()
        .map(|column| Ok((column.name(), value(column.ordinal())?)))
        .collect()
}

impl Store {
    /// A consistent copy, while the pipeline goes on writing.
    pub async fn back_up(&self, file: &std::path::Path) -> Result<()> {
        let failed = |cause: std::io::Error| StoreError::Open {
            place: file.display().to_string(),
            cause: cause.to_string(),
        };
        let target = std::path::absolute(file).map_err(failed)?;
        // SQLite fills an empty file, and keeps its permissions.
        let copy = files::private()
            .create_new(true)
            .open(&target)
            .map_err(failed)?;
        let vacuum = sqlx::query("VACUUM INTO $1").bind(target.to_string_lossy().into_owned());
        if let Err(error) = vacuum.execute(&self.reader).await {
            // A partial copy must not pass for a backup.
            let _ = std::fs::remove_file(&target);
            return Err(error.into());
        }
        copy.sync_all().map_err(failed)
    }

    /// Copies every table of this SQLite database into an empty Postgres one, all or nothing.
    /// Returns each one's rows.
    pub async fn copy_into(&self, postgres: &Self) -> Result<Vec<(String, u64)>> {
        // The names come from our own migrations, so a table that a later one adds cannot be
        // forgotten here.
        let ours = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB \
                    '*sqlx*' AND name NOT GLOB 'sqlite*' ORDER BY name";
        let tables: Vec<String> = sqlx::query_scalar(ours).fetch_all(&self.reader).await?;
        let (mut transaction, mut copied) = (postgres.begin(Durability::Synced).await?, Vec::new());
        for table in tables {
            let name = format!("\"{}\"", table.replace('"', ""));
            if sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {name} LIMIT 1")))
                .fetch_optional(&mut *transaction)
                .await?
                .is_some()
            {
                return Err(StoreError::NotEmpty {
                    place: postgres.database.to_string(),
                    table,
                });
            }
            let mut chunks = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {name}")))
                .fetch(&self.reader)
                .try_chunks(ROWS_PER_INSERT);
            let mut count = 0;
            while let Some(rows) = chunks.next().await {
                let rows: Vec<_> = rows
                    .map_err(|error| error.1)?
                    .iter()
                    .map(to_object)
                    .collect::<Result<_>>()?;
                let insert = format!(
                    "INSERT INTO {name} SELECT * FROM json_populate_recordset(NULL::{name}, \
                     $1::json)"
                );
                count += sqlx::query(AssertSqlSafe(insert))
                    .bind(to_json(&rows))
                    .execute(&mut *transaction)
                    .await?
                    .rows_affected();
            }
            copied.push((table, count));
        }
        transaction.commit().await?;
        Ok(copied)
    }
}
