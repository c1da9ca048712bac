//! `silence`: stopping some alerts for a while.

use std::time::Duration;

use anyhow::bail;
use clap::{Args, Subcommand};
use control::{
    Control, ErrorCode,
    operations::team::{SilenceId, one_target},
};
use market::{Address, text};

use crate::{
    config::Config,
    terminal::{print_table, say},
};

#[derive(Subcommand)]
pub enum Silence {
    /// Stop the alerts of a rule, a card or a seller for a while. Trading goes on
    Add {
        #[command(flatten)]
        target: Target,
        /// Such as 30m, 8h or 7d
        #[arg(long = "for", value_name = "SPAN", value_parser = net::settings::parse_duration)]
        span: Duration,
    },
    List,
    Remove {
        id: String,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    #[arg(long, value_name = "ID")]
    rule: Option<String>,
    #[arg(long, value_name = "MINT", value_parser = super::book::mint_or_link)]
    card: Option<Address>,
    #[arg(long, value_name = "WALLET")]
    seller: Option<Address>,
}

impl Silence {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let setup = config.setup();
        let store = setup.required_store().await?;
        let control = Control::new(setup, store);
        match self {
            Self::Add { target, span } => {
                let target = one_target(target.rule, target.card, target.seller)?;
                let who = "a person at the command line";
                let silence = control.silence_target(target, span, who).await?;
                say!(
                    "Silenced {} until {:.0}, as {}.",
                    silence.target,
                    silence.until,
                    silence.id
                )?;
            }
            Self::List => {
                let silences = control.list_silences().await?.silences;
                let rows = silences.into_iter().map(silence_row);
                print_table(&["id", "silenced", "until", "by"], rows)?;
            }
            Self::Remove { id } => {
                let ended = control.end_silence(SilenceId { id: id.clone() }).await;
                if let Err(error) = &ended
                    && error.code == ErrorCode::NotFound
                {
                    bail!("there is no silence {}", text::printable(&id));
                }
                ended?;
            }
        }
        Ok(())
    }
}

fn silence_row(silence: store::Silence) -> Vec<String> {
    vec![
        silence.id,
        silence.target.to_string(),
        format!("{:.0}", silence.until),
        silence.by,
    ]
}
