//! Polling the event feed.

use std::collections::HashMap;

use axum::{
    Json,
    extract::{Query, State},
    http::StatusCode,
};
use serde_json::{Value, json};

use crate::{
    grailswap::{ApiError, INVALID_INPUT, Selection},
    world::Shared,
};

const POSITIONS_PER_CALL: usize = 500;
const INVALID_CURSOR: ApiError = ApiError(StatusCode::BAD_REQUEST, "invalid_cursor");

pub(super) async fn poll(
    State(world): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Json<Value>, ApiError> {
    let limit: usize = match query.get("limit") {
        Some(limit) => limit.parse().map_err(|_| INVALID_INPUT)?,
        None => 25,
    };
    if !(1..=100).contains(&limit) {
        return Err(INVALID_INPUT);
    }
    let selection = read_selection(&query)?;

    let venue = &world.lock().grailswap;
    let since = match query.get("since") {
        Some(cursor) => read_cursor(cursor).ok_or(INVALID_CURSOR)?,
        // The market starts from now, and a wallet's history from its beginning.
        None if selection.includes_market() => venue.end(),
        None => 0,
    };
    if since > venue.end() {
        return Err(INVALID_CURSOR);
    }

    // A cursor from before the retention skips ahead, and nothing says so.
    let mut position = since.max(venue.first);
    let unread = venue.feed.iter().skip(position - venue.first);
    let mut page = Vec::new();
    for event in unread.take(POSITIONS_PER_CALL) {
        if page.len() == limit {
            break;
        }
        position += 1;
        if let Some(event) = selection.view(event) {
            page.push(event);
        }
    }
    let reply = json!({"events": page, "next_cursor": format!("v2.{position}"), "next_step": null});
    Ok(Json(reply))
}

fn read_selection(query: &HashMap<String, String>) -> Result<Selection, ApiError> {
    let types = match query.get("types") {
        Some(types) => types.split(',').map(String::from).collect(),
        None => Vec::new(),
    };
    let filters = match query.get("filters") {
        Some(text) => Some(serde_json::from_str(text).map_err(|_| INVALID_INPUT)?),
        None => None,
    };
    Selection::new(types, filters)
}

fn read_cursor(cursor: &str) -> Option<usize> {
    cursor.strip_prefix("v2.")?.parse().ok()
}
