//! Talking over a network, whoever is on the other side.
//!
//! This crate knows no venue, no chat service and no table. It makes sure of three things for those
//! that do: a request is bounded in time and size, an error never shows a URL, and a failure is
//! retried by one policy.
//!
//! - [`http`] makes requests, and [`listener`] serves them. Start with [`http::send`].
//! - [`retry`] is the retry policy, and [`budget`] keeps inside the other side's rate limits.
//! - [`Secret`] and [`Endpoint`] hold what must not reach a log.

pub mod budget;
mod endpoint;
mod error;
pub mod http;
pub mod listener;
pub mod retry;
mod secret;
pub mod settings;
mod signing;
mod tasks;

pub use endpoint::{Endpoint, SocketUrl};
pub use error::{NetError, Result};
pub use secret::Secret;
pub use signing::SigningSecret;
pub use tasks::joined;
