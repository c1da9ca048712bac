//! An ntfy topic, through JSON, which needs no header encoding.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use net::{Endpoint, Secret};
use reqwest::{RequestBuilder, Url};
use serde_json::json;

use super::{
    BadKey, Chat, Destination, Fault, Kind, KindKeys, Probe, SendError,
    exchange::{Refusal, Service},
    kind::needs_url,
};
use crate::message::Message;

pub(crate) const KIND: Kind = Kind {
    name: "ntfy",
    takes: &["url", "token"],
    validate,
    connect,
};
const SERVICE: Service = Service {
    name: "ntfy",
    interpret,
};

/// A longer message would become an attachment.
const MAX_BYTES: usize = 4_000;
const DAILY_QUOTA_SPENT: u64 = 42_908;
const USUAL_PRIORITY: u8 = 3;
const HIGH_PRIORITY: u8 = 4;

fn validate(keys: KindKeys) -> Option<BadKey> {
    if keys.url.is_some_and(|url| topic(url).is_none()) {
        return Some(("url", "it ends in the topic, as https://ntfy.sh/my-topic"));
    }
    needs_url(keys)
}

fn connect(keys: KindKeys, http: &reqwest::Client) -> Option<Destination> {
    let ntfy = Ntfy {
        http: http.clone(),
        url: keys.url?.clone(),
        token: keys.token.cloned(),
    };
    Some(Destination::Chat(Arc::new(ntfy)))
}

/// ntfy's own codes are the status and two more digits.
fn interpret(refusal: &Refusal, error: &mut SendError) {
    match refusal.body["code"].as_u64() {
        Some(DAILY_QUOTA_SPENT) => error.retry_after = Some(Duration::from_hours(1)),
        Some(code) if matches!(code / 100, 401 | 403 | 404 | 410) => error.fault = Fault::Revoked,
        _ => {}
    }
}

fn topic(url: &Endpoint) -> Option<&str> {
    let mut parts = url.expose().path_segments()?;
    let last = parts.rfind(|part| !part.is_empty())?;
    let is_plain = last
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_plain && last.len() <= 64).then_some(last)
}

struct Ntfy {
    http: reqwest::Client,
    /// The topic's own address.
    url: Endpoint,
    token: Option<Secret>,
}

impl Ntfy {
    /// An address on the topic's server.
    fn beside_topic(&self, segments: &[&str]) -> Url {
        let mut url = self.url.expose().clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().pop().extend(segments);
        }
        url
    }

    async fn send(&self, request: RequestBuilder) -> Result<(), SendError> {
        let Some(token) = &self.token else {
            return SERVICE.exchange(&self.url, request).await.map(drop);
        };
        let request = request.bearer_auth(token.expose());
        let reply = SERVICE.exchange(&self.url, request).await;
        reply.map(drop).map_err(|error| error.without(token))
    }
}

#[async_trait]
impl Chat for Ntfy {
    /// Its allowance refills by one every five seconds.
    fn limits(&self) -> Vec<(usize, Duration)> {
        vec![(5, Duration::from_secs(26))]
    }

    async fn post(&self, message: &Message, _: Option<&str>) -> Result<Option<String>, SendError> {
        let mut actions = Vec::new();
        if let Some(url) = &message.url {
            actions.push(json!({"action": "view", "label": "Open", "url": url}));
        }
        if let Some(link) = &message.certificate {
            actions.push(json!({"action": "view", "label": link.text, "url": link.url}));
        }
        let priority = if message.is_urgent {
            HIGH_PRIORITY
        } else {
            USUAL_PRIORITY
        };
        let body = json!({
            "topic": topic(&self.url),
            "title": message.headline,
            "message": plain_text(message),
            "priority": priority,
            "click": message.url,
            "attach": message.image,
            "actions": actions,
        });
        // JSON goes to the server's root.
        let root = self.beside_topic(&[]);
        self.send(self.http.post(root).json(&body)).await?;
        Ok(None)
    }

    /// Its account page refuses a wrong token. Whether the token may write to the topic is not
    /// shown.
    async fn probe(&self) -> Result<Probe, SendError> {
        let page = if self.token.is_some() {
            "account"
        } else {
            "health"
        };
        let url = self.beside_topic(&["v1", page]);
        self.send(self.http.get(url)).await?;
        Ok(Probe::Reachable)
    }
}

fn plain_text(message: &Message) -> String {
    let mut lines = vec![message.title.as_str()];
    lines.extend(message.lines.iter().map(String::as_str));
    lines.extend(message.items.iter().map(|item| item.text.as_str()));
    lines.push(&message.footer);
    let text = lines.join("\n");
    text[..text.floor_char_boundary(MAX_BYTES)]
        .trim_end()
        .to_owned()
}
