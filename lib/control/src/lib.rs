//! Each thing that a user can ask or do, written once.
//!
//! The command line, the HTTP API, MCP and the chat buttons all call this crate, so they cannot
//! disagree. It prints nothing and knows no route or token. Nor does it judge for itself: `engine`
//! says whether a rule matches, and `trader` whether a trade would pass.
//!
//! - [`Setup`] is the part of the configuration that the work needs.
//! - [`Control`] works on an installation's store. Its methods are in [`operations`], each beside
//!   its input and its reply. Start reading at [`operations::cards`].
//! - [`scan`], [`search`], [`identify`], [`explain`], [`backtest`], [`export`] and [`doctor`] do
//!   the work of the commands with those names. [`snapshot`] reads the market for them when no
//!   pipeline runs.
//! - [`words`] says what was made of a collector's words, and [`fits`] how many cards fit a rule.

pub mod backtest;
mod backtest_runs;
mod book_cache;
mod control;
pub mod doctor;
mod error;
pub mod explain;
pub mod export;
pub mod fits;
pub mod identify;
pub mod import;
pub mod operations;
pub mod scan;
pub mod search;
mod setup;
pub mod snapshot;
pub mod views;
pub mod words;

pub use control::Control;
pub use error::{ControlError, ErrorCode, Result};
pub use setup::Setup;
pub use trader::{Mode, TradeRequest};
