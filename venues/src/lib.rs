//! The outside world: a client and a tolerant decoder for each venue, and what they share.

pub mod budget;
pub mod collectorcrypt;
mod error;
pub mod grailswap;
pub mod http;
mod loose;
pub mod retry;
mod secret;
pub mod settings;
pub mod solana;

pub use error::{PayloadError, Result, VenueError};
pub use secret::{Endpoint, Secret, SigningSecret, SocketUrl};
