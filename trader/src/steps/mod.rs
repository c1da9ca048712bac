//! A trade's steps, in order: [`run_guards`], [`build`], [`sign`], [`submit`] and, if its outcome
//! is then unknown, [`recover`].
//!
//! Until it is submitted no signed bytes have left, so stopping is always safe. From then on only
//! proof ends it.

mod build;
mod recover;
mod run_guards;
mod sign;
mod submit;

use market::{BidObstacle, Trade, TradeState, time::Timestamp};
use store::TradeRecord;
use tokio::sync::Notify;
use venues::{collectorcrypt::CollectorCrypt, solana::Node};

use crate::{
    chain,
    error::Result,
    facts::Facts,
    guards,
    route::GrailSwapRoute,
    service::TradeService,
    step::{Step, StepResult, Stop, read_or_retry},
};

/// What the steps of one trade need.
pub(crate) struct Steps<'a> {
    pub service: &'a TradeService,
    pub node: &'a Node,
    pub catalogue: Option<&'a CollectorCrypt>,
    /// Nothing in paper mode.
    pub route: Option<&'a GrailSwapRoute>,
    pub holds_changed: &'a Notify,
    /// The other open trades.
    pub others: &'a [TradeRecord],
}

/// How a trade came to its present state.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrival {
    /// It was read from the store, so whatever its state allows may already have been done.
    Resumed,
    /// The step before has just put it there.
    JustNow,
}

/// Whether it takes up the one purchase that GrailSwap allows at a time.
pub(crate) fn is_buying(record: &TradeRecord) -> bool {
    record.trade.is_purchase() && record.attempt.cleared
}

impl Steps<'_> {
    /// Takes the one step that the trade's state calls for.
    pub async fn take(&self, record: &mut TradeRecord, arrival: Arrival) -> Result<Step> {
        let ending = match record.trade.state {
            TradeState::Submitted | TradeState::Unknown => self.follow_sent(record, arrival).await,
            _ => self.prepare(record).await,
        };
        match ending {
            Ok(step) | Err(Stop::Early(step)) => Ok(step),
            Err(Stop::Error(error)) => Err(error),
        }
    }

    async fn prepare(&self, record: &mut TradeRecord) -> StepResult {
        if record.trade.has_expired(Timestamp::now()) {
            return Ok(expire(&record.trade));
        }
        if let Some(halt) = self.service.halted().await? {
            return Ok(Step::skip(guards::halt_message(&halt)));
        }
        match (record.trade.state, self.route) {
            (TradeState::Intent, _) if !record.attempt.cleared => self.run_guards(record).await,
            (TradeState::Intent, Some(route)) => self.build(route, record).await,
            (TradeState::Built, Some(route)) => self.sign(route, record).await,
            // This is on disk before the bytes leave.
            (TradeState::Signed, Some(_)) => Ok(Step::To(TradeState::Submitted, None)),
            _ => Ok(Step::skip("the mode has changed to paper")),
        }
    }

    async fn follow_sent(&self, record: &mut TradeRecord, arrival: Arrival) -> StepResult {
        let Some(route) = self.route else {
            let why = "it was sent, and only a trader that is not in paper mode can follow it up";
            return Ok(Step::retry(None, why));
        };
        if record.trade.state == TradeState::Submitted && arrival == Arrival::JustNow {
            return self.submit(route, record).await;
        }
        self.recover(route, record).await
    }

    /// Puts into the facts the bid that the trade sells into, as the chain shows it now.
    async fn refresh_bid(&self, trade: &Trade, facts: &mut Facts<'_>) -> StepResult<()> {
        let Some(bidder) = trade.sale().and_then(|sale| sale.party) else {
            return Err(Step::skip(BidObstacle::Closed).into());
        };
        let offer = read_or_retry(chain::read_bid(self.node, trade.intent.mint, bidder)).await?;
        facts.now = Timestamp::now();
        facts.put_fresh_bid(bidder, offer);
        Ok(())
    }
}

fn expire(trade: &Trade) -> Step {
    let why = match trade.state {
        TradeState::Proposed => "nobody approved it in time",
        _ => "it could not be made in time",
    };
    match &trade.detail {
        Some(detail) => Step::because(TradeState::Expired, format!("{why}: {detail}")),
        None => Step::because(TradeState::Expired, why),
    }
}
