//! Finds the unlisted cards that the wallet could propose for.

use std::time::Duration;

use market::{Address, MatchQuery, Tradeable, Usdc, text};
use net::{Endpoint, budget::Budget, http};
use serde_json::{Value, json};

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
        let number = |text: String| text.parse::<Value>().unwrap_or_default();
        // Asked by mint, the tool fills in the offered card of each proposal.
        let target = query
            .target
            .mint
            .map_or(("value_usd", number(value.to_string())), |mint| {
                ("mint", json!(mint))
            });
        let arguments = [
            target,
            ("value_tolerance_pct", query.tolerance.ceil().into()),
            ("limit", 50.into()),
            (
                "min_grade",
                query
                    .min_grade
                    .map_or(Value::Null, |grade| number(grade.to_string())),
            ),
            ("exclude_wallet", json!(own_wallet)),
        ];
        let arguments: Value = arguments
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .collect();
        let (place, found) = self.call(FIND_MATCHES, arguments).await?;
        let rows = ["matches", "cards", "results"]
            .into_iter()
            .find_map(|key| found[key].as_array());
        let rows = rows
            .ok_or_else(|| VenueError::unreadable(place.clone(), "it has no list of `matches`"))?;
        let matches: Vec<_> = rows.iter().filter_map(tradeable).collect();
        if matches.is_empty() && !rows.is_empty() {
            return Err(VenueError::unreadable(
                place,
                "none of its matches has a `mint`",
            ));
        }
        Ok(matches)
    }

    /// The server keeps no session, so a call needs no handshake before it.
    async fn call(&self, call: &'static str, arguments: Value) -> Result<(String, Value)> {
        self.budget.take(0).await?;
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": call, "arguments": arguments}});
        let request = self.http.post(self.url.join(["api", "mcp"])).json(&body);
        let request = request
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2025-11-25");
        let reply = http::call(
            "grailswap",
            request,
            format!("GrailSwap ({})", self.url),
            http::MAX_REPLY_BYTES,
        )
        .await?;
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
        let in_text = said.parse().unwrap_or_default();
        let structured = answer
            .pointer_mut("/result/structuredContent")
            .map(Value::take);
        Ok((reply.place, structured.unwrap_or(in_text)))
    }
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
