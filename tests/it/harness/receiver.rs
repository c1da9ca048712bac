use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::Value;
use tokio::net::TcpListener;

use super::{PATIENCE, SECRET_OUT};

/// Long enough for an alert that should not come to have come.
const SETTLE: Duration = Duration::from_millis(400);

/// A Standard Webhooks receiver. It refuses what it cannot verify.
pub struct Receiver {
    pub url: String,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Default)]
pub struct Inbox {
    /// Answer with this in place of 204.
    pub refusal: Option<u16>,
    pub delay: Duration,
    /// When each request came, and its `webhook-id`.
    pub attempts: Vec<(Instant, String)>,
    pub accepted: Vec<Value>,
}

pub fn summary(alert: &Value) -> String {
    let text = |key: &str| alert["data"][key].as_str().unwrap_or("?");
    format!("{}: {}", text("rule"), text("name"))
}

impl Receiver {
    pub async fn start() -> Self {
        let (listener, inbox) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            Arc::default(),
        );
        let url = format!("http://{}/hook/url-token", listener.local_addr().unwrap());
        let routes = Router::new()
            .route("/hook/url-token", post(receive))
            .with_state(Arc::clone(&inbox));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, inbox }
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap()
    }

    /// The rules' alerts. A repeat under the same id counts once.
    pub fn alerts(&self) -> Vec<Value> {
        let inbox = self.inbox();
        let of_rules = inbox
            .accepted
            .iter()
            .filter(|alert| alert["type"].as_str().unwrap().starts_with("alert."));
        let by_id: BTreeMap<_, _> = of_rules
            .map(|alert| (alert["id"].to_string(), alert.clone()))
            .collect();
        by_id.into_values().collect()
    }

    /// The `data` of the latest alert with this `rule: card name`.
    #[track_caller]
    pub fn alert(&self, wanted: &str) -> Value {
        self.inbox()
            .accepted
            .iter()
            .rfind(|alert| summary(alert) == wanted)
            .expect(wanted)["data"]
            .clone()
    }

    pub async fn expect(&self, alerts: &[impl AsRef<str>]) {
        let started = Instant::now();
        while self.alerts().len() < alerts.len() && started.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        tokio::time::sleep(SETTLE).await;
        let mut got: Vec<_> = self.alerts().iter().map(summary).collect();
        let mut wanted: Vec<_> = alerts.iter().map(AsRef::as_ref).collect();
        got.sort_unstable();
        wanted.sort_unstable();
        assert_eq!(got, wanted);
    }
}

async fn receive(
    State(inbox): State<Arc<Mutex<Inbox>>>,
    headers: HeaderMap,
    body: String,
) -> StatusCode {
    let alert: Value = serde_json::from_str(&body).unwrap();
    let id = headers["webhook-id"].to_str().unwrap();
    let signed = standardwebhooks::Webhook::new(SECRET_OUT)
        .unwrap()
        .verify(body.as_bytes(), &headers);
    if signed.is_err() || alert["id"] != id {
        return StatusCode::UNAUTHORIZED;
    }
    let (status, delay) = {
        let mut inbox = inbox.lock().unwrap();
        inbox.attempts.push((Instant::now(), id.into()));
        if inbox.refusal.is_none() {
            inbox.accepted.push(alert);
        }
        (inbox.refusal.unwrap_or(204), inbox.delay)
    };
    tokio::time::sleep(delay).await;
    StatusCode::from_u16(status).unwrap()
}
