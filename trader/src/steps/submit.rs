//! The fourth step: the signed bytes go to GrailSwap, which relays them to the chain.

use market::{
    Trade, TradeState,
    time::{self, Timestamp},
};
use store::TradeRecord;
use telemetry::METRICS;
use venues::grailswap::Attempt;

use super::Steps;
use crate::{
    advice::{self, Class},
    route::GrailSwapRoute,
    step::{Step, StepResult},
};

impl Steps<'_> {
    pub(super) async fn submit(&self, route: &GrailSwapRoute, record: &TradeRecord) -> StepResult {
        let trade = &record.trade;
        if trade.state == TradeState::Submitted && !trade.approved {
            let latency = time::between(trade.created_at, Timestamp::now());
            METRICS
                .latency
                .with_label_values(&["submitted"])
                .observe(latency.as_secs_f64());
        }
        // Whatever GrailSwap says, it has had the bytes, and they can land until their blockhash
        // expires. So nothing here fails the trade.
        match send_signed(route, record).await {
            Ok(answer) if answer.is_confirmed => self.confirm(trade, &answer).await,
            // It is on its way, which is no cause for an alert yet.
            Ok(_) if trade.state == TradeState::Submitted => {
                Ok(Step::retry(None, "it waits for the chain"))
            }
            Ok(_) => Ok(Step::because(
                TradeState::Unknown,
                "GrailSwap has not confirmed it",
            )),
            Err(error) => {
                if advice::classify(&error) == Class::Mismatch {
                    self.service
                        .halt(&format!("trade {}: {error}", trade.id))
                        .await?;
                }
                Ok(Step::because(TradeState::Unknown, error))
            }
        }
    }

    pub(super) async fn confirm(&self, trade: &Trade, answer: &Attempt) -> StepResult {
        if !answer.has_mismatch {
            return Ok(Step::To(TradeState::Confirmed, None));
        }
        let warning = "GrailSwap says that the amounts that landed are not those that it quoted";
        self.service
            .halt(&format!("trade {}: {warning}", trade.id))
            .await?;
        Ok(Step::because(TradeState::Confirmed, warning))
    }
}

/// The one place where signed bytes leave, and always the same ones.
pub(super) async fn send_signed(
    route: &GrailSwapRoute,
    record: &TradeRecord,
) -> venues::Result<Attempt> {
    let id = record.attempt.id.as_deref().unwrap_or_default();
    let signed = record.attempt.transaction.as_deref().unwrap_or_default();
    route
        .grailswap
        .submit(record.trade.intent.operation, id, signed)
        .await
}
