//! GrailSwap's card-for-card trading: the proposal inbox, and `find_trade_matches` over MCP.

use std::time::{Duration, Instant};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use crate::{Shared, USD, World, address, world::decimal};

const INBOX_LAG: Duration = Duration::from_secs(2);

impl World {
    /// Someone offers the key's wallet `offered` and cash for `requested`.
    pub fn propose(&mut self, offered: &[Pubkey], cash: u64, requested: &[Pubkey]) {
        let id = format!(
            "00000000-0000-4000-9000-{:012}",
            self.grailswap.proposals.len()
        );
        let cards = |mints: &[Pubkey]| {
            mints
                .iter()
                .filter_map(|mint| self.describe(*mint))
                .collect::<Vec<_>>()
        };
        let usdc = |micro: u64| json!({"micro_usdc": micro.to_string(), "usd": decimal(micro)});
        let proposal = json!({
            "id": id, "direction": "received", "status": "pending", "expires_at": null,
            "counterparty": {"username": "simulated-trader", "wallet": address("proposer").to_string(), "is_bot": true},
            "offered": cards(offered), "offered_usdc": usdc(cash), "requested": cards(requested), "requested_usdc": usdc(0),
        });
        self.grailswap.proposals.push((Instant::now(), proposal));
        self.publish(
            json!({"type": "trade_proposal.received", "created_at": Timestamp::now(), "data": {"proposal_id": id}}),
        );
    }

    fn describe(&self, mint: Pubkey) -> Option<Value> {
        let spec = &self.cards.get(&mint)?.spec;
        Some(json!({
            "mint": mint.to_string(), "name": spec.name, "franchise": spec.franchise, "grade": spec.grade, "grader": spec.grader,
            "insured_value_micro_usdc": spec.insured.map(|micro| micro.to_string()), "insured_value_usd": spec.insured.map(decimal),
            "market_value_micro_usdc": null, "market_value_usd": null,
        }))
    }

    fn find_matches(&self, arguments: &Value) -> Option<Value> {
        let offered = arguments["mint"]
            .as_str()
            .and_then(|mint| self.cards.get(&mint.parse().ok()?));
        let target = match (offered, arguments["value_usd"].as_f64()) {
            (Some(card), None) => card.spec.insured?,
            (None, Some(value)) => (value * USD as f64).round() as u64,
            _ => return None,
        };
        let bounded = |key: &str, default, most| {
            Some(arguments.get(key).map_or(Some(default), Value::as_u64)?)
                .filter(|n| (1..=most).contains(n))
        };
        let (tolerance, limit) = (
            bounded("value_tolerance_pct", 20, 100)?,
            bounded("limit", 12, 50)?,
        );
        let others = self.cards.iter().filter(|(_, card)| {
            card.listing.is_none()
                && offered.is_none_or(|offered| offered.owner != card.owner)
                && arguments["exclude_wallet"] != card.owner.to_string()
        });
        let mut found: Vec<_> = others
            .filter_map(|(mint, card)| {
                Some((card.spec.insured?.abs_diff(target), *mint, card.owner))
            })
            .collect();
        found.retain(|(gap, ..)| gap * 100 <= target * tolerance);
        found.sort_unstable();
        let row = |(_, mint, owner): (u64, Pubkey, Pubkey)| {
            let mut row = self.describe(mint)?;
            row["owner"] = json!({"wallet": owner.to_string()});
            row["proposal_arguments"] = json!({"recipient_wallet": owner.to_string(), "requested_mints": [mint.to_string()]});
            Some(row)
        };
        Some(
            json!({"matches": found.into_iter().take(limit as usize).filter_map(row).collect::<Vec<_>>()}),
        )
    }
}

pub(crate) async fn inbox(State(world): State<Shared>) -> Json<Value> {
    let world = world.lock();
    let visible: Vec<_> = world
        .grailswap
        .proposals
        .iter()
        .filter(|(at, _)| at.elapsed() >= INBOX_LAG)
        .map(|(_, row)| row)
        .collect();
    Json(
        json!({"proposals": visible, "next_cursor": "end", "server_time": Timestamp::now(), "next_step": null}),
    )
}

pub(crate) async fn mcp(
    State(world): State<Shared>,
    target: Uri,
    headers: HeaderMap,
    Json(call): Json<Value>,
) -> Response {
    let world = &mut *world.lock();
    let accepts = |kind| {
        headers
            .get(header::ACCEPT)
            .and_then(|accept| accept.to_str().ok())
            .is_some_and(|accept| accept.contains(kind))
    };
    let response = if !accepts("application/json") || !accepts("text/event-stream") {
        StatusCode::NOT_ACCEPTABLE.into_response()
    } else if let Err(wait) = world.grailswap.public_reads.admit() {
        (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, wait)]).into_response()
    } else {
        let found = world
            .find_matches(&call["params"]["arguments"])
            .filter(|_| call["params"]["name"] == "find_trade_matches");
        let text = found
            .as_ref()
            .map_or("invalid_input".into(), Value::to_string);
        let result =
            json!({"content": [{"type": "text", "text": text}], "isError": found.is_none()});
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result})).into_response()
    };
    world.note_request(&target, response.status());
    response
}
