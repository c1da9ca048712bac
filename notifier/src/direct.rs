//! One attempt at a channel that takes each alert as it is. The channel's worker and the rules'
//! first attempt both come here, so they share its places, its pauses and its status.

use std::{sync::Arc, time::Duration};

use market::{Alert, time, time::Timestamp};
use net::retry;
use parking_lot::Mutex;
use store::{Delivery, Outcome};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use crate::{Channel, ChannelOutbox, SendError, channels::Fault};

/// After this many rounds of failure the channel counts as down, and gets one probe at a time.
const ROUNDS_TO_DOWN: u32 = 3;
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// First attempts may queue for this many rounds of sending. Later ones go through the outbox,
/// where priority counts.
const QUEUED_ROUNDS: usize = 4;
/// So do those that find no place in this time, or a slow receiver would keep urgent alerts
/// waiting.
const LONGEST_QUEUEING: Duration = Duration::from_millis(100);

pub struct DirectSender {
    pub(crate) outbox: ChannelOutbox,
    channel: Arc<dyn Channel>,
    places: Semaphore,
    first_attempt_places: Arc<Semaphore>,
    pace: Mutex<Pace>,
}

/// How hard the channel may be tried, going by its latest answers.
struct Pace {
    /// Whether this process's worker has the channel now.
    is_served: bool,
    /// Failures in a row, where attempts that were on their way together count as one.
    failed_rounds: u32,
    last_failure: Instant,
    last_success: Option<Timestamp>,
    paused_until: Instant,
}

impl DirectSender {
    pub fn new(outbox: ChannelOutbox, channel: Arc<dyn Channel>) -> Self {
        let now = Instant::now();
        let pace = Pace {
            is_served: false,
            failed_rounds: 0,
            last_failure: now,
            last_success: None,
            paused_until: now,
        };
        Self {
            outbox,
            places: Semaphore::new(channel.concurrency()),
            first_attempt_places: Semaphore::new(channel.concurrency() * QUEUED_ROUNDS).into(),
            channel,
            pace: Mutex::new(pace),
        }
    }

    /// An attempt at an alert that is not in the outbox yet, if the channel is well and has room.
    /// It sends nothing unless `is_written` ends in true.
    pub fn first_attempt<Written>(
        self: &Arc<Self>,
        alert: &Alert,
        is_written: Written,
    ) -> Option<impl Future<Output = Outcome> + use<Written>>
    where
        Written: Future<Output = bool>,
    {
        if !self.is_well() {
            return None;
        }
        let place = self.first_attempt_places.clone().try_acquire_owned().ok()?;
        let sender = self.clone();
        let delivery = Delivery::first_of(alert);
        Some(async move {
            let _place = place;
            // The silences are read while the disk works.
            let (is_written, _) = tokio::join!(is_written, sender.outbox.screen());
            if !is_written {
                return Outcome::Untried;
            }
            let Ok(_sending) = timeout(LONGEST_QUEUEING, sender.places.acquire()).await else {
                return Outcome::Untried;
            };
            sender.send(&delivery).await
        })
    }

    pub(crate) async fn attempt(&self, delivery: &Delivery) -> Outcome {
        let _place = self.places.acquire().await;
        self.send(delivery).await
    }

    async fn send(&self, delivery: &Delivery) -> Outcome {
        let Ok(screen) = self.outbox.screen().await else {
            return Outcome::Untried;
        };
        if let Some(outcome) = screen.hold_back(delivery) {
            return outcome;
        }
        if self.paused_until().is_some() || self.outbox.is_disabled() {
            return Outcome::Untried;
        }

        let started = Instant::now();
        match self.channel.send(delivery).await {
            Ok(()) => {
                self.speed_up();
                self.outbox.time_delivery(delivery);
                self.outbox.note_success().await;
                Outcome::Delivered
            }
            Err(error) => {
                self.slow_down(started, &error);
                if !self.is_about_one_alert(delivery, &error) {
                    self.outbox.note_failure(&error).await;
                }
                let wait = retry::delay(delivery.attempts + 1, error.retry_after);
                Outcome::Retry {
                    at: time::after(Timestamp::now(), wait),
                    cause: error.cause,
                }
            }
        }
    }

    /// Whether the receiver refuses an alert again though it has taken a later one.
    fn is_about_one_alert(&self, delivery: &Delivery, error: &SendError) -> bool {
        let has_taken_later = self.pace.lock().last_success > Some(delivery.created_at);
        error.fault == Fault::Rejected && has_taken_later
    }

    fn speed_up(&self) {
        let mut pace = self.pace.lock();
        pace.failed_rounds = 0;
        pace.last_success = Some(Timestamp::now());
    }

    fn slow_down(&self, started: Instant, error: &SendError) {
        // The receiver is there, and takes other alerts.
        if error.fault == Fault::Rejected {
            return;
        }
        let now = Instant::now();
        let mut pace = self.pace.lock();
        if pace.failed_rounds == 0 || started >= pace.last_failure {
            pace.failed_rounds = pace.failed_rounds.saturating_add(1);
            pace.last_failure = now;
        }
        let mut pause = error.retry_after.unwrap_or_default();
        if pace.failed_rounds >= ROUNDS_TO_DOWN {
            pause = pause.max(PROBE_INTERVAL);
        }
        pace.paused_until = pace.paused_until.max(now + pause);
    }

    fn is_well(&self) -> bool {
        let pace = self.pace.lock();
        pace.is_served && pace.failed_rounds == 0
    }

    pub(crate) fn set_served(&self, is_served: bool) {
        self.pace.lock().is_served = is_served;
    }

    pub(crate) fn is_down(&self) -> bool {
        self.pace.lock().failed_rounds >= ROUNDS_TO_DOWN
    }

    pub(crate) fn paused_until(&self) -> Option<Instant> {
        let until = self.pace.lock().paused_until;
        (Instant::now() < until).then_some(until)
    }

    /// How many alerts its worker may have on their way.
    pub(crate) fn room(&self) -> usize {
        if self.is_down() {
            1
        } else {
            self.channel.concurrency()
        }
    }
}
