//! GrailSwap's card-for-card trading: the proposal inbox, and `find_trade_matches` over MCP.

use std::time::Duration;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use crate::{USD, World, world::Shared};

const INBOX_LAG: Duration = Duration::from_secs(2);

/// An unlisted card of about the wanted value. The closest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    gap: u64,
    mint: Pubkey,
    owner: Pubkey,
}

pub(super) async fn inbox(State(world): State<Shared>) -> Json<Value> {
    let world = world.lock();
    let visible: Vec<_> = world
        .grailswap
        .proposals
        .iter()
        .filter(|proposal| proposal.made.elapsed() >= INBOX_LAG)
        .map(|proposal| &proposal.row)
        .collect();
    Json(json!({
        "proposals": visible,
        "next_cursor": "end",
        "server_time": Timestamp::now(),
        "next_step": null,
    }))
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
        let found = call_tool(world, &call["params"]);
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

fn call_tool(world: &World, params: &Value) -> Option<Value> {
    if params["name"] != "find_trade_matches" {
        return None;
    }
    find_matches(world, &params["arguments"])
}

fn find_matches(world: &World, arguments: &Value) -> Option<Value> {
    let offered = arguments["mint"]
        .as_str()
        .and_then(|mint| world.cards.get(&mint.parse().ok()?));
    let target = match (offered, arguments["value_usd"].as_f64()) {
        (Some(card), None) => card.spec.insured?,
        (None, Some(value)) => (value * USD as f64).round() as u64,
        _ => return None,
    };
    let tolerance_pct = bounded(arguments.get("value_tolerance_pct"), 20, 100)?;
    let limit = bounded(arguments.get("limit"), 12, 50)?;

    let mut found = Vec::new();
    for (&mint, card) in &world.cards {
        let owner = card.owner;
        let has_same_owner = offered.is_some_and(|offered| offered.owner == owner);
        if card.listing.is_some()
            || has_same_owner
            || arguments["exclude_wallet"] == owner.to_string()
        {
            continue;
        }
        let Some(insured) = card.spec.insured else {
            continue;
        };
        let gap = insured.abs_diff(target);
        if gap * 100 <= target * tolerance_pct {
            found.push(Match { gap, mint, owner });
        }
    }
    found.sort_unstable();
    found.truncate(limit as usize);

    let mut rows = Vec::new();
    for Match { mint, owner, .. } in found {
        let mut row = world.describe(mint)?;
        row["owner"] = json!({"wallet": owner.to_string()});
        row["proposal_arguments"] = json!({
            "recipient_wallet": owner.to_string(),
            "requested_mints": [mint.to_string()],
        });
        rows.push(row);
    }
    Some(json!({"matches": rows}))
}

/// An optional argument that must be from 1 to `most`.
fn bounded(argument: Option<&Value>, default: u64, most: u64) -> Option<u64> {
    let number = match argument {
        Some(argument) => argument.as_u64()?,
        None => default,
    };
    (1..=most).contains(&number).then_some(number)
}
