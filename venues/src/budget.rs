//! Request budgets: at most so many requests in any window, and none while a venue has told us to wait.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use market::time::{self, Timestamp};
use serde::{Deserialize, Serialize};
use store::Store;
use telemetry::METRICS;

use crate::Result;

#[derive(Clone)]
pub struct Budget {
    label: &'static str,
    limit: usize,
    window: Duration,
    ledger: Ledger,
}

#[derive(Clone)]
enum Ledger {
    Local(Arc<Mutex<Spending>>),
    Shared { store: Store, name: String },
}

#[derive(Default, Serialize, Deserialize)]
struct Spending {
    spent: VecDeque<Timestamp>,
    /// When we were told to wait, and for how long.
    blocked: Option<(Timestamp, Duration)>,
}

impl Spending {
    /// Spends one request and returns how many are spent, or says how long to wait.
    fn take(&mut self, now: Timestamp, limit: usize, window: Duration) -> std::result::Result<usize, Duration> {
        // A clock that was set back must not lengthen any wait.
        self.spent.iter_mut().chain(self.blocked.as_mut().map(|(since, _)| since)).for_each(|at| *at = now.min(*at));
        self.spent.retain(|at| time::between(*at, now) < window);
        let frees_a_slot =
            self.spent.len().checked_sub(limit).and_then(|index| self.spent.get(index)).map(|at| (*at, window));
        let left = |(since, span): (Timestamp, Duration)| span.saturating_sub(time::between(since, now));
        match frees_a_slot.into_iter().chain(self.blocked).map(left).max() {
            Some(wait) if !wait.is_zero() => Err(wait),
            _ => {
                self.spent.push_back(now);
                Ok(self.spent.len())
            }
        }
    }
}

impl Budget {
    /// For a source that only this worker reads.
    pub fn local(label: &'static str, limit: usize, window: Duration) -> Self {
        METRICS.budget_remaining.with_label_values(&[label]).set(limit as i64);
        Self { label, limit, window, ledger: Ledger::Local(Arc::default()) }
    }

    /// Moves the budget into the store, where every process and every restart sees it.
    pub fn shared(self, store: Store, key: &str) -> Self {
        Self { ledger: Ledger::Shared { store, name: format!("budget:{}:{key}", self.label) }, ..self }
    }

    /// Waits until a request may go, leaving `reserve` for more urgent callers.
    pub async fn take(&self, reserve: usize) -> Result<()> {
        let limit = self.limit.saturating_sub(reserve).max(1);
        loop {
            match self.update(|spending| spending.take(Timestamp::now(), limit, self.window)).await? {
                Ok(spent) => {
                    METRICS
                        .budget_remaining
                        .with_label_values(&[self.label])
                        .set(self.limit.saturating_sub(spent) as i64);
                    return Ok(());
                }
                Err(wait) => tokio::time::sleep(wait).await,
            }
        }
    }

    /// Holds every caller back for at least `wait`.
    pub async fn block(&self, wait: Duration) -> Result<()> {
        let now = Timestamp::now();
        self.update(|spending| {
            if spending.blocked.is_none_or(|(since, span)| time::after(since, span) < time::after(now, wait)) {
                spending.blocked = Some((now, wait));
            }
        })
        .await
    }

    async fn update<R>(&self, change: impl FnOnce(&mut Spending) -> R) -> Result<R> {
        match &self.ledger {
            Ledger::Local(spending) => Ok(change(&mut spending.lock().unwrap_or_else(PoisonError::into_inner))),
            Ledger::Shared { store, name } => Ok(store.update_checkpoint(name, change).await?),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_window_holds_more_than_the_limit(gaps in prop::collection::vec(0..4_000u64, 40..200)) {
            let (mut spending, mut now, mut sent) = (Spending::default(), Timestamp::UNIX_EPOCH, Vec::new());
            for gap in gaps {
                now = time::after(now, Duration::from_millis(gap));
                if let Err(wait) = spending.take(now, 30, MINUTE) {
                    now = time::after(now, wait);
                    prop_assert!(spending.take(now, 30, MINUTE).is_ok(), "the stated wait was too short");
                }
                sent.push(now);
            }
            prop_assert!(sent.windows(31).all(|run| time::between(run[0], run[30]) >= MINUTE));
        }
    }

    #[test]
    fn a_clock_set_back_does_not_lengthen_the_wait() {
        let (mut spending, later) = (Spending::default(), Timestamp::from_second(1_000_000).unwrap());
        spending.take(later, 1, MINUTE).unwrap();
        assert_eq!(spending.take(Timestamp::UNIX_EPOCH, 1, MINUTE), Err(MINUTE));
        assert!(spending.take(time::after(Timestamp::UNIX_EPOCH, MINUTE), 1, MINUTE).is_ok());
    }
}
