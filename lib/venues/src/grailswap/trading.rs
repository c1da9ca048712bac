//! Building and submitting trades, and the key's budget.

use std::time::Duration;

use market::{Address, Intent, Operation, Usdc};
use net::http::Reply;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::GrailSwap;
use crate::{Result, VenueError, loose::loose, solana::addresses};

/// GrailSwap's record of one operation.
#[derive(Debug, Default)]
pub struct Attempt {
    pub id: String,
    pub is_confirmed: bool,
    /// GrailSwap has given it up. That alone does not prove that nothing landed.
    pub is_dead: bool,
    /// The amounts that landed are not those that were quoted.
    pub has_mismatch: bool,
    pub transaction: Option<String>,
    /// The last block that can hold the transaction, by GrailSwap's word.
    pub last_valid_height: Option<u64>,
    pub recovery: Recovery,
    pub guard: Guard,
}

/// The live ask and insured value that a buy was built on. Their keys are inferred.
#[derive(Debug, Default)]
pub struct Guard {
    pub price: Option<Usdc>,
    pub insured_value: Option<Usdc>,
}

impl Guard {
    /// A real build is said to hold it in `result.guard`, and a dry run in `guard`.
    pub(super) fn of(body: &Value) -> Self {
        let guard = if body["result"]["guard"].is_object() {
            &body["result"]["guard"]
        } else {
            &body["guard"]
        };
        let price = amount_in_any_unit(guard, "price")
            .or_else(|| amount_in_any_unit(guard, "current_price"))
            .or_else(|| loose(&body["amount_micro_usdc"]).micro_usdc());
        Self {
            price,
            insured_value: amount_in_any_unit(guard, "insured_value"),
        }
    }
}

/// The amount under the key `stem`, whichever unit that key ends in.
fn amount_in_any_unit(object: &Value, stem: &str) -> Option<Usdc> {
    if let Some(amount) = loose(&object[format!("{stem}_micro_usdc")]).micro_usdc() {
        return Some(amount);
    }
    ["_usdc", "_usd", ""]
        .iter()
        .find_map(|unit| loose(&object[format!("{stem}{unit}")]).usdc())
}

/// What GrailSwap says to do next with an attempt.
#[derive(Debug, Default, PartialEq)]
pub enum Recovery {
    #[default]
    Sign,
    RefreshBlockhash,
    Wait(Duration),
    Other(String),
}

impl Recovery {
    fn of(body: &Value) -> Self {
        let recovery = &body["recovery"];
        let asks_for_refresh = body["next_step"]["tool"] == "get_sign_ready_attempt";
        match recovery["action"].as_str() {
            Some("refresh_blockhash") => Self::RefreshBlockhash,
            None if asks_for_refresh => Self::RefreshBlockhash,
            None | Some("sign_and_submit") => Self::Sign,
            Some("wait") => {
                let seconds = recovery["retry_after_s"].as_u64().unwrap_or(1);
                Self::Wait(Duration::from_secs(seconds.clamp(1, 30)))
            }
            Some(other) => Self::Other(market::text::excerpt(other, 60)),
        }
    }
}

/// The caps that GrailSwap puts on the key, and how much of the daily one is used.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeyLimits {
    pub wallet: Option<Address>,
    pub trading_enabled: bool,
    pub per_trade_usdc: Usdc,
    pub daily_usdc: Usdc,
    pub used_usdc: Usdc,
    pub remaining_usdc: Usdc,
}

fn read_attempt(reply: &Reply) -> Result<Attempt> {
    let body: Value = reply.json()?;
    if let Some(transactions) = body["transactions"].as_array()
        && transactions.len() > 1
    {
        let error = reply.unreadable(&"it holds several transactions where one is expected");
        return Err(error.into());
    }
    let Some(id) = loose(&body["attempt_id"]).fact() else {
        return Err(reply.unreadable(&"it has no `attempt_id`").into());
    };
    let transaction = &body["transactions"][0];
    let height = |key: &str| loose(&transaction[key]).parse::<u64>();
    let has_mismatch = body["result"]["reconciliation"]["status"] == "confirmed_with_mismatch"
        || transaction["result"]["status"] == "confirmed_with_mismatch";
    Ok(Attempt {
        id: id.into(),
        is_confirmed: body["status"] == "confirmed",
        is_dead: body["status"] == "failed" || body["status"] == "expired",
        has_mismatch,
        transaction: transaction["unsigned_transaction"]
            .as_str()
            .map(String::from),
        recovery: Recovery::of(&body),
        last_valid_height: height("last_valid_block_height")
            .max(height("blockhash_last_valid_block_height")),
        guard: Guard::of(&body),
    })
}

/// The route under `/market` that builds a trade, and what it takes.
pub(super) fn order(intent: &Intent) -> (&'static str, Value) {
    let mint = intent.mint;
    let price = intent.price_usdc;
    match intent.operation {
        Operation::Buy => {
            let body = json!({"mint": mint, "max_price_micro_usdc": price.micro().to_string()});
            ("buy", body)
        }
        Operation::Unlist => ("unlist", json!({"mint": mint})),
        Operation::AcceptBid => {
            let offer = intent.party.map(|bidder| addresses::offer(mint, bidder));
            let body = json!({"mint": mint, "offer": offer, "min_price_usd": price});
            ("accept-bid", body)
        }
    }
}

impl GrailSwap {
    /// The same `key` and intent always give the same attempt.
    pub async fn build(&self, intent: &Intent, key: &str) -> Result<Attempt> {
        let (route, body) = order(intent);
        let request = self
            .request(Method::POST, &["market", route])
            .header("idempotency-key", key)
            .json(&body);
        // A build leaves room for its own submission.
        self.write(request, intent.operation, 1).await
    }

    pub async fn submit(
        &self,
        operation: Operation,
        attempt: &str,
        signed: &str,
    ) -> Result<Attempt> {
        let body = json!({
            "attempt_id": attempt,
            "transactions": [{"index": 0, "signed_transaction": signed}],
        });
        let request = self.request(Method::POST, &["submit"]).json(&body);
        self.write(request, operation, 0).await
    }

    /// The same attempt, on a new blockhash.
    pub async fn refresh(&self, operation: Operation, id: &str) -> Result<Attempt> {
        let request = self
            .request(Method::POST, &["attempts", id, "sign-ready"])
            .json(&json!({}));
        self.write(request, operation, 1).await
    }

    pub async fn attempt(&self, id: &str) -> Result<Attempt> {
        let request = self.request(Method::GET, &["attempts", id]);
        let reply = self.send(request, 0).await?;
        read_attempt(&reply)
    }

    async fn write(
        &self,
        request: reqwest::RequestBuilder,
        operation: Operation,
        reserve: usize,
    ) -> Result<Attempt> {
        let turn = self.take_write_turn(operation, reserve);
        // The caller must look at the halt again before a request that has waited long.
        let Ok(taken) = tokio::time::timeout(Duration::from_secs(1), turn).await else {
            let cause = "its rate limit leaves no turn for now";
            return Err(VenueError::unreachable("GrailSwap", cause));
        };
        taken?;
        let reply = self.send_on(request, &self.writes).await?;
        read_attempt(&reply)
    }

    /// Waits for the route's budget, and then for the key's.
    async fn take_write_turn(&self, operation: Operation, reserve: usize) -> net::Result<()> {
        match operation {
            Operation::Buy => self.buys.take(reserve).await?,
            Operation::AcceptBid => self.sales.take(reserve).await?,
            // Its route allows more than the key does.
            Operation::Unlist => {}
        }
        self.writes.take(reserve).await
    }

    /// Reading it also makes GrailSwap release holds that are over.
    pub async fn account(&self) -> Result<KeyLimits> {
        let reply = self.send(self.request(Method::GET, &["me"]), 1).await?;
        let body: Value = reply.json()?;
        let amount = |value: &Value| {
            loose(value)
                .micro_usdc()
                .ok_or_else(|| reply.unreadable(&"it lacks a cap or the budget"))
        };
        Ok(KeyLimits {
            wallet: loose(&body["key"]["wallet_address"]).parse(),
            trading_enabled: body["agent_api_enabled"] != false,
            per_trade_usdc: amount(&body["key"]["per_tx_cap_micro_usdc"])?,
            daily_usdc: amount(&body["key"]["daily_cap_micro_usdc"])?,
            used_usdc: amount(&body["used_micro_usdc"])?,
            remaining_usdc: amount(&body["remaining_micro_usdc"])?,
        })
    }
}
