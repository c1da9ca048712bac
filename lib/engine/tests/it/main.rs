//! The pure parts of the rules: files, the matcher and the engine.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod agreement;
mod bids;
mod conditions;
mod driver;
mod files;
mod listings;
mod live;
mod matcher;
mod proposals;
mod rule_changes;
mod sources;
mod watchlists;
mod when;
