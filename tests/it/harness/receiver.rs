//! The webhook receiver that a site's alerts go to.

use std::{
    collections::{BTreeMap, HashSet},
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

/// A Standard Webhooks receiver. It refuses what it cannot verify, and fails the test if it has
/// accepted one id twice.
pub struct Receiver {
    pub url: String,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Default)]
pub struct Inbox {
    /// Answer with this in place of 204.
    pub refusal: Option<u16>,
    /// The status to answer for one alert. Where it gives none, `refusal` decides.
    pub refuses_if: Option<fn(&Value) -> Option<u16>>,
    pub delay: Duration,
    /// When each request came, and its `webhook-id`.
    pub attempts: Vec<(Instant, String)>,
    pub accepted: Vec<Value>,
    accepted_ids: HashSet<String>,
    repeated_ids: Vec<String>,
    allows_repeats: bool,
}

impl Inbox {
    /// Returns the status to answer with.
    fn take(&mut self, id: &str, alert: Value) -> u16 {
        self.attempts.push((Instant::now(), id.into()));
        let own_refusal = self.refuses_if.and_then(|refuses| refuses(&alert));
        if let Some(status) = own_refusal.or(self.refusal) {
            return status;
        }
        let is_new = self.accepted_ids.insert(id.into());
        if !is_new {
            self.repeated_ids.push(id.into());
        }
        self.accepted.push(alert);
        204
    }

    fn forbidden_repeats(&self) -> Vec<String> {
        if self.allows_repeats {
            return Vec::new();
        }
        self.repeated_ids.clone()
    }
}

pub fn summary(alert: &Value) -> String {
    let text = |key: &str| alert["data"][key].as_str().unwrap_or("?");
    format!("{}: {}", text("rule"), text("name"))
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook/url-token", listener.local_addr().unwrap());
        let inbox = Arc::default();
        let routes = Router::new()
            .route("/hook/url-token", post(receive))
            .with_state(Arc::clone(&inbox));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, inbox }
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap()
    }

    /// For a test that kills a process, or delays an answer past the timeout. The sender then
    /// cannot know that an alert has arrived.
    pub fn allow_repeats(&self) {
        self.inbox().allows_repeats = true;
    }

    #[track_caller]
    fn assert_no_repeats(&self) {
        let repeats = self.inbox().forbidden_repeats();
        assert!(
            repeats.is_empty(),
            "these alerts came twice: {repeats:?}. If the test kills a process or delays an \
             answer past the timeout, call `allow_repeats`"
        );
    }

    /// The rules' alerts, by id. Where repeats are allowed, each counts once.
    #[track_caller]
    pub fn alerts(&self) -> Vec<Value> {
        self.assert_no_repeats();
        let mut by_id = BTreeMap::new();
        for alert in &self.inbox().accepted {
            if alert["type"].as_str().unwrap().starts_with("alert.") {
                by_id.insert(alert["id"].to_string(), alert.clone());
            }
        }
        by_id.into_values().collect()
    }

    /// The `data` of the latest alert with this `rule: card name`.
    #[track_caller]
    pub fn alert(&self, wanted: &str) -> Value {
        let inbox = self.inbox();
        let latest = inbox
            .accepted
            .iter()
            .rfind(|alert| summary(alert) == wanted);
        latest.expect(wanted)["data"].clone()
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

/// Catches a repeat that came after the test's last look.
impl Drop for Receiver {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.assert_no_repeats();
        }
    }
}

async fn receive(
    State(inbox): State<Arc<Mutex<Inbox>>>,
    headers: HeaderMap,
    body: String,
) -> StatusCode {
    let alert: Value = serde_json::from_str(&body).unwrap();
    let id = headers["webhook-id"].to_str().unwrap();
    let verifier = standardwebhooks::Webhook::new(SECRET_OUT).unwrap();
    if verifier.verify(body.as_bytes(), &headers).is_err() || alert["id"] != id {
        return StatusCode::UNAUTHORIZED;
    }
    let delay = inbox.lock().unwrap().delay;
    let status = inbox.lock().unwrap().take(id, alert);
    tokio::time::sleep(delay).await;
    StatusCode::from_u16(status).unwrap()
}
