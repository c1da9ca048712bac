//! A trade's steps up to its submission. Until then no signed bytes have left, so stopping is
//! always safe.

use std::time::Duration;

use market::{
    Card, Intent, Operation, Trade,
    TradeState::{self, Built, Expired, Failed, Skipped},
    Usdc,
    time::Timestamp,
};
use signer::{Refusal, RefusalKind};
use store::TradeRecord;
use telemetry::METRICS;
use venues::{
    VenueError,
    grailswap::{Attempt, Recovery},
};

use crate::{
    Caps, GrailSwapRoute, Trader,
    advice::{self, Class},
    caps,
    chain::with_timeout,
    guards::is_old,
    runner::Step,
    service::Result,
};

/// GrailSwap allows a wallet twelve builds and submissions a minute.
const MOST_BUILDS: u32 = 4;
const MOST_REFRESHES: u32 = 3;
const BEHIND_A_PURCHASE: Duration = Duration::from_millis(100);
const BEHIND_A_HOLD: Duration = Duration::from_secs(5);

/// A read that failed is tried again, for as long as the intent lives.
macro_rules! or_wait {
    ($read:expr) => {
        match with_timeout($read).await {
            Ok(value) => value,
            Err(error) => return Ok(Step::Wait(error.retry_after(), error.to_string())),
        }
    };
}

impl Trader {
    pub(crate) async fn step(
        &self,
        record: &mut TradeRecord,
        others: &[TradeRecord],
        is_resumed: bool,
    ) -> Result<Step> {
        let trade = &record.trade;
        match (trade.state, &self.live) {
            (TradeState::Submitted, Some(live)) if !is_resumed => {
                return self.submit(live, record).await;
            }
            (TradeState::Submitted | TradeState::Unknown, Some(live)) => {
                return self.recover(live, record).await;
            }
            (TradeState::Submitted | TradeState::Unknown, None) => {
                return Ok(Step::Wait(
                    None,
                    "it was sent, and only a trader that is not in paper mode can follow it up"
                        .into(),
                ));
            }
            _ => {}
        }
        if trade.has_expired(Timestamp::now()) {
            let why = if trade.state == TradeState::Proposed {
                "nobody approved it in time"
            } else {
                "it could not be made in time"
            };
            return Ok(Step::end(
                Expired,
                trade
                    .detail
                    .as_ref()
                    .map_or(why.into(), |detail| format!("{why}: {detail}")),
            ));
        }
        if let Some(halt) = self.desk.halted().await? {
            return Ok(Step::end(
                Skipped,
                format!("trading is halted: {}", halt.reason),
            ));
        }
        match (trade.state, &self.live) {
            (TradeState::Intent, _) if !record.attempt.cleared => self.clear(record, others).await,
            (TradeState::Intent, Some(live)) => self.build(live, record).await,
            (Built, Some(live)) => self.sign(live, record, others).await,
            (TradeState::Signed, Some(_)) => Ok(Step::To(TradeState::Submitted, None)),
            _ => Ok(Step::end(Skipped, "the mode has changed to paper")),
        }
    }

    /// A build holds budget even if we then decline it, so everything that can say no is asked
    /// first.
    async fn clear(
        &self,
        TradeRecord { trade, attempt, .. }: &mut TradeRecord,
        others: &[TradeRecord],
    ) -> Result<Step> {
        let (mut facts, mint) = (self.desk.facts(trade).await?, trade.intent.mint);
        if let Some(catalogue) = self
            .catalogue
            .as_ref()
            .filter(|_| is_old(&facts.state.card, self.desk.settings.max_value_age))
        {
            facts
                .state
                .card
                .merge(or_wait!(catalogue.card(mint)).unwrap_or_default());
        }
        let card = &facts.state.card;
        if card.value().is_some_and(|value| has_sunk(trade, value)) {
            return Ok(Step::end(Skipped, SUNK));
        }
        (trade.insured_value_usdc, trade.name) =
            (card.value(), card.name.clone().or(trade.name.take()));
        let assessment = self.desk.assess_on(trade, &facts).await?;
        if let Some(why) = assessment.obstacle {
            return Ok(Step::end(Skipped, why));
        }
        let sale = trade
            .intents()
            .find(|intent| intent.operation == Operation::AcceptBid);
        if let Some(sale) = sale {
            // GrailSwap checks a purchase's value itself, and never a sale's.
            if is_old(card, self.desk.settings.max_value_age) {
                return Ok(Step::end(
                    Skipped,
                    "the card's insured value is old, and could not be read again",
                ));
            }
            if let Some(why) = or_wait!(self.bid_obstacle(trade, &sale, others)) {
                return Ok(Step::end(Skipped, why));
            }
        }
        let Some(live) = &self.live else {
            let Intent {
                operation,
                price_usdc,
                ..
            } = trade.intent;
            let price = facts
                .state
                .best_ask()
                .and_then(|ask| ask.price)
                .filter(|_| operation == Operation::Buy)
                .unwrap_or(price_usdc);
            if price > price_usdc {
                return Ok(Step::end(Skipped, format!("the ask is now ${price}")));
            }
            trade.moved_usdc = facts
                .context
                .fee
                .filter(|_| operation == Operation::AcceptBid)
                .map(|fee| fee.net_of(price))
                .or(Some(price));
            return Ok(Step::To(
                TradeState::Paper,
                assessment
                    .needs_approval
                    .map(|why| format!("for real it would wait for approval: {why}")),
            ));
        };

        let caps = Caps::stored(&self.desk.store).await?;
        if trade.intent.operation == Operation::AcceptBid {
            let wallet = match live.signer.status().await {
                Ok(status) => status.wallet,
                Err(refusal) => return Ok(refused(refusal)),
            };
            // Only for Core do we know an instruction that sells a listed card into a bid.
            if or_wait!(self.lists_token(wallet, mint)) {
                trade.then = Some(trade.intent);
                trade.intent = Intent {
                    operation: Operation::Unlist,
                    mint,
                    party: None,
                    price_usdc: Usdc::ZERO,
                };
            }
        }
        // A sale that another trade still has to make keeps its share of the caps.
        let intents: Vec<_> = reserved(others).chain(trade.intents()).collect();
        match (
            live.signer.check(intents.clone()).await,
            assessment.needs_approval,
        ) {
            (Err(refusal), _) => return Ok(refused(refusal)),
            // There can be thousands of standing matches, so their cards are read only once they
            // are approved.
            (Ok(()), Some(why)) if trade.standing => return Ok(Step::Propose(why)),
            (Ok(()), Some(why)) => {
                return Ok(live
                    .signer
                    .check_card(trade.intent)
                    .await
                    .map_or_else(refused, |()| Step::Propose(why)));
            }
            (Ok(()), None) => {}
        }
        if trade.intent.operation == Operation::Buy && trade.then.is_some() {
            let Some(account) = caps.grailswap else {
                return Ok(Step::Wait(
                    None,
                    "GrailSwap's budget is not known yet".into(),
                ));
            };
            if !caps::fits(&account, &intents) {
                let needed: Usdc = intents.iter().map(|intent| intent.price_usdc).sum();
                return Ok(Step::end(
                    Skipped,
                    format!("GrailSwap's caps do not cover both legs, which count ${needed}"),
                ));
            }
        }
        if trade.intent.operation == Operation::Buy && others.iter().any(is_buying) {
            return Ok(Step::Wait(Some(BEHIND_A_PURCHASE), ANOTHER_PURCHASE.into()));
        }
        // The signer would refuse such a card's transaction as a forgery, and that halts trading.
        if let Err(refusal) = live.signer.check_card(trade.intent).await {
            return Ok(refused(refusal));
        }
        attempt.cleared = true;
        Ok(Step::To(TradeState::Intent, None))
    }

    async fn build(&self, live: &GrailSwapRoute, record: &mut TradeRecord) -> Result<Step> {
        let TradeRecord { trade, attempt, .. } = &*record;
        let key = format!("slabscout-{}-{}", trade.id, attempt.builds);
        let built = match live.grailswap.build(&trade.intent, &key).await {
            Ok(built) => built,
            // We may see a listing before GrailSwap does.
            Err(error)
                if error.code() == Some("listing_gone") && attempt.builds + 1 < MOST_BUILDS =>
            {
                if !or_wait!(self.is_listed(&trade.intent)) {
                    return Ok(Step::end(Skipped, "the listing is gone"));
                }
                record.attempt.builds += 1;
                return Ok(Step::Wait(
                    None,
                    format!(
                        "GrailSwap has not seen the listing after {} tries",
                        record.attempt.builds
                    ),
                ));
            }
            // Likewise, it may not yet know that the first leg has landed.
            Err(error)
                if trade.is_follow_up()
                    && matches!(
                        error.code(),
                        Some(
                            "not_owner" | "asset_unavailable" | "asset_committed" | "crypt_listed"
                        )
                    ) =>
            {
                record.attempt.builds += 1;
                return Ok(Step::Wait(Some(BEHIND_A_HOLD), error.to_string()));
            }
            Err(error) => return Ok(self.declined(&mut record.attempt, &error)),
        };
        if trade.intent.operation == Operation::Buy {
            // GrailSwap's own guard cannot express a discount, so the rule runs again on what it
            // has just read.
            let Some((price, value)) = built.guard.price.zip(built.guard.insured_value) else {
                return Ok(Step::end(
                    Failed,
                    "GrailSwap's build has no fresh price and insured value in its `guard`",
                ));
            };
            let facts = self.desk.facts(trade).await?;
            let card = Card {
                insured_usdc: Some(value),
                ..facts.state.card.clone()
            };
            let objections = [
                self.desk.breaks_rule(trade, &facts, &card, price).await?,
                self.desk
                    .doubt(trade, card.value())
                    .filter(|_| !trade.approved),
                has_sunk(trade, value).then(|| SUNK.into()),
            ];
            if let Some(why) = objections.into_iter().flatten().next() {
                return Ok(Step::end(
                    Skipped,
                    format!("on GrailSwap's fresh value of ${value}, {why}"),
                ));
            }
            record.trade.insured_value_usdc = Some(value);
        }
        self.take_bytes(live, record, built).await
    }

    /// Follows GrailSwap's `recovery` until it has bytes to sign.
    async fn take_bytes(
        &self,
        live: &GrailSwapRoute,
        record: &mut TradeRecord,
        mut built: Attempt,
    ) -> Result<Step> {
        loop {
            let next = match (&built.recovery, built.transaction.take()) {
                _ if built.is_dead || built.is_confirmed => {
                    return Ok(Step::end(
                        Failed,
                        "GrailSwap closed the attempt before we signed it",
                    ));
                }
                (Recovery::Sign, Some(transaction)) => {
                    (record.attempt.id, record.attempt.transaction) =
                        (Some(built.id), Some(transaction));
                    record.attempt.stated_last_height = built.last_valid_height;
                    return Ok(Step::To(Built, None));
                }
                (Recovery::Other(action), _) => {
                    return Ok(Step::end(
                        Failed,
                        format!("GrailSwap asks for {action}, which is not done here"),
                    ));
                }
                _ if record.attempt.refreshes >= MOST_REFRESHES => {
                    return Ok(Step::end(
                        Expired,
                        "GrailSwap gave no bytes with a usable blockhash",
                    ));
                }
                (Recovery::RefreshBlockhash, _) => {
                    live.grailswap
                        .refresh(record.trade.intent.operation, &built.id)
                        .await
                }
                (recovery, _) => {
                    tokio::time::sleep(if let Recovery::Wait(wait) = recovery {
                        *wait
                    } else {
                        Duration::from_secs(1)
                    })
                    .await;
                    with_timeout(live.grailswap.attempt(&built.id)).await
                }
            };
            record.attempt.refreshes += 1;
            built = match next {
                Ok(next) => next,
                Err(error) => return Ok(self.declined(&mut record.attempt, &error)),
            };
        }
    }

    async fn sign(
        &self,
        live: &GrailSwapRoute,
        record: &mut TradeRecord,
        others: &[TradeRecord],
    ) -> Result<Step> {
        let TradeRecord { trade, attempt, .. } = &mut *record;
        if let Some(sale) = trade
            .then
            .filter(|_| trade.intent.operation == Operation::Buy)
            && let Some(why) = or_wait!(self.bid_obstacle(trade, &sale, others))
        {
            return Ok(Step::end(Skipped, why));
        }
        let unsigned = attempt.transaction.as_deref().unwrap_or_default();
        let refusal = match live
            .signer
            .sign(&trade.id, trade.intent, trade.expires_at, unsigned)
            .await
        {
            Ok(signed) => {
                (trade.signature, trade.moved_usdc, trade.lamports) = (
                    signed.signature,
                    Some(signed.moved_usdc),
                    Some(signed.lamports),
                );
                (attempt.transaction, attempt.blockhash, attempt.valid_slot) = (
                    Some(signed.transaction),
                    Some(signed.blockhash),
                    signed.slot,
                );
                return Ok(Step::To(TradeState::Signed, None));
            }
            Err(refusal) => refusal,
        };
        let (kind, why) = (refusal.kind, refusal.why.clone());
        let step = refused(refusal);
        match kind {
            // Our node may only be a moment behind, so the first time it gets another look.
            RefusalKind::StaleBlockhash if trade.detail.as_ref() == Some(&why) => {
                let id = attempt.id.clone().unwrap_or_default();
                let stale = Attempt {
                    id,
                    recovery: Recovery::RefreshBlockhash,
                    ..Attempt::default()
                };
                self.take_bytes(live, record, stale).await
            }
            RefusalKind::WouldFail
                if trade.intent.operation == Operation::Buy
                    && !or_wait!(self.is_listed(&trade.intent)) =>
            {
                Ok(Step::end(Skipped, "the listing is gone"))
            }
            RefusalKind::WouldFail if trade.intent.operation == Operation::AcceptBid => {
                Ok(or_wait!(self.bid_obstacle(trade, &trade.intent, others))
                    .map_or(step, |why| Step::end(Skipped, why)))
            }
            RefusalKind::NeedsApproval => Ok(Step::end(Skipped, why)),
            _ => Ok(step),
        }
    }

    /// GrailSwap's answer to a request that can have moved no money.
    fn declined(&self, attempt: &mut store::Attempt, error: &VenueError) -> Step {
        match advice::classify(error) {
            Class::Retry => Step::Wait(error.retry_after(), error.to_string()),
            Class::Blocked => {
                attempt.builds += 1;
                self.holds_changed.notify_one();
                Step::Wait(Some(BEHIND_A_HOLD), error.to_string())
            }
            Class::Lost | Class::Declined => Step::end(Skipped, error),
            Class::Failed => Step::end(Failed, error),
            Class::Mismatch => Step::Mismatch(error.to_string()),
        }
    }
}

pub(crate) const ANOTHER_PURCHASE: &str = "another purchase is open";

pub(crate) fn is_buying(record: &TradeRecord) -> bool {
    record.trade.intent.operation == Operation::Buy && record.attempt.cleared
}

const SUNK: &str = "the insured value has fallen below the price";

/// A buy with no rule to run again must still not go ahead on a value that its buyer never saw.
fn has_sunk(trade: &Trade, value: Usdc) -> bool {
    let has_fallen = trade.insured_value_usdc.is_some_and(|shown| value < shown);
    trade.rule.is_none()
        && trade.intent.operation == Operation::Buy
        && has_fallen
        && trade.intent.price_usdc > value
}

fn reserved(others: &[TradeRecord]) -> impl Iterator<Item = Intent> {
    others
        .iter()
        .filter(|other| other.attempt.cleared)
        .filter_map(|other| other.trade.then)
}

fn refused(Refusal { kind, why }: Refusal) -> Step {
    METRICS.refusals.with_label_values(&[kind.name()]).inc();
    match kind {
        RefusalKind::Mandate => Step::end(Skipped, why),
        RefusalKind::NeedsApproval => Step::Propose(why),
        RefusalKind::Mismatch => {
            Step::Mismatch(format!("the signer refused GrailSwap's transaction: {why}"))
        }
        RefusalKind::StaleBlockhash | RefusalKind::WouldFail | RefusalKind::Unavailable => {
            Step::Wait(None, why)
        }
    }
}
