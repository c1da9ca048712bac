//! The store's tables, on SQLite. `tests/it/contracts.rs` at the top of the project has what must
//! hold on Postgres too.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod claims;
mod cursors;
mod deliveries;
mod fixture;
mod rules;
mod silences;
mod trading;
