//! The HTTP side: each service's routes, over the one shared world.

mod collectorcrypt;
mod grailswap;
mod node;

use axum::{Router, routing::get};

use crate::world::Shared;

pub(crate) fn routes(world: &Shared) -> Router {
    grailswap::routes(world)
        .merge(collectorcrypt::routes())
        .merge(node::routes())
        .route("/readyz", get("ok\n"))
        .with_state(world.clone())
}
