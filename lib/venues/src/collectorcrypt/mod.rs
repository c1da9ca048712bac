//! Collector Crypt's public HTTP API.

mod client;
mod rows;
mod settings;

pub use client::{CollectorCrypt, Page, Scope};
pub use rows::{PageBody, Row, decode_row};
pub use settings::Settings;
