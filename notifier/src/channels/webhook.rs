//! Posts each alert as a Standard Webhooks message.

use std::sync::Arc;

use async_trait::async_trait;
use market::time::Timestamp;
use net::{Endpoint, SigningSecret, http};
use reqwest::{RequestBuilder, Response, header::CONTENT_TYPE};
use store::Delivery;

use super::{
    Channel, Destination, Fault, Kind, KindKeys, Probe, SendError, exchange::is_web_page,
    kind::needs_url,
};

pub(crate) const KIND: Kind = Kind {
    name: "webhook",
    takes: &["url", "secret"],
    validate: needs_url,
    connect,
};

fn connect(keys: KindKeys, http: &reqwest::Client) -> Option<Destination> {
    let webhook = Webhook {
        http: http.clone(),
        url: keys.url?.clone(),
        secret: keys.secret.cloned(),
    };
    Some(Destination::Direct(Arc::new(webhook)))
}

struct Webhook {
    http: reqwest::Client,
    url: Endpoint,
    secret: Option<SigningSecret>,
}

impl Webhook {
    fn request(&self, delivery: &Delivery) -> RequestBuilder {
        let now = Timestamp::now().as_second();
        let mut request = self
            .http
            .post(self.url.expose().clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &delivery.alert_id)
            .header("webhook-timestamp", now);
        if let Some(secret) = &self.secret {
            let signature = secret.sign(&delivery.alert_id, now, &delivery.body);
            request = request.header("webhook-signature", signature);
        }
        request.body(delivery.body.clone())
    }
}

#[async_trait]
impl Channel for Webhook {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError> {
        let mut response = self.request(delivery).send().await.map_err(cannot_reach)?;
        let status = response.status();
        if status.is_success() {
            http::discard_body(response);
            return Ok(());
        }
        let error = SendError {
            cause: format!("the receiver answered {status}"),
            retry_after: http::retry_after(response.headers()),
            fault: fault_of(&mut response).await,
        };
        http::discard_body(response);
        Err(error)
    }

    fn concurrency(&self) -> usize {
        32
    }

    /// Asks the server's front page, and not the hook, since a receiver may act on any request to
    /// that.
    async fn probe(&self) -> Result<Probe, SendError> {
        let mut root = self.url.expose().clone();
        root.set_path("/");
        root.set_query(None);
        let reply = http::send(self.http.head(root), "the receiver", 1 << 16).await;
        reply.map_err(SendError::passing)?;
        Ok(Probe::Reachable)
    }
}

/// Even a receiver's host can be its secret, so this does not name it.
fn cannot_reach(error: reqwest::Error) -> SendError {
    let cause = http::root_cause(&error.without_url());
    SendError::passing(format!("cannot reach the receiver: {cause}"))
}

async fn fault_of(response: &mut Response) -> Fault {
    match response.status().as_u16() {
        // Standard Webhooks' way of asking a sender to stop, unless it is a proxy that answers.
        410 => match response.chunk().await {
            Ok(Some(start)) if is_web_page(&start) => Fault::Passing,
            Ok(_) => Fault::Revoked,
            Err(_) => Fault::Passing,
        },
        // These are about the address, the credentials or the rate, so any alert would get them.
        401 | 403 | 404 | 405 | 407 | 408 | 425 | 429 => Fault::Passing,
        400..=499 => Fault::Rejected,
        _ => Fault::Passing,
    }
}
