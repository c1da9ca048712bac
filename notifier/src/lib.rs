//! Delivers the outbox. Each channel has its own [`Courier`], so a dead one delays no other.

mod channels;
mod courier;
pub mod render;

pub use channels::{Channel, ChannelSettings, ConsoleStyle, Relay, SendError};
pub use courier::Courier;
