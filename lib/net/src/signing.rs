//! Signing webhooks, and checking their signatures.

use std::{fmt, sync::Arc};

use reqwest::header::HeaderMap;
use serde::Deserialize;
use standardwebhooks::{HEADER_WEBHOOK_TIMESTAMP, Webhook, WebhookError};

use crate::Secret;

/// A Standard Webhooks key: `whsec_` and base64.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Secret")]
pub struct SigningSecret(Arc<Webhook>);

impl TryFrom<Secret> for SigningSecret {
    type Error = &'static str;

    fn try_from(text: Secret) -> Result<Self, Self::Error> {
        match Webhook::new(text.expose()) {
            Ok(key) if text.expose() != "whsec_" => Ok(Self(Arc::new(key))),
            _ => Err("a webhook secret is `whsec_` followed by a base64 key"),
        }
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
}
