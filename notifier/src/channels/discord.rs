//! A Discord webhook, with one embed to a message.
//!
//! Discord reads each part of a message differently. The content and an embed's description are
//! Markdown. An embed's title has only the inline styles, and its footer is plain text. The label
//! of a link shows every backslash, so it never holds a card's text.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use net::Endpoint;
use serde_json::{Value, json};

use super::{
    Chat, Destination, Fault, Kind, KindKeys, Probe, SendError,
    exchange::{Refusal, Service, seconds},
    kind::needs_url,
};
use crate::{message::Message, people::People, render::Tone};

pub(crate) const KIND: Kind = Kind {
    name: "discord",
    takes: &["url", "people"],
    validate: needs_url,
    connect,
};
const SERVICE: Service = Service {
    name: "Discord",
    interpret,
};

const UNKNOWN_CHANNEL: u64 = 10_003;
const UNKNOWN_MESSAGE: u64 = 10_008;
const UNKNOWN_WEBHOOK: u64 = 10_015;
const WRONG_TOKEN: u64 = 50_027;

/// What styles text, or starts a mention or a custom emoji.
const TITLE_MARKS: &str = r"\*_~`|<";
const MARKDOWN_MARKS: &str = r"\*_~`|<[]@";

fn connect(keys: KindKeys, http: &reqwest::Client) -> Option<Destination> {
    let discord = Discord {
        http: http.clone(),
        url: keys.url?.clone(),
        people: keys.people.clone(),
    };
    Some(Destination::Chat(Arc::new(discord)))
}

fn interpret(refusal: &Refusal, error: &mut SendError) {
    match refusal.body["code"].as_u64() {
        Some(UNKNOWN_CHANNEL | UNKNOWN_WEBHOOK | WRONG_TOKEN) => error.fault = Fault::Revoked,
        // Someone has deleted the message that we meant to edit.
        Some(UNKNOWN_MESSAGE) => error.fault = Fault::Rejected,
        _ => {}
    }
    error.retry_after = error.retry_after.max(seconds(&refusal.body["retry_after"]));
}

struct Discord {
    http: reqwest::Client,
    url: Endpoint,
    people: People,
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
        let mut content = String::new();
        let mut mentioned = Vec::new();
        for owner in self.people.named(&message.owners) {
            content.push_str(&format!("<@{}> ", owner.id));
            mentioned.push(owner.id);
        }
        content.push_str(&escape_line(&message.headline));
        let body = json!({
            "content": content,
            "allowed_mentions": {"parse": [], "users": mentioned},
            "embeds": [embed(message)],
        });
        let request = match replaces {
            Some(id) => self.http.patch(self.url.join(["messages", id])),
            // Without `wait`, a message that was not saved gives no error.
            None => self
                .http
                .post(self.url.expose().clone())
                .query(&[("wait", "true")]),
        };
        let posted = SERVICE.exchange(&self.url, request.json(&body)).await?;
        Ok(posted["id"].as_str().map(String::from))
    }

    /// A GET describes the webhook.
    async fn probe(&self) -> Result<Probe, SendError> {
        let request = self.http.get(self.url.expose().clone());
        let webhook = SERVICE.exchange(&self.url, request).await?;
        if webhook["id"].is_string() {
            Ok(Probe::Confirmed)
        } else {
            Ok(Probe::Reachable)
        }
    }
}

fn embed(message: &Message) -> Value {
    let mut lines: Vec<_> = message.lines.iter().map(|line| escape_line(line)).collect();
    if let Some(link) = &message.certificate {
        lines.push(format!("[{}]({})", escape_line(&link.text), link.url));
    }
    for item in &message.items {
        let text = escape_line(&item.text);
        match &item.url {
            Some(url) => lines.push(format!("{text} [Open]({url})")),
            None => lines.push(text),
        }
    }
    let colour = match message.tone {
        Tone::Deal => 0x2e_a043,
        Tone::Offer => 0x1f_6feb,
        Tone::Loss => 0x8b_949e,
        Tone::Trouble => 0xda_3633,
    };
    let mut embed = json!({
        "title": escape(&message.title, TITLE_MARKS),
        "url": message.url,
        "description": lines.join("\n"),
        "color": colour,
    });
    if let Some(url) = &message.image {
        embed["thumbnail"] = json!({"url": url});
    }
    if !message.footer.is_empty() {
        embed["footer"] = json!({"text": message.footer});
    }
    embed
}

/// Escapes no more than it must, since a phone's notification shows the backslashes.
fn escape(text: &str, marks: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let makes_a_link = text[at..].starts_with("://");
        if marks.contains(c) || makes_a_link {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A line of Markdown, whose start can also make a heading, a list or a quotation.
fn escape_line(line: &str) -> String {
    let mut escaped = escape(line.trim_start(), MARKDOWN_MARKS);
    let digits = escaped.bytes().take_while(u8::is_ascii_digit).count();
    if escaped.starts_with(['#', '-', '>']) || escaped[digits..].starts_with(". ") {
        escaped.insert(digits, '\\');
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_cannot_format_link_or_mention() {
        for (line, escaped) in [
            ("# Big", r"\# Big"),
            (" > quoted", r"\> quoted"),
            ("12. listed", r"12\. listed"),
            ("[x](https://y)", r"\[x\](https\://y)"),
            ("<@1> @here ||x||", r"\<\@1> \@here \|\|x\|\|"),
            ("2020 #25 Ho-Oh: Gold (JP)", "2020 #25 Ho-Oh: Gold (JP)"),
        ] {
            assert_eq!(escape_line(line), escaped);
        }
    }
}
