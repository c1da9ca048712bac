//! From an alert to a confirmed trade. Everything here fails closed.
//!
//! This crate holds no key: the signer does, and checks everything again for itself. It knows the
//! other stages only through the store, where it finds its queue, the rules and the book.
//!
//! - [`TradeService`] opens trades and takes people's decisions, in any process. [`take_matches`]
//!   opens one for each alert of a rule with an `action`.
//! - `guards.rs` says whether a trade would pass. It is pure, and the only place that does.
//! - One [`Trader`] at a time moves trades on, writing each state before it acts on it. Start
//!   reading at `steps/mod.rs`, which leads to a file for each step: guards, build, sign, submit
//!   and recover.
//! - [`advice`] says what each of GrailSwap's errors calls for, and [`positions`] adds up the
//!   trades that were made.

pub mod advice;
mod caps;
mod chain;
mod error;
mod facts;
mod guards;
mod ledger;
mod matches;
mod opening;
mod route;
mod runner;
mod service;
mod settings;
mod step;
mod steps;
#[cfg(test)]
mod testing;
mod watch;

pub use caps::Caps;
pub use error::TradeError;
pub use guards::Assessment;
pub use ledger::{Position, Totals, positions};
pub use matches::take_matches;
pub use route::GrailSwapRoute;
pub use runner::Trader;
pub use service::{TradeRequest, TradeService};
pub use settings::{Mode, Settings};
