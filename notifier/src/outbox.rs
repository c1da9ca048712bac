//! One channel's side of the outbox: which alerts it should get now, what became of each, and how
//! the channel is doing.

use std::{sync::Arc, time::Duration};

use market::{Alert, AlertData, AlertKind, Priority, time, time::Timestamp};
use net::retry::Backoff;
use parking_lot::Mutex;
use store::{
    ChannelRouting, ChannelStatus, Delivery, Muted, Outcome, RoutedAlert, Silence, Store,
    StoreError,
};
use telemetry::METRICS;
use tokio::time::{Instant, sleep};

use crate::{ChannelSettings, SendError, channels::Fault};

const SWEEP_EVERY: Duration = Duration::from_secs(5);
const SILENCES_BELIEVED_FOR: Duration = Duration::from_millis(500);
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct ChannelOutbox {
    pub(crate) id: String,
    pub(crate) store: Store,
    /// Nothing for slabscout's own queue, which gets everything, for ever.
    settings: Option<ChannelSettings>,
    routing: ChannelRouting,
    status: Mutex<ChannelStatus>,
    /// Held from a change of the status until it is stored, so that no read brings the old one
    /// back.
    changing_status: tokio::sync::Mutex<()>,
    /// With when they were read.
    silences: tokio::sync::Mutex<Option<(Instant, Arc<[Silence]>)>>,
    sweep_due: Mutex<Instant>,
}

/// What holds alerts back from a channel at one moment.
pub(crate) struct Screen<'a> {
    outbox: &'a ChannelOutbox,
    silences: Arc<[Silence]>,
    now: Timestamp,
}

/// Shows the channel as down once its worker has gone.
pub(crate) struct Serving<'a>(&'a ChannelOutbox);

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        self.0.show_as_up(false);
    }
}

impl ChannelOutbox {
    pub fn new(
        id: &str,
        settings: Option<ChannelSettings>,
        store: Store,
        routing: ChannelRouting,
    ) -> Self {
        // A standby must show the channel's metrics too.
        for label in Outcome::LABELS {
            METRICS.deliveries.with_label_values(&[id, label]);
        }
        METRICS.channel_up.with_label_values(&[id]);
        Self {
            id: id.into(),
            store,
            settings,
            routing,
            status: Mutex::default(),
            changing_status: Default::default(),
            silences: Default::default(),
            sweep_due: Mutex::new(Instant::now()),
        }
    }

    pub(crate) fn serve(&self) -> Serving<'_> {
        Serving(self)
    }

    /// Waits while the channel is disabled. Its alerts stay queued until they are overdue.
    pub(crate) async fn wait_until_enabled(&self) -> Result<(), StoreError> {
        loop {
            self.load_status().await?;
            if !self.is_disabled() {
                return Ok(());
            }
            self.give_up_on_overdue().await;
            sleep(LOOK_EVERY).await;
        }
    }

    async fn load_status(&self) -> Result<(), StoreError> {
        let _turn = self.changing_status.lock().await;
        let status = self.store.channel_status(&self.id).await?;
        self.show_as_up(status.failure.is_none());
        *self.status.lock() = status;
        Ok(())
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.settings
            .as_ref()
            .is_some_and(|settings| settings.is_disabled(&self.status.lock()))
    }

    pub(crate) async fn screen(&self) -> Result<Screen<'_>, StoreError> {
        let mut cached = self.silences.lock().await;
        let silences = match &*cached {
            _ if self.settings.is_none() => Arc::default(),
            Some((read_at, silences)) if read_at.elapsed() < SILENCES_BELIEVED_FOR => {
                silences.clone()
            }
            _ => {
                let silences: Arc<[Silence]> = self.store.silences().await?.into();
                *cached = Some((Instant::now(), silences.clone()));
                silences
            }
        };
        Ok(Screen {
            outbox: self,
            silences,
            now: Timestamp::now(),
        })
    }

    /// Giving up on an outcome would send its alert twice, so this outlasts a fault of the store.
    pub(crate) async fn settle(&self, outcomes: &[(String, Outcome)]) {
        if outcomes.is_empty() {
            return;
        }
        let mut backoff = Backoff::default();
        while let Err(error) = self.store.settle_deliveries(&self.id, outcomes).await {
            if backoff.failures() == 0 {
                tracing::error!(
                    "channel {} waits to record what it has sent: {error}",
                    self.id
                );
            }
            sleep(backoff.failed(None).min(LOOK_EVERY)).await;
        }
    }

    pub(crate) fn time_delivery(&self, delivery: &Delivery) {
        if self.settings.is_some() {
            let delay = time::between(delivery.created_at, Timestamp::now());
            METRICS
                .latency
                .with_label_values(&["delivered"])
                .observe(delay.as_secs_f64());
        }
    }

    pub(crate) async fn note_success(&self) {
        if self.status.lock().failure.is_none() {
            return;
        }
        let _turn = self.changing_status.lock().await;
        if self.is_disabled() {
            return;
        }
        let before = std::mem::take(&mut *self.status.lock());
        if before.failure.is_some() {
            tracing::info!("channel {} is delivering again", self.id);
            self.save_status().await;
        }
    }

    pub(crate) async fn note_failure(&self, error: &SendError) {
        let turn = self.changing_status.lock().await;
        if self.is_disabled() {
            return;
        }
        let mut disabled = None;
        if error.fault == Fault::Revoked {
            disabled = self.settings.as_ref().map(ChannelSettings::fingerprint);
        }
        let is_revoked = disabled.is_some();
        let before = {
            let mut status = self.status.lock();
            let keeps_failing = status.failure.is_some();
            let failure = Some(error.cause.clone());
            std::mem::replace(
                &mut *status,
                ChannelStatus {
                    failure,
                    keeps_failing,
                    disabled,
                },
            )
        };

        if is_revoked || !before.keeps_failing {
            self.save_status().await;
        }
        drop(turn);

        if is_revoked {
            self.announce_disabling(error).await;
        } else if before.failure.is_none() {
            tracing::error!("channel {} is failing: {error}", self.id);
        } else if error.fault == Fault::Passing {
            self.give_up_on_overdue().await;
        }
    }

    async fn announce_disabling(&self, error: &SendError) {
        let id = &self.id;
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
        let mut channels = self.routing.to(None);
        channels.retain(|other| other != id);
        // If this fails, the store's own outage is the news.
        let _ = self.store.raise(&[RoutedAlert { alert, channels }]).await;
    }

    async fn save_status(&self) {
        let status = self.status.lock().clone();
        self.show_as_up(status.failure.is_none());
        // It only informs, and a store that is away must not cost us the attempt's outcome.
        let _ = self.store.save_channel_status(&self.id, &status).await;
    }

    fn show_as_up(&self, is_up: bool) {
        METRICS
            .channel_up
            .with_label_values(&[&self.id])
            .set(is_up.into());
    }

    /// A channel that is down gets one try a second, and a disabled one none, so its queue could
    /// otherwise grow for ever.
    async fn give_up_on_overdue(&self) {
        let Some(settings) = &self.settings else {
            return;
        };
        {
            let mut sweep_due = self.sweep_due.lock();
            if Instant::now() < *sweep_due {
                return;
            }
            *sweep_due = Instant::now() + SWEEP_EVERY;
        }
        let due_before = time::before(Timestamp::now(), settings.give_up_after);
        let cause = overdue(settings);
        if let Ok(count @ 1..) = self.store.fail_overdue(&self.id, due_before, &cause).await {
            tracing::warn!(
                "channel {}: gave up on {count} of its alerts: {cause}",
                self.id
            );
        }
    }
}

impl Screen<'_> {
    /// The outcome of a delivery that must not be sent now.
    pub fn hold_back(&self, delivery: &Delivery) -> Option<Outcome> {
        let settings = self.outbox.settings.as_ref()?;
        // One that has never been tried, as after `channel retry`, gets its try.
        let age = time::between(delivery.created_at, self.now);
        if delivery.attempts > 0 && age > settings.give_up_after {
            let cause = overdue(settings);
            tracing::warn!(
                "channel {}: gave up on alert {}: {cause}",
                self.outbox.id,
                delivery.alert_id
            );
            return Some(Outcome::Failed { cause });
        }

        let quiet_until = settings.quiet_until(self.now);
        if self.silences.is_empty() && quiet_until.is_none() && settings.min_priority.is_none() {
            return None;
        }
        let Alert { data, .. } = serde_json::from_str(&delivery.body).ok()?;
        if let Some(silence) = self
            .silences
            .iter()
            .find(|silence| self.covers(silence, &data))
        {
            let cause = format!("{} is silenced by {}", silence.target, silence.by);
            return Some(Outcome::Dropped { cause });
        }
        if settings
            .min_priority
            .is_some_and(|least| data.priority < least)
        {
            return Some(Outcome::Dropped {
                cause: "it is below the channel's priority".into(),
            });
        }
        match quiet_until {
            Some(at) if data.priority < Priority::High => Some(Outcome::Retry {
                at,
                cause: "quiet hours".into(),
            }),
            _ => None,
        }
    }

    fn covers(&self, silence: &Silence, data: &AlertData) -> bool {
        // Trades and faults are never silenced.
        if data.trade.is_some() || data.message.is_some() || silence.until <= self.now {
            return false;
        }
        match &silence.target {
            Muted::Rule(id) => data.rule == id,
            Muted::Card(mint) => data.mint == Some(*mint),
            Muted::Seller(wallet) => data.seller == Some(*wallet),
        }
    }
}

fn overdue(settings: &ChannelSettings) -> String {
    format!(
        "not delivered within {}",
        time::roughly(settings.give_up_after)
    )
}
