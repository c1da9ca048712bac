//! A Telegram bot, in HTML mode: card titles are full of characters that break its Markdown.

use std::time::Duration;

use async_trait::async_trait;
use net::{Endpoint, Secret};
use serde_json::{Value, json};

use super::{Chat, SendError, exchange};
use crate::{message::Message, render::escape_markup, settings::People};

#[derive(Clone)]
pub struct Telegram {
    pub(crate) http: reqwest::Client,
    pub(crate) url: Endpoint,
    pub(crate) token: Secret,
    pub(crate) chat_id: String,
    pub(crate) people: People,
}

impl Telegram {
    pub(crate) async fn call(&self, method: &str, body: &Value) -> Result<Value, SendError> {
        let request = self
            .http
            .post(
                self.url
                    .join([format!("bot{}", self.token.expose()).as_str(), method]),
            )
            .json(body);
        let mut reply = exchange("Telegram", &self.url, request)
            .await
            .map_err(|error| error.without(&self.token))?;
        Ok(reply.get_mut("result").map(Value::take).unwrap_or_default())
    }
}

/// Telegram turns a bare `@name` into a mention and `/word` into a command, except inside a link or
/// code.
fn literal(text: &str, url: Option<&String>) -> String {
    match (escape_markup(text), url.filter(|url| !url.is_empty())) {
        (text, Some(url)) => format!(r#"<a href="{}">{text}</a>"#, escape_markup(url)),
        (text, None) if text.contains(['@', '/']) => format!("<code>{text}</code>"),
        (text, None) => text,
    }
}

#[async_trait]
impl Chat for Telegram {
    /// One a second in any chat, and 20 a minute in a group or a channel.
    fn limits(&self) -> Vec<(usize, Duration)> {
        let in_group = self
            .chat_id
            .starts_with(['-', '@'])
            .then_some((3, Duration::from_millis(10_100)));
        [(1, Duration::from_millis(1_100))]
            .into_iter()
            .chain(in_group)
            .collect()
    }

    async fn post(
        &self,
        message: &Message,
        replaces: Option<&str>,
    ) -> Result<Option<String>, SendError> {
        let owner = self
            .people
            .id_of(message.owner.as_deref())
            .zip(message.owner.as_deref());
        let mention = owner
            .map(|(id, name)| format!(" {}", literal(name, Some(&format!("tg://user?id={id}")))))
            .unwrap_or_default();
        let mut lines = vec![
            format!("<b>{}</b>{mention}", escape_markup(&message.headline)),
            literal(&message.title, message.url.as_ref()),
        ];
        lines.extend(message.lines.iter().map(|line| literal(line, None)));
        lines.extend(
            message
                .items
                .iter()
                .map(|(text, url)| literal(text, Some(url))),
        );
        lines.push(literal(&message.footer, None));
        let buttons: Vec<_> = message
            .buttons
            .iter()
            .map(|(label, data)| json!({"text": label, "callback_data": data}))
            .collect();
        let rows = Vec::from_iter(
            Some(buttons).filter(|buttons| !buttons.is_empty() && !self.people.is_empty()),
        );
        let preview = message.image.as_ref().map_or(
            json!({"is_disabled": true}),
            |url| json!({"url": url, "prefer_small_media": true}),
        );
        let mut body = json!({
            "chat_id": self.chat_id, "text": lines.join("\n").trim_end(), "parse_mode": "HTML", "link_preview_options": preview,
            "reply_markup": {"inline_keyboard": rows},
        });
        if let Some(id) = replaces {
            body["message_id"] = id.parse::<i64>().ok().into();
        }
        let sent = self
            .call(
                if replaces.is_some() {
                    "editMessageText"
                } else {
                    "sendMessage"
                },
                &body,
            )
            .await?;
        Ok(sent["message_id"].as_i64().map(|id| id.to_string()))
    }
}
