use std::path::Path;

use anyhow::ensure;
use store::Database;

use crate::{config::Config, terminal::say};

pub async fn execute(config: Config, file: &Path) -> anyhow::Result<()> {
    ensure!(
        matches!(config.database, Database::Sqlite(_)),
        "back up Postgres with its own `pg_dump`"
    );
    ensure!(
        !file.exists(),
        "{} exists already: name a new file",
        file.display()
    );
    config.required_store().await?.back_up(file).await?;
    Ok(say!("Copied {} to {}.", config.database, file.display())?)
}
