//! GrailSwap's webhooks, and their signed, unordered, capped delivery.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ApiError, NOT_FOUND, Selection, conflict};
use crate::limit::Limit;

const MOST_WEBHOOKS: usize = 3;
const FAILURES_TO_DISABLE: u32 = 20;
const RETRY_SECONDS: [u64; 7] = [0, 30, 120, 600, 3_600, 21_600, 86_400];

#[derive(Default)]
pub(crate) struct Webhooks {
    all: Vec<(Webhook, Limit)>,
    created: usize,
}

#[derive(Clone)]
pub(crate) struct Webhook {
    id: String,
    url: reqwest::Url,
    selection: Selection,
    pub secret: String,
    failures: Arc<AtomicU32>,
    http: reqwest::Client,
}

impl Webhooks {
    pub fn register(
        &mut self,
        url: reqwest::Url,
        selection: Selection,
    ) -> Result<Webhook, ApiError> {
        if self.all.len() >= MOST_WEBHOOKS {
            return Err(conflict("webhook_limit"));
        }
        let http =
            http_client().map_err(|_| ApiError(StatusCode::SERVICE_UNAVAILABLE, "unavailable"))?;
        self.created += 1;
        let id = format!("11111111-0000-4000-8000-{:012}", self.created);
        let webhook = Webhook {
            id,
            url,
            selection,
            secret: new_secret(),
            failures: Arc::default(),
            http,
        };
        self.all.push((webhook.clone(), Limit::per_minute(120)));
        Ok(webhook)
    }

    pub fn remove(&mut self, id: &str) -> Result<(), ApiError> {
        // Disabling it also ends the deliveries that wait for a retry.
        self.find(id)?.disable();
        self.all.retain(|(webhook, _)| webhook.id != id);
        Ok(())
    }

    pub fn fan_out(&mut self, event: &Value) {
        for (webhook, cap) in &mut self.all {
            // What is over the cap is not sent later: only polling finds it.
            if let Some(event) = webhook.selection.view(event)
                && cap.admit().is_ok()
            {
                tokio::spawn(webhook.clone().deliver(event));
            }
        }
    }

    pub fn disable_all(&self) {
        for (webhook, _) in &self.all {
            webhook.disable();
        }
    }

    pub fn describe_all(&self) -> Vec<Value> {
        self.all
            .iter()
            .map(|(webhook, _)| webhook.describe())
            .collect()
    }

    pub fn find(&mut self, id: &str) -> Result<&mut Webhook, ApiError> {
        self.all
            .iter_mut()
            .map(|(webhook, _)| webhook)
            .find(|webhook| webhook.id == id)
            .ok_or(NOT_FOUND)
    }
}

impl Webhook {
    fn is_active(&self) -> bool {
        self.failures.load(Ordering::Relaxed) < FAILURES_TO_DISABLE
    }

    pub fn clear_failures(&self) {
        self.failures.store(0, Ordering::Relaxed);
    }

    fn disable(&self) {
        self.failures.store(FAILURES_TO_DISABLE, Ordering::Relaxed);
    }

    pub fn rotate_secret(&mut self) {
        self.secret = new_secret();
    }

    async fn deliver(self, event: Value) {
        for wait in RETRY_SECONDS {
            tokio::time::sleep(Duration::from_secs(wait)).await;
            if !self.is_active() {
                continue;
            }
            let status = self.post(&event).await;
            if status.is_some_and(|status| status.is_success()) {
                self.clear_failures();
                return;
            }
            self.failures.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub async fn post(&self, event: &Value) -> Option<StatusCode> {
        let id = event["id"].as_str()?;
        let now = Timestamp::now().as_second();
        let body = event.to_string();
        let signature = standardwebhooks::Webhook::new(&self.secret)
            .ok()?
            .sign(id, now, body.as_bytes())
            .ok()?;
        let request = self
            .http
            .post(self.url.clone())
            .timeout(Duration::from_secs(5))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signature)
            .body(body);
        let response = request.send().await.ok()?;
        Some(response.status())
    }

    pub fn describe(&self) -> Value {
        json!({
            "id": self.id,
            "url": self.url.as_str(),
            "events": self.selection.types,
            "filters": self.selection.filters,
            "status": if self.is_active() { "active" } else { "disabled" },
            "disabled_reason": (!self.is_active()).then_some("consecutive_failures"),
            "consecutive_failures": self.failures.load(Ordering::Relaxed),
            "auth_header_set": false,
            "last_success_at": null,
        })
    }
}

fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .user_agent("GrailSwap-Webhooks/1")
        .build()
}

fn new_secret() -> String {
    format!(
        "whsec_{}",
        BASE64_STANDARD.encode(rand::random::<[u8; 24]>())
    )
}
