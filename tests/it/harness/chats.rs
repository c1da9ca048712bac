//! Receivers that enforce the sizes and rates of Discord, Telegram, Slack and ntfy, and answer as
//! each does.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::State,
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

pub struct Chats {
    pub url: String,
    log: Arc<Mutex<Log>>,
}

pub struct Request {
    pub service: &'static str,
    pub at: Instant,
    /// The method and the URI.
    pub target: String,
    pub body: Value,
}

#[derive(Default)]
pub struct Log {
    pub taken: Vec<Request>,
    /// Each limit that a request broke.
    pub breaches: Vec<String>,
    /// The next message to each of these services gets a 429 for two seconds.
    pub throttle: Vec<&'static str>,
    pub throttled_at: Option<Instant>,
    pub revoked: bool,
    /// Every message gets this status and body.
    pub refusal: Option<(u16, &'static str)>,
    /// The services that have been given that refusal.
    pub refused: Vec<&'static str>,
    pub presses: Vec<Value>,
}

impl Chats {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let log = Arc::default();
        let routes = Router::new().fallback(receive).with_state(Arc::clone(&log));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, log }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    /// A channel as an inline table, with `more` keys.
    pub fn channel(&self, kind: &str, more: &str) -> String {
        let place = match kind {
            "telegram" => format!(
                "url = '{}', token = 'bot-token:x', chat_id = -100",
                self.url
            ),
            "ntfy" => format!("url = '{}/ntfy/secret-topic'", self.url),
            _ => format!("url = '{}/{kind}/hook-token'", self.url),
        };
        format!("{{ id = '{kind}', kind = '{kind}', digest_wait = '2s', {place}{more} }}")
    }

    /// Where a webhook's receiver takes anything, at any rate, as the service `webhook`.
    pub fn webhook_url(&self) -> String {
        format!("{}/webhook", self.url)
    }

    /// The bodies that a service has taken at targets that hold `part`.
    pub fn bodies(&self, service: &str, part: &str) -> Vec<Value> {
        self.log()
            .taken
            .iter()
            .filter(|request| request.service == service && request.target.contains(part))
            .map(|request| request.body.clone())
            .collect()
    }

    pub async fn wait_for(&self, service: &str, part: &str, count: usize) -> Vec<Value> {
        super::eventually(&format!("{count} of {service} {part}"), async || {
            self.bodies(service, part).len() >= count
        })
        .await;
        assert_eq!(self.log().breaches, [""; 0]);
        self.bodies(service, part)
    }
}

fn units(text: &Value) -> usize {
    text.as_str().unwrap_or_default().encode_utf16().count()
}

/// What a reader sees of Telegram's HTML. Nothing, if it has a tag that Telegram would refuse.
pub fn telegram_text(body: &Value) -> Option<String> {
    let mut parts = body["text"].as_str()?.split('<');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (tag, rest) = part.split_once('>')?;
        let name = tag.trim_start_matches('/').split(' ').next()?;
        if rest.contains('>') || !["b", "a", "code"].contains(&name) {
            return None;
        }
        text += rest;
    }
    Some(
        text.replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&amp;", "&"),
    )
}

impl Request {
    /// Webhooks and answers to buttons count against no limit.
    fn is_message(&self) -> bool {
        self.service != "webhook"
            && !self.target.contains("Callback")
            && !self.target.contains("Markup")
    }

    fn fits(&self) -> bool {
        match self.service {
            "discord" => self.fits_discord(),
            "telegram" => self.fits_telegram(),
            "slack" => self.fits_slack(),
            _ => self.fits_ntfy(),
        }
    }

    fn fits_discord(&self) -> bool {
        let embed = &self.body["embeds"][0];
        let title = units(&embed["title"]);
        let description = units(&embed["description"]);
        let footer = units(&embed["footer"]["text"]);
        let is_sized = units(&self.body["content"]) <= 2_000
            && title <= 256
            && description <= 4_096
            && footer <= 2_048
            && title + description + footer <= 6_000;
        let reports_errors = self.target.contains("wait=true") || self.target.starts_with("PATCH");
        is_sized && reports_errors && self.body["allowed_mentions"]["parse"] == json!([])
    }

    fn fits_telegram(&self) -> bool {
        let Some(text) = telegram_text(&self.body) else {
            return false;
        };
        let row = self.body["reply_markup"]["inline_keyboard"][0].as_array();
        let mut buttons = row.into_iter().flatten();
        (1..=4_096).contains(&text.encode_utf16().count())
            && buttons.all(|button| units(&button["callback_data"]) <= 64)
    }

    fn fits_slack(&self) -> bool {
        let blocks = self.body["blocks"].as_array();
        blocks.is_some_and(|blocks| blocks.len() <= 50)
            && !self.body["text"].to_string().contains('<')
    }

    fn fits_ntfy(&self) -> bool {
        let text = self.body["message"].as_str();
        self.target.ends_with("/ntfy")
            && self.body["topic"] == "secret-topic"
            && text.is_some_and(|text| text.len() <= 4_096)
    }
}

impl Log {
    /// Whether one more message would break the service's rate.
    fn is_full(&self, service: &str) -> bool {
        let limits: &[(usize, u64)] = match service {
            "discord" => &[(5, 2), (30, 60)],
            "telegram" => &[(1, 1), (20, 60)],
            "slack" => &[(1, 1)],
            _ => &[(60, 300)],
        };
        limits.iter().any(|&(most, seconds)| {
            let recent = self.taken.iter().filter(|taken| {
                taken.service == service
                    && taken.is_message()
                    && taken.at.elapsed().as_secs() < seconds
            });
            recent.count() >= most
        })
    }

    fn answer(&mut self, request: Request) -> Response {
        let service = request.service;
        let is_too_fast = self.is_full(service);
        if request.is_message() && (is_too_fast || !request.fits()) {
            let Request { target, body, .. } = request;
            self.breaches
                .push(format!("{target}, too fast: {is_too_fast}: {body}"));
            return StatusCode::BAD_REQUEST.into_response();
        }
        if let Some((status, body)) = self.refusal {
            self.refused.push(service);
            return (StatusCode::from_u16(status).unwrap(), body).into_response();
        }
        if self.revoked {
            return gone(service);
        }
        if self.throttle.contains(&service) {
            self.throttle.retain(|throttled| *throttled != service);
            self.throttled_at.get_or_insert_with(Instant::now);
            return too_many(service);
        }
        self.taken.push(request);
        if service == "slack" {
            return "ok".into_response();
        }
        let id = self.taken.len();
        reply(
            200,
            json!({"id": id.to_string(), "ok": true, "result": {"message_id": id}}),
        )
    }

    fn updates_from(&self, offset: usize) -> Response {
        let mut updates = Vec::new();
        for (id, press) in self.presses.iter().enumerate().skip(offset) {
            updates.push(json!({"update_id": id, "callback_query": press}));
        }
        reply(200, json!({"ok": true, "result": updates}))
    }

    /// For a request that only asks about the destination.
    fn describe(&self, service: &str) -> Response {
        if self.revoked {
            return gone(service);
        }
        if service == "slack" {
            return (StatusCode::BAD_REQUEST, "invalid_payload").into_response();
        }
        reply(
            200,
            json!({"id": "1", "ok": true, "result": {"id": -100}, "healthy": true}),
        )
    }
}

fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

fn gone(service: &str) -> Response {
    match service {
        "discord" => reply(404, json!({"message": "Unknown Webhook", "code": 10015})),
        "telegram" => reply(
            403,
            json!({"ok": false, "description": "Forbidden: kicked"}),
        ),
        "slack" => (StatusCode::NOT_FOUND, "no_service").into_response(),
        _ => reply(
            403,
            json!({"code": 40301, "http": 403, "error": "forbidden"}),
        ),
    }
}

fn too_many(service: &str) -> Response {
    match service {
        "discord" => reply(429, json!({"retry_after": 2.01, "global": false})),
        "telegram" => reply(429, json!({"ok": false, "parameters": {"retry_after": 2}})),
        "slack" => {
            let headers = [(header::RETRY_AFTER, "2")];
            (StatusCode::TOO_MANY_REQUESTS, headers, "rate_limited").into_response()
        }
        _ => reply(429, json!({"code": 42901, "error": "limit reached"})),
    }
}

async fn receive(
    State(log): State<Arc<Mutex<Log>>>,
    method: Method,
    uri: Uri,
    body: String,
) -> Response {
    let target = format!("{method} {uri}");
    let service = ["discord", "slack", "ntfy", "webhook"]
        .into_iter()
        .find(|service| target.contains(service))
        .unwrap_or("telegram");
    if method == Method::GET || target.ends_with("getChat") {
        return log.lock().unwrap().describe(service);
    }
    let body: Value = body.parse().unwrap();
    if target.ends_with("getUpdates") {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let offset = body["offset"].as_u64().unwrap() as usize;
        return log.lock().unwrap().updates_from(offset);
    }
    let request = Request {
        service,
        at: Instant::now(),
        target,
        body,
    };
    log.lock().unwrap().answer(request)
}
