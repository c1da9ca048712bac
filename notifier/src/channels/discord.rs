//! A Discord webhook, with one embed to a message.

use std::time::Duration;

use async_trait::async_trait;
use net::Endpoint;
use serde_json::json;

use super::{Chat, SendError, exchange};
use crate::{message::Message, render::Tone, settings::People};

pub(crate) struct Discord {
    pub http: reqwest::Client,
    pub url: Endpoint,
    pub people: People,
}

fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| {
            "\\*_~`|<>[]()#@:-"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect()
}

#[async_trait]
impl Chat for Discord {
    /// Inside both 5 in 2 seconds and 30 a minute, with no long stall.
    fn limits(&self) -> Vec<(usize, Duration)> {
        vec![(5, Duration::from_millis(10_200))]
    }

    async fn post(
        &self,
        message: &Message,
        replaces: Option<&str>,
    ) -> Result<Option<String>, SendError> {
        let owner = self.people.id_of(message.owner.as_deref());
        let items = message.items.iter().map(|(text, url)| {
            if url.is_empty() {
                escape(text)
            } else {
                format!("[{}]({url})", escape(text))
            }
        });
        let description = message
            .lines
            .iter()
            .map(|line| escape(line))
            .chain(items)
            .collect::<Vec<_>>()
            .join("\n");
        let colour = match message.tone {
            Tone::Deal => 0x2e_a043,
            Tone::Offer => 0x1f_6feb,
            Tone::Loss => 0x8b_949e,
            Tone::Trouble => 0xda_3633,
        };
        let body = json!({
            "content": owner.map(|id| format!("<@{id}> ")).unwrap_or_default() + &escape(&message.headline),
            "allowed_mentions": {"parse": [], "users": owner.as_slice()},
            "embeds": [{
                "title": escape(&message.title), "url": message.url, "description": description, "color": colour,
                "thumbnail": message.image.as_ref().map(|url| json!({"url": url})),
                "footer": (!message.footer.is_empty()).then(|| json!({"text": message.footer})),
            }],
        });
        let request = match replaces {
            Some(id) => self.http.patch(self.url.join(["messages", id])),
            // Without `wait`, a message that was not saved gives no error.
            None => self
                .http
                .post(self.url.expose().clone())
                .query(&[("wait", "true")]),
        };
        Ok(
            exchange("Discord", &self.url, request.json(&body)).await?["id"]
                .as_str()
                .map(String::from),
        )
    }
}
