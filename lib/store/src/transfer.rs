//! Copies of a whole SQLite database: into a file, or into Postgres.

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row, any::AnyRow};

use crate::{Result, Store, StoreError, files, handle::Durability, sql::to_json};

const ROWS_PER_INSERT: usize = 1_000;

/// Every column is text or a whole number.
fn to_object(row: &AnyRow) -> Result<Value> {
    let mut object = serde_json::Map::new();
    for column in row.columns() {
        let index = column.ordinal();
        let value = match row.try_get::<Option<i64>, _>(index) {
            Ok(number) => Value::from(number),
            Err(_) => Value::from(row.try_get::<Option<String>, _>(index)?),
        };
        object.insert(column.name().to_owned(), value);
    }
    Ok(Value::Object(object))
}

async fn has_rows(connection: &mut AnyConnection, quoted_table: &str) -> Result<bool> {
    let select = format!("SELECT 1 FROM {quoted_table} LIMIT 1");
    let query = sqlx::query(AssertSqlSafe(select));
    Ok(query.fetch_optional(connection).await?.is_some())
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
        let select = "SELECT name FROM sqlite_master
            WHERE type = 'table' AND name NOT GLOB '*sqlx*' AND name NOT GLOB 'sqlite*'
            ORDER BY name";
        let tables: Vec<String> = sqlx::query_scalar(select).fetch_all(&self.reader).await?;
        let mut transaction = postgres.begin(Durability::Synced).await?;
        let mut copied = Vec::new();
        for table in tables {
            let quoted_table = format!("\"{}\"", table.replace('"', ""));
            if has_rows(&mut transaction, &quoted_table).await? {
                return Err(StoreError::NotEmpty {
                    place: postgres.database.to_string(),
                    table,
                });
            }
            let count = self.copy_table(&mut transaction, &quoted_table).await?;
            copied.push((table, count));
        }
        transaction.commit().await?;
        Ok(copied)
    }

    /// Returns how many rows it copied.
    async fn copy_table(&self, postgres: &mut AnyConnection, quoted_table: &str) -> Result<u64> {
        let select = format!("SELECT * FROM {quoted_table}");
        let insert = format!(
            "INSERT INTO {quoted_table}
            SELECT * FROM json_populate_recordset(NULL::{quoted_table}, $1::json)"
        );
        let mut chunks = sqlx::query(AssertSqlSafe(select))
            .fetch(&self.reader)
            .try_chunks(ROWS_PER_INSERT);
        let mut count = 0;
        while let Some(chunk) = chunks.next().await {
            let rows = chunk.map_err(|error| error.1)?;
            let objects = rows.iter().map(to_object).collect::<Result<Vec<_>>>()?;
            let query = sqlx::query(AssertSqlSafe(insert.clone())).bind(to_json(&objects));
            count += query.execute(&mut *postgres).await?.rows_affected();
        }
        Ok(count)
    }
}
