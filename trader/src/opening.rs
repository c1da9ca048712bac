//! How a trade begins: from nothing, from a rule's alert, or from the trade before it.

use std::time::Duration;

use market::{
    Action, Alert, AlertData, AlertKind, Intent, Operation, Origin, Trade, TradeState,
    time::{self, Timestamp},
};

use crate::settings::Settings;

/// How far a source's own time for an event may trail its arrival.
const SOURCE_DELAY: Duration = Duration::from_secs(60);

/// A trade of one leg, which nobody has approved.
pub(crate) fn new_trade(
    id: String,
    intent: Intent,
    created_at: Timestamp,
    settings: &Settings,
) -> Trade {
    Trade {
        id,
        parent_id: None,
        state: TradeState::Intent,
        detail: None,
        intent,
        then: None,
        name: None,
        insured_value_usdc: None,
        rule: None,
        origin: Origin::Rule,
        approved: false,
        standing: false,
        rests_on_bid: false,
        created_at,
        updated_at: created_at,
        expires_at: time::after(created_at, settings.max_event_age),
        signature: None,
        moved_usdc: None,
        lamports: None,
    }
}

/// The trade that a rule's action makes of its alert. Nothing if the alert lacks the terms.
pub(crate) fn from_alert(
    alert: &Alert,
    action: Action,
    settings: &Settings,
    now: Timestamp,
) -> Option<Trade> {
    let data = &alert.data;
    let (intent, then) = match action {
        Action::Buy => (purchase_in(data)?, None),
        Action::Flip => (purchase_in(data)?, Some(sale_in(data)?)),
        Action::AcceptBid => (sale_in(data)?, None),
    };
    let mut trade = Trade {
        then,
        name: data.name.clone(),
        insured_value_usdc: data.insured_value_usdc,
        rule: Some(data.rule.clone()),
        standing: data.standing,
        rests_on_bid: alert.kind == AlertKind::Arbitrage,
        ..new_trade(alert.id.clone(), intent, alert.created_at, settings)
    };
    if is_from_backlog(alert) || trade.expires_at <= now {
        trade.state = TradeState::Skipped;
        trade.detail = Some("its event is too old to trade on".into());
    }
    Some(trade)
}

fn purchase_in(data: &AlertData) -> Option<Intent> {
    Some(Intent {
        operation: Operation::Buy,
        mint: data.mint?,
        party: data.seller,
        price_usdc: data.price_usdc?,
    })
}

fn sale_in(data: &AlertData) -> Option<Intent> {
    let bid = data.bid.as_ref()?;
    Some(Intent {
        operation: Operation::AcceptBid,
        mint: data.mint?,
        party: Some(bid.bidder),
        price_usdc: bid.bid_usdc,
    })
}

/// Bids and crossings rest on a fresh read. A listing may come out of a source's backlog.
fn is_from_backlog(alert: &Alert) -> bool {
    let changed_at = alert.data.changed_at;
    let is_late = changed_at.is_some_and(|at| time::between(at, alert.created_at) > SOURCE_DELAY);
    alert.kind == AlertKind::Listing && !alert.data.standing && is_late
}

/// The sale that follows a trade, once that has been made.
pub(crate) fn follow_up(made: &Trade, settings: &Settings, now: Timestamp) -> Option<Trade> {
    if !matches!(made.state, TradeState::Confirmed | TradeState::Paper) {
        return None;
    }
    Some(Trade {
        parent_id: Some(made.id.clone()),
        name: made.name.clone(),
        insured_value_usdc: made.insured_value_usdc,
        rule: made.rule.clone(),
        origin: made.origin,
        // A person or the guards have already passed both legs.
        approved: true,
        ..new_trade(made.follow_up_id(), made.then?, now, settings)
    })
}
