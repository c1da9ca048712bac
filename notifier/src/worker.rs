//! Sends one channel's share of the outbox, many alerts at a time.
//!
//! A delivery stays pending in the store until its outcome is written, so after a crash it simply
//! goes again, under the same id. A new deal is handed over in memory, and is on its way before it
//! is stored.

use std::{sync::Arc, time::Duration};

use market::{time, time::Timestamp};
use net::joined;
use store::{Delivery, Outcome, PendingWrite, StoreError};
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Channel, ChannelOutbox, SendError, outbox,
    satchel::{MOST_WAITING, Satchel},
};

/// After this many rounds of failure the channel counts as down, and gets one probe at a time, not
/// the whole queue.
const ROUNDS_TO_DOWN: u32 = 3;
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// Outcomes that come this close together share a commit.
const RECORD_WITHIN: Duration = Duration::from_millis(5);
/// One read of the outbox is for this many rounds of sending.
const ROUNDS_PER_READ: usize = 8;

pub struct DeliveryWorker {
    postbox: ChannelOutbox,
    channel: Arc<dyn Channel>,
    sending: JoinSet<Attempt>,
    satchel: Satchel,
    ahead: mpsc::Receiver<(Delivery, PendingWrite)>,
    /// The outbox may hold due deliveries that the satchel does not.
    has_more: bool,
    record_at: Option<Instant>,
    /// Outcomes are written beside the sending, one batch at a time, so that no alert waits for the
    /// store's writer.
    recording: JoinSet<Vec<(String, Outcome)>>,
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

impl DeliveryWorker {
    pub fn new(postbox: ChannelOutbox, channel: Arc<dyn Channel>) -> Self {
        let now = Instant::now();
        let ahead = match postbox.may_send_ahead() {
            true => postbox.store.watch_ahead(&postbox.id, MOST_WAITING),
            false => mpsc::channel(1).1,
        };
        Self {
            postbox,
            channel,
            sending: JoinSet::new(),
            satchel: Satchel::default(),
            ahead,
            has_more: true,
            record_at: None,
            recording: JoinSet::new(),
            failed_rounds: 0,
            last_failure: now,
            paused_until: now,
            next_retry: None,
        }
    }

    /// Runs until `stop`, then sends what is due, unless the channel is failing.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), StoreError> {
        let outcome = loop {
            let outcome = self.work(stop).await;
            // A new courier would not know what this one has sent and could not record yet.
            if outcome.is_ok()
                || stop.is_cancelled()
                || (self.sending.is_empty() && !self.satchel.has_outcomes())
            {
                break outcome;
            }
            sleep(PROBE_INTERVAL).await;
        };
        while let Some(attempt) = self.sending.join_next().await {
            let _ = self.finish(attempt).await;
        }
        self.record_all().await;
        outcome
    }

    async fn work(&mut self, stop: &CancellationToken) -> Result<(), StoreError> {
        let (mut outbox, mut has_news, mut is_open) =
            (self.postbox.store.watch_outbox(), true, false);
        let mut has_just_recorded = false;
        loop {
            if !is_open && self.sending.is_empty() {
                self.record_all().await;
                let opened = tokio::select! { biased; opened = self.postbox.open() => opened, () = async { stop.cancelled().await; sleep(PROBE_INTERVAL).await } => return Ok(()) };
                opened?;
                (is_open, has_news) = (true, true);
                self.find_next_retry().await?;
            }
            let room = if self.failed_rounds >= ROUNDS_TO_DOWN {
                1
            } else {
                self.channel.concurrency()
            };
            let paused = Instant::now() < self.paused_until;
            let can_send = is_open && !paused && self.sending.len() < room;
            // News is read even with every place taken, since it may be more urgent than what
            // waits.
            if is_open && !paused && (has_news || (self.has_more && !self.satchel.has_waiting())) {
                // Before its outcomes are recorded, a read would find what has been sent and little
                // else.
                if !std::mem::take(&mut has_just_recorded) {
                    self.start_recording();
                }
                if self.recording.is_empty() {
                    has_news = false;
                    self.read_due(room).await?;
                }
            }
            if can_send && self.satchel.has_waiting() {
                self.start_waiting(room).await?;
                continue;
            }
            let is_idle = self.sending.is_empty()
                && self.recording.is_empty()
                && !self.has_more
                && !outbox.has_changed().unwrap_or(false);
            if stop.is_cancelled() && (is_idle || paused) {
                return Ok(());
            }
            has_just_recorded = false;
            let may_record = self.record_at.is_some() && self.recording.is_empty();
            tokio::select! {
                Some((delivery, write)) = self.ahead.recv() => {
                    self.has_more |= !self.satchel.add(delivery, Some(write));
                    self.take_ahead();
                }
                Some(first) = self.sending.join_next() => {
                    self.finish(first).await?;
                    is_open = !self.postbox.is_disabled();
                }
                Some(recorded) = self.recording.join_next() => {
                    self.satchel.release(&joined(recorded));
                    has_just_recorded = true;
                }
                _ = outbox.changed() => (has_news, self.record_at) = (true, Some(Instant::now())),
                () = sleep_until(self.record_at.unwrap_or_else(Instant::now)), if may_record => self.start_recording(),
                () = sleep(self.next_retry.map(time::until).unwrap_or_default()), if self.next_retry.is_some() => {
                    (has_news, self.next_retry) = (true, None);
                    self.record_all().await;
                    let _ = self.find_next_retry().await;
                }
                () = sleep_until(self.paused_until), if paused => {}
                () = stop.cancelled(), if !stop.is_cancelled() => {}
            }
        }
    }

    async fn find_next_retry(&mut self) -> Result<(), StoreError> {
        self.next_retry = self
            .postbox
            .store
            .next_delivery_due(&self.postbox.id, Timestamp::now())
            .await?;
        Ok(())
    }

    fn take_ahead(&mut self) {
        while let Ok((delivery, write)) = self.ahead.try_recv() {
            self.has_more |= !self.satchel.add(delivery, Some(write));
        }
    }

    async fn read_due(&mut self, room: usize) -> Result<(), StoreError> {
        let limit = room * ROUNDS_PER_READ;
        let due = self
            .postbox
            .store
            .due_deliveries(&self.postbox.id, Timestamp::now(), limit)
            .await?;
        self.has_more = due.len() == limit;
        // One that is both handed over and read must not be taken up again after it has been sent.
        self.take_ahead();
        due.into_iter()
            .for_each(|delivery| self.has_more |= !self.satchel.add(delivery, None));
        if self.has_more && !self.satchel.has_waiting() {
            // All that was read has been sent already, so another read follows its recording.
            self.record_at = Some(Instant::now());
        }
        Ok(())
    }

    /// Fills the free places.
    async fn start_waiting(&mut self, room: usize) -> Result<(), StoreError> {
        self.postbox.refresh_silences().await?;
        let (passed, held_back) = self
            .postbox
            .screen(self.satchel.take(room - self.sending.len()));
        held_back
            .into_iter()
            .for_each(|(alert_id, outcome)| self.keep_outcome(alert_id, outcome));
        for delivery in passed {
            let channel = self.channel.clone();
            self.sending.spawn(async move {
                let started = Instant::now();
                Attempt {
                    result: channel.send(&delivery).await,
                    delivery,
                    started,
                }
            });
        }
        Ok(())
    }

    async fn finish(&mut self, first: Result<Attempt, JoinError>) -> Result<(), StoreError> {
        let finished =
            std::iter::once(first).chain(std::iter::from_fn(|| self.sending.try_join_next()));
        let attempts: Vec<_> = finished.map(joined).collect();
        for attempt in &attempts {
            let outcome = self.judge(attempt);
            self.keep_outcome(attempt.delivery.alert_id.clone(), outcome);
        }
        for attempt in &attempts {
            self.postbox.note(attempt.result.as_ref().err()).await?;
        }
        Ok(())
    }

    /// The outcome of a delivery that is not stored yet is recorded when the outbox next changes.
    fn keep_outcome(&mut self, alert_id: String, outcome: Outcome) {
        if self.satchel.finish(alert_id, outcome) {
            self.record_at
                .get_or_insert_with(|| Instant::now() + RECORD_WITHIN);
        }
    }

    fn start_recording(&mut self) {
        if !self.recording.is_empty() {
            return;
        }
        self.record_at = None;
        let (store, channel, outcomes) = (
            self.postbox.store.clone(),
            self.postbox.id.clone(),
            self.satchel.take_outcomes(),
        );
        if !outcomes.is_empty() {
            self.recording.spawn(async move {
                outbox::settle(&store, &channel, &outcomes).await;
                outcomes
            });
        }
    }

    async fn record_all(&mut self) {
        self.start_recording();
        while let Some(recorded) = self.recording.join_next().await {
            self.satchel.release(&joined(recorded));
            self.start_recording();
        }
    }

    fn judge(&mut self, attempt: &Attempt) -> Outcome {
        let Err(error) = &attempt.result else {
            self.failed_rounds = 0;
            self.postbox.time_delivery(&attempt.delivery);
            return Outcome::Delivered;
        };
        if self.failed_rounds == 0 || attempt.started >= self.last_failure {
            (self.failed_rounds, self.last_failure) =
                (self.failed_rounds.saturating_add(1), Instant::now());
        }
        if let Some(pause) = error
            .retry_after
            .max((self.failed_rounds >= ROUNDS_TO_DOWN).then_some(PROBE_INTERVAL))
        {
            self.paused_until = self.paused_until.max(Instant::now() + pause);
            // By then some may have been given up.
            self.satchel.put_back();
            self.has_more = true;
        }
        let outcome = self.postbox.after_failure(&attempt.delivery, error);
        if let Outcome::Retry { at, .. } = outcome {
            self.next_retry = Some(self.next_retry.map_or(at, |next| next.min(at)));
        }
        outcome
    }
}
