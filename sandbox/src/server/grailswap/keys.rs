//! GrailSwap's routes about the key itself: making one, its budget, its limits and its owner.

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use serde_json::{Value, json};
use solana_keypair::Signature;
use solana_pubkey::Pubkey;

use crate::{
    API_KEY, USD,
    grailswap::{ApiError, INVALID_INPUT},
    world::Shared,
};

const NONCE: &str = "00ff.1800000000000.ab12";
const NEEDS_APPROVAL: ApiError =
    ApiError(StatusCode::FORBIDDEN, "limit_increase_requires_approval");

/// Those that need no key.
pub(crate) fn open_routes() -> Router<Shared> {
    let challenge = async |Json(intent): Json<Value>| {
        Json(json!({"nonce": NONCE, "message": message(&intent)}))
    };
    Router::new()
        .route("/keys/challenge", post(challenge))
        .route("/keys", post(issue))
}

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/me", get(me))
        .route("/limits/lower", post(lower))
        .route("/limits/requests", post(pending))
        .route("/owner-link", post(pending))
}

async fn pending() -> Json<Value> {
    Json(json!({
        "approved_immediately": false,
        "approve_url": "https://grailswap.example/settings/agents",
        "owner_link_required": true,
    }))
}

fn message(intent: &Value) -> String {
    let wallet = &intent["wallet_address"];
    let scopes = &intent["scopes"];
    let per_trade = &intent["per_tx_cap_micro_usdc"];
    let daily = &intent["daily_cap_micro_usdc"];
    format!(
        "Create a GrailSwap agent API key\nWallet: {wallet}\nScopes: {scopes}\nCaps: {per_trade} \
         {daily}\nNonce: {NONCE}"
    )
}

async fn issue(Json(intent): Json<Value>) -> Result<(StatusCode, Json<Value>), ApiError> {
    let text = |key: &str| intent[key].as_str().unwrap_or_default();
    let wallet: Pubkey = text("wallet_address").parse().map_err(|_| INVALID_INPUT)?;
    let signature: Signature = text("signature").parse().map_err(|_| INVALID_INPUT)?;
    if !signature.verify(wallet.as_ref(), message(&intent).as_bytes()) {
        return Err(ApiError(StatusCode::UNAUTHORIZED, "invalid_signature"));
    }
    if intent["attested_not_wa"] != true || intent["attested_age_18"] != true {
        return Err(ApiError(StatusCode::FORBIDDEN, "attestation_required"));
    }
    match text("daily_cap_micro_usdc").parse::<u64>() {
        Ok(daily) if daily <= 100 * USD => Ok((StatusCode::CREATED, Json(json!({"key": API_KEY})))),
        _ => Err(NEEDS_APPROVAL),
    }
}

async fn me(State(world): State<Shared>) -> Json<Value> {
    let world = &mut *world.lock();
    // On GrailSwap too, it is reading the account that releases expired holds.
    world.attempts.settle_holds(&world.ledger);
    let attempts = &world.attempts;
    let used = attempts.used();
    Json(json!({
        "key": {
            "wallet_address": world.wallet.to_string(),
            "per_tx_cap_micro_usdc": attempts.per_trade_cap.to_string(),
            "daily_cap_micro_usdc": attempts.daily_cap.to_string(),
        },
        "agent_api_enabled": true,
        "used_micro_usdc": used.to_string(),
        "remaining_micro_usdc": attempts.daily_cap.saturating_sub(used).to_string(),
    }))
}

async fn lower(
    State(world): State<Shared>,
    Json(body): Json<Value>,
) -> Result<Json<Value>, ApiError> {
    let mut world = world.lock();
    let attempts = &world.attempts;
    let per_trade = micro_usdc(&body["per_tx_usd"]).unwrap_or(attempts.per_trade_cap);
    let daily = micro_usdc(&body["daily_usd"]).unwrap_or(attempts.daily_cap);
    if per_trade > attempts.per_trade_cap || daily > attempts.daily_cap {
        return Err(NEEDS_APPROVAL);
    }
    world.set_caps(per_trade, daily);
    Ok(Json(json!({"next_step": null})))
}

fn micro_usdc(dollars: &Value) -> Option<u64> {
    let dollars: f64 = dollars.as_str()?.parse().ok()?;
    Some((dollars * USD as f64) as u64)
}
