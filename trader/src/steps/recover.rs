//! A trade whose signed bytes have left. Only proof ends it: it landed, or it no longer can.

use market::{TradeState, time::Timestamp};
use store::TradeRecord;
use venues::solana::Landing;

use super::{Steps, submit::send_signed};
use crate::{
    advice::{self, Class},
    route::GrailSwapRoute,
    step::{Step, StepResult, with_timeout},
};

/// A blockhash is good for this many blocks after its own, however long they take.
const BLOCKHASH_BLOCKS: u64 = 151;

/// What our own node shows of a transaction.
#[derive(Clone, Copy)]
enum OnChain {
    Succeeded,
    Failed,
    /// It is in a block that may yet be dropped.
    Processed,
    NotSeen(Life),
    /// A sponsor signs last, so we do not know its id and cannot look it up.
    NoSignature(Life),
}

/// Whether a new block could still take the transaction.
#[derive(Clone, Copy)]
enum Life {
    CanLand,
    Over,
}

impl Steps<'_> {
    pub(super) async fn recover(
        &self,
        route: &GrailSwapRoute,
        record: &mut TradeRecord,
    ) -> StepResult {
        let on_chain = with_timeout(self.look_on_chain(record)).await;
        let is_halted = self.service.halted().await?.is_some();
        let can_resubmit = !is_halted && !record.trade.has_expired(Timestamp::now());

        // First, what the chain settles by itself.
        match on_chain {
            Ok(OnChain::Succeeded) => {
                // GrailSwap allows no other purchase until it has seen this one through, and the
                // same bytes make it look.
                let answer = send_signed(route, record).await.unwrap_or_default();
                return self.confirm(&record.trade, &answer).await;
            }
            Ok(OnChain::Failed) => {
                let why = "it failed on chain, as when someone else is quicker";
                return Ok(end_unmade(record, TradeState::Skipped, why));
            }
            Ok(OnChain::NotSeen(Life::CanLand)) if can_resubmit => {
                return self.submit(route, record).await;
            }
            _ => {}
        }

        // Our node may have pruned the transaction, so GrailSwap has its say before it expires.
        let id = record.attempt.id.as_deref().unwrap_or_default();
        let answer = with_timeout(route.grailswap.attempt(id)).await;
        if let Ok(answer) = &answer
            && answer.is_confirmed
        {
            return self.confirm(&record.trade, answer).await;
        }
        let has_had_its_say = match &answer {
            Ok(_) => true,
            Err(error) => advice::classify(error) != Class::Retry,
        };
        let has_given_up = answer.is_ok_and(|answer| answer.is_dead);

        match on_chain {
            Ok(OnChain::NotSeen(Life::Over)) if has_had_its_say => {
                let why = "it never landed, and its blockhash has expired";
                Ok(end_unmade(record, TradeState::Expired, why))
            }
            Ok(OnChain::NoSignature(Life::Over)) if has_given_up => {
                let why = "GrailSwap gave it up, and its blockhash has expired";
                Ok(end_unmade(record, TradeState::Expired, why))
            }
            Ok(OnChain::NoSignature(Life::CanLand)) if can_resubmit => {
                self.submit(route, record).await
            }
            Ok(_) => Ok(Step::because(
                TradeState::Unknown,
                "it has not landed, and still may",
            )),
            Err(error) => Ok(Step::because(TradeState::Unknown, error)),
        }
    }

    /// The order matters: only a transaction that is still unseen after its life is over can never
    /// land.
    async fn look_on_chain(&self, record: &mut TradeRecord) -> venues::Result<OnChain> {
        let height = self.node.block_height(record.attempt.valid_slot).await?;
        let life = self
            .life(&mut record.attempt, height.value, height.slot)
            .await;
        let Some(signature) = &record.trade.signature else {
            return Ok(OnChain::NoSignature(life));
        };
        Ok(match self.node.landing(signature, height.slot).await? {
            Landing::Succeeded => OnChain::Succeeded,
            Landing::Failed => OnChain::Failed,
            Landing::Processed => OnChain::Processed,
            Landing::NotSeen => OnChain::NotSeen(life),
        })
    }

    /// `height` is that of the chain in `slot`.
    async fn life(&self, attempt: &mut store::Attempt, height: u64, slot: u64) -> Life {
        // The signer found the blockhash valid, so its block is no later than the first that we
        // see afterwards.
        let latest_possible = *attempt
            .latest_possible_height
            .get_or_insert(height.saturating_add(BLOCKHASH_BLOCKS));
        if height > latest_possible {
            return Life::Over;
        }
        // GrailSwap knows the exact height, but its word alone must not let a second payment go
        // out.
        if attempt
            .stated_last_height
            .is_some_and(|stated| height > stated)
        {
            let blockhash = attempt.blockhash.as_deref().unwrap_or_default();
            let is_valid = self.node.is_blockhash_valid(blockhash, slot).await;
            if is_valid.is_ok_and(|is_valid| !is_valid.value) {
                return Life::Over;
            }
        }
        Life::CanLand
    }
}

/// Ends a trade that moved nothing, and forgets the amounts that its simulation promised.
fn end_unmade(record: &mut TradeRecord, state: TradeState, why: &str) -> Step {
    record.trade.moved_usdc = None;
    record.trade.lamports = None;
    Step::because(state, why)
}
