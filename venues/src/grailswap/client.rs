//! Authenticated calls. All of them draw on the key's one budget.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;
use store::Store;

use super::Selection;
use crate::{
    Endpoint, Result, Secret,
    budget::Budget,
    http::{self, Reply},
    loose::Loose,
};

pub const PAGE_SIZE: usize = 100;
const READS_PER_MINUTE: usize = 30;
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
}

#[derive(Deserialize)]
pub struct FeedPage {
    pub events: Vec<Box<RawValue>>,
    pub next_cursor: String,
}

impl GrailSwap {
    pub fn new(http: reqwest::Client, url: Endpoint, key: Secret, store: Store) -> Self {
        let budget = Budget::local("grailswap", READS_PER_MINUTE, WINDOW).shared(store, &key.fingerprint());
        Self { http, url, key, budget }
    }

    /// A cursor holds only for one wallet and one selection, so each has its own name in the store.
    pub fn cursor_name(&self, selection: &Selection) -> String {
        format!("cursor:grailswap:{}:{}", self.key.fingerprint(), selection.name())
    }

    /// Without `since`, the market feed starts from now.
    pub async fn events(&self, selection: &Selection, since: Option<&str>) -> Result<FeedPage> {
        let request = self
            .request(Method::GET, &["events"])
            .query(&[("limit", PAGE_SIZE.to_string()), ("types", selection.types.join(","))])
            .query(&[("filters", selection.filters_json().as_deref()), ("since", since)]);
        self.send(request, RESERVE).await?.json()
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let url = self.url.join(["api", "agent", "v1"].into_iter().chain(path.iter().copied()));
        self.http.request(method, url).bearer_auth(self.key.expose())
    }

    pub(super) async fn send(&self, request: RequestBuilder, reserve: usize) -> Result<Reply> {
        self.budget.take(reserve).await?;
        let reply =
            http::call("grailswap", request, format!("GrailSwap ({})", self.url), http::MAX_REPLY_BYTES).await?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let Failure { error } = reply.json().unwrap_or_default();
        let fix = match reply.status {
            StatusCode::UNAUTHORIZED => Some("Check `api_key` under [grailswap]"),
            _ if error.code.is("agent_api_disabled") => Some("GrailSwap has switched its agent API off"),
            _ => error.next_step_text.text(),
        };
        let parts =
            [error.code.text(), error.message.text().filter(|message| Some(*message) != error.code.text()), fix];
        let parts: Vec<_> = parts.into_iter().flatten().map(|part| part.trim_end_matches('.')).collect();
        let refusal = reply.refused(error.code.text(), &parts.join(". ").replace(self.key.expose(), "…"), None);
        if let Some(wait) = refusal.retry_after() {
            self.budget.block(wait).await?;
        }
        Err(refusal)
    }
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
