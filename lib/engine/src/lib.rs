//! The rule language, and the engine that decides what is worth an alert.
//!
//! The engine is pure. It reads no clock, has no runtime and reaches no database: all that it rests
//! on arrives as an event, so the same events always give the same alerts. Only [`file`] reads
//! anything, and only the files that it is given.
//!
//! - [`Rule`] is one `[[rule]]` table, and a [`RuleSet`] indexes many of them. A new key goes in
//!   `rule/keys.rs`.
//! - [`Situation`] answers whether a rule matches a card. It is the only thing that does.
//! - [`Engine::step`] folds one event into the book and raises the alerts. Start reading there.
//! - [`OfflineRun`] drives engines for the commands, and [`Backtest`] keeps score on top of it. The
//!   `rules` crate drives them live.

mod backtest;
mod bands;
mod builder;
mod card_values;
mod census;
mod expression;
pub mod file;
mod index;
mod literals;
mod matching;
mod offline;
mod rule;
mod set;
mod situation;
mod step;
mod subject;
mod values;
mod verdict;
pub mod watchlist;

pub use backtest::{Backtest, BacktestOptions, MAX_CARDS, RuleStats};
pub use bands::{MAX_TARGETS, band_changes, draw_bands, listed_closeness, value_gap};
pub use builder::{RuleSetBuilder, RuleTables, WrittenRules};
pub use census::CardCensus;
pub use offline::OfflineRun;
pub use rule::{Finding, Rule};
pub use set::{RuleSet, StoredRules};
pub use situation::Situation;
pub use step::{DELIST_HOLD, Engine, Input, Output};
pub use subject::Subject;
pub use verdict::Verdict;

/// The rules that apply when the user has written none, as a rule file.
pub const STARTER_RULES: &str = include_str!("../starter.toml");
