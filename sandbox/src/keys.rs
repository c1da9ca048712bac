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
    API_KEY, Shared, USD,
    grailswap::{ApiError, INVALID_INPUT},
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
    let pending = async || {
        Json(
            json!({"approved_immediately": false, "approve_url": "https://grailswap.example/settings/agents", "owner_link_required": true}),
        )
    };
    Router::new()
        .route("/me", get(me))
        .route("/limits/lower", post(lower))
        .route("/limits/requests", post(pending))
        .route("/owner-link", post(pending))
}

fn message(intent: &Value) -> String {
    let [wallet, scopes, per_trade, daily] = [
        "wallet_address",
        "scopes",
        "per_tx_cap_micro_usdc",
        "daily_cap_micro_usdc",
    ]
    .map(|key| &intent[key]);
    format!(
        "Create a GrailSwap agent API key\nWallet: {wallet}\nScopes: {scopes}\nCaps: {per_trade} \
         {daily}\nNonce: {NONCE}"
    )
}

async fn issue(Json(intent): Json<Value>) -> Result<(StatusCode, Json<Value>), ApiError> {
    let text = |key: &str| intent[key].as_str().unwrap_or_default();
    let (wallet, signature) = text("wallet_address")
        .parse::<Pubkey>()
        .ok()
        .zip(text("signature").parse::<Signature>().ok())
        .ok_or(INVALID_INPUT)?;
    match text("daily_cap_micro_usdc").parse::<u64>() {
        _ if !signature.verify(wallet.as_ref(), message(&intent).as_bytes()) => {
            Err(ApiError(StatusCode::UNAUTHORIZED, "invalid_signature"))
        }
        _ if intent["attested_not_wa"] != true || intent["attested_age_18"] != true => {
            Err(ApiError(StatusCode::FORBIDDEN, "attestation_required"))
        }
        Ok(daily) if daily <= 100 * USD => Ok((StatusCode::CREATED, Json(json!({"key": API_KEY})))),
        _ => Err(NEEDS_APPROVAL),
    }
}

async fn me(State(world): State<Shared>) -> Json<Value> {
    let world = &mut *world.lock();
    world.settle_holds();
    let desk = &world.desk;
    Json(json!({
        "key": {"wallet_address": world.wallet.to_string(), "per_tx_cap_micro_usdc": desk.per_trade.to_string(), "daily_cap_micro_usdc": desk.daily.to_string()},
        "agent_api_enabled": true, "used_micro_usdc": desk.used().to_string(), "remaining_micro_usdc": desk.daily.saturating_sub(desk.used()).to_string(),
    }))
}

async fn lower(
    State(world): State<Shared>,
    Json(body): Json<Value>,
) -> Result<Json<Value>, ApiError> {
    let desk = &mut world.lock().desk;
    let cap = |key: &str, now: u64| {
        body[key]
            .as_str()
            .and_then(|usd| usd.parse::<f64>().ok())
            .map_or(now, |usd| (usd * USD as f64) as u64)
    };
    let (per_trade, daily) = (
        cap("per_tx_usd", desk.per_trade),
        cap("daily_usd", desk.daily),
    );
    if per_trade > desk.per_trade || daily > desk.daily {
        return Err(NEEDS_APPROVAL);
    }
    (desk.per_trade, desk.daily) = (per_trade, daily);
    Ok(Json(json!({"next_step": null})))
}
