//! Copying a whole database. These open their own stores, once their checks have passed.

use std::path::Path;

use store::{Database, Store};

use crate::{ControlError, Result, Setup};

pub struct CopiedTable {
    pub name: String,
    pub rows: u64,
}

/// Copies a SQLite database to a new file, also while the pipeline runs on it.
pub async fn back_up(setup: &Setup, file: &Path) -> Result<()> {
    if !matches!(setup.database, Database::Sqlite(_)) {
        return Err(ControlError::refused(
            "back up Postgres with its own `pg_dump`",
        ));
    }
    if file.exists() {
        let why = format!("{} exists already: name a new file", file.display());
        return Err(ControlError::refused(why));
    }
    let store = setup.required_store().await?;
    Ok(store.back_up(file).await?)
}

/// Copies the SQLite database of a stopped installation into the configured Postgres.
pub async fn move_data(setup: &Setup, from: &Path) -> Result<Vec<CopiedTable>> {
    if !matches!(setup.database, Database::Postgres(_)) {
        let why = "set `database` to the postgres:// address to move to";
        return Err(ControlError::refused(why));
    }
    if !from.is_file() {
        let why = format!("there is no database at {}", from.display());
        return Err(ControlError::not_found(why));
    }
    let source = Store::open(&Database::Sqlite(from.to_owned())).await?;
    let _exclusive = source.run_exclusively().await?;
    let target = Store::open(&setup.database).await?;

    // Kafka starts empty, so events that a crash left unread go through the rules here.
    rules::catch_up(source.clone(), setup.routing()).await?;

    let copied = source.copy_into(&target).await?;
    source.close().await;
    Ok(copied
        .into_iter()
        .map(|(name, rows)| CopiedTable { name, rows })
        .collect())
}
