//! A Solana node: its JSON-RPC calls and its subscriptions.

mod gate;
mod rpc;
mod socket;

use axum::{Router, routing::post};

use crate::world::Shared;

pub(super) fn routes() -> Router<Shared> {
    Router::new().route("/solana", post(gate::answer).get(socket::accept))
}
