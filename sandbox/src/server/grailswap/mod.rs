//! GrailSwap's agent API, and its public MCP endpoint.

mod builds;
mod events;
mod gate;
mod keys;
mod swaps;
mod trading;
mod webhooks;

use axum::{
    Router, middleware,
    routing::{get, post},
};

use crate::world::Shared;

pub(super) fn routes(world: &Shared) -> Router<Shared> {
    let needs_key = Router::new()
        .route("/events", get(events::poll))
        .route("/proposals", get(swaps::inbox))
        .merge(webhooks::routes())
        .merge(trading::routes())
        .merge(keys::routes())
        .layer(middleware::from_fn_with_state(world.clone(), gate::admit));
    Router::new()
        .route("/api/mcp", post(swaps::mcp))
        .nest("/api/agent/v1", needs_key.merge(keys::open_routes()))
}
