//! Delivers the outbox. Each channel has a worker of its own, so a dead one delays no other.
//!
//! A [`DeliveryWorker`] sends every alert as soon as it can. A [`ChatWorker`] has 20 to 60 messages
//! a minute, and chooses.

mod buttons;
mod channels;
mod chat;
mod message;
mod outbox;
pub mod render;
mod satchel;
mod settings;
mod worker;

pub use buttons::{Approver, Buttons};
pub use channels::{Channel, Chat, ConsoleStyle, Probe, Relay, SendError};
pub use chat::ChatWorker;
pub use outbox::{ChannelOutbox, ChannelStatus};
pub use settings::{ChannelSettings, Destination};
pub use worker::DeliveryWorker;
