//! What the operations work on.

use std::sync::Arc;

use bus::Bus;
use health::Installation;
use ingest::Comparables;
use market::{Address, CardState, Context};
use rules::RuleSetCache;
use store::Store;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use trader::{Mode, TradeService};
use venues::grailswap::Discovery;

use crate::{ControlError, Result, Setup, backtest_runs::BacktestRuns, book_cache::BookCache};

/// A handle on one installation. Its clones share their caches and connections.
#[derive(Clone)]
pub struct Control {
    pub(crate) setup: Arc<Setup>,
    pub(crate) store: Store,
    pub(crate) trades: Arc<TradeService>,
    pub(crate) installation: Arc<Installation>,
    pub(crate) rules: Arc<RuleSetCache>,
    pub(crate) book: BookCache,
    pub(crate) comparables: Comparables,
    pub(crate) backtests: Arc<BacktestRuns>,
    pub(crate) can_run_doctor: bool,
    heavy_work: Arc<Semaphore>,
    connections: Arc<Connections>,
}

/// Each is opened when an operation first needs it.
#[derive(Default)]
struct Connections {
    bus: OnceCell<Arc<dyn Bus>>,
    http: OnceCell<reqwest::Client>,
    discovery: OnceCell<Discovery>,
}

impl Control {
    /// For a process that runs no part of the pipeline.
    pub fn new(setup: Setup, store: Store) -> Self {
        let installation = setup.installation(&store);
        Self::assemble(setup, installation, Connections::default())
    }

    /// For a process that runs the pipeline, and shares its connections.
    pub fn in_pipeline(
        setup: Setup,
        installation: Installation,
        bus: Arc<dyn Bus>,
        http: reqwest::Client,
        can_run_doctor: bool,
    ) -> Self {
        let connections = Connections {
            bus: OnceCell::new_with(Some(bus)),
            http: OnceCell::new_with(Some(http)),
            discovery: OnceCell::new(),
        };
        Self::assemble(setup, installation, connections).with_doctor(can_run_doctor)
    }

    fn assemble(setup: Setup, installation: Installation, connections: Connections) -> Self {
        let store = installation.store.clone();
        Self {
            trades: Arc::new(setup.trade_service(&store)),
            setup: Arc::new(setup),
            installation: Arc::new(installation),
            rules: Arc::new(RuleSetCache::new(store.clone())),
            store,
            book: BookCache::default(),
            comparables: Comparables::default(),
            backtests: Arc::default(),
            can_run_doctor: false,
            heavy_work: Arc::new(Semaphore::new(1)),
            connections: Arc::new(connections),
        }
    }

    /// Whether a deep status may call each service. Without a configuration file those would be
    /// the default hosts, which a demo must not reach.
    pub fn with_doctor(self, can_run_doctor: bool) -> Self {
        Self {
            can_run_doctor,
            ..self
        }
    }

    pub fn trading_mode(&self) -> Mode {
        self.setup.trading.mode
    }

    pub(crate) async fn bus(&self) -> Result<Arc<dyn Bus>> {
        let open = || self.setup.open_bus(&self.store);
        let bus = self.connections.bus.get_or_try_init(open).await?;
        Ok(Arc::clone(bus))
    }

    pub(crate) async fn http(&self) -> Result<&reqwest::Client> {
        let open = || async { net::http::client() };
        Ok(self.connections.http.get_or_try_init(open).await?)
    }

    pub(crate) async fn discovery(&self) -> Result<&Discovery> {
        let http = self.http().await?;
        let open = || async { Discovery::new(http.clone(), self.setup.grailswap.url.clone()) };
        Ok(self.connections.discovery.get_or_init(open).await)
    }

    /// Backtests and the doctor run one at a time, since they share a process with live alerts.
    pub(crate) fn begin_heavy_work(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.heavy_work)
            .try_acquire_owned()
            .map_err(|_| ControlError::unavailable("another backtest or checkup is running"))
    }

    /// The stored context, with any of the user's wallets that have yet to reach it.
    pub(crate) async fn context(&self) -> Result<Context> {
        self.setup.stored_context(&self.store).await
    }

    pub(crate) async fn known_card(&self, mint: Address) -> Result<CardState> {
        let state = self.store.known_card(mint).await?;
        state.ok_or_else(|| ControlError::not_found(format!("no card {mint} is known")))
    }
}
