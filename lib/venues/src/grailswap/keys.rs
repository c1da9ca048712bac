//! Making a key, and changing its limits.

use market::Address;
use net::{Endpoint, Secret};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{GrailSwap, client::answer};
use crate::Result;

impl GrailSwap {
    /// One of the routes that manage the key's limits and owner. Keys that are null are left out.
    pub async fn manage(&self, path: &[&str], mut body: Value) -> Result<Value> {
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let request = self.request(Method::POST, path).json(&body);
        Ok(self.send(request, 0).await?.json()?)
    }
}

/// What a new key is to be. The wallet signs a challenge that repeats all of it.
#[derive(Serialize)]
pub struct KeyRequest {
    pub wallet_address: Address,
    pub label: String,
    pub scopes: Vec<String>,
    pub per_tx_cap_micro_usdc: String,
    pub daily_cap_micro_usdc: String,
    pub attested_not_wa: bool,
    pub attested_age_18: bool,
}

impl KeyRequest {
    /// Returns the nonce, and the message to sign.
    pub async fn challenge(
        &self,
        http: &reqwest::Client,
        url: &Endpoint,
    ) -> Result<(String, String)> {
        #[derive(Deserialize)]
        struct Challenge {
            nonce: String,
            message: String,
        }
        let request = http
            .post(url.join(["api", "agent", "v1", "keys", "challenge"]))
            .json(self);
        let challenge: Challenge = answer(request, url, None).await?.json()?;
        Ok((challenge.nonce, challenge.message))
    }

    /// Exchanges the signed challenge for the key.
    pub async fn redeem(
        &self,
        http: &reqwest::Client,
        url: &Endpoint,
        nonce: &str,
        signature: &str,
    ) -> Result<Secret> {
        #[derive(Deserialize)]
        struct Issued {
            #[serde(deserialize_with = "Secret::from_reply")]
            key: Secret,
        }
        let mut body = json!(self);
        body["nonce"] = nonce.into();
        body["signature"] = signature.into();
        let request = http
            .post(url.join(["api", "agent", "v1", "keys"]))
            .json(&body);
        let issued: Issued = answer(request, url, None).await?.json()?;
        Ok(issued.key)
    }
}
