//! Card-for-card trading: the proposals that wait for the wallet, and the cards that it could propose for.

use std::time::Duration;

use market::{Address, Card, MatchQuery, Proposal, Side, Tradeable, Usdc, text, time::Timestamp};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GrailSwap, PAGE_SIZE, client::RESERVE};
use crate::{Endpoint, Result, VenueError, budget::Budget, http, loose::Loose};

const FIND_MATCHES: &str = "find_trade_matches";
/// GrailSwap allows an address 60 a minute, and the user's own agent may want some.
const DISCOVERY_PER_MINUTE: usize = 40;
/// No inbox is longer than this many pages, and a cursor that never ends must not spend the key's budget.
const MOST_PROPOSAL_PAGES: usize = 5;

/// The manual gives a proposal's card in full. That a match has the same keys, and its other ones, is inferred.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct WireCard<'a> {
    mint: Loose<'a>,
    name: Loose<'a>,
    set: Loose<'a>,
    franchise: Loose<'a>,
    grade: Loose<'a>,
    grader: Loose<'a>,
    insured_value_micro_usdc: Loose<'a>,
    insured_value_usd: Loose<'a>,
    market_value_micro_usdc: Loose<'a>,
    market_value_usd: Loose<'a>,
}

impl WireCard<'_> {
    fn read(&self) -> (Option<Address>, Card) {
        let insured_usdc = self.insured_value_micro_usdc.micro_usdc().or_else(|| self.insured_value_usd.usdc());
        let card = Card {
            name: self.name.fact(),
            set: self.set.fact(),
            franchise: self.franchise.fact(),
            grader: self.grader.fact(),
            grade: self.grade.fact(),
            insured_usdc,
            market_usdc: self.market_value_micro_usdc.micro_usdc().or_else(|| self.market_value_usd.usdc()),
            checked_at: insured_usdc.map(|_| Timestamp::now()),
            ..Card::default()
        };
        (self.mint.parse(), card)
    }
}

pub(super) fn loose(value: &Value) -> Loose<'_> {
    Loose::deserialize(value).unwrap_or_default()
}

fn card(value: &Value) -> (Option<Address>, Card) {
    WireCard::deserialize(value).unwrap_or_default().read()
}

/// `offered` is always the proposer's side, which is what the recipient gets.
fn proposal(row: &Value) -> Option<Proposal> {
    let side = |cards: &str, cash: &str| {
        let usdc = loose(&row[cash]["micro_usdc"]).micro_usdc();
        Some(Side { cards: row[cards].as_array()?.iter().map(card).collect(), usdc })
    };
    Some(Proposal {
        id: loose(&row["id"]).fact()?.into(),
        from: loose(&row["counterparty"]["username"]).fact(),
        from_wallet: loose(&row["counterparty"]["wallet"]).parse(),
        expires_at: loose(&row["expires_at"]).timestamp(),
        get: side("offered", "offered_usdc")?,
        give: side("requested", "requested_usdc")?,
    })
}

impl GrailSwap {
    /// The received proposals that are still pending, and how many rows could not be read.
    pub async fn pending_proposals(&self) -> Result<(Vec<Proposal>, usize)> {
        #[derive(Deserialize)]
        struct Page {
            proposals: Vec<Value>,
            next_cursor: Option<String>,
        }
        let (mut rows, mut since) = (Vec::new(), None);
        for _ in 0..MOST_PROPOSAL_PAGES {
            let request =
                self.request(Method::GET, &["proposals"]).query(&[("direction", "received"), ("status", "pending")]);
            let page: Page =
                self.send(request.query(&[("limit", PAGE_SIZE)]).query(&[("since", since)]), RESERVE).await?.json()?;
            since = page.next_cursor.filter(|_| page.proposals.len() >= PAGE_SIZE);
            rows.extend(page.proposals);
            if since.is_none() {
                break;
            }
        }
        let read: Vec<_> = rows.iter().filter_map(proposal).collect();
        let unreadable = rows.len() - read.len();
        Ok((read, unreadable))
    }
}

/// GrailSwap's public tools, which need no key and are served only over MCP.
#[derive(Clone)]
pub struct Discovery {
    http: reqwest::Client,
    url: Endpoint,
    budget: Budget,
}

impl Discovery {
    pub fn new(http: reqwest::Client, url: Endpoint) -> Self {
        Self { http, url, budget: Budget::local("grailswap_mcp", DISCOVERY_PER_MINUTE, Duration::from_secs(60)) }
    }

    pub async fn find_trade_matches(
        &self,
        query: &MatchQuery,
        value: Usdc,
        own_wallet: Option<Address>,
    ) -> Result<Vec<Tradeable>> {
        let number = |text: String| text.parse::<Value>().unwrap_or_default();
        // Asked by mint, the tool fills in the offered card of each proposal.
        let target = query.target.mint.map_or(("value_usd", number(value.to_string())), |mint| ("mint", json!(mint)));
        let arguments = [
            target,
            ("value_tolerance_pct", query.tolerance.ceil().into()),
            ("limit", 50.into()),
            ("min_grade", query.min_grade.map_or(Value::Null, |grade| number(grade.to_string()))),
            ("exclude_wallet", json!(own_wallet)),
        ];
        let arguments: Value = arguments.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let (place, found) = self.call(FIND_MATCHES, arguments).await?;
        let rows = ["matches", "cards", "results"].into_iter().find_map(|key| found[key].as_array());
        let rows = rows.ok_or_else(|| VenueError::Unreadable {
            place: place.clone(),
            cause: "it has no list of `matches`".into(),
        })?;
        let matches: Vec<_> = rows.iter().filter_map(tradeable).collect();
        if matches.is_empty() && !rows.is_empty() {
            return Err(VenueError::Unreadable { place, cause: "none of its matches has a `mint`".into() });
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
        let reply =
            http::call("grailswap", request, format!("GrailSwap ({})", self.url), http::MAX_REPLY_BYTES).await?;
        if !reply.status.is_success() {
            let refusal = reply.refused(None, "", None);
            self.budget.block(refusal.retry_after().unwrap_or_default()).await?;
            return Err(refusal);
        }
        let mut answer: Value = reply.json()?;
        let said =
            answer["result"]["content"][0]["text"].as_str().or(answer["error"]["message"].as_str()).unwrap_or_default();
        if answer["error"].is_object() || answer["result"]["isError"] == true {
            let code = answer["error"]["code"].as_i64().unwrap_or_default();
            return Err(VenueError::Rejected { place: reply.place, call, code, detail: text::excerpt(said, 200) });
        }
        let in_text = said.parse().unwrap_or_default();
        let structured = answer.pointer_mut("/result/structuredContent").map(Value::take);
        Ok((reply.place, structured.unwrap_or(in_text)))
    }
}

fn tradeable(row: &Value) -> Option<Tradeable> {
    let (mint, card) = card(row.get("card").unwrap_or(row));
    let first =
        |pointers: &[&str]| pointers.iter().find_map(|pointer| row.pointer(pointer).filter(|found| !found.is_null()));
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
