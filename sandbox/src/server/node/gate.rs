//! What stands before the node's calls: its rate limits, its plan and its outages.

use std::time::Duration;

use axum::{
    Json,
    extract::State,
    http::{HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::rpc;
use crate::{
    Faults, World,
    limit::{Limit, Quota},
    world::Shared,
};

const WINDOW: Duration = Duration::from_secs(10);
const PUBLIC_TOTAL: usize = 100;

/// A call that is turned away.
struct Refusal {
    status: StatusCode,
    /// A gateway's error has none.
    error: Option<(i64, String)>,
    retry_after: Option<u64>,
}

impl Refusal {
    fn new(status: StatusCode, code: i64, message: impl Into<String>) -> Self {
        Self {
            status,
            error: Some((code, message.into())),
            retry_after: None,
        }
    }
}

enum Outcome {
    Answered(rpc::Answer),
    /// The call was let in, and the method gave an error.
    Failed(rpc::Error),
    Refused(Refusal),
}

pub(super) async fn answer(State(world): State<Shared>, Json(call): Json<Value>) -> Response {
    let method = call["method"].as_str().unwrap_or_default();
    if world.lock().faults.take_trap(method).is_some() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let (outcome, quota) = {
        let world = &mut *world.lock();
        let outcome = run(world, method, &call["params"]);
        (outcome, quota(world, method))
    };
    let id = call["id"].clone();
    // A snapshot is large, and must not hold up the market while it is written out.
    let response = tokio::task::spawn_blocking(move || respond(&id, outcome)).await;
    let mut response =
        response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response());
    if let Some(Quota { limit, remaining }) = quota {
        response
            .headers_mut()
            .insert("x-ratelimit-method-limit", limit.into());
        response
            .headers_mut()
            .insert("x-ratelimit-method-remaining", remaining.into());
    }
    response
}

fn run(world: &mut World, method: &str, params: &Value) -> Outcome {
    let target: Uri = format!("/solana/{method}").parse().unwrap_or_default();
    if let Err(refusal) = admit(world, method, params) {
        world.note_request(&target, refusal.status);
        return Outcome::Refused(refusal);
    }
    let result = rpc::result(world, method, params);
    world.note_request(&target, StatusCode::OK);
    match result {
        Ok(answer) => Outcome::Answered(answer),
        Err(error) => Outcome::Failed(error),
    }
}

fn respond(id: &Value, outcome: Outcome) -> Response {
    let failure = |code: i64, message: &str| {
        Json(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
    };
    match outcome {
        Outcome::Answered(answer) => {
            let mut reply = json!({"jsonrpc": "2.0", "id": id});
            reply["result"] = answer.into_json();
            Json(reply).into_response()
        }
        Outcome::Failed((code, message)) => failure(code, message).into_response(),
        Outcome::Refused(refusal) => {
            let Some((code, message)) = refusal.error else {
                return refusal.status.into_response();
            };
            let mut response = (refusal.status, failure(code, &message)).into_response();
            if let Some(wait) = refusal.retry_after {
                response
                    .headers_mut()
                    .insert(header::RETRY_AFTER, HeaderValue::from(wait));
            }
            response
        }
    }
}

fn admit(world: &mut World, method: &str, params: &Value) -> Result<(), Refusal> {
    check_outage(world, method)?;
    check_plan(&world.faults, method, params)?;
    spend_budget(world, method).map_err(|wait| Refusal {
        retry_after: Some(wait),
        ..Refusal::new(StatusCode::TOO_MANY_REQUESTS, 429, "Too many requests")
    })
}

fn check_outage(world: &mut World, method: &str) -> Result<(), Refusal> {
    let count = world.node_calls.entry(method.into()).or_default();
    *count += 1;
    let faults = &world.faults;
    let is_unlucky = faults
        .node_fails_every
        .is_some_and(|(failing, every)| failing == method && count.is_multiple_of(every));
    let status = if is_unlucky {
        Some(500)
    } else {
        faults.node_status
    };
    if let Some(status) = status.and_then(|status| StatusCode::from_u16(status).ok()) {
        return Err(Refusal {
            status,
            error: None,
            retry_after: None,
        });
    }
    Ok(())
}

fn check_plan(faults: &Faults, method: &str, params: &Value) -> Result<(), Refusal> {
    if faults.node_lacks == Some(method) {
        return Err(Refusal::new(StatusCode::OK, -32_601, "Method not found"));
    }
    if faults.node_needs_filter
        && method == "getProgramAccounts"
        && params[1]["filters"][0].is_null()
    {
        return Err(Refusal::new(
            StatusCode::OK,
            -32_602,
            "this program needs a dataSize or memcmp filter",
        ));
    }
    if method == "getMultipleAccounts"
        && let Some(most) = faults.node_most_keys
        && let Some(keys) = params[0].as_array()
        && keys.len() > most
    {
        let message =
            format!("getMultipleAccounts is limited to a {most} range, upgrade your plan");
        return Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            -32_615,
            message,
        ));
    }
    Ok(())
}

/// Counts the call against its method and then against all calls, or gives the seconds to wait.
fn spend_budget(world: &mut World, method: &str) -> Result<(), u64> {
    method_limit(world, method).admit()?;
    let total = world
        .options
        .node_calls_per_10s
        .map_or(PUBLIC_TOTAL, |calls| calls * 5 / 2);
    world
        .node_limits
        .entry(String::new())
        .or_insert_with(|| Limit::new(total, WINDOW))
        .admit()
}

fn method_limit<'a>(world: &'a mut World, method: &str) -> &'a mut Limit {
    let public = match method {
        "getTransaction" | "getSignaturesForAddress" | "getProgramAccounts" => 10,
        "getMultipleAccounts" => 50,
        _ => 40,
    };
    let most = match world.faults.node_limit {
        Some((limited, most)) if limited == method => most,
        _ => world.options.node_calls_per_10s.unwrap_or(public),
    };
    world
        .node_limits
        .entry(method.into())
        .or_insert_with(|| Limit::new(most, WINDOW))
}

fn quota(world: &mut World, method: &str) -> Option<Quota> {
    if world.faults.node_hides_limits {
        return None;
    }
    Some(method_limit(world, method).quota())
}
