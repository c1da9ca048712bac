//! From an alert to a confirmed trade. Everything here fails closed.
//!
//! The [`TradeService`] opens trades and takes people's decisions, in any process. One [`Trader`]
//! at a time moves them on, writing each state before it acts on it.

pub mod advice;
mod caps;
mod chain;
mod execution;
mod guards;
mod halt;
mod ledger;
mod recovery;
mod runner;
mod service;
mod settings;

pub use caps::Caps;
pub use guards::Assessment;
pub use halt::Halt;
pub use ledger::{Position, Totals, positions};
pub use runner::{GrailSwapRoute, Trader};
pub use service::{TradeError, TradeRequest, TradeService};
pub use settings::{Mode, Settings};
