//! GrailSwap's agent API: the key, its budget, and the event feed.

use std::collections::{HashMap, VecDeque};

use axum::{
    Json, Router,
    extract::{OriginalUri, Query, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use crate::{API_KEY, Options, Shared, Trap, keys, limit::Limit, swaps, trading, webhooks};

const MARKET_TYPES: [&str; 4] = [
    "market.listing.created",
    "market.listing.price_changed",
    REMOVED,
    "price.alert",
];
const REMOVED: &str = "market.listing.removed";
const POSITIONS_PER_CALL: usize = 500;

pub(crate) struct Venue {
    feed: VecDeque<Value>,
    /// The position of the oldest event that is kept.
    first: usize,
    retention: usize,
    reads: Limit,
    writes: Limit,
    pub public_reads: Limit,
    pub proposals: Vec<(std::time::Instant, Value)>,
    pub webhooks: webhooks::Webhooks,
}

impl Venue {
    pub fn new(options: &Options) -> Self {
        let (retention, reads) = (
            options.feed_retention,
            Limit::per_minute(options.grailswap_reads),
        );
        Self {
            feed: VecDeque::new(),
            first: 0,
            writes: Limit::per_minute(options.grailswap_reads),
            retention,
            reads,
            public_reads: Limit::per_minute(60),
            proposals: Vec::new(),
            webhooks: webhooks::Webhooks::default(),
        }
    }

    pub fn publish(&mut self, mut event: Value) {
        event["id"] = json!(format!(
            "00000000-0000-4000-8000-{:012}",
            self.first + self.feed.len()
        ));
        self.webhooks.fan_out(&event);
        self.feed.push_back(event);
        if self.feed.len() > self.retention {
            self.feed.pop_front();
            self.first += 1;
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ApiError(pub StatusCode, pub &'static str);

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(status, code) = self;
        let retryable = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        (status, Json(json!({"error": {"code": code, "message": code.replace('_', " "), "retryable": retryable}})))
            .into_response()
    }
}

pub(crate) const INVALID_INPUT: ApiError = ApiError(StatusCode::BAD_REQUEST, "invalid_input");

pub(crate) fn routes(world: &Shared) -> Router<Shared> {
    let api = Router::new()
        .route("/events", get(events))
        .route("/proposals", get(swaps::inbox))
        .merge(webhooks::routes())
        .merge(trading::routes())
        .merge(keys::routes());
    Router::new().route("/api/mcp", post(swaps::mcp)).nest(
        "/api/agent/v1",
        api.layer(middleware::from_fn_with_state(world.clone(), admit))
            .merge(keys::open_routes()),
    )
}

async fn admit(
    State(world): State<Shared>,
    OriginalUri(target): OriginalUri,
    request: Request,
    next: Next,
) -> Response {
    let refusal = {
        let mut world = world.lock();
        if let Some(status) = world
            .faults
            .grailswap_status
            .and_then(|status| StatusCode::from_u16(status).ok())
        {
            let code = if status == StatusCode::FORBIDDEN {
                "agent_api_disabled"
            } else {
                "unavailable"
            };
            Some(ApiError(status, code).into_response())
        } else if request
            .headers()
            .get(header::AUTHORIZATION)
            .is_none_or(|key| *key != *format!("Bearer {API_KEY}"))
        {
            Some(ApiError(StatusCode::UNAUTHORIZED, "unauthorized").into_response())
        } else {
            let is_write = ["/market/", "/submit", "/sign-ready"]
                .iter()
                .any(|part| target.path().contains(part));
            let world = &mut *world;
            let limit = if is_write {
                &mut world.grailswap.writes
            } else {
                &mut world.grailswap.reads
            };
            let wait = world
                .faults
                .grailswap_throttle
                .take()
                .or_else(|| limit.admit().err());
            wait.map(|wait| {
                (
                    [(header::RETRY_AFTER, wait)],
                    ApiError(StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
                )
                    .into_response()
            })
        }
    };
    let trap = world
        .lock()
        .faults
        .trap
        .filter(|trap| target.path().contains(trap.on));
    let mut response = match refusal {
        Some(refusal) => refusal,
        None if trap.is_some_and(|trap| !trap.after) => StatusCode::BAD_GATEWAY.into_response(),
        None => next.run(request).await,
    };
    let sprung = trap.and_then(|_| world.lock().spring_trap(target.path()));
    if let Some(Trap { hangs, .. }) = sprung {
        tokio::time::sleep(std::time::Duration::from_secs(if hangs { 60 } else { 0 })).await;
        response = StatusCode::BAD_GATEWAY.into_response();
    }
    world.lock().note_request(&target, response.status());
    response
}

async fn events(
    State(world): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Json<Value>, ApiError> {
    let limit = query
        .get("limit")
        .map_or(Some(25), |limit| limit.parse().ok())
        .filter(|limit| (1..=100).contains(limit));
    let limit: usize = limit.ok_or(INVALID_INPUT)?;
    let types = query
        .get("types")
        .into_iter()
        .flat_map(|types| types.split(','))
        .map(String::from)
        .collect();
    let filters = query
        .get("filters")
        .map(|json| serde_json::from_str(json))
        .transpose()
        .map_err(|_| INVALID_INPUT)?;
    let selection = Selection::new(types, filters)?;

    let venue = &world.lock().grailswap;
    let end = venue.first + venue.feed.len();
    // The market starts from now, and a wallet's history from its beginning.
    let start = if selection
        .types
        .iter()
        .any(|kind| MARKET_TYPES.contains(&kind.as_str()))
    {
        end
    } else {
        0
    };
    let since = query.get("since").map_or(Some(start), |cursor| {
        cursor.strip_prefix("v2.")?.parse().ok()
    });
    let since = since
        .filter(|since| *since <= end)
        .ok_or(ApiError(StatusCode::BAD_REQUEST, "invalid_cursor"))?;
    // A cursor from before the retention skips ahead, and nothing says so.
    let (mut position, mut page) = (since.max(venue.first), Vec::new());
    for event in venue
        .feed
        .iter()
        .skip(position - venue.first)
        .take(POSITIONS_PER_CALL)
    {
        if page.len() == limit {
            break;
        }
        position += 1;
        page.extend(selection.view(event));
    }
    Ok(Json(
        json!({"events": page, "next_cursor": format!("v2.{position}"), "next_step": null}),
    ))
}

/// The types and filters of a poll or a webhook.
#[derive(Clone)]
pub(crate) struct Selection {
    pub types: Vec<String>,
    pub filters: Option<Value>,
}

impl Selection {
    pub fn new(types: Vec<String>, filters: Option<Value>) -> Result<Self, ApiError> {
        let market_only = types
            .iter()
            .all(|kind| MARKET_TYPES.contains(&kind.as_str()));
        let lacks_filters = filters.is_none() && types.iter().any(|kind| kind == "price.alert");
        if lacks_filters || (filters.is_some() && !market_only) {
            Err(INVALID_INPUT)
        } else {
            Ok(Self { types, filters })
        }
    }

    /// The event as this selection receives it, if it does.
    pub fn view(&self, event: &Value) -> Option<Value> {
        let kind = event["type"].as_str().unwrap_or_default();
        let selected = self.types.iter().any(|wanted| wanted == kind);
        let Some(filters) = &self.filters else {
            return selected.then(|| event.clone());
        };
        let mut event = Some(event)
            .filter(|event| passes(filters, &event["data"]))?
            .clone();
        if kind == REMOVED {
            return selected.then_some(event);
        }
        (event["data"]["listing_event_type"], event["type"]) = (json!(kind), json!("price.alert"));
        Some(event)
    }
}

fn passes(filters: &Value, data: &Value) -> bool {
    let number = |key: &str| {
        data[key]
            .as_str()?
            .split([' ', '-'])
            .find_map(|word| word.parse::<f64>().ok())
    };
    let text = |value: &Value| value.as_str().map(str::to_lowercase);
    let price = number("price_usdc").or_else(|| number("previous_price_usdc"));
    let holds = |key: &str, wanted: &Value| {
        Some(match key {
            "max_price_usdc" => price? <= wanted.as_f64()?,
            "max_price_to_insured_pct" => {
                price? * 100.0 <= wanted.as_f64()? * number("insured_value_usdc")?
            }
            "min_grade" => number("grade")? >= wanted.as_f64()?,
            "name_contains" => text(&data["name"])?.contains(&text(wanted)?),
            _ => text(&data[key])? == text(wanted)?,
        })
    };
    filters
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, wanted)| holds(key, wanted) == Some(true))
}
