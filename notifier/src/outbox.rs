//! One channel's side of the outbox: which alerts it should get now, what became of each, and how
//! the channel is doing.

use std::time::Duration;

use market::{Alert, AlertKind, Priority, time, time::Timestamp};
use net::retry;
use serde::{Deserialize, Serialize};
use store::{ChannelRouting, Delivery, Outcome, RoutedAlert, Silence, Store, StoreError};
use telemetry::METRICS;
use tokio::time::{Instant, sleep};

use crate::{ChannelSettings, SendError, channels::Fault};

const SWEEP_EVERY: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChannelStatus {
    /// Why the last delivery failed, if it did.
    pub failure: Option<String>,
    /// The one before it failed too.
    #[serde(default)]
    pub keeps_failing: bool,
    /// The fingerprint of a destination that has been revoked. Nothing is sent to it.
    disabled: Option<String>,
}

impl ChannelStatus {
    fn checkpoint(id: &str) -> String {
        format!("channel:{id}")
    }

    pub async fn stored(store: &Store, id: &str) -> Result<Self, StoreError> {
        Ok(store
            .checkpoint(&Self::checkpoint(id))
            .await?
            .unwrap_or_default())
    }

    pub fn disables(&self, channel: &ChannelSettings) -> bool {
        self.disabled == Some(channel.fingerprint())
    }

    /// Enables the channel, and queues its failed deliveries again. Returns how many now wait.
    pub async fn retry(store: &Store, id: &str) -> Result<u64, StoreError> {
        store
            .save_checkpoint(&Self::checkpoint(id), &Self::default())
            .await?;
        store.retry_deliveries(id).await
    }
}

pub struct ChannelOutbox {
    pub(crate) id: String,
    pub(crate) store: Store,
    /// Nothing for slabscout's own queues, which get everything, for ever.
    settings: Option<ChannelSettings>,
    routes: ChannelRouting,
    silences: Option<(Instant, Vec<Silence>)>,
    status: ChannelStatus,
    swept_at: Option<Instant>,
}

fn overdue(settings: &ChannelSettings) -> String {
    format!(
        "not delivered within {}",
        time::roughly(settings.give_up_after)
    )
}

impl ChannelOutbox {
    pub fn new(
        id: &str,
        settings: Option<ChannelSettings>,
        store: Store,
        routes: ChannelRouting,
    ) -> Self {
        for outcome in ["delivered", "digested", "dropped", "retried", "failed"] {
            METRICS.deliveries.with_label_values(&[id, outcome]);
        }
        METRICS.channel_up.with_label_values(&[id]);
        Self {
            id: id.into(),
            store,
            settings,
            routes,
            silences: None,
            status: ChannelStatus::default(),
            swept_at: None,
        }
    }

    /// Waits while the channel is disabled. Its alerts stay queued.
    pub(crate) async fn open(&mut self) -> Result<(), StoreError> {
        loop {
            self.status = ChannelStatus::stored(&self.store, &self.id).await?;
            if !self.is_disabled() {
                METRICS
                    .channel_up
                    .with_label_values(&[&self.id])
                    .set(self.status.failure.is_none().into());
                return Ok(());
            }
            sleep(LOOK_EVERY * 2).await;
        }
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.settings
            .as_ref()
            .is_some_and(|settings| self.status.disables(settings))
    }

    /// Whether alerts may be sent before they are stored. slabscout's own queues act only on what
    /// is.
    pub(crate) fn may_send_ahead(&self) -> bool {
        self.settings.is_some()
    }

    /// Call it before [`Self::screen`].
    pub(crate) async fn refresh_silences(&mut self) -> Result<(), StoreError> {
        if self.settings.is_some()
            && self
                .silences
                .as_ref()
                .is_none_or(|(read_at, _)| read_at.elapsed() > LOOK_EVERY)
        {
            self.silences = Some((Instant::now(), self.store.silences().await?));
        }
        Ok(())
    }

    /// Returns what should be sent now, and the outcomes of the rest, which are yet to be settled.
    pub(crate) fn screen(&self, due: Vec<Delivery>) -> (Vec<Delivery>, Vec<(String, Outcome)>) {
        let Some(settings) = self.settings.as_ref().filter(|_| !due.is_empty()) else {
            return (due, Vec::new());
        };
        let (now, silences) = (
            Timestamp::now(),
            self.silences
                .as_ref()
                .map_or(&[][..], |(_, silences)| silences),
        );
        let quiet_until = settings.quiet_until(now);
        let is_choosy =
            !silences.is_empty() || quiet_until.is_some() || settings.min_priority.is_some();
        let verdict = |delivery: &Delivery| {
            // One that has never been tried, as after `channel retry` or while the channel was
            // disabled, gets its try.
            if delivery.attempts > 0
                && time::between(delivery.created_at, now) > settings.give_up_after
            {
                let cause = overdue(settings);
                tracing::warn!(
                    "channel {}: gave up on alert {}: {cause}",
                    self.id,
                    delivery.alert_id
                );
                return Some(Outcome::Failed { cause });
            }
            let data = is_choosy
                .then(|| serde_json::from_str::<Alert>(&delivery.body).ok())??
                .data;
            if let Some(silence) = silences.iter().find(|silence| silence.covers(&data)) {
                Some(Outcome::Dropped {
                    cause: format!("{} is silenced by {}", silence.target, silence.by),
                })
            } else if Some(data.priority) < settings.min_priority {
                Some(Outcome::Dropped {
                    cause: "it is below the channel's priority".into(),
                })
            } else {
                quiet_until
                    .filter(|_| data.priority < Priority::High)
                    .map(|at| Outcome::Retry {
                        at,
                        cause: "quiet hours".into(),
                    })
            }
        };
        let (mut passed, mut outcomes) = (Vec::new(), Vec::new());
        for delivery in due {
            match verdict(&delivery) {
                Some(outcome) => outcomes.push((delivery.alert_id, outcome)),
                None => passed.push(delivery),
            }
        }
        (passed, outcomes)
    }

    /// What a failed attempt means for one delivery.
    pub(crate) fn after_failure(&self, delivery: &Delivery, error: &SendError) -> Outcome {
        match error.fault {
            Fault::Rejected => Outcome::Failed {
                cause: error.cause.clone(),
            },
            _ => Outcome::Retry {
                at: time::after(
                    Timestamp::now(),
                    retry::delay(delivery.attempts + 1, error.retry_after),
                ),
                cause: error.cause.clone(),
            },
        }
    }

    /// A channel that is down gets one try a second, so its queue could otherwise grow for as long
    /// as it stays down.
    async fn give_up_on_untried(&mut self) {
        let Some(settings) = self
            .settings
            .as_ref()
            .filter(|_| self.swept_at.is_none_or(|at| at.elapsed() > SWEEP_EVERY))
        else {
            return;
        };
        self.swept_at = Some(Instant::now());
        let (queued_before, cause) = (
            time::before(Timestamp::now(), settings.give_up_after),
            overdue(settings),
        );
        if let Ok(count @ 1..) = self
            .store
            .fail_untried(&self.id, queued_before, &cause)
            .await
        {
            tracing::warn!(
                "channel {}: gave up on {count} of its alerts: {cause}",
                self.id
            );
            METRICS
                .deliveries
                .with_label_values(&[&*self.id, "failed"])
                .inc_by(count);
        }
    }

    /// Notes how an attempt went, and tells of a change.
    pub(crate) async fn note(&mut self, error: Option<&SendError>) -> Result<(), StoreError> {
        if self.status.failure.is_some() && error.is_some_and(|error| error.fault == Fault::Passing)
        {
            self.give_up_on_untried().await;
        }
        let revoked = self
            .settings
            .as_ref()
            .filter(|_| error.is_some_and(|error| error.fault == Fault::Revoked));
        let (id, status) = (
            &self.id,
            ChannelStatus {
                failure: error.map(|error| error.cause.clone()),
                keeps_failing: error.is_some() && self.status.failure.is_some(),
                disabled: revoked.map(ChannelSettings::fingerprint),
            },
        );
        match (error, &self.status.failure) {
            _ if self.is_disabled() => return Ok(()),
            (Some(error), _) if revoked.is_some() => {
                let news = format!(
                    "channel {id} is disabled: {error}. Its alerts stay queued. Mend it, then run \
                     `slabscout channel retry {id}`"
                );
                tracing::error!("{news}");
                let alert = Alert::notice(
                    AlertKind::HealthDown,
                    &format!("{id} {}", Timestamp::now()),
                    news,
                );
                self.store
                    .raise(&[RoutedAlert {
                        alert,
                        channels: self
                            .routes
                            .to(None)
                            .into_iter()
                            .filter(|other| other != id)
                            .collect(),
                    }])
                    .await?;
            }
            (Some(error), None) => tracing::error!("channel {id} is failing: {error}"),
            (None, Some(_)) => tracing::info!("channel {id} is delivering again"),
            _ if status.keeps_failing != self.status.keeps_failing => {}
            _ => return Ok(()),
        }
        METRICS
            .channel_up
            .with_label_values(&[id])
            .set(error.is_none().into());
        self.status = status;
        // It only informs, and a store that is away must not cost us the outcome that is about to
        // be written.
        let _ = self
            .store
            .save_checkpoint(&ChannelStatus::checkpoint(id), &self.status)
            .await;
        Ok(())
    }

    pub(crate) async fn settle(&self, outcomes: &[(String, Outcome)]) {
        settle(&self.store, &self.id, outcomes).await;
    }

    pub(crate) fn time_delivery(&self, delivery: &Delivery) {
        if self.settings.is_some() {
            METRICS
                .latency
                .with_label_values(&["delivered"])
                .observe(time::between(delivery.created_at, Timestamp::now()).as_secs_f64());
        }
    }
}

impl Drop for ChannelOutbox {
    fn drop(&mut self) {
        METRICS.channel_up.with_label_values(&[&self.id]).set(0);
    }
}

/// Giving up on an outcome would send its alert twice, so this outlasts a fault of the store.
pub(crate) async fn settle(store: &Store, channel: &str, outcomes: &[(String, Outcome)]) {
    let mut backoff = retry::Backoff::default();
    while !outcomes.is_empty()
        && let Err(error) = store.settle_deliveries(channel, outcomes).await
    {
        if backoff.failures() == 0 {
            tracing::error!("channel {channel} waits to record what it has sent: {error}");
        }
        sleep(backoff.failed(None).min(LOOK_EVERY * 2)).await;
    }
    for (_, outcome) in outcomes {
        let name = match outcome {
            Outcome::Delivered | Outcome::Posted(_) => "delivered",
            Outcome::Digested => "digested",
            Outcome::Dropped { .. } => "dropped",
            Outcome::Retry { .. } => "retried",
            Outcome::Failed { .. } => "failed",
        };
        METRICS.deliveries.with_label_values(&[channel, name]).inc();
    }
}
