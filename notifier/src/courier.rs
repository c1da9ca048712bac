//! Works through one channel's share of the outbox.
//!
//! A delivery stays pending in the store until its outcome is written, so after a crash it simply goes again, under
//! the same id.

use std::{collections::HashSet, sync::Arc, time::Duration};

use market::time::{self, Timestamp};
use store::{Delivery, Outcome, Store, StoreError};
use telemetry::METRICS;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;
use venues::retry;

use crate::{Channel, SendError};

/// After this many rounds of failure the channel counts as down, and gets one probe at a time, not the whole queue.
const ROUNDS_TO_DOWN: u32 = 3;
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Courier {
    pub id: String,
    pub channel: Arc<dyn Channel>,
    pub give_up_after: Duration,
    pub store: Store,
}

struct Attempt {
    delivery: Delivery,
    started: Instant,
    result: Result<(), SendError>,
}

/// How the channel as a whole is doing.
struct Condition {
    /// Failures in a row, where attempts that were on their way together count as one.
    failed_rounds: u32,
    last_failure: Instant,
    paused_until: Instant,
}

impl Courier {
    /// Runs until `stop`, then sends what is due, unless the channel is failing.
    pub async fn run(&self, stop: &CancellationToken) -> Result<(), StoreError> {
        for outcome in ["delivered", "retried", "expired"] {
            METRICS.deliveries.with_label_values(&[&*self.id, outcome]);
        }
        let mut outbox = self.store.watch_outbox();
        let mut condition = Condition { failed_rounds: 0, last_failure: Instant::now(), paused_until: Instant::now() };
        let (mut sending, mut in_flight) = (JoinSet::new(), HashSet::new());
        let mut may_have_due = true;
        let mut next_retry = self.store.next_delivery_due(&self.id, Timestamp::now()).await?;
        loop {
            let room = if condition.failed_rounds >= ROUNDS_TO_DOWN { 1 } else { self.channel.concurrency() };
            let paused = Instant::now() < condition.paused_until;
            if may_have_due && !paused && in_flight.len() < room {
                outbox.mark_unchanged();
                may_have_due = self.start_due(room, &mut sending, &mut in_flight).await?;
                continue;
            }
            if stop.is_cancelled() && in_flight.is_empty() && (paused || !outbox.has_changed().unwrap_or(false)) {
                return Ok(());
            }
            let retry_in = next_retry.map(time::until).unwrap_or_default();
            tokio::select! {
                Some(first) = sending.join_next() => {
                    let finished = std::iter::once(first).chain(std::iter::from_fn(|| sending.try_join_next()));
                    let mut outcomes = Vec::new();
                    for attempt in finished {
                        let attempt: Attempt = attempt.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                        in_flight.remove(&attempt.delivery.alert_id);
                        let outcome = self.judge(&attempt, &mut condition);
                        if let Outcome::Retry { at, .. } = outcome {
                            next_retry = Some(next_retry.map_or(at, |next| next.min(at)));
                        }
                        outcomes.push((attempt.delivery.alert_id, outcome));
                    }
                    self.settle(&outcomes).await;
                }
                _ = outbox.changed() => may_have_due = true,
                () = tokio::time::sleep(retry_in), if next_retry.is_some() => {
                    may_have_due = true;
                    next_retry = self.store.next_delivery_due(&self.id, Timestamp::now()).await?;
                }
                () = sleep_until(condition.paused_until), if paused => {}
                () = stop.cancelled(), if !stop.is_cancelled() => {}
            }
        }
    }

    /// Giving up on an outcome would send its alert twice, so this outlasts a fault of the store.
    async fn settle(&self, outcomes: &[(String, Outcome)]) {
        let mut backoff = retry::Backoff::default();
        while let Err(error) = self.store.settle_deliveries(&self.id, outcomes).await {
            if backoff.failures() == 0 {
                tracing::error!("channel {} waits to record what it has sent: {error}", self.id);
            }
            tokio::time::sleep(backoff.failed(None).min(PROBE_INTERVAL)).await;
        }
    }

    /// Fills the free places with due deliveries. Returns whether more may be due.
    async fn start_due(
        &self,
        room: usize,
        sending: &mut JoinSet<Attempt>,
        in_flight: &mut HashSet<String>,
    ) -> Result<bool, StoreError> {
        let now = Timestamp::now();
        let due = self.store.due_deliveries(&self.id, now, room).await?;
        let mut more = due.len() == room;
        let mut expired = Vec::new();
        for delivery in due {
            if in_flight.contains(&delivery.alert_id) {
                continue;
            } else if time::between(delivery.created_at, now) > self.give_up_after {
                METRICS.deliveries.with_label_values(&[&*self.id, "expired"]).inc();
                let cause = format!("not delivered within {}", time::roughly(self.give_up_after));
                tracing::warn!("channel {}: gave up on alert {}: {cause}", self.id, delivery.alert_id);
                expired.push((delivery.alert_id, Outcome::Failed { cause }));
            } else if in_flight.len() < room {
                in_flight.insert(delivery.alert_id.clone());
                let channel = self.channel.clone();
                sending.spawn(async move {
                    let started = Instant::now();
                    let result = channel.send(&delivery).await;
                    Attempt { delivery, started, result }
                });
            } else {
                more = true;
            }
        }
        if !expired.is_empty() {
            self.store.settle_deliveries(&self.id, &expired).await?;
        }
        Ok(more)
    }

    fn judge(&self, attempt: &Attempt, condition: &mut Condition) -> Outcome {
        let Err(error) = &attempt.result else {
            if std::mem::take(&mut condition.failed_rounds) > 0 {
                tracing::info!("channel {} is delivering again", self.id);
            }
            METRICS.deliveries.with_label_values(&[&*self.id, "delivered"]).inc();
            let took = time::between(attempt.delivery.created_at, Timestamp::now());
            METRICS.latency.with_label_values(&["delivered"]).observe(took.as_secs_f64());
            return Outcome::Delivered;
        };
        METRICS.deliveries.with_label_values(&[&*self.id, "retried"]).inc();
        if condition.failed_rounds == 0 {
            tracing::error!("channel {} is failing: {error}. Its alerts stay queued and are retried", self.id);
        }
        if condition.failed_rounds == 0 || attempt.started >= condition.last_failure {
            condition.failed_rounds = condition.failed_rounds.saturating_add(1);
            condition.last_failure = Instant::now();
        }
        let probe_interval = (condition.failed_rounds >= ROUNDS_TO_DOWN).then_some(PROBE_INTERVAL);
        if let Some(pause) = error.retry_after.max(probe_interval) {
            condition.paused_until = condition.paused_until.max(Instant::now() + pause);
        }
        let wait = retry::delay(attempt.delivery.attempts + 1, error.retry_after);
        Outcome::Retry { at: time::after(Timestamp::now(), wait), cause: error.cause.clone() }
    }
}
