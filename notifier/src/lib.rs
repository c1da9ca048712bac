//! The notifier role: it delivers the outbox, and tells people when slabscout is unwell.
//!
//! Each channel has a worker of its own, so a dead one delays no other. Workers read only the
//! store: a delivery stays pending there until its outcome is written, so after a crash it simply
//! goes again, under the same id. This crate runs no rule and makes no trade.
//!
//! - [`DeliveryWorker`] serves a webhook or the console, as fast as it can. Start reading there.
//! - [`ChatWorker`] serves a chat, which takes 20 to 60 messages a minute, so it chooses.
//! - [`ChannelOutbox`] holds what both need: silences, quiet hours and the channel's status.
//! - `channels` has a file for each kind of channel, and [`render`] turns alerts into text.
//! - [`HealthWatch`] raises health alerts and sends the heartbeat.

mod buttons;
mod channels;
mod chat;
mod chat_queue;
mod direct;
mod message;
mod outbox;
mod people;
mod quiet_hours;
pub mod render;
mod settings;
mod watch;
mod worker;

pub use buttons::{ButtonActions, Buttons};
pub use channels::{Channel, Chat, ConsoleStyle, Destination, Probe, Relay, SendError};
pub use chat::{ChatError, ChatWorker};
pub use direct::DirectSender;
pub use outbox::ChannelOutbox;
pub use settings::ChannelSettings;
pub use watch::{HealthWatch, watch_store};
pub use worker::DeliveryWorker;
