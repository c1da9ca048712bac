//! Paced requests to the API.

use std::time::Duration;

use headers::{Age, CacheControl, HeaderMapExt};
use market::{Address, Card, time, time::Timestamp};
use net::{Endpoint, budget::Budget, http, http::Reply};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;

use super::{PageBody, Settings, decode_row};
use crate::{Result, loose::Loose};

/// What CC's CDN was seen to do, for a reply that does not say.
const USUAL_CACHE_LIFE: Duration = Duration::from_secs(30);
const LONGEST_CACHE_LIFE: Duration = Duration::from_mins(5);
/// How long CC's edge may hold a single card.
const LONGEST_CARD_CACHE: Duration = Duration::from_hours(1);
/// A 403 or a 429 that names no delay costs this many page intervals.
const PENALTY_PAGES: u32 = 3;
/// Single cards that may be looked up in one page interval.
const LOOKUPS_PER_PAGE: usize = 5;

#[derive(Clone)]
pub struct CollectorCrypt {
    http: reqwest::Client,
    url: Endpoint,
    pages: Budget,
    lookups: Budget,
    penalty: Duration,
}

#[derive(Clone, Copy)]
pub enum Scope {
    /// The cards listed on CC itself, most recently listed or repriced first.
    Listed,
    Everything,
    OwnedBy(Address),
}

pub struct Page {
    pub body: PageBody,
    /// When the origin made this reply, which is earlier than now if the CDN held it.
    pub as_of: Timestamp,
    /// How long the CDN serves the same reply after `as_of`.
    pub cache_life: Duration,
}

impl CollectorCrypt {
    pub fn new(http: reqwest::Client, settings: &Settings) -> Self {
        let pages = Budget::local("collectorcrypt", 1, settings.page_interval);
        let lookups = Budget::local(
            "collectorcrypt_cards",
            LOOKUPS_PER_PAGE,
            settings.page_interval,
        );
        Self {
            http,
            url: settings.url.clone(),
            pages,
            lookups,
            penalty: settings.page_interval * PENALTY_PAGES,
        }
    }

    /// One card's facts. Nothing if CC does not know the card, as happens for a while with a new
    /// one.
    pub async fn card(&self, mint: Address) -> Result<Option<Card>> {
        self.lookups.take(0).await?;
        let address = mint.to_string();
        let Some((reply, as_of)) = self.look_up(&["cards", "publicNft", &address]).await? else {
            return Ok(None);
        };
        let row = decode_row(&String::from_utf8_lossy(&reply.body), as_of)
            .map_err(|cause| reply.unreadable(&cause))?;
        Ok(row.filter(|row| row.mint == mint).map(|row| row.card))
    }

    /// One card with its listing, as a row of `/marketplace` would give them, and the time of its
    /// older half. Nothing if CC does not know the card.
    pub async fn card_with_listing(&self, mint: Address) -> Result<Option<(String, Timestamp)>> {
        let mint = mint.to_string();
        let mut row = serde_json::Map::new();
        let mut oldest = Timestamp::MAX;
        let card_path: &[&str] = &["cards", "publicNft", &mint];
        let listing_path: &[&str] = &["cards", "publicNft", &mint, "market"];
        for path in [card_path, listing_path] {
            let Some((reply, as_of)) = self.look_up(path).await? else {
                return Ok(None);
            };
            row.append(&mut reply.json()?);
            oldest = oldest.min(as_of);
        }
        Ok(Some((serde_json::Value::Object(row).to_string(), oldest)))
    }

    /// The reply, and when the origin made it. Nothing if CC does not know the card.
    async fn look_up(&self, path: &[&str]) -> Result<Option<(Reply, Timestamp)>> {
        let asked_at = Timestamp::now();
        let request = self.http.get(self.url.join(path.iter().copied()));
        match self.send(request, &self.lookups).await {
            Ok(reply) => {
                let as_of = time::before(asked_at, age(&reply));
                Ok(Some((reply, as_of)))
            }
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn page(&self, scope: Scope, size: u16, cursor: Option<&str>) -> Result<Page> {
        let filter = match scope {
            // Without a lowest price, the route returns unlisted cards too.
            Scope::Listed => vec![
                ("listPriceMin", "0.000001".into()),
                ("marketplaceSource", "CC".into()),
            ],
            // The default order moves with every listing.
            Scope::Everything => vec![("orderBy", "dateAsc".into())],
            Scope::OwnedBy(wallet) => vec![("ownerAddress", wallet.to_string())],
        };
        self.pages.take(0).await?;
        let asked_at = Timestamp::now();
        let request = self
            .http
            .get(self.url.join(["marketplace"]))
            .query(&filter)
            .query(&[("step", size)])
            .query(&[("cursor", cursor)]);
        let reply = self.send(request, &self.pages).await?;
        let cache = reply.headers.typed_get::<CacheControl>();
        let cache_life = cache
            .and_then(|cache| cache.s_max_age().or(cache.max_age()))
            .unwrap_or(USUAL_CACHE_LIFE);
        Ok(Page {
            body: reply.json()?,
            as_of: time::before(asked_at, age(&reply)),
            cache_life: cache_life.min(LONGEST_CACHE_LIFE),
        })
    }

    async fn send(&self, request: RequestBuilder, budget: &Budget) -> Result<Reply> {
        let place = format!("Collector Crypt ({})", self.url);
        let reply = http::call("collectorcrypt", request, place, http::MAX_REPLY_BYTES).await?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let failure: Failure<'_> = reply.json().unwrap_or_default();
        let is_throttled = matches!(
            reply.status,
            StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS
        );
        let detail = if is_throttled {
            "it wants fewer requests. If this lasts, raise `page_interval` under [collectorcrypt]"
        } else {
            failure.message.text().unwrap_or_default()
        };
        let asked_wait = failure.retry_after.text().and_then(http::seconds);
        let refusal = reply.refused(None, detail, asked_wait);
        if let Some(wait) = refusal.retry_after() {
            budget.block(wait).await?;
        } else if is_throttled {
            budget.block(self.penalty).await?;
        }
        Err(refusal.into())
    }
}

/// How long a cache had held the reply. One that comes straight from the origin has no `Age`.
fn age(reply: &Reply) -> Duration {
    match reply.headers.typed_try_get::<Age>() {
        Ok(age) => age.map_or(Duration::ZERO, Duration::from),
        Err(_) => LONGEST_CARD_CACHE,
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Failure<'a> {
    message: Loose<'a>,
    retry_after: Loose<'a>,
}
