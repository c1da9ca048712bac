//! The kinds of channel, one to a file.

pub(crate) mod console;
pub(crate) mod discord;
pub(crate) mod ntfy;
pub(crate) mod probe;
mod relay;
pub(crate) mod slack;
pub(crate) mod telegram;
pub(crate) mod webhook;

use std::time::Duration;

use async_trait::async_trait;
pub use console::ConsoleStyle;
use market::text;
use net::{Endpoint, Secret, http};
pub use probe::Probe;
pub use relay::Relay;
use reqwest::RequestBuilder;
use serde_json::Value;
use store::Delivery;

use crate::message::Message;

/// A receiver that takes each alert as it is.
#[async_trait]
pub trait Channel: Send + Sync {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError>;

    /// How many alerts may be on their way at once.
    fn concurrency(&self) -> usize;
}

/// A place where people read messages.
#[async_trait]
pub trait Chat: Send + Sync {
    /// At most so many requests in each of these spans.
    fn limits(&self) -> Vec<(usize, Duration)>;

    /// Posts a message, or puts it in place of an earlier one. Returns its id if it can be edited.
    async fn post(
        &self,
        message: &Message,
        replaces: Option<&str>,
    ) -> Result<Option<String>, SendError>;
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SendError {
    pub cause: String,
    pub(crate) fault: Fault,
    /// How long the receiver wants the whole channel to wait.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Passing,
    /// This message will never be taken. Others may be.
    Rejected,
    /// The destination has been deleted, or our access to it taken away.
    Revoked,
}

impl SendError {
    /// A failure that the next try may not meet.
    pub fn passing(cause: impl std::fmt::Display) -> Self {
        Self {
            cause: cause.to_string(),
            fault: Fault::Passing,
            retry_after: None,
        }
    }

    /// For a service that may quote our token.
    pub(crate) fn without(self, token: &Secret) -> Self {
        Self {
            cause: self.cause.replace(token.expose(), "…"),
            ..self
        }
    }
}

/// Makes one request to a chat service, and reads each one's way of saying no.
pub(crate) async fn exchange(
    service: &str,
    url: &Endpoint,
    request: RequestBuilder,
) -> Result<Value, SendError> {
    let reply = http::send(request, service, 1 << 20)
        .await
        .map_err(SendError::passing)?;
    let body: Value = reply
        .json()
        .unwrap_or_else(|_| String::from_utf8_lossy(&reply.body).into());
    if reply.status.is_success() {
        return Ok(body);
    }
    let said = [
        &body["message"],
        &body["description"],
        &body["error"],
        &body,
    ]
    .into_iter()
    .find_map(Value::as_str)
    .unwrap_or_default();
    let asked = body["retry_after"]
        .as_f64()
        .or(body["parameters"]["retry_after"].as_f64())
        .and_then(|wait| http::seconds(&wait.to_string()));
    let (fault, wait) = match reply.status.as_u16() {
        // ntfy's quota for the day.
        429 if body["code"] == 42908 => (Fault::Passing, Some(Duration::from_hours(1))),
        429 => (
            Fault::Passing,
            asked
                .max(http::retry_after(&reply.headers))
                .or(Some(Duration::from_secs(5))),
        ),
        401 | 403 | 404 | 410 => (Fault::Revoked, None),
        400 if said.contains("chat not found")
            || body["parameters"]["migrate_to_chat_id"].is_i64() =>
        {
            (Fault::Revoked, None)
        }
        400 | 413 => (Fault::Rejected, None),
        _ => (Fault::Passing, http::retry_after(&reply.headers)),
    };
    let moved = body["parameters"]["migrate_to_chat_id"]
        .as_i64()
        .map(|id| format!(". Its `chat_id` is now {id}"))
        .unwrap_or_default();
    Err(SendError {
        cause: format!(
            "{service} answered {}: {}{moved}",
            reply.status,
            text::excerpt(&url.redact(said), 200)
        ),
        fault,
        retry_after: wait,
    })
}
