//! URLs that may hold a token, and so show only their host.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::Secret;

/// A service's URL. It shows as its host alone, because paths and queries carry tokens.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Secret")]
pub struct Endpoint(Url);

impl TryFrom<Secret> for Endpoint {
    type Error = String;

    fn try_from(text: Secret) -> Result<Self, String> {
        Self::with_scheme(&text, "http")
    }
}

impl std::str::FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Secret::try_from(text.to_owned())?.try_into()
    }
}

impl Endpoint {
    /// See [`Secret::from_reply`].
    pub fn from_reply<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Secret::from_reply(deserializer)?
            .try_into()
            .map_err(de::Error::custom)
    }

    /// Takes `scheme`, or its secure form.
    fn with_scheme(text: &Secret, scheme: &str) -> Result<Self, String> {
        let url = Url::parse(text.expose())
            .map_err(|cause| format!("not a URL ({cause}): write it as {scheme}s://host/path"))?;
        if !matches!(url.scheme().strip_prefix(scheme), Some("" | "s")) {
            return Err(format!(
                "a URL here starts with {scheme}s:// or {scheme}://"
            ));
        }
        Ok(Self(url))
    }

    /// Where a Solana node with this RPC address usually takes subscriptions.
    pub fn socket(&self) -> SocketUrl {
        let mut url = self.0.clone();
        let scheme = if url.scheme() == "https" { "wss" } else { "ws" };
        let _ = url.set_scheme(scheme);
        // A validator's own ports are neighbours. Providers use one for both.
        if url.port() == Some(8899) {
            let _ = url.set_port(Some(8900));
        }
        SocketUrl(Self(url))
    }

    pub fn builtin(url: &'static str) -> Self {
        url.parse().expect("a valid default URL")
    }

    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// The user and password of this URL, as a value for `Authorization`.
    pub fn basic_login(&self) -> Option<String> {
        let user = self.0.username();
        let password = self.0.password();
        if user.is_empty() && password.is_none() {
            return None;
        }
        let encoded = format!("{user}:{}", password.unwrap_or_default());
        let login: Vec<u8> = percent_decode_str(&encoded).collect();
        Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
    }

    /// `text` without the parts of this URL that may be a token, since some servers quote the
    /// request in an error.
    pub fn redact(&self, text: &str) -> String {
        let mut parts: Vec<&str> = Vec::new();
        if let Some(segments) = self.0.path_segments() {
            parts.extend(segments);
        }
        parts.push(self.0.username());
        for pair in self.0.query().unwrap_or_default().split('&') {
            parts.push(pair.split_once('=').map_or(pair, |(_, value)| value));
        }
        // Shorter parts are words such as `v1`, but a password is secret however short it is.
        parts.retain(|part| part.len() >= 8);
        if let Some(password) = self.0.password()
            && !password.is_empty()
        {
            parts.push(password);
        }
        let login = self.basic_login().unwrap_or_default();
        if let Some(encoded) = login.strip_prefix("Basic ") {
            parts.push(encoded);
        }
        // The longest go first, since one part may hold another.
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));

        let mut text = text.to_owned();
        for part in parts {
            text = text.replace(part, "…");
            text = text.replace(&*percent_decode_str(part).decode_utf8_lossy(), "…");
        }
        text
    }

    /// This URL with path segments added. Each is escaped, so none can climb out of the path.
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An [`Endpoint`] that takes WebSocket connections.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Secret")]
pub struct SocketUrl(pub Endpoint);

impl TryFrom<Secret> for SocketUrl {
    type Error = String;

    fn try_from(text: Secret) -> Result<Self, String> {
        Endpoint::with_scheme(&text, "ws").map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_request_loses_its_secrets_in_every_spelling() {
        let endpoint: Endpoint = "https://scout:p%40ss@rpc.example/v1/path-token?key=query%2Btoken"
            .parse()
            .unwrap();
        let login = endpoint.basic_login().unwrap();
        assert_eq!(
            login,
            format!("Basic {}", BASE64_STANDARD.encode("scout:p@ss"))
        );
        let quoted = format!("v1 path-token query%2Btoken query+token p%40ss p@ss {login}");
        assert_eq!(endpoint.redact(&quoted), "v1 … … … … … Basic …");
    }

    #[test]
    fn an_endpoint_shows_only_its_host() {
        let endpoint: Endpoint = "https://user:pass@rpc.example:8899/token?key=k"
            .parse()
            .unwrap();
        assert_eq!(
            format!("{endpoint} {endpoint:?}"),
            "rpc.example:8899 rpc.example:8899"
        );
        assert_eq!(endpoint.join(["a", "../b"]).path(), "/token/a/..%2Fb");
    }
}
