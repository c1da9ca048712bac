//! What every role serves, with no token: `/healthz`, `/readyz` and `/metrics`.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use bus::Bus;
use ingest::chain::ChainProgress;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{Installation, Overview};

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Probes {
    pub installation: Installation,
    pub bus: Arc<dyn Bus>,
    pub stopping: CancellationToken,
}

impl Probes {
    /// A standby goes by the snapshot of the replica that reads the chain.
    async fn check_snapshot(&self) -> Result<(), String> {
        let Some(chain) = self
            .installation
            .health
            .sources()
            .remove("solana")
            .filter(|chain| chain.last_success.is_none())
        else {
            return Ok(());
        };
        let is_replica = self.bus.stream() != bus::EMBEDDED;
        if is_replica
            && ChainProgress::stored(&self.installation.store)
                .await
                .map_err(|error| error.to_string())?
                .is_some()
        {
            return Ok(());
        }
        Err(format!(
            "waiting for solana: {}",
            chain
                .cause
                .as_deref()
                .unwrap_or("its first snapshot is loading")
        ))
    }

    pub fn router(self) -> Router {
        Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .route(
                "/metrics",
                get(async || {
                    (
                        [(CONTENT_TYPE, "text/plain; version=0.0.4")],
                        telemetry::render(),
                    )
                }),
            )
            .with_state(self)
    }
}

/// A source or another role that is down does not make us unready, since the rest still works.
/// The body says which it is.
async fn ready(State(probes): State<Probes>) -> impl IntoResponse {
    let checks = async {
        probes
            .installation
            .store
            .check()
            .await
            .map_err(|error| error.to_string())?;
        probes
            .bus
            .check()
            .await
            .map_err(|error| error.to_string())?;
        probes.check_snapshot().await
    };
    let (checked, Overview { sources, parts }) = tokio::join!(
        tokio::time::timeout(CHECK_TIMEOUT, checks),
        probes.installation.overview()
    );
    let problem = match checked {
        _ if probes.stopping.is_cancelled() => Some("shutting down".into()),
        Ok(checked) => checked.err(),
        Err(_) => Some("the store or the bus did not answer within 2 s".into()),
    };
    let status = if problem.is_none() {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (
        status,
        Json(
            json!({"ready": problem.is_none(), "problem": problem, "sources": sources, "parts": parts}),
        ),
    )
}
