//! `parked`: the records that the pipeline could not read.

use clap::Subcommand;
use control::Control;
use market::text;
use notifier::render::json_line;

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
        let setup = config.setup();
        let store = setup.required_store().await?;
        let control = Control::new(setup, store);
        match self {
            Self::List { json: true } => {
                for record in control.list_parked().await? {
                    say!("{}", json_line(&serde_json::to_string(&record)?))?;
                }
            }
            Self::List { json: false } => {
                let rows = control.list_parked().await?.into_iter().map(record_row);
                print_table(&["id", "parked at", "origin", "cause", "payload"], rows)?;
            }
            Self::Replay { id } => {
                let queued = control.replay_parked(id.as_deref()).await?;
                say!(
                    "Queued {}. `slabscout run` tries them within seconds, and logs the result.",
                    count(queued as usize, "record")
                )?;
            }
        }
        Ok(())
    }
}

fn record_row(record: store::Parked) -> Vec<String> {
    vec![
        record.id,
        format!("{:.0}", record.parked_at),
        record.origin.name().into(),
        record.cause,
        text::excerpt(&record.payload, 60),
    ]
}
