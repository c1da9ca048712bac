//! Managing the webhooks through which GrailSwap pushes events to us.

use net::{Endpoint, Secret, http::Reply};
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::{GrailSwap, Selection};
use crate::Result;

#[derive(Debug, Deserialize)]
pub struct Subscription {
    pub id: String,
    #[serde(deserialize_with = "Endpoint::from_reply")]
    pub url: Endpoint,
    #[serde(default)]
    pub events: Vec<String>,
    pub status: String,
    #[serde(default)]
    pub consecutive_failures: u32,
    pub disabled_reason: Option<String>,
    pub last_success_at: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct PingResult {
    pub status_code: Option<u16>,
    pub latency_ms: Option<f64>,
    pub error: Option<String>,
}

impl GrailSwap {
    /// Returns the subscription and its signing secret, which GrailSwap shows only now.
    pub async fn create_webhook(
        &self,
        url: &Endpoint,
        selection: &Selection,
    ) -> Result<(Subscription, Secret)> {
        #[derive(Serialize)]
        struct Registration<'a> {
            url: &'a str,
            #[serde(flatten)]
            selection: &'a Selection,
        }
        #[derive(Deserialize)]
        struct Created {
            webhook: Subscription,
            #[serde(deserialize_with = "Secret::from_reply")]
            secret: Secret,
        }
        let request = self
            .request(Method::POST, &["webhooks"])
            .json(&Registration {
                url: url.expose().as_str(),
                selection,
            });
        let Created { webhook, secret } = self.send(request, 0).await?.json()?;
        Ok((webhook, secret))
    }

    pub async fn list_webhooks(&self) -> Result<Vec<Subscription>> {
        // The manual does not show this reply. Its key is inferred from the others.
        #[derive(Deserialize)]
        struct Listed {
            webhooks: Vec<Subscription>,
        }
        let request = self.request(Method::GET, &["webhooks"]);
        let listed: Listed = self.send(request, 0).await?.json()?;
        Ok(listed.webhooks)
    }

    pub async fn test_webhook(&self, id: &str) -> Result<PingResult> {
        Ok(self.act_on_webhook(id, "test").await?.json()?)
    }

    pub async fn rotate_webhook_secret(&self, id: &str) -> Result<Secret> {
        #[derive(Deserialize)]
        struct Rotated {
            #[serde(deserialize_with = "Secret::from_reply")]
            secret: Secret,
        }
        let rotated: Rotated = self.act_on_webhook(id, "rotate-secret").await?.json()?;
        Ok(rotated.secret)
    }

    pub async fn enable_webhook(&self, id: &str) -> Result<()> {
        self.act_on_webhook(id, "enable").await?;
        Ok(())
    }

    pub async fn delete_webhook(&self, id: &str) -> Result<()> {
        let request = self.request(Method::DELETE, &["webhooks", id]);
        self.send(request, 0).await?;
        Ok(())
    }

    async fn act_on_webhook(&self, id: &str, action: &str) -> Result<Reply> {
        let request = self
            .request(Method::POST, &["webhooks", id, action])
            .json(&serde_json::json!({}));
        self.send(request, 0).await
    }
}
