//! A Solana node: its ledger, its JSON-RPC calls and its subscriptions.

pub(crate) mod builder;
mod gate;
mod ledger;
mod machine;
mod natives;
pub(crate) mod program;
mod rpc;
mod socket;

use axum::{Router, routing::post};
pub(crate) use ledger::{Account, Call, Ledger};
pub(crate) use machine::Machine;
pub use natives::Mischief;

use crate::Shared;

pub(crate) fn routes() -> Router<Shared> {
    Router::new().route("/solana", post(gate::answer).get(socket::accept))
}
