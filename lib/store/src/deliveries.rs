//! Deliveries: one for each alert and channel, pending until it has an outcome.

use std::collections::HashMap;

use market::{Alert, time::Timestamp};
use sqlx::{AnyConnection, FromRow};
use strum::IntoStaticStr;
use telemetry::METRICS;

use crate::{
    Result, Store,
    handle::Durability,
    sql::{Query, for_rows, from_json, timestamp, to_json},
};

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum DeliveryState {
    Pending,
    /// The rules' own first attempt has no answer yet, so no worker may take it.
    Sending,
    Delivered,
    Digested,
    Dropped,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeliveryKey {
    pub alert_id: String,
    pub channel: String,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub alert_id: String,
    pub attempts: u32,
    pub created_at: Timestamp,
    /// The alert as JSON. Every attempt sends these same bytes.
    pub body: String,
}

pub struct EndedDelivery {
    pub channel: String,
    pub cause: Option<String>,
    pub alert: Alert,
}

#[derive(Clone, Debug)]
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
    /// It had no attempt after all, and is due.
    Untried,
}

impl Delivery {
    pub fn first_of(alert: &Alert) -> Self {
        Self {
            alert_id: alert.id.clone(),
            attempts: 0,
            created_at: alert.created_at,
            body: to_json(alert),
        }
    }
}

impl Outcome {
    /// The labels of `deliveries_total`.
    pub const LABELS: [&str; 5] = ["delivered", "digested", "dropped", "retried", "failed"];

    pub fn state(&self) -> DeliveryState {
        match self {
            Self::Delivered | Self::Posted(_) => DeliveryState::Delivered,
            Self::Digested => DeliveryState::Digested,
            Self::Dropped { .. } => DeliveryState::Dropped,
            Self::Retry { .. } | Self::Untried => DeliveryState::Pending,
            Self::Failed { .. } => DeliveryState::Failed,
        }
    }

    /// Binds `state`, `attempts`, `due_at`, `last_error` and `receipt`.
    pub(crate) fn bind<'q>(&self, query: Query<'q>, now: i64) -> Query<'q> {
        let mut attempts = 1_i64;
        let mut due_at = now;
        let mut last_error = None;
        let mut receipt = None;
        match self {
            Self::Delivered | Self::Digested => {}
            Self::Posted(id) => receipt = Some(id.clone()),
            Self::Dropped { cause } | Self::Failed { cause } => last_error = Some(cause.clone()),
            Self::Retry { at, cause } => {
                due_at = at.as_microsecond();
                last_error = Some(cause.clone());
            }
            Self::Untried => attempts = 0,
        }
        query
            .bind(<&str>::from(self.state()))
            .bind(attempts)
            .bind(due_at)
            .bind(last_error)
            .bind(receipt)
    }

    /// Counts it in the metrics, once it is stored.
    pub(crate) fn count(&self, channel: &str) {
        let label = match self {
            Self::Untried => return,
            Self::Retry { .. } => "retried",
            _ => self.state().into(),
        };
        METRICS
            .deliveries
            .with_label_values(&[channel, label])
            .inc();
    }
}

/// One outcome to store.
pub(crate) struct Settlement<'a> {
    pub alert_id: &'a str,
    pub channel: &'a str,
    pub outcome: &'a Outcome,
}

pub(crate) async fn settle(
    connection: &mut AnyConnection,
    settlements: &[Settlement<'_>],
) -> Result<()> {
    let update = "UPDATE deliveries SET state = column3, attempts = attempts + column4,
            due_at = column5, last_error = column6, receipt = column7
        FROM (VALUES {rows}) AS settled WHERE alert_id = column1 AND channel = column2";
    let now = Timestamp::now().as_microsecond();
    for_rows(connection, update, 7, settlements, |query, row| {
        row.outcome
            .bind(query.bind(row.alert_id).bind(row.channel), now)
    })
    .await
}

#[derive(FromRow)]
struct DueRow {
    alert_id: String,
    attempts: i64,
    created_at: i64,
    body: String,
}

impl Store {
    /// The most urgent first. A first attempt is due even if the clock has been set back.
    pub async fn due_deliveries(
        &self,
        channel: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let select = "SELECT alert_id, attempts, created_at, body
            FROM deliveries JOIN alerts ON id = alert_id
            WHERE channel = $1 AND state = 'pending' AND (due_at <= $2 OR attempts = 0)
            ORDER BY priority, due_at LIMIT $3";
        self.select_due(select, channel, now, limit).await
    }

    /// The same, with those that have been tried least first.
    pub async fn least_tried_deliveries(
        &self,
        channel: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let select = "SELECT alert_id, attempts, created_at, body FROM alerts JOIN (
                SELECT alert_id, attempts FROM deliveries
                WHERE channel = $1 AND state = 'pending' AND (due_at <= $2 OR attempts = 0)
                ORDER BY attempts, priority, due_at LIMIT $3
            ) AS due ON id = alert_id ORDER BY attempts";
        self.select_due(select, channel, now, limit).await
    }

    async fn select_due(
        &self,
        select: &'static str,
        channel: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let select = sqlx::query_as(select)
            .bind(channel)
            .bind(now.as_microsecond())
            .bind(limit as i64);
        let rows: Vec<DueRow> = select.fetch_all(&self.reader).await?;
        let delivery = |row: DueRow| Delivery {
            alert_id: row.alert_id,
            attempts: row.attempts as u32,
            created_at: timestamp(row.created_at),
            body: row.body,
        };
        Ok(rows.into_iter().map(delivery).collect())
    }

    /// When the first delivery that is not yet due at `now` will be.
    pub async fn next_delivery_due(
        &self,
        channel: &str,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let select = "SELECT MIN(due_at) FROM deliveries
            WHERE channel = $1 AND state = 'pending' AND due_at > $2";
        let select = sqlx::query_scalar(select)
            .bind(channel)
            .bind(now.as_microsecond());
        let due: Option<i64> = select.fetch_one(&self.reader).await?;
        Ok(due.map(timestamp))
    }

    /// Stores the outcome of each alert, by its id.
    pub async fn settle_deliveries(
        &self,
        channel: &str,
        outcomes: &[(String, Outcome)],
    ) -> Result<()> {
        let settlements: Vec<_> = outcomes
            .iter()
            .map(|(alert_id, outcome)| Settlement {
                alert_id,
                channel,
                outcome,
            })
            .collect();
        let mut transaction = self.begin(Durability::Derived).await?;
        settle(&mut transaction, &settlements).await?;
        transaction.commit().await?;
        for (_, outcome) in outcomes {
            outcome.count(channel);
        }
        Ok(())
    }

    /// Hands the first attempts that never got their answer, as after a crash, to the workers.
    /// Those in `still_running` stay as they are.
    pub async fn requeue_unanswered(&self, still_running: &[&DeliveryKey]) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        let update = sqlx::query("UPDATE deliveries SET state = 'pending' WHERE state = 'sending'");
        update.execute(&mut *transaction).await?;
        for key in still_running {
            let keep = "UPDATE deliveries SET state = 'sending'
                WHERE alert_id = $1 AND channel = $2 AND state = 'pending'";
            let keep = sqlx::query(keep).bind(&key.alert_id).bind(&key.channel);
            keep.execute(&mut *transaction).await?;
        }
        self.commit_and_wake(transaction).await
    }

    /// The alerts of the channel's latest messages that can be edited, each after its receipt.
    pub async fn editable(&self, channel: &str, since: Timestamp) -> Result<Vec<(String, Alert)>> {
        let select = "SELECT receipt, body FROM deliveries JOIN alerts ON id = alert_id
            WHERE channel = $1 AND receipt IS NOT NULL AND due_at > $2
            ORDER BY due_at DESC LIMIT 200";
        let select = sqlx::query_as(select)
            .bind(channel)
            .bind(since.as_microsecond());
        let rows: Vec<(String, String)> = select.fetch_all(&self.reader).await?;
        rows.into_iter()
            .map(|(receipt, body)| Ok((receipt, from_json(&body, "alert")?)))
            .collect()
    }

    /// The message will not be edited again.
    pub async fn forget_receipt(&self, channel: &str, receipt: &str) -> Result<()> {
        let update = "UPDATE deliveries SET receipt = NULL
            WHERE channel = $1 AND receipt IS NOT NULL AND receipt = $2";
        self.write(
            Durability::Derived,
            sqlx::query(update).bind(channel).bind(receipt),
        )
        .await?;
        Ok(())
    }

    /// The latest deliveries in a state.
    pub async fn ended_deliveries(
        &self,
        state: DeliveryState,
        limit: u32,
    ) -> Result<Vec<EndedDelivery>> {
        #[derive(FromRow)]
        struct Row {
            channel: String,
            last_error: Option<String>,
            body: String,
        }
        let select = "SELECT channel, last_error, body FROM deliveries JOIN alerts ON id = alert_id
            WHERE state = $1 ORDER BY due_at DESC LIMIT $2";
        let select = sqlx::query_as(select)
            .bind(<&str>::from(state))
            .bind(i64::from(limit));
        let rows: Vec<Row> = select.fetch_all(&self.reader).await?;
        let mut ended = Vec::new();
        for Row {
            channel,
            last_error,
            body,
        } in rows
        {
            ended.push(EndedDelivery {
                channel,
                cause: last_error,
                alert: from_json(&body, "alert")?,
            });
        }
        Ok(ended)
    }

    /// Fails the deliveries that have been due since before `due_before`, and those that were
    /// raised before then and have been tried. Returns how many.
    pub async fn fail_overdue(
        &self,
        channel: &str,
        due_before: Timestamp,
        cause: &str,
    ) -> Result<u64> {
        let fail = "UPDATE deliveries SET state = 'failed', last_error = $1
            WHERE channel = $2 AND state = 'pending' AND (due_at < $3 OR (attempts > 0
                AND (SELECT created_at FROM alerts WHERE id = alert_id) < $3))";
        let fail = sqlx::query(fail)
            .bind(cause)
            .bind(channel)
            .bind(due_before.as_microsecond());
        let count = self.write(Durability::Derived, fail).await?;
        METRICS
            .deliveries
            .with_label_values(&[channel, "failed"])
            .inc_by(count);
        Ok(count)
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
