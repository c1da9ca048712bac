//! Configuration values that must never be shown. Each may be written as `${VAR}`.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de};
use sha2::{Digest, Sha256};
use standardwebhooks::{HEADER_WEBHOOK_TIMESTAMP, Webhook, WebhookError};
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Secret(SecretString);

impl TryFrom<String> for Secret {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A bare `$` is common in passwords, so only braces ask for a variable.
        let text = match text
            .contains("${")
            .then(|| subst::substitute(&text, &subst::Env))
        {
            None => text,
            Some(Ok(expanded)) => expanded,
            Some(Err(subst::Error::NoSuchVariable(missing))) => {
                return Err(format!(
                    "the environment variable {} is not set",
                    missing.name
                ));
            }
            Some(Err(_)) => return Err("write a variable as ${NAME}".into()),
        };
        Self::literal(&text)
    }
}

impl Secret {
    /// For a field of a reply, where `${VAR}` must stay text: it could otherwise read our
    /// environment.
    pub fn from_reply<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::literal(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }

    /// For text that is not the configuration's, and so names no variable.
    pub fn literal(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("it is empty: give it a value or remove the key".into()),
            value if value.contains(char::is_control) => {
                Err("it holds a line break or a control character".into())
            }
            value => Ok(Self(value.into())),
        }
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Tells secrets apart in the store without revealing them.
    pub fn fingerprint(&self) -> String {
        hex::encode(&Sha256::digest(self.expose())[..8])
    }
}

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
        match Url::parse(text.expose()) {
            Ok(url)
                if url
                    .scheme()
                    .strip_prefix(scheme)
                    .is_some_and(|rest| ["", "s"].contains(&rest)) =>
            {
                Ok(Self(url))
            }
            Ok(_) => Err(format!(
                "a URL here starts with {scheme}s:// or {scheme}://"
            )),
            Err(cause) => Err(format!(
                "not a URL ({cause}): write it as {scheme}s://host/path"
            )),
        }
    }

    /// Where a Solana node with this RPC address usually takes subscriptions.
    pub fn socket(&self) -> SocketUrl {
        let mut url = self.0.clone();
        let _ = url.set_scheme(if url.scheme() == "https" { "wss" } else { "ws" });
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
        let (user, password) = (self.0.username(), self.0.password());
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
        let mut parts: Vec<&str> = self.0.path_segments().into_iter().flatten().collect();
        parts.push(self.0.username());
        for pair in self.0.query().unwrap_or_default().split('&') {
            parts.push(pair.split_once('=').map_or(pair, |(_, value)| value));
        }
        // Shorter parts are words such as `v1`, but a password is secret however short it is.
        parts.retain(|part| part.len() >= 8);
        parts.extend(self.0.password().filter(|password| !password.is_empty()));
        let login = self.basic_login();
        parts.extend(
            login
                .as_deref()
                .and_then(|login| login.strip_prefix("Basic ")),
        );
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

/// A Standard Webhooks key: `whsec_` and base64.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Secret")]
pub struct SigningSecret(Arc<Webhook>);

impl TryFrom<Secret> for SigningSecret {
    type Error = &'static str;

    fn try_from(text: Secret) -> Result<Self, Self::Error> {
        let key = Webhook::new(text.expose())
            .ok()
            .filter(|_| text.expose() != "whsec_");
        key.map(|key| Self(Arc::new(key)))
            .ok_or("a webhook secret is `whsec_` followed by a base64 key")
    }
}

impl SigningSecret {
    pub fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        self.0
            .sign(id, timestamp, body.as_bytes())
            .expect("a str is UTF-8")
    }

    /// Checks the signature over the raw bytes, and that the timestamp is within five minutes.
    pub fn verify(&self, body: &[u8], headers: &HeaderMap) -> Result<(), WebhookError> {
        // The library subtracts the timestamp unchecked, which a huge negative one overflows.
        if headers
            .get(HEADER_WEBHOOK_TIMESTAMP)
            .is_some_and(|stamp| stamp.as_bytes().starts_with(b"-"))
        {
            return Err(WebhookError::InvalidTimestamp);
        }
        self.0.verify(body, headers)
    }
}

impl fmt::Debug for SigningSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningSecret")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_standard_webhooks_test_vector() {
        let secret = Secret::try_from("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".to_owned()).unwrap();
        let signature = SigningSecret::try_from(secret).unwrap().sign(
            "msg_p5jXN8AQM9LWM0D4loKWxJek",
            1614265330,
            r#"{"test": 2432232314}"#,
        );
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn only_the_configuration_can_name_a_variable() {
        let written = serde_json::json!("${PATH}");
        assert_eq!(
            Secret::deserialize(&written).unwrap().expose(),
            std::env::var("PATH").unwrap()
        );
        assert_eq!(Secret::from_reply(&written).unwrap().expose(), "${PATH}");
    }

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
