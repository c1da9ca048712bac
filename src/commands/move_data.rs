//! `move-data`: from one machine's SQLite database to Postgres.

use std::path::PathBuf;

use clap::Args;
use control::operations::storage;

use crate::{
    config::Config,
    terminal::{print_table, say},
};

#[derive(Args)]
pub struct MoveData {
    /// The SQLite database of a stopped installation
    #[arg(value_name = "FILE")]
    from: PathBuf,
}

impl MoveData {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let setup = config.setup();
        let copied = storage::move_data(&setup, &self.from).await?;
        let rows = copied
            .into_iter()
            .map(|table| vec![table.name, table.rows.to_string()]);
        print_table(&["table", ">rows"], rows)?;
        say!(
            "Copied to {}. {} is no longer needed: keep it as a backup, and do not run on it.",
            setup.database,
            self.from.display()
        )?;
        Ok(())
    }
}
