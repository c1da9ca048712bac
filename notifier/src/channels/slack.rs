//! A Slack incoming webhook. Rich text blocks hold their text literally, which Slack's own markup
//! cannot.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use net::{Endpoint, http};
use serde_json::{Value, json};

use super::{
    Chat, Destination, Fault, Kind, KindKeys, Probe, SendError,
    exchange::{Refusal, Service},
    kind::needs_url,
};
use crate::{message::Message, people::People, render::escape_markup};

pub(crate) const KIND: Kind = Kind {
    name: "slack",
    takes: &["url", "people"],
    validate: needs_url,
    connect,
};
const SERVICE: Service = Service {
    name: "Slack",
    interpret,
};

/// The whole of Slack's reply when a hook is gone.
const GONE: &[&str] = &[
    "action_prohibited",
    "channel_is_archived",
    "channel_not_found",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_team",
    "team_disabled",
];

fn connect(keys: KindKeys, http: &reqwest::Client) -> Option<Destination> {
    let slack = Slack {
        http: http.clone(),
        url: keys.url?.clone(),
        people: keys.people.clone(),
    };
    Some(Destination::Chat(Arc::new(slack)))
}

fn interpret(refusal: &Refusal, error: &mut SendError) {
    if GONE.contains(&refusal.reason().trim()) {
        error.fault = Fault::Revoked;
    }
}

struct Slack {
    http: reqwest::Client,
    url: Endpoint,
    people: People,
}

impl Slack {
    fn rich_text(&self, message: &Message) -> Value {
        let mut first_row = vec![styled(&format!("{} ", message.headline), "bold")];
        for owner in self.people.named(&message.owners) {
            first_row.push(json!({"type": "user", "user_id": owner.id}));
        }
        let mut rows = vec![first_row];
        rows.push(vec![linked(&message.title, message.url.as_deref())]);
        for line in &message.lines {
            rows.push(vec![linked(line, None)]);
        }
        if let Some(link) = &message.certificate {
            rows.push(vec![linked(&link.text, Some(link.url.as_str()))]);
        }
        for item in &message.items {
            rows.push(vec![linked(&item.text, item.url.as_deref())]);
        }
        if !message.footer.is_empty() {
            rows.push(vec![styled(&message.footer, "italic")]);
        }
        let section = |row: &Vec<Value>| json!({"type": "rich_text_section", "elements": row});
        let sections: Vec<_> = rows.iter().map(section).collect();
        json!({"type": "rich_text", "elements": sections})
    }
}

#[async_trait]
impl Chat for Slack {
    fn limits(&self) -> Vec<(usize, Duration)> {
        vec![(1, Duration::from_millis(1_100))]
    }

    async fn post(&self, message: &Message, _: Option<&str>) -> Result<Option<String>, SendError> {
        let mut blocks = vec![self.rich_text(message)];
        if let Some(url) = &message.image {
            blocks.push(json!({"type": "image", "image_url": url, "alt_text": "The card"}));
        }
        let notification = format!("{}: {}", message.headline, message.title);
        let body = json!({
            "text": escape_markup(&notification),
            "mrkdwn": false,
            "unfurl_links": false,
            "blocks": blocks,
        });
        let request = self.http.post(self.url.expose().clone()).json(&body);
        SERVICE.exchange(&self.url, request).await?;
        Ok(None)
    }

    /// A hook takes only messages, but says in a word whether it still exists.
    async fn probe(&self) -> Result<Probe, SendError> {
        let request = self.http.get(self.url.expose().clone());
        let reply = http::send(request, SERVICE.name, 1 << 20).await;
        let reply = reply.map_err(SendError::passing)?;
        let body = String::from_utf8_lossy(&reply.body);
        let word = body.trim();
        if GONE.contains(&word) {
            let cause = format!("Slack answered {}: {word}", reply.status);
            return Err(SendError::passing(cause));
        }
        Ok(Probe::Reachable)
    }
}

fn styled(text: &str, style: &str) -> Value {
    json!({"type": "text", "text": text, "style": {style: true}})
}

fn linked(text: &str, url: Option<&str>) -> Value {
    match url {
        Some(url) => json!({"type": "link", "url": url, "text": text}),
        None => json!({"type": "text", "text": text}),
    }
}
