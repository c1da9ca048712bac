use std::{path::PathBuf, sync::Arc};

use anyhow::{bail, ensure};
use bus::EmbeddedLog;
use clap::Args;
use store::{Database, Store};
use tokio_util::sync::CancellationToken;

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
        let Database::Postgres(_) = config.database else {
            bail!("set `database` to the postgres:// address to move to")
        };
        ensure!(
            self.from.is_file(),
            "there is no database at {}",
            self.from.display()
        );
        let source = Store::open(&Database::Sqlite(self.from.clone())).await?;
        let _stopped = source.run_exclusively().await?;
        let target = Store::open(&config.database).await?;

        // Kafka starts empty, so events that a crash left unread go through the rules here.
        let service = rules::Service {
            store: source.clone(),
            bus: Arc::new(
                EmbeddedLog::open(source.clone(), &tokio::runtime::Handle::current()).await?,
            ),
            library: rules::RuleSetCache::new(source.clone()),
            routes: config.routes(),
            live_rereads: tokio::sync::mpsc::channel(1).0,
            standing_rereads: tokio::sync::mpsc::channel(1).0,
        };
        let at_once = CancellationToken::new();
        at_once.cancel();
        service.run(&at_once).await?;

        let copied = source.copy_into(&target).await?;
        source.close().await;
        print_table(
            &["table", ">rows"],
            copied
                .into_iter()
                .map(|(table, rows)| vec![table, rows.to_string()]),
        )?;
        Ok(say!(
            "Copied to {}. {} is no longer needed: keep it as a backup, and do not run on it.",
            config.database,
            self.from.display()
        )?)
    }
}
