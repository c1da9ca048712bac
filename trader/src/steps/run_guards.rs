//! The first step. A build holds budget even if we then decline it, so everything that can say no
//! is asked first.
//!
//! The facts that cost least are gathered first, and the guards run again as each further one
//! arrives. So a trade that the book rules out costs no call to the chain or the signer.

use std::time::Duration;

use market::{Intent, Operation, Trade, TradeState, Usdc, time::Timestamp};
use store::{TradeRecord, Wait};

use super::{Steps, is_buying};
use crate::{
    caps::Caps,
    chain,
    facts::{Facts, Occasion},
    guards::{self, Assessment},
    route::GrailSwapRoute,
    step::{Step, StepResult, read_or_retry},
};

const BEHIND_A_PURCHASE: Duration = Duration::from_millis(100);

impl Steps<'_> {
    pub(super) async fn run_guards(&self, record: &mut TradeRecord) -> StepResult {
        let trade = &mut record.trade;
        let occasion = match self.route {
            Some(_) => Occasion::BeforeBuild,
            None => Occasion::BeforePaperTrade,
        };
        let mut facts = self.service.facts(trade, self.others, occasion).await?;
        self.refresh_value(trade, &mut facts).await?;

        // A guard compares the new value with the trade's own, so that is replaced only afterwards.
        let assessment = guards::assess(trade, &facts);
        trade.insured_value_usdc = facts.state.card.value();
        if let Some(name) = &facts.state.card.name {
            trade.name = Some(name.clone());
        }
        skip_if_obstructed(&assessment)?;

        if trade.sale().is_some() {
            self.refresh_bid(trade, &mut facts).await?;
            skip_if_obstructed(&guards::assess(trade, &facts))?;
        }

        let Some(route) = self.route else {
            return Ok(make_on_paper(trade, &facts, assessment.approval_reason));
        };

        let signer = route.signer.status().await.map_err(Step::after_refusal)?;
        facts.context.wallets.push(signer.wallet);
        skip_if_obstructed(&guards::assess(trade, &facts))?;

        // Only for Core do we know an instruction that sells a listed card into a bid.
        let mint = trade.intent.mint;
        if trade.intent.operation == Operation::AcceptBid
            && read_or_retry(chain::lists_token(self.node, signer.wallet, mint)).await?
        {
            unlist_first(trade);
        }

        // The signer itself judges the mandate, since its stored word can be stale.
        let mut intents = guards::reserved_sales(&facts);
        intents.extend(trade.intents());
        route
            .signer
            .check(intents)
            .await
            .map_err(Step::after_refusal)?;

        if let Some(reason) = assessment.approval_reason {
            // There can be thousands of standing matches, so their cards are read only once they
            // are approved.
            if !trade.standing {
                check_card(route, trade).await?;
            }
            return Ok(Step::Propose(reason));
        }

        // GrailSwap refuses any one leg for itself, but a flip must not find that out half way.
        if trade.is_purchase() && trade.then.is_some() {
            facts.caps.grailswap = Caps::stored(&self.service.store).await?.grailswap;
            if facts.caps.grailswap.is_none() {
                return Ok(Step::retry(None, "GrailSwap's budget is not known yet"));
            }
            skip_if_obstructed(&guards::assess(trade, &facts))?;
        }

        if trade.is_purchase() && self.others.iter().any(is_buying) {
            return Ok(Step::Retry {
                after: Some(BEHIND_A_PURCHASE),
                why: "another purchase is open".into(),
                waiting_for: Some(Wait::AnotherPurchase),
            });
        }

        check_card(route, trade).await?;
        record.attempt.cleared = true;
        Ok(Step::To(TradeState::Intent, None))
    }

    async fn refresh_value(&self, trade: &Trade, facts: &mut Facts<'_>) -> StepResult<()> {
        if let Some(catalogue) = self.catalogue
            && facts.is_value_old()
        {
            let card = read_or_retry(catalogue.card(trade.intent.mint)).await?;
            facts.state.card.merge(card.unwrap_or_default());
            facts.now = Timestamp::now();
        }
        Ok(())
    }
}

fn skip_if_obstructed(assessment: &Assessment) -> StepResult<()> {
    match assessment.obstacles.first() {
        Some(obstacle) => Err(Step::skip(obstacle).into()),
        None => Ok(()),
    }
}

/// The signer would refuse a transaction on a card that it cannot trade as a forgery, and that
/// halts trading.
async fn check_card(route: &GrailSwapRoute, trade: &Trade) -> StepResult<()> {
    route
        .signer
        .check_card(trade.intent)
        .await
        .map_err(Step::after_refusal)?;
    Ok(())
}

fn unlist_first(trade: &mut Trade) {
    let sale = trade.intent;
    trade.intent = Intent {
        operation: Operation::Unlist,
        mint: sale.mint,
        party: None,
        price_usdc: Usdc::ZERO,
    };
    trade.then = Some(sale);
}

fn make_on_paper(trade: &mut Trade, facts: &Facts<'_>, approval_reason: Option<String>) -> Step {
    let price = trade.intent.price_usdc;
    let moved = match (trade.intent.operation, facts.context.fee) {
        (Operation::Buy, _) => facts.state.ask_price().unwrap_or(price),
        (Operation::AcceptBid, Some(fee)) => fee.net_of(price),
        _ => price,
    };
    trade.moved_usdc = Some(moved);
    let note = approval_reason.map(|why| format!("for real it would wait for approval: {why}"));
    Step::To(TradeState::Paper, note)
}
