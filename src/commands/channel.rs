//! `channel`: testing the channels, and seeing what did not reach them.

use clap::Subcommand;
use control::{
    Control, Setup,
    operations::channels::{self, ChannelState, ChannelView},
};
use notifier::render::Summary;
use store::{DeliveryState, EndedDelivery};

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

impl Channel {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let setup = config.setup();
        match self {
            Self::List => {
                let views = open_control(setup).await?.list_channels().await?;
                let rows = views.into_iter().map(channel_row);
                print_table(&["id", "kind", "state", ">waiting", "cause"], rows)?;
            }
            Self::Test { id } => {
                channels::send_sample(&setup, &id).await?;
                anstream::eprintln!("Sent a sample to {id}.");
            }
            Self::Failed { dropped } => {
                let state = if dropped {
                    DeliveryState::Dropped
                } else {
                    DeliveryState::Failed
                };
                let ended = open_control(setup).await?.ended_deliveries(state).await?;
                let rows = ended.into_iter().map(delivery_row);
                print_table(&["id", "channel", "raised at", "alert", "cause"], rows)?;
            }
            Self::Retry { id } => {
                let waiting = open_control(setup).await?.retry_channel(&id).await?;
                let alerts = count(waiting as usize, "alert");
                say!("Channel {id} is enabled, with {alerts} to send.")?;
            }
        }
        Ok(())
    }
}

async fn open_control(setup: Setup) -> anyhow::Result<Control> {
    let store = setup.required_store().await?;
    Ok(Control::new(setup, store))
}

fn channel_row(channel: ChannelView) -> Vec<String> {
    let state = match channel.state {
        ChannelState::Working => "ok",
        ChannelState::Failing => "failing",
        ChannelState::Disabled => "DISABLED",
    };
    vec![
        channel.id,
        channel.kind.into(),
        state.into(),
        channel.waiting.to_string(),
        channel.failure.unwrap_or_default(),
    ]
}

fn delivery_row(delivery: EndedDelivery) -> Vec<String> {
    let alert = &delivery.alert;
    vec![
        alert.id.clone(),
        delivery.channel,
        format!("{:.0}", alert.created_at),
        Summary::of(alert).title,
        delivery.cause.unwrap_or_default(),
    ]
}
