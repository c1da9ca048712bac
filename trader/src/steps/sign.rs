//! The third step: the signer checks the built transaction, and signs it or says why not.

use market::{Operation, Trade, TradeState};
use signer::{Refusal, RefusalKind};
use store::{TradeRecord, Wait};
use venues::grailswap::{Attempt, Recovery};

use super::Steps;
use crate::{
    chain,
    facts::Occasion,
    guards,
    route::GrailSwapRoute,
    step::{Step, StepResult, read_or_retry},
};

impl Steps<'_> {
    pub(super) async fn sign(
        &self,
        route: &GrailSwapRoute,
        record: &mut TradeRecord,
    ) -> StepResult {
        let trade = &record.trade;
        // This is a flip's last chance not to buy a card that it cannot sell.
        if trade.is_purchase() && trade.then.is_some() {
            self.skip_if_bid_is_lost(trade).await?;
        }

        let unsigned = record.attempt.transaction.as_deref().unwrap_or_default();
        let answer = route
            .signer
            .sign(&trade.id, trade.intent, trade.expires_at, unsigned)
            .await;
        let signed = match answer {
            Ok(signed) => signed,
            Err(refusal) => return self.after_refused_signature(route, record, refusal).await,
        };

        record.trade.signature = signed.signature;
        record.trade.moved_usdc = Some(signed.moved_usdc);
        record.trade.lamports = Some(signed.lamports);
        record.attempt.transaction = Some(signed.transaction);
        record.attempt.blockhash = Some(signed.blockhash);
        record.attempt.valid_slot = signed.slot;
        Ok(Step::To(TradeState::Signed, None))
    }

    async fn after_refused_signature(
        &self,
        route: &GrailSwapRoute,
        record: &mut TradeRecord,
        refusal: Refusal,
    ) -> StepResult {
        let usual_step = Step::after_refusal(refusal.clone());
        let has_waited_for_blockhash = record.attempt.waiting_for == Some(Wait::KnownBlockhash);
        match refusal.kind {
            // The node may only be a moment behind, so the first time it gets another look.
            RefusalKind::StaleBlockhash if has_waited_for_blockhash => {
                let stale = Attempt {
                    id: record.attempt.id.clone().unwrap_or_default(),
                    recovery: Recovery::RefreshBlockhash,
                    ..Attempt::default()
                };
                Ok(self.take_bytes(route, record, stale).await)
            }
            RefusalKind::WouldFail => {
                self.skip_if_deal_is_lost(&record.trade).await?;
                Ok(usual_step)
            }
            // A built transaction does not last long enough to wait for a person.
            RefusalKind::NeedsApproval => Ok(Step::skip(refusal.why)),
            _ => Ok(usual_step),
        }
    }

    async fn skip_if_deal_is_lost(&self, trade: &Trade) -> StepResult<()> {
        match trade.intent.operation {
            Operation::Buy => {
                if !read_or_retry(chain::is_listed(self.node, &trade.intent)).await? {
                    return Err(Step::skip("the listing is gone").into());
                }
                Ok(())
            }
            Operation::AcceptBid => self.skip_if_bid_is_lost(trade).await,
            Operation::Unlist => Ok(()),
        }
    }

    async fn skip_if_bid_is_lost(&self, trade: &Trade) -> StepResult<()> {
        let mut facts = self
            .service
            .facts(trade, self.others, Occasion::BeforeSigning)
            .await?;
        self.refresh_bid(trade, &mut facts).await?;
        match guards::bid_can_be_taken(trade, &facts) {
            Some(obstacle) => Err(Step::skip(obstacle).into()),
            None => Ok(()),
        }
    }
}
