//! Collector Crypt's public API, behind its CDN.

use std::{
    cmp::Reverse,
    collections::HashMap,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use crate::{
    Options, Shared, USD, World,
    limit::Limit,
    world::{Card, decimal},
};

const PARAMETERS: [&str; 9] = [
    "step",
    "page",
    "cursor",
    "orderBy",
    "search",
    "ownerAddress",
    "marketplaceSource",
    "listPriceMin",
    "listPriceMax",
];

pub(crate) struct Venue {
    cache: HashMap<Uri, (Instant, Value)>,
    cache_life: Duration,
    pages: Limit,
}

impl Venue {
    pub fn new(options: &Options) -> Self {
        Self {
            cache: HashMap::new(),
            cache_life: options.cache_life,
            pages: Limit::new(1, options.page_gap),
        }
    }
}

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/marketplace", get(marketplace))
        .route(
            "/cards/publicNft/{mint}",
            get(|world, target, mint| one_card(world, target, mint, false)),
        )
        .route(
            "/cards/publicNft/{mint}/market",
            get(|world, target, mint| one_card(world, target, mint, true)),
        )
}

fn failure(status: StatusCode, message: &str) -> Response {
    (
        status,
        Json(json!({"statusCode": status.as_u16(), "message": message})),
    )
        .into_response()
}

async fn marketplace(
    State(world): State<Shared>,
    target: Uri,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let world = &mut *world.lock();
    let response = refusal(world, &headers).unwrap_or_else(|| cached_page(world, &target, &query));
    world.note_request(&target, response.status());
    response
}

fn refusal(world: &mut World, headers: &HeaderMap) -> Option<Response> {
    if let Some(status) = world
        .faults
        .collectorcrypt_status
        .and_then(|status| StatusCode::from_u16(status).ok())
    {
        return Some(failure(status, "unavailable"));
    }
    if let Some(wait) = world.faults.collectorcrypt_throttle.take() {
        return Some(
            (
                StatusCode::TOO_MANY_REQUESTS,
                Json(json!({"statusCode": 429, "retryAfter": wait})),
            )
                .into_response(),
        );
    }
    let anonymous = headers
        .get(header::USER_AGENT)
        .is_none_or(|agent| agent.is_empty());
    (anonymous || world.collectorcrypt.pages.admit().is_err())
        .then(|| (StatusCode::FORBIDDEN, "Forbidden").into_response())
}

fn cached_page(world: &mut World, target: &Uri, query: &HashMap<String, String>) -> Response {
    let life = world.collectorcrypt.cache_life;
    world
        .collectorcrypt
        .cache
        .retain(|_, (made, _)| made.elapsed() < life);
    let (made, body) = match world
        .collectorcrypt
        .cache
        .get(target)
        .cloned()
        .or_else(|| Some((Instant::now(), page(world, query)?)))
    {
        Some(entry) => entry,
        None => {
            return failure(
                StatusCode::BAD_REQUEST,
                "a parameter is unknown or out of range",
            );
        }
    };
    world
        .collectorcrypt
        .cache
        .insert(target.clone(), (made, body.clone()));
    let cache_control = format!("public, s-maxage={}", life.as_secs());
    (
        [
            (header::CACHE_CONTROL, cache_control),
            (header::AGE, made.elapsed().as_secs().to_string()),
        ],
        Json(body),
    )
        .into_response()
}

fn page(world: &World, query: &HashMap<String, String>) -> Option<Value> {
    query
        .keys()
        .all(|key| PARAMETERS.contains(&key.as_str()))
        .then_some(())?;
    let step = query
        .get("step")
        .map_or(Some(100), |step| step.parse().ok())
        .filter(|step| (1..=1000).contains(step))?;
    let wanted = |card: &Card| {
        let listing = card.listing.as_ref();
        (listing.is_some() || !query.contains_key("listPriceMin"))
            && query
                .get("marketplaceSource")
                .is_none_or(|source| listing.is_some_and(|listing| listing.marketplace == source))
            && query
                .get("ownerAddress")
                .is_none_or(|owner| card.owner.to_string() == *owner)
    };
    let by_listing = !query.contains_key("orderBy");
    let listed_at = |card: &Card| {
        Reverse(
            card.listing
                .as_ref()
                .filter(|_| by_listing)
                .map_or(0, |listing| listing.updated_at.as_nanosecond()),
        )
    };
    let mut rows: Vec<_> = world
        .cards
        .iter()
        .filter(|(mint, card)| wanted(card) && !world.faults.uncatalogued.contains(mint))
        .map(|(mint, card)| ((listed_at(card), *mint), card))
        .collect();
    rows.sort_unstable_by_key(|(place, _)| *place);
    let start = match query.get("cursor") {
        None => 0,
        Some(cursor) => {
            let (at, mint) = cursor.split_once('_')?;
            let after = (Reverse(at.parse().ok()?), mint.parse().ok()?);
            rows.partition_point(|(place, _)| *place <= after)
        }
    };
    let end = rows.len().min(start + step);
    let last = rows[start..end]
        .last()
        .filter(|_| end < rows.len() && !world.faults.collectorcrypt_truncates);
    Some(json!({
        "filterNFtCard": rows[start..end].iter().map(|((_, mint), card)| row(*mint, card)).collect::<Vec<_>>(),
        "nextCursor": last.map(|((Reverse(at), mint), _)| format!("{at}_{mint}")),
        "findTotal": rows.len(), "total": world.cards.len(), "totalPages": rows.len().div_ceil(step),
    }))
}

fn row(
    mint: Pubkey,
    Card {
        spec,
        owner,
        listing,
        ..
    }: &Card,
) -> Value {
    let user = |wallet: &Pubkey| format!("user-{}", &wallet.to_string()[..8]);
    json!({
        "id": mint.to_string()[..12], "nftAddress": mint.to_string(), "blockchain": "Solana", "itemName": spec.name,
        "category": spec.franchise, "set": spec.set, "gradingCompany": spec.grader, "grade": spec.grade, "gradeNum": null,
        "insuredValue": spec.insured.map(decimal), "language": null, "frontImage": spec.image, "offers": [],
        "listedAt": listing.as_ref().map(|listing| listing.updated_at),
        "owner": {"id": user(owner), "name": null, "wallet": owner.to_string()},
        "listing": listing.as_ref().map(|listing| json!({
            "price": listing.price as f64 / USD as f64, "currency": listing.currency, "marketplace": listing.marketplace,
            "sellerId": user(&listing.seller), "createdAt": listing.created_at, "updatedAt": listing.updated_at,
        })),
    })
}

/// The card route has the catalogue's facts, and its `/market` the owner and the listing.
async fn one_card(
    State(world): State<Shared>,
    target: Uri,
    Path(mint): Path<String>,
    market: bool,
) -> Response {
    let mut world = world.lock();
    let response = match mint
        .parse()
        .ok()
        .filter(|mint| !world.faults.uncatalogued.contains(mint))
        .and_then(|mint| Some(row(mint, world.cards.get(&mint)?)))
    {
        Some(Value::Object(mut row)) => {
            row.retain(|key, _| {
                key == "nftAddress"
                    || market == ["listing", "owner", "listedAt", "offers"].contains(&key.as_str())
            });
            let age = if market { 0 } else { world.faults.card_age };
            ([(header::AGE, age)], Json(row)).into_response()
        }
        _ => failure(StatusCode::NOT_FOUND, "Card not found"),
    };
    world.note_request(&target, response.status());
    response
}
