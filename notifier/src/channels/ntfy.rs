//! An ntfy topic, through JSON, which needs no header encoding.

use std::time::Duration;

use async_trait::async_trait;
use net::{Endpoint, Secret};
use reqwest::RequestBuilder;
use serde_json::json;

use super::{Chat, SendError, exchange};
use crate::message::Message;

/// A longer message would become an attachment.
const MAX_BYTES: usize = 4_000;

pub(crate) struct Ntfy {
    pub http: reqwest::Client,
    /// The topic's own address.
    pub url: Endpoint,
    pub token: Option<Secret>,
}

pub(crate) fn topic(url: &Endpoint) -> Option<&str> {
    let last = url
        .expose()
        .path_segments()?
        .rfind(|part| !part.is_empty())?;
    Some(last).filter(|topic| {
        topic.len() <= 64
            && topic
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    })
}

#[async_trait]
impl Chat for Ntfy {
    /// Its allowance refills by one every five seconds.
    fn limits(&self) -> Vec<(usize, Duration)> {
        vec![(5, Duration::from_secs(26))]
    }

    async fn post(&self, message: &Message, _: Option<&str>) -> Result<Option<String>, SendError> {
        let lines = [&message.title]
            .into_iter()
            .chain(&message.lines)
            .chain(message.items.iter().map(|(text, _)| text))
            .chain([&message.footer]);
        let text = lines.map(String::as_str).collect::<Vec<_>>().join("\n");
        let actions: Vec<_> = message
            .url
            .iter()
            .map(|url| json!({"action": "view", "label": "Open", "url": url}))
            .collect();
        let body = json!({
            "topic": topic(&self.url), "title": message.headline, "message": text[..text.floor_char_boundary(MAX_BYTES)].trim_end(),
            "priority": if message.is_urgent { 4 } else { 3 }, "click": message.url, "attach": message.image, "actions": actions,
        });
        // JSON goes to the server's root.
        self.send(self.http.post(self.root()).json(&body)).await?;
        Ok(None)
    }
}

impl Ntfy {
    pub(super) fn root(&self) -> reqwest::Url {
        let mut root = self.url.expose().clone();
        if let Ok(mut path) = root.path_segments_mut() {
            path.pop_if_empty().pop();
        }
        root
    }

    pub(super) async fn send(&self, mut request: RequestBuilder) -> Result<(), SendError> {
        let Some(token) = &self.token else {
            return exchange("ntfy", &self.url, request).await.map(drop);
        };
        request = request.bearer_auth(token.expose());
        exchange("ntfy", &self.url, request)
            .await
            .map(drop)
            .map_err(|error| error.without(token))
    }
}
