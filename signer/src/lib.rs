//! The one process that holds the wallet's key.
//!
//! Whatever its caller says, it signs only a transaction that its own [`Mandate`] allows, that
//! [`inspect()`] finds to be exactly the stated intent, and that a simulation on its own node shows
//! to move nothing else. It reaches no database, builds no transaction and sends none.
//!
//! Start with `decision.rs`, which has the checks in their order. A request passes through:
//!
//! 1. `client`, `protocol` and `server`: the two sockets, and who may use them.
//! 2. `wire`, `inspect` and `roles`: the static checks on the bytes.
//! 3. `cards`, `mandate` and `approvals`: what the wallet's owner allows.
//! 4. `simulate` and `inner`: what the transaction would do.
//! 5. `wallet` and `journal`: the signature, released once the audit log has it.
//!
//! `service` holds the state, and answers the requests that sign nothing.

mod approvals;
mod cards;
mod client;
mod decision;
mod error;
mod inner;
mod inspect;
mod journal;
mod limits;
mod mandate;
mod protocol;
mod refusal;
mod replay;
mod roles;
mod server;
mod service;
mod simulate;
mod wallet;
mod wire;

pub use client::Client;
pub use error::SignerError;
pub use inspect::{COMPANION_PROGRAMS, Inspected, inspect};
pub use journal::verify_journal;
pub use limits::Limits;
pub use mandate::Mandate;
pub use protocol::{Signed, Status};
pub use refusal::{Refusal, RefusalKind};
pub use replay::replay;
pub use server::Sockets;
pub use service::{MandateSource, Signer};
pub use wallet::Wallet;
pub use wire::{Tables, parse};
