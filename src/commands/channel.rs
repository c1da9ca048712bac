use anyhow::Context;
use clap::Subcommand;
use market::{Alert, AlertKind};
use notifier::{ChannelSettings, ChannelStatus, ConsoleStyle, render::Summary};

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
    let found = config
        .channels()
        .into_iter()
        .find(|channel| channel.id == id);
    found.with_context(|| {
        format!(
            "there is no channel {id}. The channels are: {}",
            config.channel_ids().join(", ")
        )
    })
}

/// It has every part of a deal's message, and a type that no receiver takes for one.
fn sample() -> Alert {
    let mut alert = Alert::notice(
        AlertKind::HealthTest,
        &jiff::Timestamp::now().to_string(),
        String::new(),
    );
    let data = &mut alert.data;
    (data.message, data.rule, data.name) = (
        None,
        "channel-test".into(),
        Some("A sample: 1999 #4 Charizard-Holo PSA 9 Base Set".into()),
    );
    (data.grader, data.grade, data.url) = (
        Some("PSA".into()),
        Some("MINT 9".into()),
        "https://collectorcrypt.com".into(),
    );
    (
        data.price_usdc,
        data.insured_value_usdc,
        data.price_to_insured_pct,
    ) = ("700".parse().ok(), "1000".parse().ok(), "70".parse().ok());
    data.insured_value_checked_at = Some(alert.created_at);
    alert
}

impl Channel {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        match self {
            Self::Test { id } => {
                find(&config, &id)?
                    .connect(&net::http::client()?, ConsoleStyle::default())
                    .send(&sample())
                    .await?;
                anstream::eprintln!("Sent a sample to {id}.");
            }
            Self::Retry { id } => {
                let waiting =
                    ChannelStatus::retry(&config.required_store().await?, &find(&config, &id)?.id)
                        .await?;
                say!(
                    "Channel {id} is enabled, with {} to send.",
                    count(waiting as usize, "alert")
                )?;
            }
            Self::Failed { dropped } => {
                let rows = config
                    .required_store()
                    .await?
                    .deliveries(if dropped { "dropped" } else { "failed" }, 200)
                    .await?;
                let row = |(channel, cause, alert): (String, Option<String>, Alert)| {
                    vec![
                        alert.id.clone(),
                        channel,
                        format!("{:.0}", alert.created_at),
                        Summary::of(&alert).title,
                        cause.unwrap_or_default(),
                    ]
                };
                print_table(
                    &["id", "channel", "raised at", "alert", "cause"],
                    rows.into_iter().map(row),
                )?;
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
