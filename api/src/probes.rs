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
use health::{Installation, Overview};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Probes {
    pub installation: Installation,
    pub bus: Arc<dyn Bus>,
    pub stopping: CancellationToken,
}

#[derive(Serialize)]
struct Readiness {
    ready: bool,
    problem: Option<String>,
    #[serde(flatten)]
    overview: Overview,
}

impl Probes {
    pub fn router(self) -> Router {
        Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(self)
    }

    async fn check(&self) -> Result<(), String> {
        let store = &self.installation.store;
        store.check().await.map_err(|error| error.to_string())?;
        self.bus.check().await.map_err(|error| error.to_string())?;
        self.check_snapshot().await
    }

    /// A standby goes by the snapshot of the replica that reads the chain.
    async fn check_snapshot(&self) -> Result<(), String> {
        let Some(chain) = self.installation.health.sources().remove("solana") else {
            return Ok(());
        };
        if chain.last_success.is_some() {
            return Ok(());
        }
        let is_replica = self.bus.stream() != bus::EMBEDDED;
        if is_replica {
            let progress = self.installation.store.chain_progress().await;
            if progress.map_err(|error| error.to_string())?.is_some() {
                return Ok(());
            }
        }
        let cause = chain
            .cause
            .as_deref()
            .unwrap_or("its first snapshot is loading");
        Err(format!("waiting for solana: {cause}"))
    }
}

async fn metrics() -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4")],
        telemetry::render(),
    )
}

/// A source or another role that is down does not make us unready, since the rest still works.
/// The body says which it is.
async fn ready(State(probes): State<Probes>) -> impl IntoResponse {
    let check = tokio::time::timeout(CHECK_TIMEOUT, probes.check());
    let (checked, overview) = tokio::join!(check, probes.installation.overview());
    let problem = match checked {
        _ if probes.stopping.is_cancelled() => Some("shutting down".into()),
        Ok(checked) => checked.err(),
        Err(_) => Some("the store or the bus did not answer within 2 s".into()),
    };
    let ready = problem.is_none();
    let status = if ready {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (
        status,
        Json(Readiness {
            ready,
            problem,
            overview,
        }),
    )
}
