//! Sends one channel's share of the outbox, many alerts at a time.
//!
//! A delivery stays pending in the store until its outcome is written, so after a crash it simply goes again, under
//! the same id.

use std::{collections::HashSet, sync::Arc, time::Duration};

use market::time::{self, Timestamp};
use store::{Delivery, Outcome, StoreError};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{Channel, Postbox, SendError};

/// After this many rounds of failure the channel counts as down, and gets one probe at a time, not the whole queue.
const ROUNDS_TO_DOWN: u32 = 3;
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Courier {
    postbox: Postbox,
    channel: Arc<dyn Channel>,
    sending: JoinSet<Attempt>,
    in_flight: HashSet<String>,
    /// Failures in a row, where attempts that were on their way together count as one.
    failed_rounds: u32,
    last_failure: Instant,
    paused_until: Instant,
    next_retry: Option<Timestamp>,
}

struct Attempt {
    delivery: Delivery,
    started: Instant,
    result: Result<(), SendError>,
}

impl Courier {
    pub fn new(postbox: Postbox, channel: Arc<dyn Channel>) -> Self {
        let now = Instant::now();
        Self {
            postbox,
            channel,
            sending: JoinSet::new(),
            in_flight: HashSet::new(),
            failed_rounds: 0,
            last_failure: now,
            paused_until: now,
            next_retry: None,
        }
    }

    /// Runs until `stop`, then sends what is due, unless the channel is failing.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), StoreError> {
        let (mut outbox, mut may_have_due, mut is_open) = (self.postbox.store.watch_outbox(), true, false);
        loop {
            if !is_open && self.in_flight.is_empty() {
                let opened = tokio::select! { biased; opened = self.postbox.open() => opened, () = async { stop.cancelled().await; sleep(PROBE_INTERVAL).await } => return Ok(()) };
                opened?;
                (is_open, may_have_due) = (true, true);
                self.find_next_retry().await?;
            }
            let room = if self.failed_rounds >= ROUNDS_TO_DOWN { 1 } else { self.channel.concurrency() };
            let paused = Instant::now() < self.paused_until;
            if may_have_due && is_open && !paused && self.in_flight.len() < room {
                outbox.mark_unchanged();
                // An error here must not drop attempts whose outcome is still to be written.
                match self.start_due(room).await {
                    Err(error) if self.in_flight.is_empty() => return Err(error),
                    Err(_) => self.paused_until = Instant::now() + PROBE_INTERVAL,
                    Ok(more) => may_have_due = more,
                }
                continue;
            }
            if stop.is_cancelled() && self.in_flight.is_empty() && (paused || !outbox.has_changed().unwrap_or(false)) {
                return Ok(());
            }
            tokio::select! {
                Some(first) = self.sending.join_next() => {
                    self.finish(first).await?;
                    is_open = !self.postbox.is_disabled();
                }
                _ = outbox.changed() => may_have_due = true,
                () = sleep(self.next_retry.map(time::until).unwrap_or_default()), if self.next_retry.is_some() => {
                    may_have_due = true;
                    self.next_retry = None;
                    let _ = self.find_next_retry().await;
                }
                () = sleep_until(self.paused_until), if paused => {}
                () = stop.cancelled(), if !stop.is_cancelled() => {}
            }
        }
    }

    async fn find_next_retry(&mut self) -> Result<(), StoreError> {
        self.next_retry = self.postbox.store.next_delivery_due(&self.postbox.id, Timestamp::now()).await?;
        Ok(())
    }

    /// Fills the free places with due deliveries. Returns whether more may be due.
    async fn start_due(&mut self, room: usize) -> Result<bool, StoreError> {
        let mut due = self.postbox.store.due_deliveries(&self.postbox.id, Timestamp::now(), room).await?;
        let mut more = due.len() == room;
        due.retain(|delivery| !self.in_flight.contains(&delivery.alert_id));
        for delivery in self.postbox.screen(due).await? {
            if self.in_flight.len() == room {
                more = true;
                break;
            }
            self.in_flight.insert(delivery.alert_id.clone());
            let channel = self.channel.clone();
            self.sending.spawn(async move {
                let started = Instant::now();
                Attempt { result: channel.send(&delivery).await, delivery, started }
            });
        }
        Ok(more)
    }

    async fn finish(&mut self, first: Result<Attempt, tokio::task::JoinError>) -> Result<(), StoreError> {
        let finished = std::iter::once(first).chain(std::iter::from_fn(|| self.sending.try_join_next()));
        let attempts: Vec<_> = finished
            .map(|attempt| attempt.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
            .collect();
        let outcomes: Vec<_> =
            attempts.iter().map(|attempt| (attempt.delivery.alert_id.clone(), self.judge(attempt))).collect();
        self.postbox.settle(&outcomes).await;
        for attempt in &attempts {
            self.in_flight.remove(&attempt.delivery.alert_id);
            self.postbox.note(attempt.result.as_ref().err()).await?;
        }
        Ok(())
    }

    fn judge(&mut self, attempt: &Attempt) -> Outcome {
        let Err(error) = &attempt.result else {
            self.failed_rounds = 0;
            self.postbox.time_delivery(&attempt.delivery);
            return Outcome::Delivered;
        };
        if self.failed_rounds == 0 || attempt.started >= self.last_failure {
            (self.failed_rounds, self.last_failure) = (self.failed_rounds.saturating_add(1), Instant::now());
        }
        if let Some(pause) = error.retry_after.max((self.failed_rounds >= ROUNDS_TO_DOWN).then_some(PROBE_INTERVAL)) {
            self.paused_until = self.paused_until.max(Instant::now() + pause);
        }
        let outcome = self.postbox.after_failure(&attempt.delivery, error);
        if let Outcome::Retry { at, .. } = outcome {
            self.next_retry = Some(self.next_retry.map_or(at, |next| next.min(at)));
        }
        outcome
    }
}
