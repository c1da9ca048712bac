//! `export`: a stored table as CSV, JSON Lines or Parquet.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::PathBuf,
};

use anyhow::Context;
use clap::{Args, ValueEnum};
use control::export::{self, ExportError};

use crate::config::Config;

#[derive(Args)]
pub struct Export {
    what: Table,
    #[arg(long, default_value = "csv", ignore_case = true)]
    format: Format,
    /// [default: standard output]
    #[arg(long, value_name = "FILE", required_if_eq("format", "parquet"))]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    Listings,
    Bids,
    Sales,
    Alerts,
    Trades,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Parquet,
}

impl Export {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let table = match self.what {
            Table::Listings => export::Table::Listings,
            Table::Bids => export::Table::Bids,
            Table::Sales => export::Table::Sales,
            Table::Alerts => export::Table::Alerts,
            Table::Trades => export::Table::Trades,
        };
        let format = match self.format {
            Format::Csv => export::Format::Csv,
            Format::Jsonl => export::Format::Jsonl,
            Format::Parquet => export::Format::Parquet,
        };
        let setup = config.setup();
        let store = setup.required_store().await?;
        let out = BufWriter::new(self.open_output()?);
        match export::write(&setup, &store, table, format, out).await {
            // Unwrapped, so that `main` sees a closed pipe.
            Err(ExportError::Output(cause)) => Err(cause.into()),
            outcome => Ok(outcome?),
        }
    }

    fn open_output(&self) -> anyhow::Result<Box<dyn Write + Send>> {
        let Some(path) = &self.out else {
            return Ok(Box::new(std::io::stdout()));
        };
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Box::new(file))
    }
}
