//! Request budgets: at most so many requests in any window, and none while a venue has told us to
//! wait.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use market::{time, time::Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use telemetry::METRICS;

use crate::Result;

/// How long a lower limit holds after the venue last showed it.
const LOWERED_FOR: Duration = Duration::from_mins(5);
/// A limit that is only inferred from refusals is tried again this soon, unless it has been
/// inferred before.
const FIRST_GUESS_FOR: Duration = Duration::from_secs(30);
/// A refusal after fewer requests than this is about something other than our rate.
const FEWEST_TO_LEARN_FROM: usize = 3;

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
    Shared {
        ledger: Arc<dyn BudgetLedger>,
        name: String,
    },
}

/// Keeps budgets where every process and every restart sees them.
#[async_trait::async_trait]
pub trait BudgetLedger: Send + Sync {
    /// Changes a budget while no other process can. A missing one starts as its default.
    async fn update(&self, name: &str, change: SpendingChange<'_>) -> Result<()>;
}

pub type SpendingChange<'a> = Box<dyn for<'s> FnOnce(&'s mut Spending) + Send + 'a>;

/// What has been spent of one budget.
#[derive(Default, Serialize, Deserialize)]
pub struct Spending {
    spent: VecDeque<Timestamp>,
    /// When we were told to wait, and for how long.
    blocked: Option<(Timestamp, Duration)>,
    lowered: Option<LowerLimit>,
    refused_at: Option<Timestamp>,
}

/// What came of trying to spend one request.
#[derive(Debug, PartialEq)]
enum Turn {
    /// It may go. `spent` counts the window's requests, with this one.
    Granted {
        spent: usize,
    },
    Wait(Duration),
}

/// A limit below ours that the venue has shown.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct LowerLimit {
    limit: usize,
    since: Timestamp,
    holds_for: Duration,
}

impl LowerLimit {
    fn holds(self, now: Timestamp) -> bool {
        time::between(self.since, now) < self.holds_for
    }
}

impl Spending {
    fn limit(&self, now: Timestamp, configured: usize) -> usize {
        match self.lowered {
            Some(lowered) if lowered.holds(now) => lowered.limit.min(configured),
            _ => configured,
        }
    }

    /// The latest request was refused. If that was for our rate, the limit is what the venue took
    /// before it.
    fn learn_from_refusal(&mut self, now: Timestamp, configured: usize, window: Duration) {
        self.spent.pop_back();
        self.forget_older_than(window, now);
        let accepted = self.spent.len();
        // A busy venue refuses a request now and then, whatever our rate.
        let refused_before = self.refused_at.replace(now);
        let is_repeated = refused_before.is_some_and(|at| time::between(at, now) < FIRST_GUESS_FOR);
        if !is_repeated || accepted < FEWEST_TO_LEARN_FROM {
            return;
        }
        let holds_for = match self.lowered {
            Some(earlier) if earlier.holds(now) => earlier.holds_for,
            Some(earlier) if time::between(earlier.since, now) < LOWERED_FOR * 2 => LOWERED_FOR,
            _ => FIRST_GUESS_FOR,
        };
        let limit = accepted.min(self.limit(now, configured));
        self.lowered = Some(LowerLimit {
            limit,
            since: now,
            holds_for,
        });
    }

    fn forget_older_than(&mut self, window: Duration, now: Timestamp) {
        self.spent.retain(|at| time::between(*at, now) < window);
    }

    /// Spends one request, or says how long to wait.
    fn take(&mut self, now: Timestamp, limit: usize, window: Duration) -> Turn {
        self.clamp_times_to(now);
        self.forget_older_than(window, now);
        let wait = self
            .wait_for_room(now, limit, window)
            .max(self.wait_for_block(now));
        if !wait.is_zero() {
            return Turn::Wait(wait);
        }
        self.spent.push_back(now);
        Turn::Granted {
            spent: self.spent.len(),
        }
    }

    /// A clock that was set back must not lengthen any wait.
    fn clamp_times_to(&mut self, now: Timestamp) {
        for at in &mut self.spent {
            *at = now.min(*at);
        }
        if let Some((since, _)) = &mut self.blocked {
            *since = now.min(*since);
        }
    }

    /// How long until the window holds fewer than `limit` requests.
    fn wait_for_room(&self, now: Timestamp, limit: usize, window: Duration) -> Duration {
        if let Some(excess) = self.spent.len().checked_sub(limit)
            && let Some(last_to_leave) = self.spent.get(excess)
        {
            return window.saturating_sub(time::between(*last_to_leave, now));
        }
        Duration::ZERO
    }

    /// How much is left of the wait that the venue asked for.
    fn wait_for_block(&self, now: Timestamp) -> Duration {
        match self.blocked {
            Some((since, span)) => span.saturating_sub(time::between(since, now)),
            None => Duration::ZERO,
        }
    }
}

impl Budget {
    /// For a source that only this worker reads.
    pub fn local(label: &'static str, limit: usize, window: Duration) -> Self {
        METRICS
            .budget_remaining
            .with_label_values(&[label])
            .set(limit as i64);
        Self {
            label,
            limit,
            window,
            ledger: Ledger::Local(Arc::default()),
        }
    }

    /// Shares the budget with every other process that uses `key`.
    pub fn shared(self, ledger: Arc<dyn BudgetLedger>, key: &str) -> Self {
        let name = format!("{}:{key}", self.label);
        Self {
            ledger: Ledger::Shared { ledger, name },
            ..self
        }
    }

    /// Waits until a request may go, leaving `reserve` for more urgent callers.
    pub async fn take(&self, reserve: usize) -> Result<()> {
        self.wait_for_turn(|spending, now| {
            let limit = spending
                .limit(now, self.limit)
                .saturating_sub(reserve)
                .max(1);
            spending.take(now, limit, self.window)
        })
        .await
    }

    /// Waits until a request that is in no hurry may go. Those leave a third of the limit free, and
    /// never come in bursts, since some venues also count by the second.
    pub async fn take_spare(&self) -> Result<()> {
        self.wait_for_turn(|spending, now| {
            let limit = spending.limit(now, self.limit);
            let gap = self.window / limit as u32;
            if let Some(latest) = spending.spent.back_mut() {
                *latest = now.min(*latest);
                let rested = time::between(*latest, now);
                if rested < gap {
                    return Turn::Wait(gap - rested);
                }
            }
            spending.take(now, limit - limit / 3, self.window)
        })
        .await
    }

    async fn wait_for_turn(
        &self,
        try_to_spend: impl Fn(&mut Spending, Timestamp) -> Turn + Sync,
    ) -> Result<()> {
        loop {
            let turn = self
                .update(|spending| try_to_spend(spending, Timestamp::now()))
                .await?;
            match turn {
                Turn::Granted { spent } => {
                    let remaining = self.limit.saturating_sub(spent);
                    METRICS
                        .budget_remaining
                        .with_label_values(&[self.label])
                        .set(remaining as i64);
                    return Ok(());
                }
                Turn::Wait(wait) => tokio::time::sleep(wait).await,
            }
        }
    }

    /// Takes the venue's word on its limit and on what is left of it, which other programs here may
    /// be spending too.
    pub async fn follow_quota(&self, limit: usize, remaining: Option<usize>) -> Result<()> {
        let now = Timestamp::now();
        self.update(|spending| {
            let limit = limit.clamp(1, self.limit);
            spending.lowered = Some(LowerLimit {
                limit,
                since: now,
                holds_for: LOWERED_FOR,
            });
            spending.forget_older_than(self.window, now);
            let spent_by_all = limit.saturating_sub(remaining.unwrap_or(limit));
            while spending.spent.len() < spent_by_all {
                spending.spent.push_back(now);
            }
        })
        .await
    }

    /// The latest request was refused as one too many.
    pub async fn learn_from_refusal(&self) -> Result<()> {
        let now = Timestamp::now();
        self.update(|spending| spending.learn_from_refusal(now, self.limit, self.window))
            .await
    }

    /// Holds every caller back for at least `wait`.
    pub async fn block(&self, wait: Duration) -> Result<()> {
        let now = Timestamp::now();
        self.update(|spending| {
            let until = time::after(now, wait);
            let ends_later = spending
                .blocked
                .is_none_or(|(since, span)| time::after(since, span) < until);
            if ends_later {
                spending.blocked = Some((now, wait));
            }
        })
        .await
    }

    async fn update<R: Send>(&self, change: impl FnOnce(&mut Spending) -> R + Send) -> Result<R> {
        match &self.ledger {
            Ledger::Local(spending) => Ok(change(&mut spending.lock())),
            Ledger::Shared { ledger, name } => {
                let mut result = None;
                let change: SpendingChange<'_> =
                    Box::new(|spending| result = Some(change(spending)));
                ledger.update(name, change).await?;
                Ok(result.expect("a ledger that succeeds has made the change"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn is_granted(turn: Turn) -> bool {
        matches!(turn, Turn::Granted { .. })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_window_holds_more_than_the_limit(
            gaps in prop::collection::vec(0..4_000u64, 40..200),
        ) {
            let mut spending = Spending::default();
            let mut now = Timestamp::UNIX_EPOCH;
            let mut sent = Vec::new();
            for gap in gaps {
                now = time::after(now, Duration::from_millis(gap));
                if let Turn::Wait(wait) = spending.take(now, 30, MINUTE) {
                    now = time::after(now, wait);
                    let turn = spending.take(now, 30, MINUTE);
                    prop_assert!(is_granted(turn), "the stated wait was too short");
                }
                sent.push(now);
            }
            prop_assert!(sent.windows(31).all(|run| time::between(run[0], run[30]) >= MINUTE));
        }
    }

    #[test]
    fn only_repeated_refusals_lower_a_limit_and_at_first_not_for_long() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut spending = Spending::default();
        let mut refuse_after_five = |second| {
            spending.spent = [at(second); 6].into();
            spending.learn_from_refusal(at(second), 45, MINUTE);
            [
                spending.limit(at(second), 45),
                spending.limit(at(second + 31), 45),
            ]
        };
        assert_eq!(refuse_after_five(0), [45, 45]);
        assert_eq!(refuse_after_five(1), [5, 45]);
        assert_eq!(refuse_after_five(40), [45, 45]);
        assert_eq!(refuse_after_five(41), [5, 5]);
    }

    #[test]
    fn a_clock_set_back_does_not_lengthen_the_wait() {
        let mut spending = Spending::default();
        let later = Timestamp::from_second(1_000_000).unwrap();
        assert!(is_granted(spending.take(later, 1, MINUTE)));
        let earlier = Timestamp::UNIX_EPOCH;
        assert_eq!(spending.take(earlier, 1, MINUTE), Turn::Wait(MINUTE));
        let a_minute_on = time::after(earlier, MINUTE);
        assert!(is_granted(spending.take(a_minute_on, 1, MINUTE)));
    }
}
