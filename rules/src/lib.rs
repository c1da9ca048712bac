//! Decides what is worth an alert.
//!
//! [`file`] reads [`Rule`]s, a [`RuleSet`] indexes them, and the [`Engine`] applies them to the book. All of that is
//! pure, and live runs, scans and backtests share it. [`Service`] connects engines to the bus and the store.

mod band_keeper;
mod bands;
mod collector;
mod conditions;
mod effects;
mod engine;
mod expression;
pub mod file;
mod index;
mod library;
mod rule;
mod service;
mod set;
mod study;
mod subject;
mod values;
mod verdict;
pub mod watchlist;

pub use band_keeper::BandKeeper;
pub use bands::Bands;
pub use collector::Collector;
pub use conditions::Finding;
pub use engine::{Context, DELIST_HOLD, Engine, Input, Output, crossing};
pub use library::Library;
pub use rule::Rule;
pub use service::{Service, ServiceError};
pub use set::RuleSet;
pub use study::{MAX_CARDS, Study, Tally, Terms};
pub use subject::Subject;
pub use verdict::Verdict;

/// The rules that apply when the user has written none, as a rule file.
pub const STARTER_RULES: &str = include_str!("../starter.toml");
