//! GrailSwap's webhooks: managing them, and signed, unordered, capped delivery.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{delete, get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Shared,
    grailswap::{ApiError, Selection},
    limit::Limit,
};

const MOST_WEBHOOKS: usize = 3;
const FAILURES_TO_DISABLE: u32 = 20;
const RETRY_SECONDS: [u64; 7] = [0, 30, 120, 600, 3_600, 21_600, 86_400];
const NOT_FOUND: ApiError = ApiError(StatusCode::NOT_FOUND, "not_found");

#[derive(Default)]
pub(crate) struct Webhooks {
    all: Vec<(Webhook, Limit)>,
    created: usize,
}

#[derive(Clone)]
struct Webhook {
    id: String,
    url: reqwest::Url,
    selection: Selection,
    secret: String,
    failures: Arc<AtomicU32>,
    http: reqwest::Client,
}

impl Webhooks {
    pub fn fan_out(&mut self, event: &Value) {
        for (webhook, cap) in &mut self.all {
            // What is over the cap is not sent later: only polling finds it.
            if let Some(event) = webhook
                .selection
                .view(event)
                .filter(|_| cap.admit().is_ok())
            {
                tokio::spawn(webhook.clone().deliver(event));
            }
        }
    }

    pub fn disable_all(&self) {
        self.all.iter().for_each(|(webhook, _)| {
            webhook
                .failures
                .store(FAILURES_TO_DISABLE, Ordering::Relaxed)
        });
    }

    fn find(&mut self, id: &str) -> Result<&mut Webhook, ApiError> {
        self.all
            .iter_mut()
            .map(|(webhook, _)| webhook)
            .find(|webhook| webhook.id == id)
            .ok_or(NOT_FOUND)
    }
}

impl crate::World {
    /// What 20 failed deliveries in a row do.
    pub fn disable_webhooks(&self) {
        self.grailswap.webhooks.disable_all();
    }
}

impl Webhook {
    fn is_active(&self) -> bool {
        self.failures.load(Ordering::Relaxed) < FAILURES_TO_DISABLE
    }

    async fn deliver(self, event: Value) {
        for wait in RETRY_SECONDS {
            tokio::time::sleep(Duration::from_secs(wait)).await;
            if !self.is_active() {
                continue;
            }
            if self
                .post(&event)
                .await
                .is_some_and(|status| status.is_success())
            {
                return self.failures.store(0, Ordering::Relaxed);
            }
            self.failures.fetch_add(1, Ordering::Relaxed);
        }
    }

    async fn post(&self, event: &Value) -> Option<StatusCode> {
        let (id, now, body) = (
            event["id"].as_str()?,
            Timestamp::now().as_second(),
            event.to_string(),
        );
        let signature = standardwebhooks::Webhook::new(&self.secret)
            .ok()?
            .sign(id, now, body.as_bytes())
            .ok()?;
        let request = self
            .http
            .post(self.url.clone())
            .timeout(Duration::from_secs(5))
            .header("content-type", "application/json");
        let request = request
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signature);
        Some(request.body(body).send().await.ok()?.status())
    }

    fn describe(&self) -> Value {
        json!({
            "id": self.id, "url": self.url.as_str(), "events": self.selection.types, "filters": self.selection.filters,
            "status": if self.is_active() { "active" } else { "disabled" },
            "disabled_reason": (!self.is_active()).then_some("consecutive_failures"),
            "consecutive_failures": self.failures.load(Ordering::Relaxed), "auth_header_set": false, "last_success_at": null,
        })
    }
}

fn new_secret() -> String {
    format!(
        "whsec_{}",
        BASE64_STANDARD.encode(rand::random::<[u8; 24]>())
    )
}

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
    let http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none());
    let http = http
        .user_agent("GrailSwap-Webhooks/1")
        .build()
        .map_err(|_| ApiError(StatusCode::SERVICE_UNAVAILABLE, "unavailable"))?;
    let webhooks = &mut world.lock().grailswap.webhooks;
    if webhooks.all.len() >= MOST_WEBHOOKS {
        return Err(ApiError(StatusCode::CONFLICT, "webhook_limit"));
    }
    webhooks.created += 1;
    let id = format!("11111111-0000-4000-8000-{:012}", webhooks.created);
    let webhook = Webhook {
        id,
        url,
        selection,
        secret: new_secret(),
        failures: Arc::default(),
        http,
    };
    let reply = json!({"webhook": webhook.describe(), "secret": webhook.secret, "next_step": null});
    webhooks.all.push((webhook, Limit::per_minute(120)));
    Ok((StatusCode::CREATED, Json(reply)))
}

async fn list(State(world): State<Shared>) -> Json<Value> {
    let webhooks: Vec<_> = world
        .lock()
        .grailswap
        .webhooks
        .all
        .iter()
        .map(|(webhook, _)| webhook.describe())
        .collect();
    Json(json!({"webhooks": webhooks, "next_step": null}))
}

async fn remove(
    State(world): State<Shared>,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    let webhooks = &mut world.lock().grailswap.webhooks;
    // Disabling it also ends the deliveries that wait for a retry.
    webhooks
        .find(&id)?
        .failures
        .store(FAILURES_TO_DISABLE, Ordering::Relaxed);
    webhooks.all.retain(|(webhook, _)| webhook.id != id);
    Ok(Json(json!({"deleted": true, "next_step": null})))
}

async fn act(
    State(world): State<Shared>,
    Path((id, action)): Path<(String, String)>,
) -> Result<Json<Value>, ApiError> {
    let webhook = world.lock().grailswap.webhooks.find(&id)?.clone();
    Ok(Json(match action.as_str() {
        "test" => {
            let (started, now) = (Instant::now(), Timestamp::now());
            let status = webhook
                .post(&json!({"id": format!("ping-{now}"), "type": "ping", "created_at": now, "data": {}}))
                .await;
            let (code, error) = (
                status.map(|status| status.as_u16()),
                status.is_none().then_some("network_error"),
            );
            json!({"status_code": code, "latency_ms": started.elapsed().as_millis(), "error": error, "next_step": null})
        }
        "rotate-secret" => {
            let secret = new_secret();
            world
                .lock()
                .grailswap
                .webhooks
                .find(&id)?
                .secret
                .clone_from(&secret);
            json!({"webhook": webhook.describe(), "secret": secret, "next_step": null})
        }
        "enable" => {
            webhook.failures.store(0, Ordering::Relaxed);
            json!({"webhook": webhook.describe(), "next_step": null})
        }
        _ => return Err(NOT_FOUND),
    }))
}
