//! Metrics and source health, shared by every stage of one process.

mod health;
mod metrics;

pub use health::{Health, Part, SourceHealth, SourceState, SourceStatus, Statuses};
pub use metrics::{METRICS, Metrics, discarded, render};
