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

#[derive(Default)]
pub struct Log {
    /// What was taken: its service, when, its method and target, and its body.
    pub taken: Vec<(&'static str, Instant, String, Value)>,
    /// Each limit that a request broke.
    pub breaches: Vec<String>,
    /// The next message to each of these services gets a 429 for two seconds.
    pub throttle: Vec<&'static str>,
    pub throttled_at: Option<Instant>,
    pub revoked: bool,
    /// Every message gets this status and body.
    pub refusal: Option<(u16, &'static str)>,
    pub presses: Vec<Value>,
}

impl Chats {
    pub async fn start() -> Self {
        let (listener, log) = (
            tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
            Arc::default(),
        );
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(
                listener,
                Router::new().fallback(receive).with_state(Arc::clone(&log)),
            )
            .into_future(),
        );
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

    /// The bodies that a service has taken at targets that hold `part`.
    pub fn bodies(&self, service: &str, part: &str) -> Vec<Value> {
        self.log()
            .taken
            .iter()
            .filter(|(to, _, target, _)| *to == service && target.contains(part))
            .map(|(.., body)| body.clone())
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
        let (tag, rest) = part
            .split_once('>')
            .filter(|(_, rest)| !rest.contains('>'))?;
        ["b", "a", "code"]
            .contains(&tag.trim_start_matches('/').split(' ').next()?)
            .then_some(())?;
        text += rest;
    }
    Some(
        text.replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&amp;", "&"),
    )
}

fn fits(service: &str, target: &str, body: &Value) -> bool {
    let embed = &body["embeds"][0];
    let [title, description, footer] = [
        &embed["title"],
        &embed["description"],
        &embed["footer"]["text"],
    ]
    .map(units);
    match service {
        "discord" => {
            let is_sized = units(&body["content"]) <= 2_000
                && title <= 256
                && description <= 4_096
                && footer <= 2_048
                && title + description + footer <= 6_000;
            is_sized
                && body["allowed_mentions"]["parse"] == json!([])
                && (target.contains("wait=true") || target.starts_with("PATCH"))
        }
        "telegram" => {
            let mut buttons = body["reply_markup"]["inline_keyboard"][0]
                .as_array()
                .into_iter()
                .flatten();
            telegram_text(body).is_some_and(|text| (1..=4_096).contains(&units(&text.into())))
                && buttons.all(|button| units(&button["callback_data"]) <= 64)
        }
        "slack" => {
            body["blocks"]
                .as_array()
                .is_some_and(|blocks| blocks.len() <= 50)
                && !body["text"].to_string().contains('<')
        }
        _ => {
            target.ends_with("/ntfy")
                && body["topic"] == "secret-topic"
                && body["message"]
                    .as_str()
                    .is_some_and(|text| text.len() <= 4_096)
        }
    }
}

/// A request that only asks about the destination.
fn describe(service: &str, is_revoked: bool) -> Response {
    match (service, is_revoked) {
        ("slack", false) => (StatusCode::BAD_REQUEST, "invalid_payload").into_response(),
        ("slack", true) => (StatusCode::NOT_FOUND, "no_service").into_response(),
        (_, false) => Json(json!({"id": "1", "ok": true, "result": {"id": -100}, "healthy": true}))
            .into_response(),
        (_, true) => (
            StatusCode::NOT_FOUND,
            Json(json!({"message": "Unknown Webhook", "code": 10015})),
        )
            .into_response(),
    }
}

async fn receive(
    State(log): State<Arc<Mutex<Log>>>,
    method: Method,
    uri: Uri,
    body: String,
) -> Response {
    let target = format!("{method} {uri}");
    let service = ["discord", "slack", "ntfy"]
        .into_iter()
        .find(|service| target.contains(service))
        .unwrap_or("telegram");
    if method == Method::GET || target.ends_with("getChat") {
        return describe(service, log.lock().unwrap().revoked);
    }
    let body: Value = body.parse().unwrap();
    if target.ends_with("getUpdates") {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let updates = log
            .lock()
            .unwrap()
            .presses
            .iter()
            .enumerate()
            .map(|(id, press)| json!({"update_id": id, "callback_query": press}))
            .collect::<Vec<_>>();
        return Json(
            json!({"ok": true, "result": updates[body["offset"].as_u64().unwrap() as usize..]}),
        )
        .into_response();
    }
    let mut log = log.lock().unwrap();
    let is_message = !target.contains("Callback") && !target.contains("Markup");
    let limits: &[(usize, u64)] = match service {
        "discord" => &[(5, 2), (30, 60)],
        "telegram" => &[(1, 1), (20, 60)],
        "slack" => &[(1, 1)],
        _ => &[(60, 300)],
    };
    let within = |seconds| {
        log.taken
            .iter()
            .filter(|(to, at, _, body)| {
                *to == service
                    && at.elapsed().as_secs() < seconds
                    && body.get("callback_query_id").is_none()
                    && (service != "telegram" || body["text"].is_string())
            })
            .count()
    };
    let is_too_fast = is_message
        && limits
            .iter()
            .any(|(most, seconds)| within(*seconds) >= *most);
    if is_too_fast || (is_message && !fits(service, &target, &body)) {
        log.breaches
            .push(format!("{target}, too fast: {is_too_fast}: {body}"));
        return StatusCode::BAD_REQUEST.into_response();
    }
    if let Some((status, body)) = log.refusal {
        return (StatusCode::from_u16(status).unwrap(), body).into_response();
    }
    if log.revoked {
        return (
            StatusCode::NOT_FOUND,
            Json(json!({"message": "Unknown Webhook", "code": 10015})),
        )
            .into_response();
    }
    if log
        .throttle
        .extract_if(.., |throttled| *throttled == service)
        .count()
        > 0
    {
        log.throttled_at.get_or_insert_with(Instant::now);
        return match service {
            "discord" => (
                StatusCode::TOO_MANY_REQUESTS,
                Json(json!({"retry_after": 2.01, "global": false})),
            )
                .into_response(),
            "telegram" => (
                StatusCode::TOO_MANY_REQUESTS,
                Json(json!({"ok": false, "parameters": {"retry_after": 2}})),
            )
                .into_response(),
            "slack" => (
                StatusCode::TOO_MANY_REQUESTS,
                [(header::RETRY_AFTER, "2")],
                "rate_limited",
            )
                .into_response(),
            _ => (
                StatusCode::TOO_MANY_REQUESTS,
                Json(json!({"code": 42901, "error": "limit reached"})),
            )
                .into_response(),
        };
    }
    log.taken.push((service, Instant::now(), target, body));
    let id = log.taken.len();
    if service == "slack" {
        "ok".into_response()
    } else {
        Json(json!({"id": id.to_string(), "ok": true, "result": {"message_id": id}}))
            .into_response()
    }
}
