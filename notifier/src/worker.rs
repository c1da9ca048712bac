//! Sends one channel's share of the outbox, many alerts at a time.

use std::{collections::HashSet, sync::Arc, time::Duration};

use market::{time, time::Timestamp};
use store::{Outcome, StoreError};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{ChannelOutbox, DirectSender};

/// The outbox is read at least this often, since the wall clock can jump.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

pub struct DeliveryWorker {
    sender: Arc<DirectSender>,
    /// Each ends in its alert's id and outcome.
    attempts: JoinSet<(String, Outcome)>,
    /// The alerts that are on their way, or whose outcome is not stored yet.
    taken: HashSet<String>,
    finished: Vec<(String, Outcome)>,
}

impl DeliveryWorker {
    pub fn new(sender: Arc<DirectSender>) -> Self {
        Self {
            sender,
            attempts: JoinSet::new(),
            taken: HashSet::new(),
            finished: Vec::new(),
        }
    }

    /// Runs until `stop`, then sends what is due, unless the channel is failing.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), StoreError> {
        let sender = self.sender.clone();
        let _serving = sender.outbox.serve();
        loop {
            tokio::select! {
                biased;
                enabled = sender.outbox.wait_until_enabled() => enabled?,
                () = stop.cancelled(), if sender.outbox.is_disabled() => return Ok(()),
            }
            sender.set_served(true);
            let ended = self.send_while_enabled(stop).await;
            sender.set_served(false);
            // Otherwise the next worker would send these again.
            while let Some(answer) = self.attempts.join_next().await {
                self.finished.push(net::joined(answer));
            }
            self.record_finished().await;
            if ended.is_err() || stop.is_cancelled() {
                return ended;
            }
        }
    }

    async fn send_while_enabled(&mut self, stop: &CancellationToken) -> Result<(), StoreError> {
        let mut changes = self.sender.outbox.store.watch_outbox();
        while !self.sender.outbox.is_disabled() {
            changes.mark_unchanged();
            let is_last_look = stop.is_cancelled();
            self.record_finished().await;
            let next_look = self.start_due().await?;
            if is_last_look && self.attempts.is_empty() {
                break;
            }
            tokio::select! {
                Some(answer) = self.attempts.join_next() => self.finished.push(net::joined(answer)),
                _ = changes.changed() => {}
                () = sleep(next_look.min(LONGEST_SLEEP)) => {}
                () = stop.cancelled(), if !is_last_look => {}
            }
        }
        Ok(())
    }

    /// Fills the free places. Returns how long there will be nothing more to do, unless an attempt
    /// ends or an alert is added.
    async fn start_due(&mut self) -> Result<Duration, StoreError> {
        if let Some(until) = self.sender.paused_until() {
            return Ok(until - Instant::now());
        }
        let room = self.sender.room();
        if self.taken.len() >= room {
            return Ok(LONGEST_SLEEP);
        }
        let ChannelOutbox { store, id, .. } = &self.sender.outbox;
        let now = Timestamp::now();
        // Those that have failed may be what the receiver chokes on, so a probe takes another.
        let due = if self.sender.is_down() {
            store.least_tried_deliveries(id, now, room).await?
        } else {
            store.due_deliveries(id, now, room).await?
        };

        for delivery in due {
            if self.taken.len() < room && self.taken.insert(delivery.alert_id.clone()) {
                let sender = self.sender.clone();
                self.attempts.spawn(async move {
                    let outcome = sender.attempt(&delivery).await;
                    (delivery.alert_id, outcome)
                });
            }
        }
        if self.taken.len() >= room {
            return Ok(LONGEST_SLEEP);
        }
        let next_due = store.next_delivery_due(id, now).await?;
        Ok(next_due.map_or(LONGEST_SLEEP, time::until))
    }

    async fn record_finished(&mut self) {
        while let Some(answer) = self.attempts.try_join_next() {
            self.finished.push(net::joined(answer));
        }
        let mut outcomes = std::mem::take(&mut self.finished);
        for (alert_id, _) in &outcomes {
            self.taken.remove(alert_id);
        }
        // These are pending as they were, and keep their place.
        outcomes.retain(|(_, outcome)| !matches!(outcome, Outcome::Untried));
        self.sender.outbox.settle(&outcomes).await;
    }
}

impl Drop for DeliveryWorker {
    /// It may be dropped at any point, as when its lease is lost.
    fn drop(&mut self) {
        self.sender.set_served(false);
    }
}
