use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use market::{Address, text};
use store::Muted;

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
        let store = config.required_store().await?;
        match self {
            Self::Add {
                target: Target { rule, card, seller },
                span,
            } => {
                let target = rule
                    .map(Muted::Rule)
                    .or(card.map(Muted::Card))
                    .or(seller.map(Muted::Seller))
                    .context("name what to silence")?;
                let silence = store
                    .silence(target, span, "a person at the command line")
                    .await?;
                say!(
                    "Silenced {} until {:.0}, as {}.",
                    silence.target,
                    silence.until,
                    silence.id
                )?;
            }
            Self::List => {
                let row = |silence: store::Silence| {
                    vec![
                        silence.id,
                        silence.target.to_string(),
                        format!("{:.0}", silence.until),
                        silence.by,
                    ]
                };
                print_table(
                    &["id", "silenced", "until", "by"],
                    store.silences().await?.into_iter().map(row),
                )?;
            }
            Self::Remove { id } => {
                ensure!(
                    store.end_silence(&id).await?,
                    "there is no silence {}",
                    text::printable(&id)
                )
            }
        }
        Ok(())
    }
}
