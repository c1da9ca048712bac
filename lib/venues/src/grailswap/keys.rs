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
        body.as_object_mut()
            .into_iter()
            .for_each(|body| body.retain(|_, value| !value.is_null()));
        Ok(self
            .send(self.request(Method::POST, path).json(&body), 0)
            .await?
            .json()?)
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
        Ok(answer(request, url, None)
            .await?
            .json()
            .map(|Challenge { nonce, message }| (nonce, message))?)
    }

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
        (body["nonce"], body["signature"]) = (nonce.into(), signature.into());
        let request = http
            .post(url.join(["api", "agent", "v1", "keys"]))
            .json(&body);
        Ok(answer(request, url, None).await?.json::<Issued>()?.key)
    }
}
