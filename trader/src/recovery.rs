//! A trade once its signed bytes have left. Only proof ends it: it landed, or it no longer can.

use market::{
    TradeState,
    time::{self, Timestamp},
};
use store::TradeRecord;
use telemetry::METRICS;
use venues::{
    grailswap::Attempt,
    solana::{Landing, Read},
};

use crate::{
    GrailSwapRoute, Trader,
    advice::{self, Class},
    chain::with_timeout,
    runner::Step,
    service::Result,
};

/// A blockhash is good for this many blocks after its own, however long they take.
const BLOCKHASH_BLOCKS: u64 = 151;

/// Whether a new block could still take the transaction.
enum Life {
    CanLand,
    Over,
}

impl Trader {
    pub(crate) async fn submit(
        &self,
        live: &GrailSwapRoute,
        record: &mut TradeRecord,
    ) -> Result<Step> {
        let trade = &record.trade;
        if trade.state == TradeState::Submitted && !trade.approved {
            METRICS
                .latency
                .with_label_values(&["submitted"])
                .observe(time::between(trade.created_at, Timestamp::now()).as_secs_f64());
        }
        let why = match send_signed(live, record).await {
            Ok(answer) if answer.is_confirmed => return self.confirm(record, &answer).await,
            // It is on its way, which is no cause for an alert yet.
            Ok(_) if trade.state == TradeState::Submitted => {
                return Ok(Step::Wait(None, "it waits for the chain".into()));
            }
            Ok(_) => "GrailSwap has not confirmed it".into(),
            Err(error) => {
                if advice::classify(&error) == Class::Mismatch {
                    self.desk
                        .halt(&format!("trade {}: {error}", trade.id))
                        .await?;
                }
                error.to_string()
            }
        };
        // Whatever GrailSwap says, it has had the bytes, and they can land until their blockhash
        // expires.
        Ok(Step::end(TradeState::Unknown, why))
    }

    pub(crate) async fn recover(
        &self,
        live: &GrailSwapRoute,
        record: &mut TradeRecord,
    ) -> Result<Step> {
        let chain = with_timeout(self.look_on_chain(record)).await;
        let TradeRecord { trade, attempt, .. } = &*record;
        let can_resubmit =
            self.desk.halted().await?.is_none() && !trade.has_expired(Timestamp::now());
        match chain {
            Ok((_, Some(Landing::Succeeded))) => {
                // GrailSwap allows no other purchase until it has seen this one through, and the
                // same bytes make it look.
                let answer = send_signed(live, record).await.unwrap_or_default();
                return self.confirm(record, &answer).await;
            }
            Ok((_, Some(Landing::Failed))) => {
                return Ok(unmade(
                    record,
                    TradeState::Skipped,
                    "it failed on chain, as when someone else is quicker",
                ));
            }

            Ok((Life::CanLand, Some(Landing::NotSeen))) if can_resubmit => {
                return self.submit(live, record).await;
            }
            _ => {}
        }
        let answer = with_timeout(
            live.grailswap
                .attempt(attempt.id.as_deref().unwrap_or_default()),
        )
        .await;
        match (answer, chain) {
            (Ok(answer), _) if answer.is_confirmed => self.confirm(record, &answer).await,
            // Our node may have pruned it, so GrailSwap has had its say first.
            (answer, Ok((Life::Over, Some(Landing::NotSeen))))
                if !answer
                    .as_ref()
                    .is_err_and(|error| advice::classify(error) == Class::Retry) =>
            {
                Ok(unmade(
                    record,
                    TradeState::Expired,
                    "it never landed, and its blockhash has expired",
                ))
            }
            // A sponsor signs last here, so we do not know its id on chain and must take
            // GrailSwap's word.
            (Ok(answer), Ok((Life::Over, None))) if answer.is_dead => Ok(unmade(
                record,
                TradeState::Expired,
                "GrailSwap gave it up, and its blockhash has expired",
            )),
            (_, Err(error)) => Ok(Step::end(TradeState::Unknown, error)),
            (_, Ok((Life::CanLand, None))) if can_resubmit => self.submit(live, record).await,
            _ => Ok(Step::end(
                TradeState::Unknown,
                "it has not landed, and still may",
            )),
        }
    }

    /// The order matters: only a transaction that is still unseen after its life is over can never
    /// land. Its landing is unknown if we do not know its signature.
    async fn look_on_chain(
        &self,
        record: &mut TradeRecord,
    ) -> venues::Result<(Life, Option<Landing>)> {
        let attempt = &mut record.attempt;
        let Read {
            slot,
            value: height,
        } = self.node.block_height(attempt.valid_slot).await?;
        // The signer found the blockhash valid, so its block is no later than this one.
        let latest_possible = *attempt
            .latest_possible_height
            .get_or_insert(height.saturating_add(BLOCKHASH_BLOCKS));
        let mut is_over = height > latest_possible;
        // GrailSwap knows the exact height, but its word alone must not let a second payment go
        // out.
        if !is_over
            && attempt
                .stated_last_height
                .is_some_and(|stated| height > stated)
        {
            let validity = self
                .node
                .is_blockhash_valid(attempt.blockhash.as_deref().unwrap_or_default(), slot)
                .await;
            is_over = validity.is_ok_and(|validity| !validity.value);
        }
        let life = if is_over { Life::Over } else { Life::CanLand };
        match &record.trade.signature {
            Some(signature) => Ok((life, Some(self.node.landing(signature, slot).await?))),
            None => Ok((life, None)),
        }
    }

    async fn confirm(&self, record: &TradeRecord, answer: &Attempt) -> Result<Step> {
        let warning = answer.has_mismatch.then(|| {
            "GrailSwap says that the amounts that landed are not those that it quoted".to_owned()
        });
        if let Some(warning) = &warning {
            self.desk
                .halt(&format!("trade {}: {warning}", record.trade.id))
                .await?;
        }
        Ok(Step::To(TradeState::Confirmed, warning))
    }
}

/// The one place where signed bytes leave, and always the same ones.
async fn send_signed(
    live: &GrailSwapRoute,
    TradeRecord { trade, attempt, .. }: &TradeRecord,
) -> venues::Result<Attempt> {
    let [id, signed] =
        [&attempt.id, &attempt.transaction].map(|part| part.as_deref().unwrap_or_default());
    live.grailswap
        .submit(trade.intent.operation, id, signed)
        .await
}

fn unmade(record: &mut TradeRecord, state: TradeState, why: &str) -> Step {
    (record.trade.moved_usdc, record.trade.lamports) = (None, None);
    Step::end(state, why)
}
