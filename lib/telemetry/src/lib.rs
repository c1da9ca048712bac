//! Metrics and source health, shared by every stage of one process.
//!
//! This crate only records. It serves nothing, stores nothing, and never takes a label from outside
//! text.
//!
//! - [`METRICS`] holds every metric, and [`render`] writes them for Prometheus. To add one, start
//!   in `metrics.rs`.
//! - [`Health`] knows whether each source and each part of our own is working. A worker reports
//!   through its [`SourceHealth`].

mod health;
mod metrics;

pub use health::{Health, Part, SourceHealth, SourceState, SourceStatus, Statuses};
pub use metrics::{METRICS, Metrics, discarded, render};
