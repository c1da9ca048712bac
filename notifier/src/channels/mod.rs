//! The kinds of channel, one to a file.

mod console;
mod relay;
mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use console::ConsoleStyle;
pub use relay::Relay;
use serde::Deserialize;
use store::Delivery;
use venues::{Endpoint, SigningSecret, settings::duration};

#[async_trait]
pub trait Channel: Send + Sync {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError>;

    /// How many alerts may be on their way at once.
    fn concurrency(&self) -> usize;
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SendError {
    pub cause: String,
    /// How long the receiver wants the whole channel to wait.
    pub retry_after: Option<Duration>,
}

impl SendError {
    /// A failure that the next try may not meet.
    pub fn passing(cause: impl std::fmt::Display) -> Self {
        Self { cause: cause.to_string(), retry_after: None }
    }
}

/// A `[[channel]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[channel]] table")]
pub struct ChannelSettings {
    pub id: String,
    kind: Kind,
    url: Option<Endpoint>,
    secret: Option<SigningSecret>,
    #[serde(default = "a_day", deserialize_with = "duration")]
    pub give_up_after: Duration,
}

fn a_day() -> Duration {
    Duration::from_hours(24)
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum Kind {
    Console,
    Webhook,
}

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        market::text::choose(&name, &[(Self::Console, "console"), (Self::Webhook, "webhook")])
    }
}

impl ChannelSettings {
    /// The channel of a configuration that names none.
    pub fn console() -> Self {
        Self { id: "console".into(), kind: Kind::Console, url: None, secret: None, give_up_after: a_day() }
    }

    /// The first key that makes no sense beside the others, and why.
    pub fn flaw(&self) -> Option<(&'static str, &'static str)> {
        let plain_id = (1..=64).contains(&self.id.chars().count()) && !self.id.contains(char::is_control);
        match self.kind {
            _ if !plain_id => Some(("id", "an id is one line of 1 to 64 characters")),
            _ if [Relay::ID, store::Routes::TRADER].contains(&&*self.id) => {
                Some(("id", "`kafka` and `trader` name queues of slabscout's own"))
            }
            Kind::Webhook if self.url.is_none() => Some(("url", "a webhook channel needs one")),
            Kind::Console if self.url.is_some() || self.secret.is_some() => {
                Some(("kind", r#"a console channel takes no url or secret: did you mean "webhook"?"#))
            }
            _ => None,
        }
    }

    pub fn connect(&self, http: &reqwest::Client, console: ConsoleStyle) -> Arc<dyn Channel> {
        match &self.url {
            Some(url) => {
                Arc::new(webhook::Webhook { http: http.clone(), url: url.clone(), secret: self.secret.clone() })
            }
            None => Arc::new(console),
        }
    }
}
