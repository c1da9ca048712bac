//! The pure parts of the rules: files, the matcher and the engine.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod conditions;
mod driver;
mod files;
mod listings;
mod matcher;
mod sources;
