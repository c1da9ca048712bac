//! The channels that alerts go to, and what did not reach them.

use market::{Alert, AlertKind, time::Timestamp};
use notifier::{ChannelSettings, ConsoleStyle};
use store::{DeliveryState, EndedDelivery};

use crate::{Control, ControlError, Result, Setup};

const MOST_ENDED_DELIVERIES: u32 = 200;

pub struct ChannelView {
    pub id: String,
    pub kind: &'static str,
    pub state: ChannelState,
    pub failure: Option<String>,
    /// How many alerts wait for it.
    pub waiting: i64,
}

#[derive(Clone, Copy)]
pub enum ChannelState {
    Working,
    Failing,
    /// Nothing is sent to it until a person retries it.
    Disabled,
}

impl Control {
    pub async fn list_channels(&self) -> Result<Vec<ChannelView>> {
        let pending = self.store.count_pending().await?;
        let mut views = Vec::new();
        for channel in &self.setup.channels {
            let status = self.store.channel_status(&channel.id).await?;
            let state = if channel.is_disabled(&status) {
                ChannelState::Disabled
            } else if status.failure.is_some() {
                ChannelState::Failing
            } else {
                ChannelState::Working
            };
            views.push(ChannelView {
                id: channel.id.clone(),
                kind: channel.kind(),
                state,
                failure: status.failure,
                waiting: pending.get(&channel.id).copied().unwrap_or(0),
            });
        }
        Ok(views)
    }

    /// The latest deliveries that ended in a state.
    pub async fn ended_deliveries(&self, state: DeliveryState) -> Result<Vec<EndedDelivery>> {
        Ok(self
            .store
            .ended_deliveries(state, MOST_ENDED_DELIVERIES)
            .await?)
    }

    /// Enables a channel again, and queues what failed. Returns how many alerts it has to send.
    pub async fn retry_channel(&self, id: &str) -> Result<u64> {
        let channel = find_channel(&self.setup, id)?;
        Ok(self.store.retry_channel(&channel.id).await?)
    }
}

/// Sends a sample alert straight to a channel. It needs no store, so it works before a first run.
pub async fn send_sample(setup: &Setup, id: &str) -> Result<()> {
    let channel = find_channel(setup, id)?;
    let destination = channel.connect(&net::http::client()?, ConsoleStyle::default());
    destination
        .send(&sample_alert())
        .await
        .map_err(ControlError::unavailable)
}

fn find_channel<'a>(setup: &'a Setup, id: &str) -> Result<&'a ChannelSettings> {
    let found = setup.channels.iter().find(|channel| channel.id == id);
    found.ok_or_else(|| {
        let known = setup.channel_ids().join(", ");
        ControlError::not_found(format!(
            "there is no channel {id}. The channels are: {known}"
        ))
    })
}

/// It has every part of a deal's message, and a type that no receiver takes for one.
fn sample_alert() -> Alert {
    let unique = Timestamp::now().to_string();
    let mut alert = Alert::notice(AlertKind::HealthTest, &unique, String::new());
    let data = &mut alert.data;
    data.message = None;
    data.rule = "channel-test".into();
    data.name = Some("A sample: 1999 #4 Charizard-Holo PSA 9 Base Set".into());
    data.grader = Some("PSA".into());
    data.grade = Some("MINT 9".into());
    data.url = "https://collectorcrypt.com".into();
    data.price_usdc = "700".parse().ok();
    data.insured_value_usdc = "1000".parse().ok();
    data.price_to_insured_pct = "70".parse().ok();
    data.insured_value_checked_at = Some(alert.created_at);
    alert
}
