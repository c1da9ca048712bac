//! GrailSwap's trading routes: attempts with their idempotency, holds and caps.

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    World,
    chain::{builder::Deal, decode_transaction, program::CO_SIGNER},
    grailswap::{
        ApiError, Attempt, AttemptStatus, INVALID_INPUT, KeyedRequest, NOT_FOUND, conflict,
    },
    world::Shared,
};

type Reply = Result<Json<Value>, ApiError>;

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/market/{action}", post(build))
        .route("/submit", post(submit))
        .route(
            "/attempts/{id}",
            get(async |State(world): State<Shared>, Path(id)| world.lock().attempt_reply(id)),
        )
        .route("/attempts/{id}/sign-ready", post(refresh))
}

async fn build(
    State(world): State<Shared>,
    Path(action): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Reply {
    if body["dry_run"] == true {
        return world.lock().dry_run(&action, &body).map(Json);
    }
    let key = headers
        .get("idempotency-key")
        .and_then(|key| key.to_str().ok())
        .filter(|key| (16..=128).contains(&key.len()));
    let key = key.ok_or(ApiError(StatusCode::BAD_REQUEST, "idempotency_required"))?;
    let request = json!([action, body]);
    let world = &mut *world.lock();
    if let Some(earlier) = world.attempts.by_idempotency_key.get(key) {
        if earlier.request != request {
            return Err(conflict("idempotency_conflict"));
        }
        return world.attempt_reply(earlier.outcome?);
    }
    let outcome = world.open_attempt(&action, &body);
    world
        .attempts
        .by_idempotency_key
        .insert(key.into(), KeyedRequest { request, outcome });
    world.attempt_reply(outcome?)
}

async fn refresh(State(world): State<Shared>, Path(id): Path<usize>) -> Reply {
    let world = &mut *world.lock();
    let build = match world.attempts.all.get(id) {
        Some(attempt) if attempt.signed.is_none() && attempt.is_pending() => attempt.build.clone(),
        _ => return Err(conflict("attempt_conflict")),
    };
    let unsigned = world.compile(&build)?;
    let attempt = &mut world.attempts.all[id];
    attempt.unsigned = unsigned;
    attempt.last_valid_height = world.ledger.last_valid_height();
    world.attempt_reply(id)
}

async fn submit(State(world): State<Shared>, Json(body): Json<Value>) -> Reply {
    let world = &mut *world.lock();
    let id: usize = body["attempt_id"]
        .as_str()
        .and_then(|id| id.parse().ok())
        .ok_or(INVALID_INPUT)?;
    let text = body["transactions"][0]["signed_transaction"]
        .as_str()
        .unwrap_or_default();
    let transaction = decode_transaction(text).ok_or(INVALID_INPUT)?;
    let attempt = world.attempts.all.get_mut(id).ok_or(INVALID_INPUT)?;
    if transaction.message != attempt.unsigned.message
        || !is_fully_signed(&transaction, &attempt.unsigned)
    {
        return Err(conflict("tx_mismatch"));
    }
    // A repeat must bring the same bytes.
    let first_submitted = attempt.signed.get_or_insert_with(|| text.into());
    if first_submitted.as_str() != text {
        return Err(conflict("tx_mismatch"));
    }
    if attempt.status != AttemptStatus::Confirmed {
        let deal = attempt.build.deal.clone();
        world.relay(&deal, &transaction)?;
        world.attempts.all[id].status = AttemptStatus::Confirmed;
    }
    world.attempt_reply(id)
}

/// The co-signer's signature cannot be verified here, and must come back as it was sent.
fn is_fully_signed(transaction: &VersionedTransaction, as_built: &VersionedTransaction) -> bool {
    let signers = transaction.message.static_account_keys();
    transaction
        .verify_with_results()
        .into_iter()
        .enumerate()
        .all(|(slot, is_valid)| {
            is_valid
                || (signers[slot] == CO_SIGNER
                    && transaction.signatures.get(slot) == as_built.signatures.get(slot))
        })
}

impl World {
    fn open_attempt(&mut self, action: &str, body: &Value) -> Result<usize, ApiError> {
        let build = self.build(action, body)?;
        let unsigned = self.compile(&build)?;
        let last_valid_height = self.ledger.last_valid_height();
        let awaits_refresh = std::mem::take(&mut self.faults.stale_build);
        if awaits_refresh {
            self.expire_blockhashes();
        }
        let amount = build.deal.price.unwrap_or_default();
        let attempt = Attempt {
            build,
            amount,
            unsigned,
            last_valid_height,
            signed: None,
            awaits_refresh,
            status: AttemptStatus::Pending,
        };
        self.attempts.all.push(attempt);
        Ok(self.attempts.all.len() - 1)
    }

    /// Runs the transaction, and has the chain and both venues show what it did.
    fn relay(&mut self, deal: &Deal, transaction: &VersionedTransaction) -> Result<(), ApiError> {
        if self.faults.relay_fails {
            return Err(ApiError(StatusCode::BAD_GATEWAY, "payment_uncertain"));
        }
        let executed = self
            .machine
            .run(&self.ledger, transaction)
            .map_err(|_| ApiError(StatusCode::BAD_GATEWAY, "relay_failed"))?;
        let reason = if deal.price.is_some() {
            "sold"
        } else {
            "delisted"
        };
        self.remove_listing(deal.mint, reason);
        if let Some(card) = self.cards.get_mut(&deal.mint)
            && card.owner != deal.buyer
        {
            card.owner = deal.buyer;
            card.odd_holder = None;
        }
        for (address, account) in executed.accounts {
            self.ledger.write(address, account);
        }
        let signature = transaction.signatures[0].to_string();
        self.ledger.commit(executed.calls, Some(signature));
        Ok(())
    }

    fn attempt_reply(&self, id: usize) -> Reply {
        let attempt = self.attempts.all.get(id).ok_or(NOT_FOUND)?;
        let unsigned = wincode::serialize(&attempt.unsigned).map_err(|_| INVALID_INPUT)?;
        let is_stale = attempt.has_expired(&self.ledger) && !self.faults.hides_staleness;
        let reconciliation = if self.faults.lands_differently {
            json!({"status": "confirmed_with_mismatch"})
        } else {
            Value::Null
        };
        Ok(Json(json!({
            "attempt_id": id.to_string(),
            "status": attempt.status,
            "amount_micro_usdc": attempt.amount.to_string(),
            "transactions": [{
                "index": 0,
                "unsigned_transaction": BASE64_STANDARD.encode(unsigned),
                "confirmed": attempt.status == AttemptStatus::Confirmed,
                "last_valid_block_height": attempt.last_valid_height,
            }],
            "result": {"guard": attempt.build.guard, "reconciliation": reconciliation},
            "recovery": {"action": if is_stale { "refresh_blockhash" } else { "sign_and_submit" }},
        })))
    }
}
