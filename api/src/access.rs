//! Who may use the API. A page on another site may not, whatever the browser sends along for it.

use std::net::IpAddr;

use axum::http::{HeaderMap, header, uri::Authority};
use control::ErrorCode;
use net::Secret;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::error::ApiError;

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
        let too_short = "it needs at least 16 characters: try `openssl rand -hex 16`";
        let view = self.view_token.as_ref().map(Secret::expose);
        let operate = self.operate_token.as_ref().map(Secret::expose);
        for (key, token) in [("view_token", view), ("operate_token", operate)] {
            if token.is_some_and(|token| token.len() < SHORTEST_TOKEN) {
                return Some((key, too_short));
            }
        }
        if view.is_some() && view == operate {
            return Some(("operate_token", "it must differ from `view_token`"));
        }
        None
    }

    /// What a request may do, if anything.
    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<Level, ApiError> {
        let host = header_text(headers, header::HOST.as_str()).unwrap_or_default();
        if !self.is_known_host(host) {
            let why = "this host name is not among `hosts` under [api]";
            return Err(ApiError::new(ErrorCode::Forbidden, why));
        }
        if is_from_other_site(headers, host) {
            let why = "requests from other sites are refused";
            return Err(ApiError::new(ErrorCode::Forbidden, why));
        }
        match self.level_of_token(headers) {
            Some(level) => Ok(level),
            None if self.is_token_made => Ok(Level::Assist),
            None if !self.has_token() => Ok(Level::Operate),
            None => {
                let why = "send a token as `Authorization: Bearer`";
                Err(ApiError::new(ErrorCode::Unauthorized, why))
            }
        }
    }

    /// A name that someone else controls can be pointed at this machine. An address cannot.
    fn is_known_host(&self, host: &str) -> bool {
        let name = match host.parse::<Authority>() {
            Ok(authority) => authority.host().to_lowercase(),
            Err(_) => String::new(),
        };
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let is_listed = self
            .hosts
            .iter()
            .any(|known| known.eq_ignore_ascii_case(&name));
        name == "localhost" || is_address || is_listed
    }

    fn level_of_token(&self, headers: &HeaderMap) -> Option<Level> {
        let authorization = header_text(headers, header::AUTHORIZATION.as_str())?;
        // Comparing hashes takes no longer for a nearly right token.
        let given = Sha256::digest(authorization.strip_prefix("Bearer ")?);
        let is_given = |token: &Secret| Sha256::digest(token.expose()) == given;
        if self.view_token.as_ref().is_some_and(is_given) {
            Some(Level::View)
        } else if self.operate_token.as_ref().is_some_and(is_given) {
            Some(Level::Operate)
        } else {
            None
        }
    }
}

fn is_from_other_site(headers: &HeaderMap, host: &str) -> bool {
    if let Some(origin) = header_text(headers, header::ORIGIN.as_str()) {
        let origin_host = origin.split_once("://").map(|(_, rest)| rest);
        if origin_host != Some(host) {
            return true;
        }
    }
    let site = header_text(headers, "sec-fetch-site");
    !matches!(site, None | Some("same-origin" | "none"))
}

/// A header that is not text counts as empty, and not as missing.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}
