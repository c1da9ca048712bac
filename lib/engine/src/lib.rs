//! Decides what is worth an alert.

mod backtest;
mod bands;
mod builder;
mod conditions;
mod expression;
pub mod file;
mod index;
mod rule;
mod set;
mod step;
mod subject;
mod values;
mod verdict;
pub mod watchlist;

pub use backtest::{Backtest, BacktestOptions, MAX_CARDS, RuleStats};
pub use bands::{Bands, MAX_TARGETS};
pub use builder::RuleSetBuilder;
pub use conditions::Finding;
pub use rule::Rule;
pub use set::RuleSet;
pub use step::{DELIST_HOLD, Engine, Input, Output, crossing};
pub use subject::Subject;
pub use verdict::Verdict;

/// The rules that apply when the user has written none, as a rule file.
pub const STARTER_RULES: &str = include_str!("../starter.toml");
