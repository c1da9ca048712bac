//! The first attempt to deliver a new deal, which leaves as soon as its event is on disk.
//!
//! The alert's own rows follow in the next commit, since the log can repeat them. That commit
//! stores the attempt's outcome if it is in. Otherwise the delivery is stored as `sending`, which
//! no worker takes, and the outcome rides in a later commit.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{FutureExt, future::BoxFuture};
use market::Alert;
use store::{Batch, DeliveryKey, Outcome, PendingWrite, RoutedAlert, Store, StoreError};
use tokio::task::JoinSet;

/// Reached only while commits keep failing.
const MOST_TRACKED: usize = 10_000;

/// How the rules reach the channels that can take an alert at once.
pub trait FirstAttempt: Send + Sync {
    /// Nothing, if the channel is not of that kind, is failing or is busy. The attempt must send
    /// nothing unless `is_written` ends in true.
    fn start(
        &self,
        channel: &str,
        alert: &Alert,
        is_written: BoxFuture<'static, bool>,
    ) -> Option<BoxFuture<'static, Outcome>>;
}

#[derive(Default)]
struct Tracked {
    outcome: Option<Outcome>,
    /// Whether its delivery is in the store, as `sending`.
    is_stored: bool,
}

/// The attempts whose outcome is not stored yet. They outlast a failed commit, so that the replay
/// which follows it sends nothing again.
#[derive(Default)]
pub(crate) struct FirstAttempts {
    /// The outcome is nothing if the event never reached the disk.
    running: JoinSet<(DeliveryKey, Option<Outcome>)>,
    tracked: HashMap<DeliveryKey, Tracked>,
}

impl FirstAttempts {
    /// Returns whether every channel took the alert. It rests on all of `log_writes`.
    pub fn start(
        &mut self,
        channels: &dyn FirstAttempt,
        routed: &RoutedAlert,
        log_writes: &Arc<[PendingWrite]>,
    ) -> bool {
        if self.tracked.len() >= MOST_TRACKED {
            return false;
        }
        let mut all_took_it = true;
        for channel in &routed.channels {
            let is_written = have_landed(log_writes.clone()).boxed();
            let Some(attempt) = channels.start(channel, &routed.alert, is_written) else {
                all_took_it = false;
                continue;
            };
            let key = DeliveryKey {
                alert_id: routed.alert.id.clone(),
                channel: channel.clone(),
            };
            self.tracked.insert(key.clone(), Tracked::default());
            let is_written = have_landed(log_writes.clone());
            self.running.spawn(async move {
                let outcome = attempt.await;
                (key, is_written.await.then_some(outcome))
            });
        }
        all_took_it
    }

    pub fn are_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Waits for one attempt to end. Cancelling it loses nothing.
    pub async fn wait_for_answer(&mut self) {
        if let Some(answer) = self.running.join_next().await {
            let (key, outcome) = net::joined(answer);
            self.take_answer(key, outcome);
        }
    }

    fn take_answer(&mut self, key: DeliveryKey, outcome: Option<Outcome>) {
        if outcome.is_none() {
            self.tracked.remove(&key);
        } else if let Some(tracked) = self.tracked.get_mut(&key) {
            tracked.outcome = outcome;
        }
    }

    /// Tells a batch how its own alerts' attempts stand, and how earlier ones have ended.
    pub fn add_to(&mut self, batch: &mut Batch) {
        while let Some(answer) = self.running.try_join_next() {
            let (key, outcome) = net::joined(answer);
            self.take_answer(key, outcome);
        }
        let in_batch: HashSet<&str> = batch
            .alerts
            .iter()
            .map(|routed| routed.alert.id.as_str())
            .collect();
        for (key, Tracked { outcome, is_stored }) in &self.tracked {
            if !is_stored && in_batch.contains(key.alert_id.as_str()) {
                batch.first_attempts.insert(key.clone(), outcome.clone());
            } else if *is_stored && let Some(outcome) = outcome {
                batch.late_outcomes.push((key.clone(), outcome.clone()));
            }
        }
    }

    /// The batch has been committed.
    pub fn note_stored(&mut self, batch: &Batch) {
        for (key, outcome) in &batch.first_attempts {
            if outcome.is_some() {
                self.tracked.remove(key);
            } else if let Some(tracked) = self.tracked.get_mut(key) {
                tracked.is_stored = true;
            }
        }
        for (key, _) in &batch.late_outcomes {
            self.tracked.remove(key);
        }
    }

    /// At a start, or after a fault: stores the outcomes that are in, and leaves each delivery that
    /// is `sending`, but not by this process, to its channel's worker.
    pub async fn recover(&mut self, store: &Store) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        self.add_to(&mut batch);
        store.commit(&batch).await?;
        self.note_stored(&batch);
        let still_running = self.tracked.iter().filter(|(_, tracked)| tracked.is_stored);
        let still_running: Vec<_> = still_running.map(|(key, _)| key).collect();
        store.requeue_unanswered(&still_running).await
    }
}

pub(crate) async fn have_landed(writes: Arc<[PendingWrite]>) -> bool {
    for write in writes.iter() {
        if !write.clone().landed().await {
            return false;
        }
    }
    true
}
