//! Finds the unlisted cards that the wallet could propose for.

use std::time::Duration;

use market::{Address, MatchQuery, Tradeable, Usdc, text};
use net::{Endpoint, budget::Budget, http};
use serde_json::{Map, Value, json};

use super::swaps::card;
use crate::{Result, VenueError, loose::loose};

const FIND_MATCHES: &str = "find_trade_matches";
/// GrailSwap allows an address 60 a minute, and the user's own agent may want some.
const DISCOVERY_PER_MINUTE: usize = 40;

/// GrailSwap's public tools, which need no key and are served only over MCP.
#[derive(Clone)]
pub struct Discovery {
    http: reqwest::Client,
    url: Endpoint,
    budget: Budget,
}

impl Discovery {
    pub fn new(http: reqwest::Client, url: Endpoint) -> Self {
        Self {
            http,
            url,
            budget: Budget::local(
                "grailswap_mcp",
                DISCOVERY_PER_MINUTE,
                Duration::from_secs(60),
            ),
        }
    }

    pub async fn find_trade_matches(
        &self,
        query: &MatchQuery,
        value: Usdc,
        own_wallet: Option<Address>,
    ) -> Result<Vec<Tradeable>> {
        let arguments = match_arguments(query, value, own_wallet);
        let found = self.call(FIND_MATCHES, arguments).await?;
        let rows = ["matches", "cards", "results"]
            .into_iter()
            .find_map(|key| found[key].as_array());
        let Some(rows) = rows else {
            let cause = "it has no list of `matches`";
            return Err(VenueError::unreadable(self.place(), cause));
        };
        let matches: Vec<_> = rows.iter().filter_map(tradeable).collect();
        if matches.is_empty() && !rows.is_empty() {
            let cause = "none of its matches has a `mint`";
            return Err(VenueError::unreadable(self.place(), cause));
        }
        Ok(matches)
    }

    fn place(&self) -> String {
        format!("GrailSwap ({})", self.url)
    }

    /// The server keeps no session, so a call needs no handshake before it.
    async fn call(&self, call: &'static str, arguments: Value) -> Result<Value> {
        self.budget.take(0).await?;
        let body = json!({
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": call, "arguments": arguments},
        });
        let request = self
            .http
            .post(self.url.join(["api", "mcp"]))
            .json(&body)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2025-11-25");
        let reply = http::call("grailswap", request, self.place(), http::MAX_REPLY_BYTES).await?;
        if !reply.status.is_success() {
            let refusal = reply.refused(None, "", None);
            self.budget
                .block(refusal.retry_after().unwrap_or_default())
                .await?;
            return Err(refusal.into());
        }
        let mut answer: Value = reply.json()?;
        let said = answer["result"]["content"][0]["text"]
            .as_str()
            .or(answer["error"]["message"].as_str())
            .unwrap_or_default();
        if answer["error"].is_object() || answer["result"]["isError"] == true {
            let code = answer["error"]["code"].as_i64().unwrap_or_default();
            return Err(VenueError::Rejected {
                place: reply.place,
                call,
                code,
                detail: text::excerpt(said, 200),
            });
        }
        let in_text: Value = said.parse().unwrap_or_default();
        match answer.pointer_mut("/result/structuredContent") {
            Some(structured) => Ok(structured.take()),
            None => Ok(in_text),
        }
    }
}

fn match_arguments(query: &MatchQuery, value: Usdc, own_wallet: Option<Address>) -> Value {
    let mut arguments = Map::new();
    // Asked by mint, the tool fills in the offered card of each proposal.
    if let Some(mint) = query.target.mint {
        arguments.insert("mint".into(), json!(mint));
    } else {
        arguments.insert("value_usd".into(), number(value));
    }
    arguments.insert("value_tolerance_pct".into(), query.tolerance.ceil().into());
    arguments.insert("limit".into(), json!(50));
    if let Some(grade) = query.min_grade {
        arguments.insert("min_grade".into(), number(grade));
    }
    if let Some(wallet) = own_wallet {
        arguments.insert("exclude_wallet".into(), json!(wallet));
    }
    Value::Object(arguments)
}

/// Our decimal text as a JSON number.
fn number(decimal: impl ToString) -> Value {
    decimal.to_string().parse().unwrap_or_default()
}

fn tradeable(row: &Value) -> Option<Tradeable> {
    let (mint, card) = card(row.get("card").unwrap_or(row));
    let first = |pointers: &[&str]| {
        pointers
            .iter()
            .find_map(|pointer| row.pointer(pointer).filter(|found| !found.is_null()))
    };
    Some(Tradeable {
        mint: mint?,
        card,
        owner: first(&["/owner/wallet", "/owner_wallet", "/card/owner/wallet"])
            .and_then(|wallet| loose(wallet).parse()),
        proposal_arguments: first(&[
            "/proposal_arguments",
            "/proposal_args",
            "/proposal/arguments",
            "/next_step/arguments",
        ])
        .cloned(),
    })
}
