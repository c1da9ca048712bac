//! The one active trader: picks the next trade that can move, and writes down where each step
//! leaves it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use market::{Percent, Trade, TradeState, time::Timestamp};
use net::retry::Backoff;
use signer::RefusalKind;
use store::{TradeRecord, Wait};
use telemetry::{Health, METRICS};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};
use venues::{collectorcrypt::CollectorCrypt, solana::Node};

use crate::{
    error::Result,
    route::GrailSwapRoute,
    service::TradeService,
    step::Step,
    steps::{Arrival, Steps, is_buying},
    watch,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Trader {
    pub service: TradeService,
    pub node: Node,
    pub health: Health,
    pub catalogue: Option<CollectorCrypt>,
    /// Nothing in paper mode.
    pub route: Option<GrailSwapRoute>,
    /// Asks for a read of GrailSwap's account, which is what makes it release old holds.
    pub holds_changed: Notify,
}

/// When a trade that has gone as far as it can needs the trader again.
enum Next {
    /// It has ended, waits for a person, or was changed by someone else.
    Done,
    RetryAfter(Duration),
    RetryWithBackoff,
}

impl Trader {
    pub async fn run(&self) -> Result<()> {
        register_metrics();
        let store = &self.service.store;
        let route = self.route.as_ref();
        tokio::try_join!(
            self.work(),
            watch::watch_halt(store),
            watch::watch_signer(store, route, &self.health),
            watch::watch_account(store, route, &self.holds_changed),
        )?;
        Ok(())
    }

    async fn work(&self) -> Result<()> {
        let mut changes = self.service.store.watch_outbox();
        let mut schedule = Schedule::default();
        loop {
            changes.mark_unchanged();
            let mut open = self.service.store.open_trades().await?;
            report_open_trades(&open);
            schedule.forget_ended(&open);

            open.sort_by_key(|record| urgency(&record.trade));
            let Some(index) = schedule.first_due(&open) else {
                let wake_at = schedule.next_look();
                tokio::select! {
                    _ = changes.changed() => {}
                    () = sleep_until(wake_at) => {}
                }
                continue;
            };
            let mut record = open.remove(index);
            let next = self.advance(&mut record, &open).await?;
            schedule.plan(record.trade.id, next);
        }
    }

    /// Takes a trade as far as it can go.
    async fn advance(&self, record: &mut TradeRecord, others: &[TradeRecord]) -> Result<Next> {
        let steps = Steps {
            service: &self.service,
            node: &self.node,
            catalogue: self.catalogue.as_ref(),
            route: self.route.as_ref(),
            holds_changed: &self.holds_changed,
            others,
        };
        let mut arrival = Arrival::Resumed;
        loop {
            let state_before = record.trade.state;
            let attempt_before = record.attempt.clone();
            let step = steps.take(record, arrival).await?;
            arrival = Arrival::JustNow;

            let trade = &mut record.trade;
            match step {
                Step::To(state, detail) => {
                    trade.state = state;
                    trade.detail = detail;
                }
                Step::Propose(why) => self.service.propose(trade, why),
                Step::Mismatch(why) => {
                    self.service
                        .halt(&format!("trade {}: {why}", trade.id))
                        .await?;
                    trade.state = TradeState::Failed;
                    trade.detail = Some(why);
                }
                Step::Retry {
                    after,
                    why,
                    waiting_for,
                } => {
                    record.attempt.waiting_for = waiting_for;
                    if trade.detail.as_ref() != Some(&why) || record.attempt != attempt_before {
                        trade.detail = Some(why);
                        self.service.save_progress(record).await?;
                    }
                    return Ok(after.map_or(Next::RetryWithBackoff, Next::RetryAfter));
                }
            }
            record.attempt.waiting_for = None;

            let is_saved = self.write_down(record, state_before).await?;
            let state = record.trade.state;
            if !is_saved || state == TradeState::Proposed {
                return Ok(Next::Done);
            }
            if state == TradeState::Unknown {
                return Ok(Next::RetryWithBackoff);
            }
            if !state.is_open() {
                if record.attempt.cleared {
                    self.holds_changed.notify_one();
                }
                return Ok(Next::Done);
            }
        }
    }

    /// Stores where a step has left a trade. False if someone else changed it first.
    async fn write_down(&self, record: &mut TradeRecord, state_before: TradeState) -> Result<bool> {
        let trade = &mut record.trade;
        let is_unmade = matches!(
            trade.state,
            TradeState::Skipped | TradeState::Failed | TradeState::Expired
        );
        if is_unmade
            && trade.is_follow_up()
            && let Some(detail) = &mut trade.detail
        {
            detail.push_str(". We keep the card");
        }

        // Counted first: a crash in between may halt one failure early, but never one late.
        if trade.state == TradeState::Failed {
            let why = trade.detail.as_deref().unwrap_or_default();
            self.service.count_failure(why).await?;
        } else if trade.state == TradeState::Confirmed {
            self.service.store.reset_failed_trades().await?;
        }

        if trade.state == state_before {
            self.service.save_progress(record).await
        } else {
            self.service.save_new_state(record).await
        }
    }
}

/// Work in flight, then sales, then new listings, then the deepest discount.
fn urgency(trade: &Trade) -> impl Ord + use<> {
    let price = trade.intent.price_usdc;
    let ratio = trade
        .insured_value_usdc
        .and_then(|value| price.percent_of(value));
    (
        !trade.state.is_in_flight(),
        trade.is_purchase(),
        trade.standing,
        ratio.unwrap_or(Percent::MAX),
        trade.created_at,
    )
}

/// When each trade that has had to wait is tried again, by its id.
#[derive(Default)]
struct Schedule {
    retries: HashMap<String, Retry>,
}

struct Retry {
    at: Instant,
    backoff: Backoff,
}

impl Schedule {
    fn forget_ended(&mut self, open: &[TradeRecord]) {
        let ids: HashSet<_> = open.iter().map(|record| &record.trade.id).collect();
        self.retries.retain(|id, _| ids.contains(id));
    }

    fn first_due(&self, open: &[TradeRecord]) -> Option<usize> {
        let may_buy = !open.iter().any(is_buying);
        open.iter().position(|record| self.is_due(record, may_buy))
    }

    fn is_due(&self, record: &TradeRecord, may_buy: bool) -> bool {
        let trade = &record.trade;
        if trade.state == TradeState::Proposed {
            return trade.has_expired(Timestamp::now());
        }
        // All that queued behind a purchase are due together, so that the best goes next and not
        // the first to wake.
        if may_buy && record.attempt.waiting_for == Some(Wait::AnotherPurchase) {
            return true;
        }
        self.retries
            .get(&trade.id)
            .is_none_or(|retry| retry.at <= Instant::now())
    }

    fn next_look(&self) -> Instant {
        let now = Instant::now();
        let coming = self
            .retries
            .values()
            .map(|retry| retry.at)
            .filter(|at| *at > now);
        coming.fold(now + LOOK_EVERY, Instant::min)
    }

    fn plan(&mut self, id: String, next: Next) {
        let now = Instant::now();
        let retry = self.retries.entry(id).or_insert(Retry {
            at: now,
            backoff: Backoff::default(),
        });
        match next {
            Next::Done => {}
            Next::RetryAfter(wait) => retry.at = now + wait,
            Next::RetryWithBackoff => retry.at = now + retry.backoff.failed(None),
        }
    }
}

/// So that each counter is shown at zero before its first count.
fn register_metrics() {
    for state in TradeState::ALL {
        if !state.is_open() {
            METRICS.trades.with_label_values(&[state.name()]).inc_by(0);
        }
    }
    for kind in RefusalKind::ALL {
        METRICS.refusals.with_label_values(&[kind.name()]).inc_by(0);
    }
}

fn report_open_trades(open: &[TradeRecord]) {
    for &state in TradeState::ALL {
        if state.is_open() {
            let count = open
                .iter()
                .filter(|record| record.trade.state == state)
                .count();
            METRICS
                .open_trades
                .with_label_values(&[state.name()])
                .set(count as i64);
        }
    }
}
