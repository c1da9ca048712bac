//! The kinds of channel, one to a file, and what they have in common.
//!
//! A kind's file holds a [`Kind`], which says what it takes from the settings, and a type that is a
//! [`Channel`] or a [`Chat`].

pub(crate) mod console;
pub(crate) mod discord;
mod error;
mod exchange;
mod kind;
pub(crate) mod ntfy;
mod relay;
pub(crate) mod slack;
pub(crate) mod telegram;
pub(crate) mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use console::ConsoleStyle;
pub(crate) use error::Fault;
pub use error::SendError;
pub(crate) use kind::{BadKey, Kind, KindKeys};
use market::Alert;
pub use relay::Relay;
use store::Delivery;

use crate::message::Message;

/// A receiver that takes each alert as it is.
#[async_trait]
pub trait Channel: Send + Sync {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError>;

    /// How many alerts may be on their way at once.
    fn concurrency(&self) -> usize;

    /// Checks the destination, and sends no alert. One inside this process needs no check.
    async fn probe(&self) -> Result<Probe, SendError> {
        Ok(Probe::Confirmed)
    }
}

/// A place where people read messages.
#[async_trait]
pub trait Chat: Send + Sync {
    /// At most so many requests in each of these spans, the shortest first.
    fn limits(&self) -> Vec<(usize, Duration)>;

    /// Posts a message, or puts it in place of an earlier one. Returns its id if it can be edited.
    async fn post(
        &self,
        message: &Message,
        replaces: Option<&str>,
    ) -> Result<Option<String>, SendError>;

    /// Checks the destination, and posts nothing to it.
    async fn probe(&self) -> Result<Probe, SendError>;
}

/// How far a check got. Only a message can show the rest.
pub enum Probe {
    /// The service knows the destination, and takes our credentials.
    Confirmed,
    /// Its server answers.
    Reachable,
}

pub enum Destination {
    Direct(Arc<dyn Channel>),
    Chat(Arc<dyn Chat>),
}

impl Destination {
    /// Sends one alert now, past the outbox.
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        match self {
            Self::Direct(channel) => channel.send(&Delivery::first_of(alert)).await,
            Self::Chat(chat) => {
                let message = Message::of(std::slice::from_ref(alert));
                chat.post(&message, None).await?;
                Ok(())
            }
        }
    }
}
