//! A Telegram bot, in HTML mode: card titles are full of characters that break its Markdown.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use net::{Endpoint, Secret};
use serde_json::{Value, json};

use super::{
    BadKey, Chat, Destination, Fault, Kind, KindKeys, Probe, SendError,
    exchange::{Refusal, Service, seconds},
};
use crate::{message::Message, people::People, render::escape_markup};

pub(crate) const KIND: Kind = Kind {
    name: "telegram",
    takes: &["url", "token", "chat_id", "message_thread_id", "people"],
    validate,
    connect,
};
const SERVICE: Service = Service {
    name: "Telegram",
    interpret,
};

/// Telegram shows this id for a group's General topic, but posts there only if given none.
const GENERAL_TOPIC: u32 = 1;

fn validate(keys: KindKeys) -> Option<BadKey> {
    if keys.token.is_none() || keys.chat_id.is_none() {
        return Some(("kind", "a telegram channel needs `token` and `chat_id`"));
    }
    None
}

fn connect(keys: KindKeys, http: &reqwest::Client) -> Option<Destination> {
    Some(Destination::Chat(Arc::new(Telegram::new(keys, http)?)))
}

fn interpret(refusal: &Refusal, error: &mut SendError) {
    let is_from_telegram = refusal.body["ok"] == false;
    if !is_from_telegram {
        return;
    }
    let parameters = &refusal.body["parameters"];
    error.retry_after = error.retry_after.max(seconds(&parameters["retry_after"]));

    let reason = refusal.reason();
    if let Some(id) = parameters["migrate_to_chat_id"].as_i64() {
        error.fault = Fault::Revoked;
        error
            .cause
            .push_str(&format!(". Its `chat_id` is now {id}"));
    } else if matches!(refusal.status, 401 | 403) || reason.contains("chat not found") {
        error.fault = Fault::Revoked;
    } else if reason.contains("thread not found") || reason.contains("TOPIC_CLOSED") {
        // Any message would get this, so the alerts wait until the topic is back.
        error.fault = Fault::Passing;
        error
            .cause
            .push_str(". Reopen the topic, or check `message_thread_id`");
    }
}

pub(crate) struct Telegram {
    http: reqwest::Client,
    url: Endpoint,
    pub token: Secret,
    pub chat_id: String,
    topic: Option<NonZeroU32>,
    pub people: People,
}

impl Telegram {
    /// Nothing, if the keys are another kind's.
    pub fn new(keys: KindKeys, http: &reqwest::Client) -> Option<Self> {
        let url = match keys.url {
            Some(url) => url.clone(),
            None => Endpoint::builtin("https://api.telegram.org"),
        };
        Some(Self {
            http: http.clone(),
            url,
            token: keys.token?.clone(),
            chat_id: keys.chat_id?.to_owned(),
            topic: keys
                .message_thread_id
                .filter(|id| id.get() != GENERAL_TOPIC),
            people: keys.people.clone(),
        })
    }

    /// Returns the reply's `result`.
    pub async fn call(&self, method: &str, body: &Value) -> Result<Value, SendError> {
        let bot = format!("bot{}", self.token.expose());
        let request = self.http.post(self.url.join([bot.as_str(), method]));
        let reply = SERVICE.exchange(&self.url, request.json(body)).await;
        let mut reply = reply.map_err(|error| error.without(&self.token))?;
        Ok(reply.get_mut("result").map(Value::take).unwrap_or_default())
    }

    fn html(&self, message: &Message) -> String {
        let mut first_line = format!("<b>{}</b>", escape_markup(&message.headline));
        for owner in self.people.named(&message.owners) {
            let profile = format!("tg://user?id={}", owner.id);
            first_line.push(' ');
            first_line.push_str(&literal(owner.name, Some(&profile)));
        }
        let mut lines = vec![first_line, literal(&message.title, message.url.as_deref())];
        for line in &message.lines {
            lines.push(literal(line, None));
        }
        if let Some(link) = &message.certificate {
            lines.push(literal(&link.text, Some(link.url.as_str())));
        }
        for item in &message.items {
            lines.push(literal(&item.text, item.url.as_deref()));
        }
        lines.push(literal(&message.footer, None));
        lines.join("\n").trim_end().to_owned()
    }

    fn keyboard(&self, message: &Message) -> Value {
        // Only listed people may press a button.
        if self.people.is_empty() || message.buttons.is_empty() {
            return json!({"inline_keyboard": []});
        }
        let mut row = Vec::new();
        for button in &message.buttons {
            row.push(json!({"text": button.label, "callback_data": button.data}));
        }
        json!({"inline_keyboard": [row]})
    }
}

#[async_trait]
impl Chat for Telegram {
    /// One a second in any chat, and 20 a minute in a group or a channel.
    fn limits(&self) -> Vec<(usize, Duration)> {
        let mut limits = vec![(1, Duration::from_millis(1_100))];
        if self.chat_id.starts_with(['-', '@']) {
            limits.push((3, Duration::from_millis(10_100)));
        }
        limits
    }

    async fn post(
        &self,
        message: &Message,
        replaces: Option<&str>,
    ) -> Result<Option<String>, SendError> {
        let preview = match &message.image {
            Some(url) => json!({"url": url, "prefer_small_media": true}),
            None => json!({"is_disabled": true}),
        };
        let mut body = json!({
            "chat_id": self.chat_id,
            "text": self.html(message),
            "parse_mode": "HTML",
            "link_preview_options": preview,
            "reply_markup": self.keyboard(message),
        });
        let method = if let Some(id) = replaces {
            body["message_id"] = json!(id.parse::<i64>().ok());
            "editMessageText"
        } else {
            if let Some(topic) = self.topic {
                body["message_thread_id"] = json!(topic);
            }
            "sendMessage"
        };
        let sent = self.call(method, &body).await?;
        Ok(sent["message_id"].as_i64().map(|id| id.to_string()))
    }

    async fn probe(&self) -> Result<Probe, SendError> {
        self.call("getChat", &json!({"chat_id": self.chat_id}))
            .await?;
        Ok(Probe::Confirmed)
    }
}

/// Telegram turns a bare `@name` into a mention and `/word` into a command, except inside a link or
/// code.
fn literal(text: &str, url: Option<&str>) -> String {
    let text = escape_markup(text);
    match url {
        Some(url) => format!(r#"<a href="{}">{text}</a>"#, escape_markup(url)),
        None if text.contains(['@', '/']) => format!("<code>{text}</code>"),
        None => text,
    }
}
