//! The second step: GrailSwap builds the transaction, and the guards look at what it has read.

use std::time::Duration;

use market::{Trade, TradeState};
use store::TradeRecord;
use tokio::time::sleep;
use venues::{
    VenueError,
    grailswap::{Attempt, Recovery},
};

use super::Steps;
use crate::{
    advice::{self, Class},
    chain,
    facts::Occasion,
    guards,
    route::GrailSwapRoute,
    step::{Step, StepResult, read_or_retry, with_timeout},
};

/// GrailSwap allows a wallet twelve builds and submissions a minute.
const MOST_BUILDS: u32 = 4;
const MOST_REFRESHES: u32 = 3;
const BEHIND_A_HOLD: Duration = Duration::from_secs(5);
const WHILE_IT_BUILDS: Duration = Duration::from_secs(1);

impl Steps<'_> {
    pub(super) async fn build(
        &self,
        route: &GrailSwapRoute,
        record: &mut TradeRecord,
    ) -> StepResult {
        let key = format!("slabscout-{}-{}", record.trade.id, record.attempt.builds);
        let answer = route.grailswap.build(&record.trade.intent, &key).await;
        let built = match answer {
            Ok(built) => built,
            Err(error) => return self.after_refused_build(record, error).await,
        };
        if record.trade.is_purchase() {
            self.take_second_look(&mut record.trade, &built).await?;
        }
        Ok(self.take_bytes(route, record, built).await)
    }

    async fn after_refused_build(&self, record: &mut TradeRecord, error: VenueError) -> StepResult {
        // We may see a listing before GrailSwap does.
        if error.code() == Some("listing_gone") && record.attempt.builds + 1 < MOST_BUILDS {
            if !read_or_retry(chain::is_listed(self.node, &record.trade.intent)).await? {
                return Ok(Step::skip("the listing is gone"));
            }
            record.attempt.builds += 1;
            let tries = record.attempt.builds;
            let why = format!("GrailSwap has not seen the listing after {tries} tries");
            return Ok(Step::retry(None, why));
        }
        // Likewise, it may not yet know that the first leg has landed.
        let doubts_ownership = matches!(
            error.code(),
            Some("not_owner" | "asset_unavailable" | "asset_committed" | "crypt_listed")
        );
        if record.trade.is_follow_up() && doubts_ownership {
            record.attempt.builds += 1;
            return Ok(Step::retry(Some(BEHIND_A_HOLD), error));
        }
        Ok(self.after_error(record, &error))
    }

    /// GrailSwap's own guard cannot express a discount, so ours run again on what it has just read.
    async fn take_second_look(&self, trade: &mut Trade, built: &Attempt) -> StepResult<()> {
        let (Some(price), Some(value)) = (built.guard.price, built.guard.insured_value) else {
            let why = "GrailSwap's build has no fresh price and insured value in its `guard`";
            return Err(Step::because(TradeState::Failed, why).into());
        };
        let occasion = Occasion::AfterBuild { price };
        let mut facts = self.service.facts(trade, self.others, occasion).await?;
        facts.state.card.insured_usdc = Some(value);

        let assessment = guards::assess(trade, &facts);
        let objection = assessment
            .obstacles
            .first()
            .or(assessment.approval_reason.as_ref());
        if let Some(why) = objection {
            return Err(
                Step::skip(format!("on GrailSwap's fresh value of ${value}, {why}")).into(),
            );
        }
        trade.insured_value_usdc = Some(value);
        Ok(())
    }

    /// Follows GrailSwap's `recovery` until it has bytes to sign.
    pub(super) async fn take_bytes(
        &self,
        route: &GrailSwapRoute,
        record: &mut TradeRecord,
        mut built: Attempt,
    ) -> Step {
        loop {
            if built.is_dead || built.is_confirmed {
                let why = "GrailSwap closed the attempt before we signed it";
                return Step::because(TradeState::Failed, why);
            }
            if built.recovery == Recovery::Sign && built.transaction.is_some() {
                record.attempt.id = Some(built.id);
                record.attempt.transaction = built.transaction;
                record.attempt.stated_last_height = built.last_valid_height;
                return Step::To(TradeState::Built, None);
            }
            if let Recovery::Other(action) = &built.recovery {
                let why = format!("GrailSwap asks for {action}, which is not done here");
                return Step::because(TradeState::Failed, why);
            }
            if record.attempt.refreshes >= MOST_REFRESHES {
                let why = "GrailSwap gave no bytes with a usable blockhash";
                return Step::because(TradeState::Expired, why);
            }
            let answer = ask_again(route, &record.trade, &built).await;
            record.attempt.refreshes += 1;
            built = match answer {
                Ok(next) => next,
                Err(error) => return self.after_error(record, &error),
            };
        }
    }

    /// What GrailSwap's error calls for, after a request that can have moved no money.
    fn after_error(&self, record: &mut TradeRecord, error: &VenueError) -> Step {
        match advice::classify(error) {
            Class::Retry => Step::retry(error.retry_after(), error),
            Class::Blocked => {
                record.attempt.builds += 1;
                self.holds_changed.notify_one();
                Step::retry(Some(BEHIND_A_HOLD), error)
            }
            Class::Lost | Class::Declined => Step::skip(error),
            Class::Failed => Step::because(TradeState::Failed, error),
            Class::Mismatch => Step::Mismatch(error.to_string()),
        }
    }
}

async fn ask_again(
    route: &GrailSwapRoute,
    trade: &Trade,
    built: &Attempt,
) -> venues::Result<Attempt> {
    if built.recovery == Recovery::RefreshBlockhash {
        return route
            .grailswap
            .refresh(trade.intent.operation, &built.id)
            .await;
    }
    let wait = match built.recovery {
        Recovery::Wait(wait) => wait,
        _ => WHILE_IT_BUILDS,
    };
    sleep(wait).await;
    with_timeout(route.grailswap.attempt(&built.id)).await
}
