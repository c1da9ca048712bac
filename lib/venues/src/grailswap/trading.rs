//! Building and submitting trades, and the key's budget.

use std::time::Duration;

use market::{Address, Intent, Operation, Usdc};
use net::http::Reply;
use reqwest::Method;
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
        let amount = |stem: &str| {
            let micro = loose(&guard[format!("{stem}_micro_usdc")]).micro_usdc();
            micro.or_else(|| {
                ["_usdc", "_usd", ""]
                    .iter()
                    .find_map(|unit| loose(&guard[format!("{stem}{unit}")]).usdc())
            })
        };
        let price = amount("price").or_else(|| amount("current_price"));
        Self {
            price: price.or_else(|| loose(&body["amount_micro_usdc"]).micro_usdc()),
            insured_value: amount("insured_value"),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub enum Recovery {
    #[default]
    Sign,
    RefreshBlockhash,
    Wait(Duration),
    Other(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeyLimits {
    pub wallet: Option<Address>,
    pub trading_enabled: bool,
    pub per_trade_usdc: Usdc,
    pub daily_usdc: Usdc,
    pub used_usdc: Usdc,
    pub remaining_usdc: Usdc,
}

fn attempt(reply: &Reply) -> Result<Attempt> {
    let body: Value = reply.json()?;
    let transactions = body["transactions"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    if transactions.len() > 1 {
        return Err(reply
            .unreadable(&"it holds several transactions where one is expected")
            .into());
    }
    let height = |key: &str| loose(&body["transactions"][0][key]).parse::<u64>();
    let asks_for_refresh = body["next_step"]["tool"] == "get_sign_ready_attempt";
    let recovery = match body["recovery"]["action"].as_str() {
        Some("refresh_blockhash") => Recovery::RefreshBlockhash,
        None if asks_for_refresh => Recovery::RefreshBlockhash,
        None | Some("sign_and_submit") => Recovery::Sign,
        Some("wait") => Recovery::Wait(Duration::from_secs(
            body["recovery"]["retry_after_s"]
                .as_u64()
                .unwrap_or(1)
                .clamp(1, 30),
        )),
        Some(other) => Recovery::Other(market::text::excerpt(other, 60)),
    };
    let statuses = [
        &body["result"]["reconciliation"]["status"],
        &body["transactions"][0]["result"]["status"],
    ];
    Ok(Attempt {
        id: loose(&body["attempt_id"])
            .fact()
            .ok_or_else(|| reply.unreadable(&"it has no `attempt_id`"))?
            .into(),
        is_confirmed: body["status"] == "confirmed",
        is_dead: body["status"] == "failed" || body["status"] == "expired",
        has_mismatch: statuses
            .iter()
            .any(|status| **status == "confirmed_with_mismatch"),
        transaction: body["transactions"][0]["unsigned_transaction"]
            .as_str()
            .map(String::from),
        recovery,
        last_valid_height: height("last_valid_block_height")
            .max(height("blockhash_last_valid_block_height")),
        guard: Guard::of(&body),
    })
}

/// The route under `/market` that builds a trade, and what it takes.
pub(super) fn order(intent: &Intent) -> (&'static str, Value) {
    let Intent {
        mint, price_usdc, ..
    } = *intent;
    match intent.operation {
        Operation::Buy => (
            "buy",
            json!({"mint": mint, "max_price_micro_usdc": price_usdc.micro().to_string()}),
        ),
        Operation::Unlist => ("unlist", json!({"mint": mint})),
        Operation::AcceptBid => {
            let offer = intent.party.map(|bidder| addresses::offer(mint, bidder));
            (
                "accept-bid",
                json!({"mint": mint, "offer": offer, "min_price_usd": price_usdc}),
            )
        }
    }
}

impl GrailSwap {
    /// The same `key` and intent always give the same attempt.
    pub async fn build(&self, intent: &Intent, key: &str) -> Result<Attempt> {
        let (route, body) = order(intent);
        // A build leaves room for its own submission.
        self.write(
            self.request(Method::POST, &["market", route])
                .header("idempotency-key", key)
                .json(&body),
            intent.operation,
            1,
        )
        .await
    }

    pub async fn submit(
        &self,
        operation: Operation,
        attempt: &str,
        signed: &str,
    ) -> Result<Attempt> {
        let body = json!({"attempt_id": attempt, "transactions": [{"index": 0, "signed_transaction": signed}]});
        self.write(
            self.request(Method::POST, &["submit"]).json(&body),
            operation,
            0,
        )
        .await
    }

    /// The same attempt, on a new blockhash.
    pub async fn refresh(&self, operation: Operation, id: &str) -> Result<Attempt> {
        self.write(
            self.request(Method::POST, &["attempts", id, "sign-ready"])
                .json(&json!({})),
            operation,
            1,
        )
        .await
    }

    pub async fn attempt(&self, id: &str) -> Result<Attempt> {
        attempt(
            &self
                .send(self.request(Method::GET, &["attempts", id]), 0)
                .await?,
        )
    }

    async fn write(
        &self,
        request: reqwest::RequestBuilder,
        operation: Operation,
        reserve: usize,
    ) -> Result<Attempt> {
        let turn = async {
            match operation {
                Operation::Buy => self.buys.take(reserve).await?,
                Operation::AcceptBid => self.sales.take(reserve).await?,
                // Its route allows more than the key does.
                Operation::Unlist => {}
            }
            self.writes.take(reserve).await
        };
        // The caller must look at the halt again before a request that has waited long.
        let no_turn =
            |_| VenueError::unreachable("GrailSwap", "its rate limit leaves no turn for now");
        tokio::time::timeout(Duration::from_secs(1), turn)
            .await
            .map_err(no_turn)??;
        attempt(&self.send_on(request, &self.writes).await?)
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
