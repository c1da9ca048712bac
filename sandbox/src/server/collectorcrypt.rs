//! Collector Crypt's public API, behind its CDN.

use std::{cmp::Reverse, collections::HashMap, time::Instant};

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
    Population, USD, World,
    cdn::CachedPage,
    world::{Card, Shared, decimal},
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

const MARKET_KEYS: [&str; 4] = ["listing", "owner", "listedAt", "offers"];

/// The two routes about one card.
#[derive(Clone, Copy)]
enum CardPart {
    /// The catalogue's facts.
    Facts,
    /// The owner and the listing.
    Market,
}

/// A card's place in the order of the pages. A cursor names one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    listed_at: Reverse<i128>,
    mint: Pubkey,
}

impl Place {
    fn from_cursor(cursor: &str) -> Option<Self> {
        let (listed_at, mint) = cursor.split_once('_')?;
        Some(Self {
            listed_at: Reverse(listed_at.parse().ok()?),
            mint: mint.parse().ok()?,
        })
    }

    fn cursor(self) -> String {
        format!("{}_{}", self.listed_at.0, self.mint)
    }
}

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/marketplace", get(marketplace))
        .route(
            "/cards/publicNft/{mint}",
            get(|world, target, mint| one_card(world, target, mint, CardPart::Facts)),
        )
        .route(
            "/cards/publicNft/{mint}/market",
            get(|world, target, mint| one_card(world, target, mint, CardPart::Market)),
        )
}

fn failure(status: StatusCode, message: &str) -> Response {
    let body = json!({"statusCode": status.as_u16(), "message": message});
    (status, Json(body)).into_response()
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
    if let Some(status) = world.faults.collectorcrypt_status
        && let Ok(status) = StatusCode::from_u16(status)
    {
        return Some(failure(status, "unavailable"));
    }
    if let Some(wait) = world.faults.collectorcrypt_throttle.take() {
        let body = json!({"statusCode": 429, "retryAfter": wait});
        return Some((StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response());
    }
    let is_anonymous = headers
        .get(header::USER_AGENT)
        .is_none_or(|agent| agent.is_empty());
    if is_anonymous || world.cdn.pages.admit().is_err() {
        return Some((StatusCode::FORBIDDEN, "Forbidden").into_response());
    }
    None
}

fn cached_page(world: &mut World, target: &Uri, query: &HashMap<String, String>) -> Response {
    let life = world.cdn.cache_life;
    world
        .cdn
        .cache
        .retain(|_, cached| cached.made.elapsed() < life);
    if !world.cdn.cache.contains_key(target) {
        let made = Instant::now();
        let Some(body) = page(world, query) else {
            return failure(
                StatusCode::BAD_REQUEST,
                "a parameter is unknown or out of range",
            );
        };
        world
            .cdn
            .cache
            .insert(target.clone(), CachedPage { made, body });
    }
    let CachedPage { made, body } = world.cdn.cache[target].clone();
    let cache_control = format!("public, s-maxage={}", life.as_secs());
    let age = made.elapsed().as_secs().to_string();
    let headers = [(header::CACHE_CONTROL, cache_control), (header::AGE, age)];
    (headers, Json(body)).into_response()
}

fn page(world: &World, query: &HashMap<String, String>) -> Option<Value> {
    if query.keys().any(|key| !PARAMETERS.contains(&key.as_str())) {
        return None;
    }
    let step: usize = match query.get("step") {
        Some(step) => step.parse().ok()?,
        None => 100,
    };
    if !(1..=1000).contains(&step) {
        return None;
    }

    let found = search(world, query);
    let start = match query.get("cursor") {
        None => 0,
        Some(cursor) => {
            let after = Place::from_cursor(cursor)?;
            found.partition_point(|(place, _)| *place <= after)
        }
    };
    let end = found.len().min(start + step);
    let shown = &found[start..end];
    let rows: Vec<_> = shown
        .iter()
        .map(|(place, card)| row(place.mint, card))
        .collect();
    let has_more = end < found.len() && !world.faults.collectorcrypt_truncates;
    let next_cursor = if has_more {
        shown.last().map(|(place, _)| place.cursor())
    } else {
        None
    };
    Some(json!({
        "filterNFtCard": rows,
        "nextCursor": next_cursor,
        "findTotal": found.len(),
        "total": world.cards.len(),
        "totalPages": found.len().div_ceil(step),
    }))
}

/// The newest listing comes first, unless the query asks for another order.
fn search<'a>(world: &'a World, query: &HashMap<String, String>) -> Vec<(Place, &'a Card)> {
    let by_listing = !query.contains_key("orderBy");
    let mut found = Vec::new();
    for (&mint, card) in &world.cards {
        if !is_wanted(card, query) || world.faults.uncatalogued.contains(&mint) {
            continue;
        }
        let listed_at = match &card.listing {
            Some(listing) if by_listing => Reverse(listing.updated_at.as_nanosecond()),
            _ => Reverse(0),
        };
        found.push((Place { listed_at, mint }, card));
    }
    found.sort_unstable_by_key(|(place, _)| *place);
    found
}

fn is_wanted(card: &Card, query: &HashMap<String, String>) -> bool {
    let listing = card.listing.as_ref();
    if listing.is_none() && query.contains_key("listPriceMin") {
        return false;
    }
    if let Some(source) = query.get("marketplaceSource")
        && listing.is_none_or(|listing| listing.marketplace != source.as_str())
    {
        return false;
    }
    query
        .get("ownerAddress")
        .is_none_or(|owner| card.owner.to_string() == *owner)
}

fn row(mint: Pubkey, card: &Card) -> Value {
    let spec = &card.spec;
    let user = |wallet: Pubkey| format!("user-{}", &wallet.to_string()[..8]);
    let listing = card.listing.as_ref().map(|listing| {
        json!({
            "price": listing.price as f64 / USD as f64,
            "currency": listing.currency,
            "marketplace": listing.marketplace,
            "sellerId": user(listing.seller),
            "createdAt": listing.created_at,
            "updatedAt": listing.updated_at,
        })
    });
    json!({
        "id": mint.to_string()[..12],
        "nftAddress": mint.to_string(),
        "blockchain": "Solana",
        "itemName": spec.name,
        "category": spec.franchise,
        "set": spec.stated_set(),
        "year": spec.year,
        "serial": spec.number,
        "autographed": spec.is_autographed,
        "gradingID": spec.certificate,
        "vault": spec.vault,
        "gradingCompany": spec.grader,
        "grade": spec.grade,
        "gradeNum": null,
        "insuredValue": spec.insured.map(decimal),
        "language": null,
        "frontImage": spec.image,
        "offers": [],
        "listedAt": card.listing.as_ref().map(|listing| listing.updated_at),
        "owner": {"id": user(card.owner), "name": null, "wallet": card.owner.to_string()},
        "listing": listing,
    })
}

fn population(counts: Population) -> Value {
    json!({
        "gradePopulation": counts.same_grade,
        "populationHigher": counts.higher,
        "totalPopulation": counts.total,
    })
}

async fn one_card(
    State(world): State<Shared>,
    target: Uri,
    Path(mint): Path<String>,
    part: CardPart,
) -> Response {
    let mut world = world.lock();
    let response = card_part(&world, &mint, part)
        .unwrap_or_else(|| failure(StatusCode::NOT_FOUND, "Card not found"));
    world.note_request(&target, response.status());
    response
}

fn card_part(world: &World, mint: &str, part: CardPart) -> Option<Response> {
    let mint: Pubkey = mint.parse().ok()?;
    if world.faults.uncatalogued.contains(&mint) {
        return None;
    }
    let card = world.cards.get(&mint)?;
    let mut row = row(mint, card);
    let fields = row.as_object_mut()?;
    let age = match part {
        CardPart::Facts => {
            fields.retain(|key, _| !MARKET_KEYS.contains(&key.as_str()));
            fields.insert("parallel".into(), json!(card.spec.parallel));
            let counts = card.spec.population.map(population);
            fields.insert("population".into(), json!(counts));
            world.faults.card_age
        }
        CardPart::Market => {
            fields.retain(|key, _| key == "nftAddress" || MARKET_KEYS.contains(&key.as_str()));
            0
        }
    };
    Some(([(header::AGE, age)], Json(row)).into_response())
}
