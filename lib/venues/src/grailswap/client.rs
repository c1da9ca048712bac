//! Authenticated calls. Each draws on the key's budgets, which every process shares.

use std::{sync::Arc, time::Duration};

use net::{
    Endpoint, Secret,
    budget::{Budget, BudgetLedger},
    http,
    http::Reply,
};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Selection, Settings};
use crate::{Result, loose::Loose};

pub const PAGE_SIZE: usize = 100;
/// A second over the minute, since GrailSwap counts arrivals and we count departures.
const WINDOW: Duration = Duration::from_secs(61);
/// What polling leaves for commands and for recovering a trade.
pub(super) const RESERVE: usize = 4;

#[derive(Clone)]
pub struct GrailSwap {
    http: reqwest::Client,
    url: Endpoint,
    key: Secret,
    budget: Budget,
    /// Builds and submissions, which GrailSwap counts apart from reads, and again by route.
    pub(super) writes: Budget,
    pub(super) buys: Budget,
    pub(super) sales: Budget,
}

#[derive(Deserialize)]
pub struct FeedPage {
    pub events: Vec<Box<RawValue>>,
    pub next_cursor: String,
}

impl GrailSwap {
    pub fn new(
        http: reqwest::Client,
        settings: &Settings,
        key: Secret,
        ledger: Arc<dyn BudgetLedger>,
    ) -> Self {
        let budget = |label, limit| {
            Budget::local(label, limit, WINDOW).shared(ledger.clone(), &key.fingerprint())
        };
        Self {
            budget: budget("grailswap", settings.reads_per_minute),
            writes: budget("grailswap_writes", settings.writes_per_minute),
            buys: budget("grailswap_buys", settings.route_calls_per_minute),
            sales: budget("grailswap_sales", settings.route_calls_per_minute),
            http,
            url: settings.url.clone(),
            key,
        }
    }

    /// A cursor holds only for one wallet and one selection, so each has its own name in the store.
    pub fn cursor_name(&self, selection: &Selection) -> String {
        format!(
            "cursor:grailswap:{}:{}",
            self.key.fingerprint(),
            selection.name()
        )
    }

    /// Without `since`, the market feed starts from now.
    pub async fn events(&self, selection: &Selection, since: Option<&str>) -> Result<FeedPage> {
        let request = self
            .request(Method::GET, &["events"])
            .query(&[
                ("limit", PAGE_SIZE.to_string()),
                ("types", selection.types.join(",")),
            ])
            .query(&[
                ("filters", selection.filters_json().as_deref()),
                ("since", since),
            ]);
        Ok(self.send(request, RESERVE).await?.json()?)
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let segments = ["api", "agent", "v1"].iter().chain(path);
        let url = self.url.join(segments.copied());
        self.http
            .request(method, url)
            .bearer_auth(self.key.expose())
    }

    pub(super) async fn send(&self, request: RequestBuilder, reserve: usize) -> Result<Reply> {
        self.budget.take(reserve).await?;
        self.send_on(request, &self.budget).await
    }

    /// For a request that has been paid for. `budget` is the one that a `Retry-After` holds back.
    pub(super) async fn send_on(&self, request: RequestBuilder, budget: &Budget) -> Result<Reply> {
        let outcome = answer(request, &self.url, Some(&self.key)).await;
        if let Err(error) = &outcome
            && let Some(wait) = error.retry_after()
        {
            budget.block(wait).await?;
        }
        outcome
    }
}

/// Sends a request, and turns GrailSwap's error envelope into an error.
pub(super) async fn answer(
    request: RequestBuilder,
    url: &Endpoint,
    key: Option<&Secret>,
) -> Result<Reply> {
    let place = format!("GrailSwap ({url})");
    let reply = http::call("grailswap", request, place, http::MAX_REPLY_BYTES).await?;
    if reply.status.is_success() {
        return Ok(reply);
    }
    let Failure { error } = reply.json().unwrap_or_default();
    let fix = match reply.status {
        StatusCode::UNAUTHORIZED if key.is_some() => Some("Check `api_key` under [grailswap]"),
        _ if error.code.is("agent_api_disabled") => {
            Some("GrailSwap has switched its agent API off")
        }
        _ => error.next_step_text.text(),
    };
    let mut detail = error.describe(fix);
    if let Some(key) = key {
        detail = detail.replace(key.expose(), "…");
    }
    Err(reply.refused(error.code.text(), &detail, None).into())
}

#[derive(Default, Deserialize)]
struct Failure<'a> {
    #[serde(borrow)]
    error: FailureDetail<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct FailureDetail<'a> {
    code: Loose<'a>,
    message: Loose<'a>,
    next_step_text: Loose<'a>,
}

impl FailureDetail<'_> {
    /// The code, the message and the fix, as sentences.
    fn describe(&self, fix: Option<&str>) -> String {
        let code = self.code.text();
        let message = self.message.text().filter(|message| Some(*message) != code);
        let sentences: Vec<&str> = [code, message, fix]
            .into_iter()
            .flatten()
            .map(|part| part.trim_end_matches('.'))
            .collect();
        sentences.join(". ")
    }
}
