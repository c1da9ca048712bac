//! Opens a trade for each alert of a rule with an `action`. They wait in the outbox, like any
//! channel's.

use std::time::Duration;

use market::{
    Alert, Origin, Trade, TradeState,
    time::{self, Timestamp},
};
use store::{ChannelRouting, Delivery, Outcome};
use telemetry::METRICS;
use tokio::time::sleep;

use crate::{error::Result, opening, service::TradeService};

const QUEUE: &str = ChannelRouting::TRADER;
/// Few, so that a new deal does not wait long behind standing matches.
const MATCHES_AT_ONCE: usize = 16;
/// Nothing wakes us for a retry, or for what another process has queued.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Shows the queue as up in the metrics, until it is dropped.
struct ShownAsUp;

impl ShownAsUp {
    fn new() -> Self {
        METRICS.channel_up.with_label_values(&[QUEUE]).set(1);
        Self
    }
}

impl Drop for ShownAsUp {
    fn drop(&mut self) {
        METRICS.channel_up.with_label_values(&[QUEUE]).set(0);
    }
}

/// Runs for ever. A match that is taken twice, as after a crash, still opens one trade.
pub async fn take_matches(service: &TradeService) -> Result<()> {
    let _up = ShownAsUp::new();
    let store = &service.store;
    let mut outbox = store.watch_outbox();
    loop {
        outbox.mark_unchanged();
        let due = store
            .due_deliveries(QUEUE, Timestamp::now(), MATCHES_AT_ONCE)
            .await?;
        if due.is_empty() {
            tokio::select! {
                _ = outbox.changed() => {}
                () = sleep(LOOK_EVERY) => {}
            }
            continue;
        }
        let mut outcomes = Vec::new();
        for delivery in due {
            let outcome = take_match(service, &delivery).await;
            outcomes.push((delivery.alert_id, outcome));
        }
        store.settle_deliveries(QUEUE, &outcomes).await?;
    }
}

async fn take_match(service: &TradeService, delivery: &Delivery) -> Outcome {
    let alert: Alert = match serde_json::from_str(&delivery.body) {
        Ok(alert) => alert,
        Err(error) => {
            return Outcome::Failed {
                cause: format!("the alert is unreadable: {error}"),
            };
        }
    };
    match open_trade(service, &alert).await {
        Ok(()) => Outcome::Delivered,
        Err(error) => {
            let wait = net::retry::delay(delivery.attempts + 1, None);
            Outcome::Retry {
                at: time::after(Timestamp::now(), wait),
                cause: error.to_string(),
            }
        }
    }
}

async fn open_trade(service: &TradeService, alert: &Alert) -> Result<()> {
    let rule = service.rule(Some(alert.data.rule.as_str())).await?;
    let Some(action) = rule.and_then(|rule| rule.action) else {
        return Ok(());
    };
    let Some(trade) = opening::from_alert(alert, action, &service.settings, Timestamp::now())
    else {
        return Ok(());
    };
    let has_begun = service.begin(&trade).await?;
    if has_begun || !trade.state.is_open() {
        return Ok(());
    }

    // A proposal that waits must not block better terms on its card.
    let open = service.store.open_trades().await?;
    if let Some(mut outdone) = open
        .into_iter()
        .find(|record| replaces(&trade, &record.trade))
    {
        outdone.trade.state = TradeState::Skipped;
        outdone.trade.detail = Some("better terms have replaced it".into());
        service.save_new_state(&mut outdone).await?;
        service.begin(&trade).await?;
    }
    Ok(())
}

fn replaces(new: &Trade, old: &Trade) -> bool {
    let is_rules_proposal = old.state == TradeState::Proposed && old.origin == Origin::Rule;
    let is_same_deal =
        old.intent.mint == new.intent.mint && old.intent.operation == new.intent.operation;
    let is_better = if new.is_purchase() {
        new.intent.price_usdc < old.intent.price_usdc
    } else {
        new.intent.price_usdc > old.intent.price_usdc
    };
    is_rules_proposal && is_same_deal && is_better
}
