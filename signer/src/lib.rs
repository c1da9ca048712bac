//! The one process that holds the wallet's key.
//!
//! Whatever its caller says, it signs only a transaction that its own [`Mandate`] allows, that
//! [`inspect`] finds to be exactly the stated intent, and that a simulation on its own node shows
//! to move nothing else.

mod cards;
mod inner;
mod inspect;
mod journal;
mod layouts;
mod mandate;
mod protocol;
mod replay;
mod server;
mod simulate;
mod wallet;
mod wire;

pub use inspect::{COMPANION_PROGRAMS, Inspected, Limits, inspect};
pub use journal::verify_journal;
pub use mandate::Mandate;
pub use protocol::{Client, Refusal, RefusalKind, Signed, Status};
pub use replay::replay;
pub use server::{MandateSource, Signer, Sockets};
pub use wallet::Wallet;
pub use wire::{Tables, parse};

#[derive(Debug, thiserror::Error)]
pub enum SignerError {
    #[error("{path}: {cause}")]
    File { path: String, cause: String },
    #[error("the challenge is not signed: {0}")]
    Challenge(&'static str),
}

impl SignerError {
    fn file(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self::File {
            path: path.display().to_string(),
            cause: cause.to_string(),
        }
    }
}
