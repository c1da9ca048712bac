//! The one active trader: picks the next trade that can move, and writes down where each step
//! leaves it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use market::{Operation, Percent, Trade, TradeState, time::Timestamp};
use net::retry::Backoff;
use signer::{Client, RefusalKind};
use store::TradeRecord;
use telemetry::{Health, METRICS};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};
use venues::{collectorcrypt::CollectorCrypt, grailswap::GrailSwap, solana::Node};

use crate::{
    TradeService,
    execution::{ANOTHER_PURCHASE, is_buying},
    service::Result,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Trader {
    pub desk: TradeService,
    pub node: Node,
    pub health: Health,
    pub catalogue: Option<CollectorCrypt>,
    /// Nothing in paper mode.
    pub live: Option<GrailSwapRoute>,
    /// Asks for a read of GrailSwap's account, which is what makes it release old holds.
    pub holds_changed: Notify,
}

pub struct GrailSwapRoute {
    pub grailswap: GrailSwap,
    pub signer: Client,
}

/// Where one step leaves a trade.
pub(crate) enum Step {
    To(TradeState, Option<String>),
    /// As it was, to be tried again: after this long, or by the usual backoff.
    Wait(Option<Duration>, String),
    Propose(String),
    /// It fails, and trading halts.
    Mismatch(String),
}

impl Step {
    pub fn end(state: TradeState, why: impl ToString) -> Self {
        Self::To(state, Some(why.to_string()))
    }
}

/// Work in flight, then sales, then new listings, then the deepest discount.
fn urgency(trade: &Trade) -> impl Ord + use<> {
    let ratio = trade
        .insured_value_usdc
        .and_then(|value| trade.intent.price_usdc.percent_of(value));
    (
        !trade.state.is_in_flight(),
        trade.intent.operation == Operation::Buy,
        trade.standing,
        ratio.unwrap_or(Percent::MAX),
        trade.created_at,
    )
}

impl Trader {
    pub async fn run(&self) -> Result<()> {
        for state in TradeState::ALL {
            if state.is_open() {
                drop(METRICS.open_trades.with_label_values(&[state.name()]))
            } else {
                drop(METRICS.trades.with_label_values(&[state.name()]))
            }
        }
        RefusalKind::ALL
            .into_iter()
            .for_each(|kind| _ = METRICS.refusals.with_label_values(&[kind.name()]));
        tokio::try_join!(self.work(), self.watch_signer(), self.watch_account()).map(drop)
    }

    async fn work(&self) -> Result<()> {
        let (mut changes, mut resting) = (
            self.desk.store.watch_outbox(),
            HashMap::<String, (Instant, Backoff)>::new(),
        );
        loop {
            changes.mark_unchanged();
            let mut open = self.desk.store.open_trades().await?;
            for state in TradeState::ALL.into_iter().filter(|state| state.is_open()) {
                METRICS.open_trades.with_label_values(&[state.name()]).set(
                    open.iter()
                        .filter(|record| record.trade.state == state)
                        .count() as i64,
                );
            }
            let ids: HashSet<_> = open.iter().map(|record| &record.trade.id).collect();
            resting.retain(|id, _| ids.contains(id));
            open.sort_by_key(|record| urgency(&record.trade));
            let may_buy = !open.iter().any(is_buying);
            let is_due = |TradeRecord { trade, .. }: &&TradeRecord| match trade.state {
                TradeState::Proposed => trade.has_expired(Timestamp::now()),
                // All that queued behind a purchase are due together, so that the best goes next
                // and not the first to wake.
                TradeState::Intent
                    if may_buy && trade.detail.as_deref() == Some(ANOTHER_PURCHASE) =>
                {
                    true
                }
                _ => resting
                    .get(&trade.id)
                    .is_none_or(|(until, _)| *until <= Instant::now()),
            };
            let Some(mut record) = open.iter().find(is_due).cloned() else {
                let wake_at = resting
                    .values()
                    .map(|(until, _)| *until)
                    .filter(|until| *until > Instant::now())
                    .min();
                tokio::select! {
                    _ = changes.changed() => {}
                    () = sleep_until(wake_at.unwrap_or_else(|| Instant::now() + LOOK_EVERY).min(Instant::now() + LOOK_EVERY)) => {}
                }
                continue;
            };
            open.retain(|other| other.trade.id != record.trade.id);
            if let Some(wait) = self.advance(&mut record, &open).await? {
                let (until, backoff) = resting
                    .entry(record.trade.id)
                    .or_insert_with(|| (Instant::now(), Backoff::default()));
                *until = Instant::now() + wait.unwrap_or_else(|| backoff.failed(None));
            }
        }
    }

    /// Takes a trade as far as it can go. Returns a wait, if that is what stopped it.
    async fn advance(
        &self,
        record: &mut TradeRecord,
        others: &[TradeRecord],
    ) -> Result<Option<Option<Duration>>> {
        let mut is_resumed = true;
        loop {
            let (before, detail_before, attempt_before) = (
                record.trade.state,
                record.trade.detail.clone(),
                record.attempt.clone(),
            );
            let step = self
                .step(record, others, std::mem::take(&mut is_resumed))
                .await?;
            let trade = &mut record.trade;
            match step {
                Step::To(state, detail) => (trade.state, trade.detail) = (state, detail),
                Step::Propose(why) => self.desk.propose(trade, why),
                Step::Mismatch(why) => {
                    self.desk
                        .halt(&format!("trade {}: {why}", trade.id))
                        .await?;
                    (trade.state, trade.detail) = (TradeState::Failed, Some(why));
                }
                Step::Wait(wait, why) => {
                    if detail_before.as_ref() != Some(&why) || record.attempt != attempt_before {
                        trade.detail = Some(why);
                        self.desk.save(record, false).await?;
                    }
                    return Ok(Some(wait));
                }
            }
            let state = trade.state;
            if trade.is_follow_up()
                && matches!(
                    state,
                    TradeState::Skipped | TradeState::Failed | TradeState::Expired
                )
            {
                trade.detail = trade
                    .detail
                    .take()
                    .map(|why| format!("{why}. We keep the card"));
            }
            // Counted first: a crash in between may halt one failure early, but never one late.
            match state {
                TradeState::Failed => {
                    self.desk
                        .count(Some(trade.detail.as_deref().unwrap_or_default()))
                        .await?
                }
                TradeState::Confirmed => self.desk.count(None).await?,
                _ => {}
            }
            if !self.desk.save(record, state != before).await? || state == TradeState::Proposed {
                return Ok(None);
            }
            if !state.is_open() {
                if record.attempt.cleared {
                    self.holds_changed.notify_one();
                }
                return Ok(None);
            }
            if state == TradeState::Unknown {
                return Ok(Some(None));
            }
        }
    }
}
