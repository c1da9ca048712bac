//! Chooses what a chat's next message is about: the best deal first, a backlog as one digest, and
//! nothing that has gone.

use std::{collections::HashMap, time::Duration};

use market::{Address, Alert, AlertKind, AskTerms, BidTerms, Deal, time, time::Timestamp};
use store::{Delivery, Outcome, StoreError};

use crate::ChannelOutbox;

/// With a backlog, this many of the best go singly before the rest are folded.
const SINGLES: usize = 3;
const MOST_AT_ONCE: usize = 5_000;
/// Standing matches that keep coming are sent after this many times `digest_wait` in any case.
const LONGEST_GATHERING: u32 = 6;

/// The alerts of all the rules that matched one thing, such as a listing. They share a message.
pub(crate) struct Topic {
    /// Best first.
    pub alerts: Vec<Alert>,
    pub deliveries: Vec<Delivery>,
}

/// What makes alerts share a topic.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Listing(Address, AskTerms),
    Bid(Address, BidTerms),
    Removal(Address, Option<Address>, Option<Timestamp>),
    /// By the alert's id.
    Alone(String),
}

impl Subject {
    fn of(alert: &Alert) -> Self {
        let data = &alert.data;
        match (data.mint, alert.deal()) {
            (Some(mint), Deal { ask: Some(ask), .. }) => Self::Listing(mint, ask),
            (Some(mint), Deal { bid: Some(bid), .. }) => Self::Bid(mint, bid),
            (Some(mint), _) if alert.kind == AlertKind::Removal => {
                Self::Removal(mint, data.seller, data.changed_at)
            }
            _ => Self::Alone(alert.id.clone()),
        }
    }
}

impl Topic {
    fn is_standing(&self) -> bool {
        self.alerts.iter().all(|alert| alert.data.standing)
    }

    /// These need their own buttons, or must not be missed.
    fn stands_alone(&self) -> bool {
        matches!(
            self.alerts[0].kind,
            AlertKind::TradeProposed | AlertKind::TradeHalted | AlertKind::TradeUnknown
        )
    }
}

pub(crate) struct ChatQueue {
    pub digest_wait: Duration,
    /// How many messages in a row have had one topic.
    pub singles_in_a_row: usize,
}

impl ChatQueue {
    /// The topics of the next message, best first. There may be none yet.
    pub async fn choose(&self, outbox: &ChannelOutbox) -> Result<Vec<Topic>, StoreError> {
        let now = Timestamp::now();
        let mut topics = group(sendable(outbox, now).await?);
        if let Some(index) = topics.iter().position(Topic::stands_alone) {
            return Ok(vec![topics.swap_remove(index)]);
        }
        let (standing, mut live): (Vec<_>, Vec<_>) =
            topics.into_iter().partition(Topic::is_standing);
        if live.is_empty() {
            return Ok(if self.has_gathered(&standing, now) {
                standing
            } else {
                Vec::new()
            });
        }
        if self.singles_in_a_row < SINGLES || live.len() < SINGLES {
            live.truncate(1);
        }
        Ok(live)
    }

    fn has_gathered(&self, standing: &[Topic], now: Timestamp) -> bool {
        let times = standing
            .iter()
            .flat_map(|topic| &topic.alerts)
            .map(|alert| alert.created_at);
        let Some(oldest) = times.clone().min() else {
            return false;
        };
        let newest = times.max().unwrap_or(oldest);
        time::between(newest, now) >= self.digest_wait
            || time::between(oldest, now) >= self.digest_wait * LONGEST_GATHERING
            || time::is_ahead(newest, now)
    }
}

/// The due deliveries that are still worth sending. It settles the others.
async fn sendable(
    outbox: &ChannelOutbox,
    now: Timestamp,
) -> Result<Vec<(Delivery, Alert)>, StoreError> {
    let due = outbox
        .store
        .due_deliveries(&outbox.id, now, MOST_AT_ONCE)
        .await?;
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let screen = outbox.screen().await?;
    let mut sendable: Vec<(Delivery, Alert)> = Vec::new();
    let mut others = Vec::new();
    for delivery in due {
        if let Some(outcome) = screen.hold_back(&delivery) {
            others.push((delivery.alert_id, outcome));
            continue;
        }
        match serde_json::from_str(&delivery.body) {
            Ok(alert) => sendable.push((delivery, alert)),
            Err(cause) => {
                let cause = format!("its body cannot be read: {cause}");
                others.push((delivery.alert_id, Outcome::Failed { cause }));
            }
        }
    }

    let alerts: Vec<_> = sendable.iter().map(|(_, alert)| alert).collect();
    let gone = outbox.store.gone(&alerts).await?;
    sendable.retain(|(_, alert)| !gone.contains_key(&alert.id));
    for (alert_id, why) in gone {
        let cause = format!("{why} before it could be sent");
        others.push((alert_id, Outcome::Dropped { cause }));
    }
    outbox.settle(&others).await;
    Ok(sendable)
}

/// Best first.
fn group(mut sendable: Vec<(Delivery, Alert)>) -> Vec<Topic> {
    sendable.sort_by_key(|(_, alert)| alert.rank());
    let mut topics: Vec<Topic> = Vec::new();
    let mut places = HashMap::new();
    for (delivery, alert) in sendable {
        let place = *places.entry(Subject::of(&alert)).or_insert(topics.len());
        if place == topics.len() {
            topics.push(Topic {
                alerts: Vec::new(),
                deliveries: Vec::new(),
            });
        }
        topics[place].alerts.push(alert);
        topics[place].deliveries.push(delivery);
    }
    topics
}
