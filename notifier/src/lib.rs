//! Delivers the outbox. Each channel has a worker of its own, so a dead one delays no other.
//!
//! A [`Courier`] sends every alert as soon as it can. A [`ChatCourier`] has 20 to 60 messages a minute, and chooses.

mod buttons;
mod channels;
mod chat;
mod courier;
mod message;
mod postbox;
pub mod render;
mod satchel;
mod settings;

pub use buttons::{Approver, Buttons};
pub use channels::{Channel, Chat, ConsoleStyle, Probe, Relay, SendError};
pub use chat::ChatCourier;
pub use courier::Courier;
pub use postbox::{ChannelStatus, Postbox};
pub use settings::{ChannelSettings, Destination};
