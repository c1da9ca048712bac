//! What the operations work on, and how they fail.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use bus::Bus;
use futures::future::BoxFuture;
use ingest::Comparables;
use market::{
    Address, CardState,
    time::{self, Timestamp},
};
use serde_json::{Value, json};
use store::{Store, StoreError};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use trader::{TradeError, TradeService};
use venues::grailswap::Discovery;

use crate::{Installation, backtests::Backtests};

/// A snapshot that is older is read again, and one that is much older is not served meanwhile.
const FRESH: Duration = Duration::from_secs(3);
const USABLE: Duration = Duration::from_secs(30);

/// Runs `doctor`'s checks.
pub type Checkup = Box<dyn Fn() -> BoxFuture<'static, Option<Value>> + Send + Sync>;

#[derive(Clone)]
pub struct Service(Arc<Parts>);

pub struct Parts {
    pub(crate) store: Store,
    pub(crate) desk: TradeService,
    pub(crate) installation: Installation,
    pub(crate) bus: Arc<dyn Bus>,
    pub(crate) discovery: Discovery,
    pub(crate) checkup: Checkup,
    pub(crate) comparables: Comparables,
    pub(crate) backtests: Backtests,
    heavy_work: Arc<Semaphore>,
    snapshot: Mutex<Option<(Instant, Arc<Snapshot>)>>,
}

/// What takes too long to read for each request.
pub(crate) struct Snapshot {
    /// The deepest discount first.
    pub listed: Vec<(Address, CardState)>,
    pub hits: HashMap<String, i64>,
}

impl std::ops::Deref for Service {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Service {
    pub fn new(
        desk: TradeService,
        installation: Installation,
        bus: Arc<dyn Bus>,
        discovery: Discovery,
        checkup: Checkup,
    ) -> Self {
        Self(Arc::new(Parts {
            store: desk.store.clone(),
            desk,
            installation,
            bus,
            discovery,
            checkup,
            comparables: Comparables::default(),
            backtests: Backtests::default(),
            heavy_work: Semaphore::new(1).into(),
            snapshot: Mutex::default(),
        }))
    }

    /// Backtests and checkups run one at a time, since they share a process with live alerts.
    pub(crate) fn heavy_turn(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.heavy_work
            .clone()
            .try_acquire_owned()
            .map_err(|_| Failure::unavailable("another backtest or checkup is running"))
    }

    pub(crate) async fn snapshot(&self) -> Result<Arc<Snapshot>, StoreError> {
        let mut kept = self.0.snapshot.lock().await;
        let Some((read_at, snapshot)) = kept
            .as_mut()
            .filter(|(read_at, _)| read_at.elapsed() < USABLE)
        else {
            return Ok(kept
                .insert((Instant::now(), self.read_snapshot().await?))
                .1
                .clone());
        };
        if read_at.elapsed() > FRESH {
            let service = self.clone();
            *read_at = Instant::now();
            tokio::spawn(async move {
                let read = service.read_snapshot().await.ok();
                *service.0.snapshot.lock().await = read.map(|snapshot| (Instant::now(), snapshot));
            });
        }
        Ok(snapshot.clone())
    }

    async fn read_snapshot(&self) -> Result<Arc<Snapshot>, StoreError> {
        let mut listed = self.store.listed_cards().await?;
        let ratio = |state: &CardState| state.best_ask()?.price?.percent_of(state.card.value()?);
        listed.sort_by_cached_key(|(mint, state)| {
            (ratio(state).unwrap_or(market::Percent::MAX), *mint)
        });
        let hits = self
            .store
            .count_alerts_by_rule(time::before(Timestamp::now(), Duration::from_hours(24)))
            .await?;
        Ok(Arc::new(Snapshot {
            listed,
            hits: hits.into_iter().collect(),
        }))
    }
}

/// The one error envelope.
#[derive(Debug)]
pub(crate) struct Failure {
    pub code: &'static str,
    message: String,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self {
            code,
            message: market::text::excerpt(&message.to_string(), 600),
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new("invalid_input", message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new("unavailable", message)
    }

    pub fn body(&self) -> Value {
        json!({"error": {"code": self.code, "message": self.message, "retryable": self.code == "unavailable"}})
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(
            if matches!(error, StoreError::TooMany(..)) {
                "refused"
            } else {
                "unavailable"
            },
            error,
        )
    }
}

impl From<rules::ServiceError> for Failure {
    fn from(error: rules::ServiceError) -> Self {
        Self::unavailable(error)
    }
}

impl From<TradeError> for Failure {
    fn from(error: TradeError) -> Self {
        match error {
            TradeError::NoSuchTrade(_) => Self::new("not_found", error),
            TradeError::Refused(_) => Self::new("refused", error),
            _ => Self::unavailable(error),
        }
    }
}
