//! The routes that manage webhooks.

use std::time::Instant;

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{delete, get, post},
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    grailswap::{ApiError, NOT_FOUND, Selection, Webhook},
    world::Shared,
};

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/webhooks", get(list).post(create))
        .route("/webhooks/{id}", delete(remove))
        .route("/webhooks/{id}/{action}", post(act))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Registration {
    url: String,
    events: Vec<String>,
    filters: Option<Value>,
}

async fn create(
    State(world): State<Shared>,
    Json(body): Json<Registration>,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    // The real service wants a public HTTPS address. A simulation must never call one, so here it
    // is the reverse.
    let url = reqwest::Url::parse(&body.url)
        .ok()
        .filter(|url| url.host_str() == Some("127.0.0.1"));
    let url = url.ok_or(ApiError(StatusCode::BAD_REQUEST, "invalid_webhook_url"))?;
    let selection = Selection::new(body.events, body.filters)?;
    let webhook = world.lock().grailswap.webhooks.register(url, selection)?;
    let reply = json!({"webhook": webhook.describe(), "secret": webhook.secret, "next_step": null});
    Ok((StatusCode::CREATED, Json(reply)))
}

async fn list(State(world): State<Shared>) -> Json<Value> {
    let webhooks = world.lock().grailswap.webhooks.describe_all();
    Json(json!({"webhooks": webhooks, "next_step": null}))
}

async fn remove(
    State(world): State<Shared>,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    world.lock().grailswap.webhooks.remove(&id)?;
    Ok(Json(json!({"deleted": true, "next_step": null})))
}

async fn act(
    State(world): State<Shared>,
    Path((id, action)): Path<(String, String)>,
) -> Result<Json<Value>, ApiError> {
    let webhook = world.lock().grailswap.webhooks.find(&id)?.clone();
    let reply = match action.as_str() {
        "test" => ping(&webhook).await,
        "rotate-secret" => {
            let mut world = world.lock();
            let webhook = world.grailswap.webhooks.find(&id)?;
            webhook.rotate_secret();
            json!({"webhook": webhook.describe(), "secret": webhook.secret, "next_step": null})
        }
        "enable" => {
            webhook.clear_failures();
            json!({"webhook": webhook.describe(), "next_step": null})
        }
        _ => return Err(NOT_FOUND),
    };
    Ok(Json(reply))
}

async fn ping(webhook: &Webhook) -> Value {
    let started = Instant::now();
    let now = Timestamp::now();
    let event = json!({"id": format!("ping-{now}"), "type": "ping", "created_at": now, "data": {}});
    let status = webhook.post(&event).await;
    json!({
        "status_code": status.map(|status| status.as_u16()),
        "latency_ms": started.elapsed().as_millis(),
        "error": status.is_none().then_some("network_error"),
        "next_step": null,
    })
}
