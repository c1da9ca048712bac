//! GrailSwap's trading routes: attempts with their idempotency, holds and caps.

use std::collections::HashMap;

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    Shared, USD, World,
    builds::Build,
    chain::{
        Account,
        program::{self, CO_SIGNER, USDC},
    },
    grailswap::{ApiError, INVALID_INPUT},
};

type Reply = Result<Json<Value>, ApiError>;

pub(crate) struct Desk {
    attempts: Vec<Attempt>,
    /// By idempotency key: the request, and the attempt or the refusal that it got.
    keys: HashMap<String, (Value, Result<usize, ApiError>)>,
    pub per_trade: u64,
    pub daily: u64,
}

struct Attempt {
    build: Build,
    amount: u64,
    unsigned: VersionedTransaction,
    last_valid_height: u64,
    signed: Option<String>,
    awaits_refresh: bool,
    status: &'static str,
}

impl Default for Desk {
    fn default() -> Self {
        Self {
            attempts: Vec::new(),
            keys: HashMap::new(),
            per_trade: 500 * USD,
            daily: 5_000 * USD,
        }
    }
}

impl Desk {
    /// Every hold counts until it is settled, even one that has expired.
    pub fn used(&self) -> u64 {
        self.attempts
            .iter()
            .filter(|attempt| attempt.status != "failed")
            .map(|attempt| attempt.amount)
            .sum()
    }

    pub fn has_open_purchase(&self) -> bool {
        self.attempts
            .iter()
            .any(|attempt| attempt.status == "pending" && attempt.build.deal.is_purchase())
    }

    pub fn check_caps(&self, amount: u64) -> Result<(), ApiError> {
        if amount > self.per_trade {
            return Err(ApiError(StatusCode::FORBIDDEN, "per_tx_cap"));
        }
        if self.used() + amount > self.daily {
            return Err(ApiError(StatusCode::FORBIDDEN, "daily_cap"));
        }
        Ok(())
    }
}

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/market/{action}", post(build))
        .route("/submit", post(submit))
        .route(
            "/attempts/{id}",
            get(async |State(world): State<Shared>, Path(id)| world.lock().envelope(id)),
        )
        .route("/attempts/{id}/sign-ready", post(refresh))
}

pub(crate) fn conflict(code: &'static str) -> ApiError {
    ApiError(StatusCode::CONFLICT, code)
}

pub(crate) fn decode(base64: &str) -> Option<VersionedTransaction> {
    wincode::deserialize_exact(&BASE64_STANDARD.decode(base64).ok()?).ok()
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
    let (world, request) = (&mut *world.lock(), json!([action, body]));
    if !world.desk.keys.contains_key(key) {
        let outcome = world.open_attempt(&action, &body);
        world
            .desk
            .keys
            .insert(key.into(), (request.clone(), outcome));
    }
    match &world.desk.keys[key] {
        (earlier, _) if *earlier != request => Err(conflict("idempotency_conflict")),
        (_, outcome) => world.envelope((*outcome)?),
    }
}

async fn refresh(State(world): State<Shared>, Path(id): Path<usize>) -> Reply {
    let world = &mut *world.lock();
    let attempt = world
        .desk
        .attempts
        .get(id)
        .filter(|attempt| attempt.signed.is_none() && attempt.status == "pending");
    let build = attempt.ok_or(conflict("attempt_conflict"))?.build.clone();
    world.desk.attempts[id].unsigned = world.compile(&build)?;
    world.desk.attempts[id].last_valid_height = world.ledger.last_valid_height();
    world.envelope(id)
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
    let (attempt, transaction) = world
        .desk
        .attempts
        .get_mut(id)
        .zip(decode(text))
        .ok_or(INVALID_INPUT)?;
    if transaction.message != attempt.unsigned.message
        || !is_fully_signed(&transaction, &attempt.unsigned)
        || attempt.signed.get_or_insert_with(|| text.into()) != text
    {
        return Err(conflict("tx_mismatch"));
    }
    if attempt.status == "confirmed" {
        return world.envelope(id);
    }
    let deal = attempt.build.deal.clone();
    if world.faults.relay_fails {
        return Err(ApiError(StatusCode::BAD_GATEWAY, "payment_uncertain"));
    }
    let executed = world
        .machine
        .run(&world.ledger, &transaction)
        .map_err(|_| ApiError(StatusCode::BAD_GATEWAY, "relay_failed"))?;
    world.remove_listing(
        deal.mint,
        if deal.price.is_some() {
            "sold"
        } else {
            "delisted"
        },
    );
    if let Some(card) = world
        .cards
        .get_mut(&deal.mint)
        .filter(|card| card.owner != deal.buyer)
    {
        card.owner = deal.buyer;
        card.odd_holder = None;
    }
    executed
        .accounts
        .into_iter()
        .for_each(|(address, account)| world.ledger.write(address, account));
    world
        .ledger
        .commit(executed.calls, Some(transaction.signatures[0].to_string()));
    world.desk.attempts[id].status = "confirmed";
    world.envelope(id)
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
            status: "pending",
        };
        self.desk.attempts.push(attempt);
        Ok(self.desk.attempts.len() - 1)
    }

    fn envelope(&self, id: usize) -> Reply {
        let attempt = self
            .desk
            .attempts
            .get(id)
            .ok_or(ApiError(StatusCode::NOT_FOUND, "not_found"))?;
        let unsigned = BASE64_STANDARD
            .encode(wincode::serialize(&attempt.unsigned).map_err(|_| INVALID_INPUT)?);
        let is_stale = !self
            .ledger
            .is_recent(&attempt.unsigned.message.recent_blockhash().to_string())
            && !self.faults.hides_staleness;
        let reconciliation = self
            .faults
            .lands_differently
            .then(|| json!({"status": "confirmed_with_mismatch"}));
        Ok(Json(json!({
            "attempt_id": id.to_string(), "status": attempt.status, "amount_micro_usdc": attempt.amount.to_string(),
            "transactions": [{"index": 0, "unsigned_transaction": unsigned, "confirmed": attempt.status == "confirmed",
                "last_valid_block_height": attempt.last_valid_height}],
            "result": {"guard": attempt.build.guard, "reconciliation": reconciliation},
            "recovery": {"action": if is_stale { "refresh_blockhash" } else { "sign_and_submit" }},
        })))
    }

    /// What reading the account does: attempts that can no longer land let go of their holds.
    pub(crate) fn settle_holds(&mut self) {
        let is_over = |attempt: &&mut Attempt| {
            attempt.status == "pending"
                && !attempt.awaits_refresh
                && !self
                    .ledger
                    .is_recent(&attempt.unsigned.message.recent_blockhash().to_string())
        };
        self.desk
            .attempts
            .iter_mut()
            .filter(is_over)
            .for_each(|attempt| attempt.status = "failed");
    }

    pub fn expire_blockhashes(&mut self) {
        self.ledger.outlive_blockhashes();
    }

    /// GrailSwap's caps on the key, for one trade and for a day.
    pub fn set_caps(&mut self, per_trade: u64, daily: u64) {
        (self.desk.per_trade, self.desk.daily) = (per_trade, daily);
    }

    /// Gives the key's wallet this much USDC and ten SOL, and returns its keypair as a file holds
    /// it.
    pub fn fund_wallet(&mut self, usdc: u64) -> String {
        for wallet in [self.wallet, self.sponsor.pubkey(), CO_SIGNER] {
            self.set_lamports(wallet, 10_000_000_000);
        }
        self.put(program::token_account(self.wallet, USDC, usdc));
        self.ledger.commit(Vec::new(), None);
        json!(self.keypair.to_bytes().as_slice()).to_string()
    }

    /// A wallet with none has no account.
    pub fn set_lamports(&mut self, wallet: Pubkey, lamports: u64) {
        let account = Account {
            owner: program::SYSTEM,
            lamports,
            data: Vec::new(),
        };
        self.ledger.write(wallet, (lamports > 0).then_some(account));
        self.ledger.commit(Vec::new(), None);
    }

    pub fn cards_of_wallet(&self) -> Vec<Pubkey> {
        self.cards
            .iter()
            .filter(|(_, card)| card.owner == self.wallet)
            .map(|(mint, _)| *mint)
            .collect()
    }

    pub fn sponsor(&self) -> Pubkey {
        self.sponsor.pubkey()
    }

    pub fn lamports_of(&self, wallet: Pubkey) -> u64 {
        self.ledger
            .accounts
            .get(&wallet)
            .map_or(0, |account| account.lamports)
    }

    /// Whether the chain shows that `wallet` owns the card.
    pub fn owns(&self, wallet: Pubkey, mint: Pubkey) -> bool {
        let is_core_owner = self.ledger.accounts.get(&mint).is_some_and(|asset| {
            asset.owner == program::CORE && asset.data[1..33] == *wallet.as_ref()
        });
        is_core_owner || self.amount_at(program::token_address(wallet, mint), 64) == Some(1)
    }

    /// How many attempts have been built, and how many of them have landed.
    pub fn attempts(&self) -> (usize, usize) {
        (
            self.desk.attempts.len(),
            self.desk
                .attempts
                .iter()
                .filter(|attempt| attempt.status == "confirmed")
                .count(),
        )
    }
}
