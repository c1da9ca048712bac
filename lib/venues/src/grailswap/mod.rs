//! GrailSwap's agent API.

mod client;
mod discovery;
mod dry_run;
mod events;
mod keys;
mod subscriptions;
mod swaps;
mod trading;
mod wallet;

use std::{net::SocketAddr, time::Duration};

pub use client::{FeedPage, GrailSwap, PAGE_SIZE};
pub use discovery::Discovery;
pub use dry_run::DryRun;
pub use events::{FeedEvent, Filters, Selection, decode_event};
pub use keys::KeyRequest;
use net::{Endpoint, Secret, SigningSecret, settings::duration};
use serde::Deserialize;
pub use subscriptions::{PingResult, Subscription};
pub use trading::{Attempt, KeyLimits, Recovery};

/// The `[grailswap]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Endpoint,
    pub api_key: Option<Secret>,
    #[serde(deserialize_with = "duration")]
    pub poll_interval: Duration,
    /// For the wallet's own events and its proposals, which share the key's budget with the market
    /// feed.
    #[serde(deserialize_with = "duration")]
    pub wallet_interval: Duration,
    /// How often `find_trade_matches` is asked about each target.
    #[serde(deserialize_with = "duration")]
    pub match_interval: Duration,
    /// The feed counts as dead once it has been silent this long while the chain showed new asks.
    #[serde(deserialize_with = "duration")]
    pub silence_limit: Duration,
    /// GrailSwap's limits on a key and its wallet. Change them only if it has given yours others.
    pub reads_per_minute: usize,
    pub writes_per_minute: usize,
    pub route_calls_per_minute: usize,
    /// Narrows the feed on GrailSwap's side, which then sends `price.alert`.
    pub filters: Option<Filters>,
    pub webhook_listen: Option<SocketAddr>,
    pub webhook_secrets: Vec<SigningSecret>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: Endpoint::builtin("https://www.grailswap.io"),
            api_key: None,
            poll_interval: Duration::from_secs(3),
            wallet_interval: Duration::from_secs(30),
            match_interval: Duration::from_mins(10),
            silence_limit: Duration::from_mins(3),
            reads_per_minute: 30,
            writes_per_minute: 30,
            route_calls_per_minute: 12,
            filters: None,
            webhook_listen: None,
            webhook_secrets: Vec::new(),
        }
    }
}

impl Settings {
    /// The first key that makes no sense beside the others, and why.
    pub fn validate(&self) -> Option<(&'static str, &'static str)> {
        match (self.webhook_listen, self.webhook_secrets.is_empty()) {
            (Some(_), true) => Some((
                "webhook_listen",
                "it needs `webhook_secrets`: `slabscout webhook register` gives one",
            )),
            (None, false) => Some((
                "webhook_secrets",
                r#"they need `webhook_listen`, such as "127.0.0.1:8788""#,
            )),
            _ => None,
        }
    }
}
