//! `channel` and `silence`.

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use market::{Address, Alert, AlertKind, text};
use notifier::{ChannelSettings, ChannelStatus, ConsoleStyle, render::Summary};
use store::Muted;

use crate::{
    config::Config,
    terminal::{count, print_table, say},
};

#[derive(Subcommand)]
pub enum Channel {
    /// Show each channel, whether it works, and how many alerts wait for it
    List,
    /// Send a sample alert
    Test { id: String },
    /// Show the latest deliveries that failed
    Failed {
        /// Show those that were dropped on purpose instead, with the reason
        #[arg(long)]
        dropped: bool,
    },
    /// Enable a channel again, and send what failed
    Retry { id: String },
}

fn find(config: &Config, id: &str) -> anyhow::Result<ChannelSettings> {
    let found = config.channels().into_iter().find(|channel| channel.id == id);
    found.with_context(|| format!("there is no channel {id}. The channels are: {}", config.channel_ids().join(", ")))
}

/// It has every part of a deal's message, and a type that no receiver takes for one.
fn sample() -> Alert {
    let mut alert = Alert::notice(AlertKind::HealthTest, &jiff::Timestamp::now().to_string(), String::new());
    let data = &mut alert.data;
    (data.message, data.rule, data.name) =
        (None, "channel-test".into(), Some("A sample: 1999 #4 Charizard-Holo PSA 9 Base Set".into()));
    (data.grader, data.grade, data.url) =
        (Some("PSA".into()), Some("MINT 9".into()), "https://collectorcrypt.com".into());
    (data.price_usdc, data.insured_value_usdc, data.price_to_insured_pct) =
        ("700".parse().ok(), "1000".parse().ok(), "70".parse().ok());
    data.insured_value_checked_at = Some(alert.created_at);
    alert
}

impl Channel {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        match self {
            Self::Test { id } => {
                find(&config, &id)?.connect(&venues::http::client()?, ConsoleStyle::default()).send(&sample()).await?;
                anstream::eprintln!("Sent a sample to {id}.");
            }
            Self::Retry { id } => {
                let waiting = ChannelStatus::retry(&config.required_store().await?, &find(&config, &id)?.id).await?;
                say!("Channel {id} is enabled, with {} to send.", count(waiting as usize, "alert"))?;
            }
            Self::Failed { dropped } => {
                let rows =
                    config.required_store().await?.deliveries(if dropped { "dropped" } else { "failed" }, 200).await?;
                let row = |(channel, cause, alert): (String, Option<String>, Alert)| {
                    vec![
                        alert.id.clone(),
                        channel,
                        format!("{:.0}", alert.created_at),
                        Summary::of(&alert).title,
                        cause.unwrap_or_default(),
                    ]
                };
                print_table(&["id", "channel", "raised at", "alert", "cause"], rows.into_iter().map(row))?;
            }
            Self::List => {
                let store = config.required_store().await?;
                let (pending, mut rows) = (store.count_pending().await?, Vec::new());
                for channel in config.channels() {
                    let status = ChannelStatus::stored(&store, &channel.id).await?;
                    let state = if status.disables(&channel) {
                        "DISABLED"
                    } else if status.failure.is_some() {
                        "failing"
                    } else {
                        "ok"
                    };
                    let waiting = pending.get(&channel.id).unwrap_or(&0);
                    rows.push(vec![
                        channel.id.clone(),
                        channel.kind().into(),
                        state.into(),
                        waiting.to_string(),
                        status.failure.unwrap_or_default(),
                    ]);
                }
                print_table(&["id", "kind", "state", ">waiting", "cause"], rows)?;
            }
        }
        Ok(())
    }
}

#[derive(Subcommand)]
pub enum Silence {
    /// Stop the alerts of a rule, a card or a seller for a while. Trading goes on
    Add {
        #[command(flatten)]
        target: Target,
        /// Such as 30m, 8h or 7d
        #[arg(long = "for", value_name = "SPAN", value_parser = venues::settings::parse_duration)]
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
        let service = config.required_store().await?;
        match self {
            Self::Add { target: Target { rule, card, seller }, span } => {
                let target = rule
                    .map(Muted::Rule)
                    .or(card.map(Muted::Card))
                    .or(seller.map(Muted::Seller))
                    .context("name what to silence")?;
                let silence = service.silence(target, span, "a person at the command line").await?;
                say!("Silenced {} until {:.0}, as {}.", silence.target, silence.until, silence.id)?;
            }
            Self::List => {
                let row = |silence: store::Silence| {
                    vec![silence.id, silence.target.to_string(), format!("{:.0}", silence.until), silence.by]
                };
                print_table(&["id", "silenced", "until", "by"], service.silences().await?.into_iter().map(row))?;
            }
            Self::Remove { id } => {
                ensure!(service.end_silence(&id).await?, "there is no silence {}", text::printable(&id))
            }
        }
        Ok(())
    }
}
