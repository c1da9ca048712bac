//! The rules role: it runs the engine live, between the log and the store.
//!
//! What a rule means is in the `engine` crate. This one feeds it, stores what it says, and does the
//! work around it. It reads no source and knows no channel: a new deal's first attempt goes through
//! [`FirstAttempt`], and everything else through the store's outbox.
//!
//! - [`Service`] is the live loop. Start reading there.
//! - [`RuleSetCache`] publishes rule sets and loads them by id, and [`RuleFileWatcher`] publishes a
//!   new one when a file is saved.
//! - [`BandPublisher`] draws the bands of `trade_match` rules.
//! - [`Upkeep`] prunes old rows, and [`clock`] mends them after the clock is set back.
//! - [`replay`] feeds a backtest from the log.

mod attempts;
mod bands;
mod cache;
pub mod clock;
mod commit;
mod error;
mod history;
mod reload;
mod service;
mod upkeep;

pub use attempts::FirstAttempt;
pub use bands::BandPublisher;
pub use cache::RuleSetCache;
pub use error::ServiceError;
pub use history::replay;
pub use reload::{RuleFileWatcher, RuleFiles};
pub use service::{RereadQueues, Service, catch_up};
pub use upkeep::Upkeep;
