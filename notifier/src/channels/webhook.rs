//! Posts each alert as a Standard Webhooks message.

use async_trait::async_trait;
use market::time::Timestamp;
use net::{Endpoint, SigningSecret, http};
use reqwest::{StatusCode, header::CONTENT_TYPE};
use store::Delivery;

use super::{Channel, Fault, SendError};

pub(crate) struct Webhook {
    pub http: reqwest::Client,
    pub url: Endpoint,
    pub secret: Option<SigningSecret>,
}

#[async_trait]
impl Channel for Webhook {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError> {
        let now = Timestamp::now().as_second();
        let mut request = self
            .http
            .post(self.url.expose().clone())
            .header(CONTENT_TYPE, "application/json");
        request = request
            .header("webhook-id", &delivery.alert_id)
            .header("webhook-timestamp", now);
        if let Some(secret) = &self.secret {
            request = request.header(
                "webhook-signature",
                secret.sign(&delivery.alert_id, now, &delivery.body),
            );
        }
        // Even a receiver's host can be its secret, so errors do not name it.
        let response = request
            .body(delivery.body.clone())
            .send()
            .await
            .map_err(|error| {
                SendError::passing(format!(
                    "cannot reach the receiver: {}",
                    http::root_cause(&error.without_url())
                ))
            })?;
        let (status, retry_after) = (response.status(), http::retry_after(response.headers()));
        http::discard_body(response);
        if status.is_success() {
            return Ok(());
        }
        // 410 asks a sender to stop.
        let fault = if status == StatusCode::GONE {
            Fault::Revoked
        } else {
            Fault::Passing
        };
        Err(SendError {
            cause: format!("the receiver answered {status}"),
            fault,
            retry_after,
        })
    }

    fn concurrency(&self) -> usize {
        32
    }
}
