//! The settings for GrailSwap.

use std::{net::SocketAddr, time::Duration};

use net::{Endpoint, Secret, SigningSecret, settings::duration};
use serde::Deserialize;

use super::Filters;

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
        let listens = self.webhook_listen.is_some();
        let has_secrets = !self.webhook_secrets.is_empty();
        if listens && !has_secrets {
            let why = "it needs `webhook_secrets`: `slabscout webhook register` gives one";
            return Some(("webhook_listen", why));
        }
        if has_secrets && !listens {
            let why = r#"they need `webhook_listen`, such as "127.0.0.1:8788""#;
            return Some(("webhook_secrets", why));
        }
        None
    }
}
