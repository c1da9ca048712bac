//! Receives GrailSwap's signed webhooks. This is the one listener that is meant to face the
//! internet.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use market::{Discard, time::Timestamp};
use net::SigningSecret;
use telemetry::SourceHealth;
use venues::grailswap::GrailSwap;

use crate::{EventBatch, EventPublisher, publisher::is_late_ask};

/// A real event is about 1 KiB.
const MAX_BODY_BYTES: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// GrailSwap itself gives up after five seconds.
const STORE_LIMIT: Duration = Duration::from_secs(4);

const CHECK_SUBSCRIPTION_EVERY: Duration = Duration::from_mins(5);

struct Receiver {
    publisher: EventPublisher,
    secrets: Vec<SigningSecret>,
    /// The feed is polled too, which brings a backlog in its order.
    is_polled: bool,
    /// Strangers can call this listener, so only the first refusal after an accepted event is
    /// logged.
    refusing: AtomicBool,
}

pub fn webhook_router(
    publisher: EventPublisher,
    secrets: Vec<SigningSecret>,
    is_polled: bool,
) -> Router {
    let receiver = Arc::new(Receiver {
        publisher,
        secrets,
        is_polled,
        refusing: AtomicBool::new(false),
    });
    Router::new()
        .route("/webhooks/grailswap", post(receive))
        .with_state(receiver)
}

async fn receive(
    State(receiver): State<Arc<Receiver>>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let body = match tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => {
            return (
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is cut short or over 256 KiB\n",
            )
                .into_response();
        }
        Err(_) => return StatusCode::REQUEST_TIMEOUT.into_response(),
    };
    if let Err(cause) = verify(&receiver.secrets, &body, &headers) {
        telemetry::discarded(Discard::BadSignature);
        if !receiver.refusing.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                "refused a webhook: {cause}. If GrailSwap sent it, check `webhook_secrets` and \
                 this machine's clock"
            );
        }
        return (StatusCode::UNAUTHORIZED, cause + "\n").into_response();
    }
    receiver.refusing.store(false, Ordering::Relaxed);

    // A malformed event is parked and acknowledged: sending it again would not mend it, and 20
    // failures in a row make GrailSwap disable the webhook.
    let mut batch = EventBatch::default();
    batch.add_grailswap_event(&body, Timestamp::now());
    // GrailSwap retries in any order, so after downtime an ask can come before the sale that ended
    // it.
    if receiver.is_polled && batch.observations.last().is_some_and(is_late_ask) {
        batch.observations.pop();
        telemetry::discarded(Discard::Stale);
    }
    let stored = tokio::time::timeout(STORE_LIMIT, receiver.publisher.deliver(batch)).await;
    let error = match stored {
        Ok(Ok(())) => return StatusCode::NO_CONTENT.into_response(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the log did not take it within 4 s".to_owned(),
    };
    tracing::error!("could not store a webhook, so GrailSwap will send it again: {error}");
    StatusCode::SERVICE_UNAVAILABLE.into_response()
}

/// Any of the secrets may have signed it. The error is why the last one did not.
fn verify(secrets: &[SigningSecret], body: &[u8], headers: &HeaderMap) -> Result<(), String> {
    let mut refusal = "no secret is configured".to_owned();
    for secret in secrets {
        match secret.verify(body, headers) {
            Ok(()) => return Ok(()),
            Err(cause) => refusal = cause.to_string(),
        }
    }
    Err(refusal)
}

/// Why GrailSwap is pushing nothing, if it is not. It disables a webhook after 20 failed
/// deliveries, and tells nobody.
pub async fn subscription_fault(client: &GrailSwap) -> venues::Result<Option<String>> {
    let webhooks = client.list_webhooks().await?;
    if webhooks.iter().any(|webhook| webhook.status == "active") {
        return Ok(None);
    }
    let fault = match webhooks.first() {
        Some(webhook) => {
            let id = market::text::excerpt(&webhook.id, 60);
            format!("GrailSwap has disabled it: run `slabscout webhook enable {id}`")
        }
        None => "none is registered: run `slabscout webhook register`".to_owned(),
    };
    Ok(Some(fault))
}

pub async fn watch_subscription(client: GrailSwap, health: SourceHealth) {
    loop {
        match subscription_fault(&client).await {
            Ok(None) => health.succeeded(),
            Ok(Some(fault)) => health.failed(&fault),
            // That is the feed's to report.
            Err(_) => {}
        }
        tokio::time::sleep(CHECK_SUBSCRIPTION_EVERY).await;
    }
}
