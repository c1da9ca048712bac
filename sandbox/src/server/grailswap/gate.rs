//! What stands before the routes that need the key: outages, the key, its budgets, and traps.

use std::time::Duration;

use axum::{
    extract::{OriginalUri, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{API_KEY, World, grailswap::ApiError, world::Shared};

/// Longer than any client waits.
const HANG: Duration = Duration::from_secs(60);

pub(super) async fn admit(
    State(world): State<Shared>,
    OriginalUri(target): OriginalUri,
    request: Request,
    next: Next,
) -> Response {
    let path = target.path();
    let refusal = refusal(&mut world.lock(), path, request.headers());
    let trap = world
        .lock()
        .faults
        .trap
        .filter(|trap| path.contains(trap.on));
    let loses_request = trap.is_some_and(|trap| !trap.after);
    let mut response = match refusal {
        Some(refusal) => refusal,
        None if loses_request => StatusCode::BAD_GATEWAY.into_response(),
        None => next.run(request).await,
    };
    if trap.is_some() {
        // Another request may have taken it in the meantime.
        let taken = world.lock().faults.take_trap(path);
        if let Some(trap) = taken {
            if trap.hangs {
                tokio::time::sleep(HANG).await;
            }
            response = StatusCode::BAD_GATEWAY.into_response();
        }
    }
    world.lock().note_request(&target, response.status());
    response
}

fn refusal(world: &mut World, path: &str, headers: &HeaderMap) -> Option<Response> {
    if let Some(status) = world.faults.grailswap_status
        && let Ok(status) = StatusCode::from_u16(status)
    {
        let code = if status == StatusCode::FORBIDDEN {
            "agent_api_disabled"
        } else {
            "unavailable"
        };
        return Some(ApiError(status, code).into_response());
    }
    let has_key = headers
        .get(header::AUTHORIZATION)
        .is_some_and(|key| *key == *format!("Bearer {API_KEY}"));
    if !has_key {
        return Some(ApiError(StatusCode::UNAUTHORIZED, "unauthorized").into_response());
    }
    if let Err(wait) = spend_budget(world, path) {
        let error = ApiError(StatusCode::TOO_MANY_REQUESTS, "rate_limited");
        return Some(([(header::RETRY_AFTER, wait)], error).into_response());
    }
    None
}

/// Counts the request, or gives the seconds to wait.
fn spend_budget(world: &mut World, path: &str) -> Result<(), u64> {
    if let Some(wait) = world.faults.grailswap_throttle.take() {
        return Err(wait);
    }
    let is_write = ["/market/", "/submit", "/sign-ready"]
        .iter()
        .any(|part| path.contains(part));
    if is_write {
        world.grailswap.writes.admit()
    } else {
        world.grailswap.reads.admit()
    }
}
