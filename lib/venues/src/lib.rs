//! The outside services: a client and a tolerant decoder for each, in a folder of its own.
//!
//! A venue turns what its service sends into the types of `market`. It keeps no state beyond its
//! request budgets, reaches no table, and decides nothing. Outside payloads are read tolerantly: an
//! unknown field is ignored, and an optional one of the wrong shape counts as missing.
//!
//! - [`solana`]: a node's calls and subscriptions, and the marketplace program's layouts.
//! - [`collectorcrypt`]: the public API, with each card's facts. It is the smallest: start here.
//! - [`grailswap`]: the feeds, the webhooks, and the building and relaying of trades.

pub mod collectorcrypt;
mod error;
pub mod grailswap;
mod loose;
pub mod solana;

pub use error::{PayloadError, Result, VenueError};
