//! Who may use the API. A page on another site may not, whatever the browser sends along for it.

use std::net::IpAddr;

use axum::http::{HeaderMap, header, uri::Authority};
use net::Secret;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::service::Failure;

pub const SHORTEST_TOKEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    View,
    /// It may also halt, silence and claim, none of which can spend money.
    Assist,
    Operate,
}

/// The `[api]` section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    view_token: Option<Secret>,
    operate_token: Option<Secret>,
    /// The names by which it is reached, besides `localhost` and bare addresses.
    hosts: Vec<String>,
    /// The operating token was made for the user, who has set none and so has not asked to keep
    /// anyone out.
    #[serde(skip)]
    is_token_made: bool,
}

impl Settings {
    fn tokens(&self) -> impl Iterator<Item = (Level, &'static str, &str)> {
        let tokens = [
            (Level::View, "view_token", &self.view_token),
            (Level::Operate, "operate_token", &self.operate_token),
        ];
        tokens
            .into_iter()
            .filter_map(|(level, key, token)| Some((level, key, token.as_ref()?.expose())))
    }

    /// Whether the user has set one, so that every route needs it.
    pub fn has_token(&self) -> bool {
        self.best_token().is_some() && !self.is_token_made
    }

    /// The user's best token, if there is one.
    pub fn best_token(&self) -> Option<&Secret> {
        self.operate_token.as_ref().or(self.view_token.as_ref())
    }

    /// Keeps what can spend money behind `token`, where the user has set none.
    pub fn guard_trading_with(&mut self, token: Secret) {
        self.operate_token = Some(token);
        self.is_token_made = true;
    }

    /// The first key that makes no sense, and why.
    pub fn validate(&self) -> Option<(&'static str, &'static str)> {
        let short = self
            .tokens()
            .find(|(.., token)| token.len() < SHORTEST_TOKEN)
            .map(|(_, key, _)| {
                (
                    key,
                    "it needs at least 16 characters: try `openssl rand -hex 16`",
                )
            });
        let is_shared = self
            .view_token
            .as_ref()
            .zip(self.operate_token.as_ref())
            .is_some_and(|(view, operate)| view.expose() == operate.expose());
        short.or(is_shared.then_some(("operate_token", "it must differ from `view_token`")))
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<Level, Failure> {
        let text = |name| {
            headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let host = text(header::HOST.as_str()).unwrap_or_default();
        let name = host
            .parse::<Authority>()
            .map(|authority| authority.host().to_lowercase())
            .unwrap_or_default();
        // A name that someone else controls can be pointed at this machine. An address cannot.
        if name != "localhost"
            && name.trim_matches(['[', ']']).parse::<IpAddr>().is_err()
            && !self
                .hosts
                .iter()
                .any(|known| known.eq_ignore_ascii_case(&name))
        {
            return Err(Failure::new(
                "forbidden",
                "this host name is not among `hosts` under [api]",
            ));
        }
        let is_foreign = text(header::ORIGIN.as_str())
            .is_some_and(|origin| origin.split_once("://").map(|(_, from)| from) != Some(host));
        if is_foreign
            || text("sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site))
        {
            return Err(Failure::new(
                "forbidden",
                "requests from other sites are refused",
            ));
        }
        // Comparing hashes takes no longer for a nearly right token.
        let given = text(header::AUTHORIZATION.as_str())
            .and_then(|value| value.strip_prefix("Bearer "))
            .map(Sha256::digest);
        let level = self
            .tokens()
            .find(|(.., token)| given == Some(Sha256::digest(token)))
            .map(|(level, ..)| level);
        match level {
            Some(level) => Ok(level),
            None if self.is_token_made => Ok(Level::Assist),
            None if !self.has_token() => Ok(Level::Operate),
            None => Err(Failure::new(
                "unauthorized",
                "send a token as `Authorization: Bearer`",
            )),
        }
    }
}
