//! Adding alerts, each with a delivery to every channel that should get it.

use std::collections::HashMap;

use market::{Alert, Priority, time::Timestamp};
use parking_lot::Mutex;
use sqlx::AnyConnection;

use crate::{
    DeliveryKey, DeliveryState, Outcome, Result, Store,
    handle::Durability,
    sql::{for_rows, to_json},
};

pub struct RoutedAlert {
    pub alert: Alert,
    pub channels: Vec<String>,
}

/// The channels that alerts can go to.
#[derive(Clone, Default)]
pub struct ChannelRouting {
    pub channels: Vec<String>,
    /// The one that gets every alert, whatever its rule says.
    pub relay: Option<String>,
}

impl ChannelRouting {
    /// The queue of alerts whose rule has an action.
    pub const TRADER: &str = "trader";

    /// The channels of an alert whose rule names these. If none of them is left, as after a restart
    /// with a backlog, it goes to every channel and not to none.
    pub fn to(&self, named: Option<&[String]>) -> Vec<String> {
        let named = named.unwrap_or_default();
        let mut chosen: Vec<_> = self
            .channels
            .iter()
            .filter(|channel| named.contains(channel))
            .cloned()
            .collect();
        if chosen.is_empty() {
            chosen.clone_from(&self.channels);
        }
        chosen.extend(self.relay.clone());
        chosen
    }
}

/// The deliveries that the rules have attempted themselves, with the outcome if it is in.
pub(crate) type FirstAttempts = HashMap<DeliveryKey, Option<Outcome>>;

/// A lower one goes first. A new deal must not wait behind a flood of standing matches.
fn queue_priority(alert: &Alert) -> i64 {
    let by_rule = match alert.data.priority {
        Priority::High => 0,
        Priority::Normal => 1,
        Priority::Low => 2,
    };
    if alert.data.standing {
        by_rule + 3
    } else {
        by_rule
    }
}

/// The first of `count` times, about now, that no other alert of this process has. They give alerts
/// their order.
fn reserve_places(count: usize) -> i64 {
    static NEXT: Mutex<i64> = Mutex::new(0);
    let mut next = NEXT.lock();
    let now = Timestamp::now().as_microsecond();
    // More than a second ahead, the clock has been set back.
    let first = if (now..now + 1_000_000).contains(&next) {
        *next
    } else {
        now
    };
    *next = first + count as i64;
    first
}

struct NewDelivery<'a> {
    key: DeliveryKey,
    alert: &'a Alert,
    place: i64,
}

pub(crate) async fn enqueue(connection: &mut AnyConnection, alerts: &[RoutedAlert]) -> Result<()> {
    enqueue_attempted(connection, alerts, &FirstAttempts::new()).await
}

/// An alert that is there already is left as it is, with its deliveries.
pub(crate) async fn enqueue_attempted(
    connection: &mut AnyConnection,
    alerts: &[RoutedAlert],
    attempts: &FirstAttempts,
) -> Result<()> {
    let placed: Vec<_> = (reserve_places(alerts.len())..).zip(alerts).collect();
    let insert = "INSERT INTO alerts (id, rule, mint, created_at, stored_at, body) VALUES {rows}
        ON CONFLICT DO NOTHING";
    for_rows(
        connection,
        insert,
        6,
        &placed,
        |query, (place, RoutedAlert { alert, .. })| {
            query
                .bind(alert.id.as_str())
                .bind(alert.data.rule.as_str())
                .bind(alert.data.mint.map(|mint| mint.to_string()))
                .bind(alert.created_at.as_microsecond())
                .bind(*place)
                .bind(to_json(alert))
        },
    )
    .await?;

    let mut deliveries = Vec::new();
    for (place, RoutedAlert { alert, channels }) in placed {
        for channel in channels {
            let key = DeliveryKey {
                alert_id: alert.id.clone(),
                channel: channel.clone(),
            };
            deliveries.push(NewDelivery { key, alert, place });
        }
    }
    let insert = "INSERT INTO deliveries
        (alert_id, channel, priority, state, attempts, due_at, last_error, receipt) VALUES {rows}
        ON CONFLICT DO NOTHING";
    for_rows(
        connection,
        insert,
        8,
        &deliveries,
        |query, NewDelivery { key, alert, place }| {
            let query = query
                .bind(key.alert_id.as_str())
                .bind(key.channel.as_str())
                .bind(queue_priority(alert));
            match attempts.get(key) {
                None => Outcome::Untried.bind(query, *place),
                Some(Some(outcome)) => outcome.bind(query, *place),
                Some(None) => query
                    .bind(<&str>::from(DeliveryState::Sending))
                    .bind(0_i64)
                    .bind(*place)
                    .bind(None::<String>)
                    .bind(None::<String>),
            }
        },
    )
    .await
}

impl Store {
    /// Adds alerts that do not come from the rules.
    pub async fn raise(&self, alerts: &[RoutedAlert]) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        enqueue(&mut transaction, alerts).await?;
        self.commit_and_wake(transaction).await
    }
}
