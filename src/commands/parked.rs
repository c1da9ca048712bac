use anyhow::bail;
use clap::Subcommand;
use market::text;

use crate::{
    config::Config,
    terminal::{count, print_table, say},
};

#[derive(Subcommand)]
pub enum Parked {
    /// Show each parked record and why it could not be read
    List {
        /// Print one JSON record per line, with its whole payload
        #[arg(long)]
        json: bool,
    },
    /// Have the pipeline try a record again, or all of them, such as after an upgrade
    Replay { id: Option<String> },
}

impl Parked {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let store = config.required_store().await?;
        match self {
            Self::List { json: true } => {
                for record in store.parked(false).await? {
                    say!(
                        "{}",
                        notifier::render::json_line(&serde_json::to_string(&record)?)
                    )?;
                }
            }
            Self::List { json: false } => {
                let rows = store.parked(false).await?.into_iter().map(|record| {
                    let parked_at = format!("{:.0}", record.parked_at);
                    vec![
                        record.id,
                        parked_at,
                        record.origin.name().into(),
                        record.cause,
                        text::excerpt(&record.payload, 60),
                    ]
                });
                print_table(&["id", "parked at", "origin", "cause", "payload"], rows)?;
            }
            Self::Replay { id } => match (store.request_replay(id.as_deref()).await?, id) {
                (0, Some(id)) => {
                    bail!("there is no parked record {id}: see `slabscout parked list`")
                }
                (queued, _) => say!(
                    "Queued {}. `slabscout run` tries them within seconds, and logs the result.",
                    count(queued as usize, "record")
                )?,
            },
        }
        Ok(())
    }
}
