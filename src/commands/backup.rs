//! `backup`: a copy of the SQLite database.

use std::path::Path;

use control::operations::storage;

use crate::{config::Config, terminal::say};

pub async fn execute(config: Config, file: &Path) -> anyhow::Result<()> {
    let setup = config.setup();
    storage::back_up(&setup, file).await?;
    say!("Copied {} to {}.", setup.database, file.display())?;
    Ok(())
}
