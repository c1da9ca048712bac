//! Alerts, and their deliveries to each channel.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use jiff::Timestamp;
use market::Alert;
use sqlx::AnyConnection;
use tokio::sync::{mpsc, watch};

use crate::{
    Batch, PendingWrite, Result, Store,
    connect::Durability,
    sql::{for_rows, from_json, timestamp, to_json},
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

    /// An alert whose channels are all gone, as after a restart with a backlog, goes to every
    /// channel and not to none.
    pub fn to(&self, named: Option<&[String]>) -> Vec<String> {
        let known: Vec<_> = self
            .channels
            .iter()
            .filter(|channel| named.unwrap_or_default().contains(channel))
            .collect();
        let chosen = if known.is_empty() {
            self.channels.iter().collect()
        } else {
            known
        };
        chosen.into_iter().chain(&self.relay).cloned().collect()
    }
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub alert_id: String,
    /// A lower one goes first.
    pub priority: i64,
    pub attempts: u32,
    pub created_at: Timestamp,
    /// The alert as JSON. Every attempt sends these same bytes.
    pub body: String,
}

impl Delivery {
    pub fn first_of(alert: &Alert) -> Self {
        Self {
            alert_id: alert.id.clone(),
            priority: priority(alert),
            attempts: 0,
            created_at: alert.created_at,
            body: to_json(alert),
        }
    }
}

/// A new deal must not wait behind a flood of standing matches.
fn priority(alert: &Alert) -> i64 {
    2 - alert.data.priority as i64 + 3 * i64::from(alert.data.standing)
}

/// By channel, the couriers in this process that take deliveries before they are stored.
pub(crate) type Couriers = Arc<RwLock<HashMap<String, mpsc::Sender<(Delivery, PendingWrite)>>>>;

pub enum Outcome {
    Delivered,
    /// As a message that can be edited under this id.
    Posted(String),
    Digested,
    /// On purpose.
    Dropped {
        cause: String,
    },
    Retry {
        at: Timestamp,
        cause: String,
    },
    Failed {
        cause: String,
    },
}

/// The first of `count` times, about now, that no other alert of this process has. They give alerts
/// their order.
fn reserve_places(count: i64) -> i64 {
    static NEXT: Mutex<i64> = Mutex::new(0);
    let (mut next, now) = (
        NEXT.lock().unwrap_or_else(PoisonError::into_inner),
        Timestamp::now().as_microsecond(),
    );
    // More than a second ahead, the clock has been set back.
    let first = if (now..now + 1_000_000).contains(&next) {
        *next
    } else {
        now
    };
    *next = first + count;
    first
}

pub(crate) async fn enqueue(connection: &mut AnyConnection, alerts: &[RoutedAlert]) -> Result<()> {
    let first_due = reserve_places(alerts.len() as i64);
    let insert = "INSERT INTO alerts (id, rule, mint, created_at, stored_at, body) VALUES {rows} \
                  ON CONFLICT DO NOTHING";
    for_rows(
        connection,
        insert,
        6,
        &(first_due..).zip(alerts).collect::<Vec<_>>(),
        |query, (stored_at, RoutedAlert { alert, .. })| {
            let query = query
                .bind(alert.id.as_str())
                .bind(alert.data.rule.as_str())
                .bind(alert.data.mint.map(|mint| mint.to_string()));
            query
                .bind(alert.created_at.as_microsecond())
                .bind(*stored_at)
                .bind(to_json(alert))
        },
    )
    .await?;

    let deliveries: Vec<_> = (first_due..)
        .zip(alerts)
        .flat_map(|(due_at, routed)| {
            routed
                .channels
                .iter()
                .map(move |channel| (&routed.alert, channel, due_at))
        })
        .collect();
    let insert = "INSERT INTO deliveries (alert_id, channel, state, priority, attempts, due_at) \
                  VALUES {rows}
                  ON CONFLICT DO NOTHING";
    for_rows(
        connection,
        insert,
        6,
        &deliveries,
        |query, (alert, channel, due_at)| {
            query
                .bind(alert.id.as_str())
                .bind(channel.as_str())
                .bind("pending")
                .bind(priority(alert))
                .bind(0_i64)
                .bind(*due_at)
        },
    )
    .await
}

impl Store {
    /// Changes whenever deliveries are added.
    pub fn watch_outbox(&self) -> watch::Receiver<()> {
        self.outbox_changed.subscribe()
    }

    /// The channel's deliveries that are [sent ahead](Self::send_ahead). Each also reaches the
    /// outbox, so any may be ignored.
    pub fn watch_ahead(
        &self,
        channel: &str,
        room: usize,
    ) -> mpsc::Receiver<(Delivery, PendingWrite)> {
        let (courier, deliveries) = mpsc::channel(room);
        self.couriers
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(channel.into(), courier);
        deliveries
    }

    /// Hands an alert that `batch` will store to its couriers now. The outbox must not hold its id
    /// already. Returns whether every channel took it.
    pub fn send_ahead(&self, routed: &RoutedAlert, batch: &Batch) -> bool {
        let couriers = self.couriers.read().unwrap_or_else(PoisonError::into_inner);
        let places = routed
            .channels
            .iter()
            .filter_map(|channel| couriers.get(channel)?.try_reserve().ok());
        let taken = places.map(|place| {
            place.send((
                Delivery::first_of(&routed.alert),
                batch.confirmation.pending(),
            ))
        });
        taken.count() == routed.channels.len()
    }

    /// Adds alerts that do not come from the rules.
    pub async fn raise(&self, alerts: &[RoutedAlert]) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        enqueue(&mut transaction, alerts).await?;
        self.commit_and_wake(transaction).await
    }

    /// A first attempt is due even if the clock has been set back.
    pub async fn due_deliveries(
        &self,
        channel: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let rows: Vec<(String, i64, i64, i64, String)> = sqlx::query_as(
            "SELECT alert_id, priority, attempts, created_at, body FROM deliveries JOIN alerts ON \
             id = alert_id
             WHERE channel = $1 AND state = 'pending' AND (due_at <= $2 OR attempts = 0) ORDER BY \
             priority, due_at LIMIT $3",
        )
        .bind(channel)
        .bind(now.as_microsecond())
        .bind(limit as i64)
        .fetch_all(&self.reader)
        .await?;
        let delivery = |(alert_id, priority, attempts, created_at, body)| Delivery {
            alert_id,
            priority,
            attempts: attempts as u32,
            created_at: timestamp(created_at),
            body,
        };
        Ok(rows.into_iter().map(delivery).collect())
    }

    /// When the first delivery that is not yet due at `now` will be.
    pub async fn next_delivery_due(
        &self,
        channel: &str,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let next = "SELECT MIN(due_at) FROM deliveries WHERE channel = $1 AND state = 'pending' \
                    AND due_at > $2";
        let due: Option<i64> = sqlx::query_scalar(next)
            .bind(channel)
            .bind(now.as_microsecond())
            .fetch_one(&self.reader)
            .await?;
        Ok(due.map(timestamp))
    }

    pub async fn settle_deliveries(
        &self,
        channel: &str,
        outcomes: &[(String, Outcome)],
    ) -> Result<()> {
        let now = Timestamp::now();
        let mut transaction = self.begin(Durability::Derived).await?;
        let update = "UPDATE deliveries SET state = column3, due_at = column4, last_error = \
                      column5, receipt = column6, attempts = attempts + 1
                      FROM (VALUES {rows}) AS settled WHERE alert_id = column1 AND channel = \
                      column2";
        for_rows(
            &mut transaction,
            update,
            6,
            outcomes,
            |query, (alert_id, outcome)| {
                let (state, at, cause) = match outcome {
                    Outcome::Delivered | Outcome::Posted(_) => ("delivered", now, None),
                    Outcome::Digested => ("digested", now, None),
                    Outcome::Dropped { cause } => ("dropped", now, Some(cause.clone())),
                    Outcome::Retry { at, cause } => ("pending", *at, Some(cause.clone())),
                    Outcome::Failed { cause } => ("failed", now, Some(cause.clone())),
                };
                let receipt = if let Outcome::Posted(receipt) = outcome {
                    Some(receipt.clone())
                } else {
                    None
                };
                query
                    .bind(alert_id.as_str())
                    .bind(channel)
                    .bind(state)
                    .bind(at.as_microsecond())
                    .bind(cause)
                    .bind(receipt)
            },
        )
        .await?;
        Ok(transaction.commit().await?)
    }

    /// The channel's latest messages that can be edited: each one's receipt, and its alert.
    pub async fn editable(&self, channel: &str, since: Timestamp) -> Result<Vec<(String, Alert)>> {
        let select = "SELECT receipt, body FROM deliveries JOIN alerts ON id = alert_id
                      WHERE channel = $1 AND receipt IS NOT NULL AND due_at > $2 ORDER BY due_at \
                      DESC LIMIT 200";
        let rows: Vec<(String, String)> = sqlx::query_as(select)
            .bind(channel)
            .bind(since.as_microsecond())
            .fetch_all(&self.reader)
            .await?;
        rows.into_iter()
            .map(|(receipt, body)| Ok((receipt, from_json(&body, "alert")?)))
            .collect()
    }

    /// The latest deliveries in a state: each one's channel, its cause, and its alert.
    pub async fn deliveries(
        &self,
        state: &str,
        limit: u32,
    ) -> Result<Vec<(String, Option<String>, Alert)>> {
        let select = "SELECT channel, last_error, body FROM deliveries JOIN alerts ON id = \
                      alert_id WHERE state = $1 ORDER BY due_at DESC LIMIT $2";
        let rows: Vec<(String, Option<String>, String)> = sqlx::query_as(select)
            .bind(state)
            .bind(i64::from(limit))
            .fetch_all(&self.reader)
            .await?;
        rows.into_iter()
            .map(|(channel, cause, body)| Ok((channel, cause, from_json(&body, "alert")?)))
            .collect()
    }

    /// Fails the deliveries that were queued before `queued_before` and have never had their turn.
    /// Returns how many.
    pub async fn fail_untried(
        &self,
        channel: &str,
        queued_before: Timestamp,
        cause: &str,
    ) -> Result<u64> {
        let fail = "UPDATE deliveries SET state = 'failed', last_error = $1
                    WHERE channel = $2 AND state = 'pending' AND attempts = 0 AND due_at < $3";
        self.write(
            Durability::Derived,
            sqlx::query(fail)
                .bind(cause)
                .bind(channel)
                .bind(queued_before.as_microsecond()),
        )
        .await
    }

    /// Queues a channel's failed deliveries again, and makes its waiting ones due. Returns how
    /// many.
    pub async fn retry_deliveries(&self, channel: &str) -> Result<u64> {
        let retry = "UPDATE deliveries SET state = 'pending', attempts = 0, due_at = $1 WHERE \
                     channel = $2 AND state IN ('failed', 'pending')";
        self.write(
            Durability::Synced,
            sqlx::query(retry)
                .bind(Timestamp::now().as_microsecond())
                .bind(channel),
        )
        .await
    }

    /// How many deliveries wait, for each channel that has any.
    pub async fn count_pending(&self) -> Result<HashMap<String, i64>> {
        let count =
            "SELECT channel, COUNT(*) FROM deliveries WHERE state = 'pending' GROUP BY channel";
        Ok(sqlx::query_as(count)
            .fetch_all(&self.reader)
            .await?
            .into_iter()
            .collect())
    }
}
