//! GrailSwap's trading routes: attempts with their idempotency, holds and caps.

use std::collections::HashMap;

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};
use solana_instruction::Instruction;
use solana_message::{AddressLookupTableAccount, Hash, VersionedMessage, v0};
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    Shared, USD, World, address,
    chain::{
        Account, builder,
        program::{self, TREASURY, USDC, pda},
    },
    grailswap::{ApiError, INVALID_INPUT},
    world::decimal,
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
    instructions: Vec<Instruction>,
    name: &'static str,
    parties: [Pubkey; 3],
    amount: u64,
    guard: Value,
    unsigned: VersionedTransaction,
    signed: Option<String>,
    awaits_refresh: bool,
    status: &'static str,
}

impl Default for Desk {
    fn default() -> Self {
        Self { attempts: Vec::new(), keys: HashMap::new(), per_trade: 500 * USD, daily: 5_000 * USD }
    }
}

impl Desk {
    /// Every hold counts until it is settled, even one that has expired.
    pub fn used(&self) -> u64 {
        self.attempts.iter().filter(|attempt| attempt.status != "failed").map(|attempt| attempt.amount).sum()
    }
}

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/market/{action}", post(build))
        .route("/submit", post(submit))
        .route("/attempts/{id}", get(async |State(world): State<Shared>, Path(id)| world.lock().envelope(id)))
        .route("/attempts/{id}/sign-ready", post(refresh))
}

fn conflict(code: &'static str) -> ApiError {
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
    let key =
        headers.get("idempotency-key").and_then(|key| key.to_str().ok()).filter(|key| (16..=128).contains(&key.len()));
    let key = key.ok_or(ApiError(StatusCode::BAD_REQUEST, "idempotency_required"))?;
    let (world, request) = (&mut *world.lock(), json!([action, body]));
    if !world.desk.keys.contains_key(key) {
        let outcome = world.open_attempt(&action, &body);
        world.desk.keys.insert(key.into(), (request.clone(), outcome));
    }
    match &world.desk.keys[key] {
        (earlier, _) if *earlier != request => Err(conflict("idempotency_conflict")),
        (_, outcome) => world.envelope((*outcome)?),
    }
}

async fn refresh(State(world): State<Shared>, Path(id): Path<usize>) -> Reply {
    let world = &mut *world.lock();
    let attempt = world.desk.attempts.get(id).filter(|attempt| attempt.signed.is_none() && attempt.status == "pending");
    let instructions = attempt.ok_or(conflict("attempt_conflict"))?.instructions.clone();
    world.desk.attempts[id].unsigned = world.compile(&instructions)?;
    world.envelope(id)
}

async fn submit(State(world): State<Shared>, Json(body): Json<Value>) -> Reply {
    let world = &mut *world.lock();
    let id: usize = body["attempt_id"].as_str().and_then(|id| id.parse().ok()).ok_or(INVALID_INPUT)?;
    let text = body["transactions"][0]["signed_transaction"].as_str().unwrap_or_default();
    let (attempt, transaction) = world.desk.attempts.get_mut(id).zip(decode(text)).ok_or(INVALID_INPUT)?;
    if transaction.message != attempt.unsigned.message
        || transaction.verify_with_results().contains(&false)
        || attempt.signed.get_or_insert_with(|| text.into()) != text
    {
        return Err(conflict("tx_mismatch"));
    }
    if attempt.status == "confirmed" {
        return world.envelope(id);
    }
    let (name, [mint, _, buyer]) = (attempt.name, attempt.parties);
    if world.faults.relay_fails {
        return Err(ApiError(StatusCode::BAD_GATEWAY, "payment_uncertain"));
    }
    let executed = world
        .machine
        .run(&world.ledger, &transaction)
        .map_err(|_| ApiError(StatusCode::BAD_GATEWAY, "relay_failed"))?;
    world.remove_listing(mint, if name.starts_with("cancel") { "delisted" } else { "sold" });
    world.cards.entry(mint).and_modify(|card| card.owner = buyer);
    executed.accounts.into_iter().for_each(|(address, account)| world.ledger.write(address, account));
    world.ledger.commit(executed.calls, Some(transaction.signatures[0].to_string()));
    world.desk.attempts[id].status = "confirmed";
    world.envelope(id)
}

impl World {
    /// The terms of a request: the instruction, its card, seller and buyer, and its price.
    fn terms(&mut self, action: &str, body: &Value) -> Result<(&'static str, [Pubkey; 3], Option<u64>), ApiError> {
        let mint = body["mint"].as_str().and_then(|mint| mint.parse().ok()).ok_or(INVALID_INPUT)?;
        let card = self.cards.get(&mint).ok_or(ApiError(StatusCode::NOT_FOUND, "not_found"))?;
        let (wallet, is_pnft, listing) =
            (self.wallet, card.spec.is_pnft, card.listing.as_ref().filter(|listing| listing.seller == card.owner));
        match action {
            "buy" => {
                let ceiling: u64 =
                    body["max_price_micro_usdc"].as_str().and_then(|price| price.parse().ok()).ok_or(INVALID_INPUT)?;
                let is_unseen = self.faults.unindexed_builds > 0;
                self.faults.unindexed_builds -= u32::from(is_unseen);
                match listing.filter(|_| !is_unseen) {
                    _ if card.owner == wallet => Err(conflict("already_owned")),
                    _ if self
                        .desk
                        .attempts
                        .iter()
                        .any(|attempt| attempt.status == "pending" && attempt.name.starts_with("buy")) =>
                    {
                        Err(conflict("purchase_open"))
                    }
                    None => Err(conflict("listing_gone")),
                    Some(listing) if listing.price > ceiling => Err(conflict("price_above_max")),
                    Some(_) if card.spec.insured.is_none() => Err(conflict("stale_value")),
                    Some(listing) if listing.price > self.usdc_of(wallet) => Err(conflict("insufficient_funds")),
                    Some(listing) => Ok((
                        if is_pnft { "buy_pnft" } else { "buy_core" },
                        [mint, listing.seller, wallet],
                        Some(listing.price),
                    )),
                }
            }
            _ if card.owner != wallet => Err(conflict("not_owner")),
            "unlist" if is_pnft && listing.is_some() => Ok(("cancel_pnft_listing", [mint, wallet, wallet], None)),
            "accept-bid" => {
                let offer = body["offer"].as_str().and_then(|offer| offer.parse().ok()).ok_or(INVALID_INPUT)?;
                let bidder =
                    self.ledger.accounts.get(&offer).and_then(|offer| Pubkey::try_from(&offer.data[72..104]).ok());
                let (bidder, price) = bidder.zip(self.amount_at(offer, 105)).ok_or(conflict("offer_gone"))?;
                let least =
                    body["min_price_usd"].as_str().and_then(|least| least.parse::<f64>().ok()).unwrap_or_default();
                let name = match (is_pnft, listing.is_some()) {
                    _ if price < (least * USD as f64).round() as u64 => return Err(conflict("price_below_min")),
                    _ if price > self.usdc_of(pda("user_escrow", &[bidder]).0) => return Err(conflict("offer_gone")),
                    (true, true) => return Err(conflict("crypt_listed")),
                    (true, false) => "accept_offer_for_pnft",
                    (false, true) => "accept_offer_for_listed_core",
                    (false, false) => "accept_offer_for_core",
                };
                Ok((name, [mint, wallet, bidder], Some(price)))
            }
            _ => Err(conflict("list_ineligible")),
        }
    }

    fn open_attempt(&mut self, action: &str, body: &Value) -> Result<usize, ApiError> {
        if let Some(code) = self.faults.build_error {
            return Err(conflict(code));
        }
        let (name, parties @ [mint, seller, _], price) = self.terms(action, body)?;
        match price.unwrap_or_default() {
            amount if amount > self.desk.per_trade => return Err(ApiError(StatusCode::FORBIDDEN, "per_tx_cap")),
            amount if self.desk.used() + amount > self.desk.daily => {
                return Err(ApiError(StatusCode::FORBIDDEN, "daily_cap"));
            }
            _ => {}
        }
        for (address, account) in [
            program::token_account(seller, USDC, 0),
            program::token_account(TREASURY, USDC, 0),
            (USDC, program::token_mint(6)),
            (mint, program::token_mint(0)),
        ] {
            self.ledger.accounts.entry(address).or_insert(account);
        }
        let compute_budget = Pubkey::from_str_const("ComputeBudget111111111111111111111111111111");
        let priority = Instruction {
            program_id: compute_budget,
            accounts: Vec::new(),
            data: [&[3][..], &1_000_u64.to_le_bytes()].concat(),
        };
        let mut instructions = vec![priority, builder::instruction(name, parties, price)];
        if let Some(tamper) = self.faults.tamper {
            tamper(&mut instructions);
        }
        let insured = self.cards.get(&mint).and_then(|card| card.spec.insured);
        let guard = json!({"price_usdc": price.map(decimal), "insured_value_usdc": insured.map(decimal), "as_of": Timestamp::now(), "source": "collectorcrypt"});
        let (unsigned, guard) = (self.compile(&instructions)?, if action == "buy" { guard } else { Value::Null });
        let awaits_refresh = std::mem::take(&mut self.faults.stale_build);
        if awaits_refresh {
            self.expire_blockhashes();
        }
        self.desk.attempts.push(Attempt {
            instructions,
            name,
            parties,
            amount: price.unwrap_or_default(),
            guard,
            unsigned,
            signed: None,
            awaits_refresh,
            status: "pending",
        });
        Ok(self.desk.attempts.len() - 1)
    }

    fn compile(&mut self, instructions: &[Instruction]) -> Result<VersionedTransaction, ApiError> {
        let (sponsor, mut tables) = (Some(&self.sponsor).filter(|_| self.faults.sponsored), Vec::new());
        if self.faults.sponsored {
            let (key, addresses) =
                (address("lookup table"), vec![USDC, TREASURY, program::token_address(TREASURY, USDC)]);
            // A table that is active, and whose entries are all usable.
            let header = [&[1, 0, 0, 0][..], &[0xff; 8], &[0; 44]].concat();
            let data = header.into_iter().chain(addresses.iter().flat_map(|address| address.to_bytes())).collect();
            self.ledger
                .accounts
                .insert(key, Account::new(Pubkey::from_str_const("AddressLookupTab1e1111111111111111111111111"), data));
            tables.push(AddressLookupTableAccount { key, addresses });
        }
        let (payer, blockhash) =
            (sponsor.map_or(self.wallet, Signer::pubkey), Hash::new_from_array(self.ledger.new_blockhash()));
        let message = VersionedMessage::V0(
            v0::Message::try_compile(&payer, instructions, &tables, blockhash).map_err(|_| INVALID_INPUT)?,
        );
        let mut signatures = vec![Default::default(); message.header().num_required_signatures.into()];
        sponsor.into_iter().for_each(|sponsor| signatures[0] = sponsor.sign_message(&message.serialize()));
        Ok(VersionedTransaction { signatures, message })
    }

    fn envelope(&self, id: usize) -> Reply {
        let attempt = self.desk.attempts.get(id).ok_or(ApiError(StatusCode::NOT_FOUND, "not_found"))?;
        let unsigned = BASE64_STANDARD.encode(wincode::serialize(&attempt.unsigned).map_err(|_| INVALID_INPUT)?);
        let is_stale = !self.ledger.is_recent(&attempt.unsigned.message.recent_blockhash().to_string())
            && !self.faults.hides_staleness;
        let reconciliation = self.faults.lands_differently.then(|| json!({"status": "confirmed_with_mismatch"}));
        Ok(Json(json!({
            "attempt_id": id.to_string(), "status": attempt.status, "amount_micro_usdc": attempt.amount.to_string(),
            "transactions": [{"index": 0, "unsigned_transaction": unsigned, "confirmed": attempt.status == "confirmed"}],
            "result": {"guard": attempt.guard, "reconciliation": reconciliation},
            "recovery": {"action": if is_stale { "refresh_blockhash" } else { "sign_and_submit" }},
        })))
    }

    /// What reading the account does: attempts that can no longer land let go of their holds.
    pub(crate) fn settle_holds(&mut self) {
        let is_over = |attempt: &&mut Attempt| {
            attempt.status == "pending"
                && !attempt.awaits_refresh
                && !self.ledger.is_recent(&attempt.unsigned.message.recent_blockhash().to_string())
        };
        self.desk.attempts.iter_mut().filter(is_over).for_each(|attempt| attempt.status = "failed");
    }

    pub fn expire_blockhashes(&mut self) {
        self.ledger.blockhashes.clear();
        self.ledger.tick();
    }

    /// GrailSwap's caps on the key, for one trade and for a day.
    pub fn set_caps(&mut self, per_trade: u64, daily: u64) {
        (self.desk.per_trade, self.desk.daily) = (per_trade, daily);
    }

    /// Gives the key's wallet this much USDC and ten SOL, and returns its keypair as a file holds it.
    pub fn fund_wallet(&mut self, usdc: u64) -> String {
        for wallet in [self.wallet, self.sponsor.pubkey()] {
            self.put((wallet, Account { owner: program::SYSTEM, lamports: 10_000_000_000, data: Vec::new() }));
        }
        self.put(program::token_account(self.wallet, USDC, usdc));
        self.ledger.commit(Vec::new(), None);
        json!(self.keypair.to_bytes().as_slice()).to_string()
    }

    pub fn cards_of_wallet(&self) -> Vec<Pubkey> {
        self.cards.iter().filter(|(_, card)| card.owner == self.wallet).map(|(mint, _)| *mint).collect()
    }

    pub fn sponsor(&self) -> Pubkey {
        self.sponsor.pubkey()
    }

    pub fn lamports_of(&self, wallet: Pubkey) -> u64 {
        self.ledger.accounts.get(&wallet).map_or(0, |account| account.lamports)
    }

    /// Whether the chain shows that `wallet` owns the card.
    pub fn owns(&self, wallet: Pubkey, mint: Pubkey) -> bool {
        let is_core_owner = self
            .ledger
            .accounts
            .get(&mint)
            .is_some_and(|asset| asset.owner == program::CORE && asset.data[1..33] == *wallet.as_ref());
        is_core_owner || self.amount_at(program::token_address(wallet, mint), 64) == Some(1)
    }

    /// How many attempts have been built, and how many of them have landed.
    pub fn attempts(&self) -> (usize, usize) {
        (self.desk.attempts.len(), self.desk.attempts.iter().filter(|attempt| attempt.status == "confirmed").count())
    }
}
