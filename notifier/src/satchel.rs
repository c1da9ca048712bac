//! The deliveries that a courier has in hand, from when it learns of each until its outcome is
//! stored.

use std::collections::{BTreeMap, HashMap};

use store::{Delivery, Outcome, PendingWrite};

/// The least urgent ones past this stay in the outbox alone.
pub(crate) const MOST_WAITING: usize = 512;
const MOST_ORPHANS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Satchel {
    /// Each that is waiting, on its way or finished, with the write that stores it if it came ahead
    /// of that.
    held: HashMap<String, Option<PendingWrite>>,
    /// By priority, then by arrival.
    waiting: BTreeMap<(i64, u64), Delivery>,
    arrivals: u64,
    finished: Vec<(String, Outcome)>,
    /// Sent ahead of a write that failed. Their events will come again, and they must not be sent
    /// again.
    orphans: HashMap<String, Outcome>,
}

impl Satchel {
    /// Returns false if a delivery had to be left in the outbox.
    pub fn add(&mut self, delivery: Delivery, write: Option<PendingWrite>) -> bool {
        if self.held.contains_key(&delivery.alert_id) {
            return true;
        }
        self.held.insert(delivery.alert_id.clone(), write);
        if let Some(outcome) = self.orphans.remove(&delivery.alert_id) {
            self.finished.push((delivery.alert_id, outcome));
            return true;
        }
        self.arrivals += 1;
        self.waiting
            .insert((delivery.priority, self.arrivals), delivery);
        let left = if self.waiting.len() > MOST_WAITING {
            self.waiting.pop_last()
        } else {
            None
        };
        left.map(|(_, left)| self.held.remove(&left.alert_id))
            .is_none()
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Leaves those that wait to the outbox.
    pub fn put_back(&mut self) {
        std::mem::take(&mut self.waiting)
            .into_values()
            .for_each(|delivery| drop(self.held.remove(&delivery.alert_id)));
    }

    pub fn has_outcomes(&self) -> bool {
        !self.finished.is_empty() || !self.orphans.is_empty()
    }

    /// The most urgent that are waiting. Each must come back through [`Self::finish`].
    pub fn take(&mut self, most: usize) -> Vec<Delivery> {
        std::iter::from_fn(|| Some(self.waiting.pop_first()?.1))
            .take(most)
            .collect()
    }

    /// Returns whether the outcome can be stored yet.
    pub fn finish(&mut self, alert_id: String, outcome: Outcome) -> bool {
        let is_ready = self.is_stored(&alert_id).is_some();
        self.finished.push((alert_id, outcome));
        is_ready
    }

    /// The outcomes of the finished deliveries that are in the outbox. Each is held until
    /// [`Self::release`].
    pub fn take_outcomes(&mut self) -> Vec<(String, Outcome)> {
        let mut outcomes = Vec::new();
        for (alert_id, outcome) in std::mem::take(&mut self.finished) {
            let Some(is_stored) = self.is_stored(&alert_id) else {
                self.finished.push((alert_id, outcome));
                continue;
            };
            if is_stored {
                outcomes.push((alert_id, outcome));
                continue;
            }
            self.held.remove(&alert_id);
            if matches!(outcome, Outcome::Delivered) && self.orphans.len() < MOST_ORPHANS {
                self.orphans.insert(alert_id, outcome);
            }
        }
        outcomes
    }

    pub fn release(&mut self, recorded: &[(String, Outcome)]) {
        recorded
            .iter()
            .for_each(|(alert_id, _)| drop(self.held.remove(alert_id)));
    }

    fn is_stored(&self, alert_id: &str) -> Option<bool> {
        self.held
            .get(alert_id)?
            .as_ref()
            .map_or(Some(true), PendingWrite::outcome)
    }
}
