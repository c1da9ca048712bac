//! A Slack incoming webhook. Rich text blocks hold their text literally, which Slack's own markup
//! cannot.

use std::time::Duration;

use async_trait::async_trait;
use net::Endpoint;
use serde_json::json;

use super::{Chat, SendError, exchange};
use crate::{message::Message, render::escape_markup, settings::People};

pub(crate) struct Slack {
    pub http: reqwest::Client,
    pub url: Endpoint,
    pub people: People,
}

#[async_trait]
impl Chat for Slack {
    fn limits(&self) -> Vec<(usize, Duration)> {
        vec![(1, Duration::from_millis(1_100))]
    }

    async fn post(&self, message: &Message, _: Option<&str>) -> Result<Option<String>, SendError> {
        let linked = |text: &str, url: Option<&String>| match url.filter(|url| !url.is_empty()) {
            Some(url) => json!({"type": "link", "url": url, "text": text}),
            None => json!({"type": "text", "text": text}),
        };
        let mut first = vec![
            json!({"type": "text", "text": format!("{} ", message.headline), "style": {"bold": true}}),
        ];
        first.extend(
            self.people
                .id_of(message.owner.as_deref())
                .map(|id| json!({"type": "user", "user_id": id})),
        );
        let mut rest = vec![linked(&message.title, message.url.as_ref())];
        rest.extend(message.lines.iter().map(|line| linked(line, None)));
        rest.extend(
            message
                .items
                .iter()
                .map(|(text, url)| linked(text, Some(url))),
        );
        rest.extend(
            (!message.footer.is_empty()).then(
                || json!({"type": "text", "text": message.footer, "style": {"italic": true}}),
            ),
        );
        let rows = [first]
            .into_iter()
            .chain(rest.into_iter().map(|element| vec![element]));
        let sections: Vec<_> = rows
            .map(|elements| json!({"type": "rich_text_section", "elements": elements}))
            .collect();
        let mut blocks = vec![json!({"type": "rich_text", "elements": sections})];
        blocks.extend(
            message
                .image
                .as_ref()
                .map(|url| json!({"type": "image", "image_url": url, "alt_text": "The card"})),
        );
        let notification = escape_markup(&format!("{}: {}", message.headline, message.title));
        let body =
            json!({"text": notification, "mrkdwn": false, "unfurl_links": false, "blocks": blocks});
        exchange(
            "Slack",
            &self.url,
            self.http.post(self.url.expose().clone()).json(&body),
        )
        .await
        .map(|_| None)
    }
}
