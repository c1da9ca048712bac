//! Starts the stages of each role, and stops them in the order in which work flows.

mod delivery;
mod fast_lane;
mod matching;
mod shared;
mod sources;
mod task_group;

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use bus::Bus;
use control::Control;
use engine::WrittenRules;
use health::Monitor;
use ingest::{Catalogue, Comparables, EventPublisher};
use notifier::ConsoleStyle;
use rules::{RuleFileWatcher, RuleSetCache};
use shared::Shared;
use store::{Database, ExclusiveRun, Leases, Store};
use task_group::TaskGroup;
use tokio::{
    runtime::Handle,
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};
use venues::solana::Node;

use crate::{
    config::{Config, ConfigFiles, Loaded, WatchedFiles},
    terminal::count,
};

/// Under the ten seconds that container runtimes allow before they kill.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    Ingest,
    Rules,
    Notifier,
    Api,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Ingest, Self::Rules, Self::Notifier, Self::Api];
}

pub struct Pipeline {
    pub config: Config,
    pub store: Store,
    pub http: reqwest::Client,
    pub webhook_listener: Option<TcpListener>,
    roles: Vec<Role>,
    bus: Arc<dyn Bus>,
    api_listener: TcpListener,
    rules: WrittenRules,
    is_starter: bool,
    rule_watcher: RuleFileWatcher,
    /// Without one, `doctor` would test the default hosts, which a demo must not reach.
    has_config_file: bool,
    /// Nothing for a replica, which shares the database with others.
    exclusive: Option<ExclusiveRun>,
    fast_lane: Handle,
}

/// The running tasks, in the order in which they stop.
#[derive(Default)]
struct Stages {
    intake: TaskGroup,
    matching: TaskGroup,
    delivery: TaskGroup,
    /// Health and the API answer to the last.
    operator: TaskGroup,
}

impl Pipeline {
    /// Does everything that a mistake in the set-up can make fail.
    pub async fn prepare(
        files: ConfigFiles,
        loaded: Loaded,
        http: reqwest::Client,
        roles: &[Role],
    ) -> anyhow::Result<Self> {
        let Loaded {
            config,
            rules,
            files: paths,
            is_starter,
        } = loaded;
        let setup = config.setup();
        let is_replica = config.kafka.is_some() && matches!(config.database, Database::Postgres(_));
        if !is_replica && !Role::ALL.iter().all(|role| roles.contains(role)) {
            bail!(
                "separate roles meet through Kafka and Postgres: set [kafka] and a postgres:// \
                 `database`, or leave out --role"
            );
        }
        let has_config_file = files.config.is_some();
        let watched = WatchedFiles {
            files,
            paths,
            channels: setup.channel_ids(),
            is_starter,
        };
        let rule_watcher = RuleFileWatcher::new(Box::new(watched));

        let store = Store::open(&config.database).await?;
        let exclusive = if is_replica {
            None
        } else {
            Some(store.run_exclusively().await?)
        };
        let fast_lane = fast_lane::start()?;
        let bus = setup.open_bus_on(&store, &fast_lane).await?;

        let is_exposed = roles.contains(&Role::Api) && !config.listen.ip().is_loopback();
        if is_exposed && !config.api.has_token() {
            bail!(
                "the board and the API would be open to anyone who can reach {}: set `view_token` \
                 or `operate_token` under [api]",
                config.listen
            );
        }
        let webhook_listener = match config.grailswap.webhook_listen {
            Some(address) if roles.contains(&Role::Ingest) => {
                Some(bind(address, "webhook_listen")?)
            }
            _ => None,
        };
        let api_listener = bind(config.listen, "listen")?;
        Ok(Self {
            config,
            store,
            http,
            webhook_listener,
            roles: roles.to_vec(),
            bus,
            api_listener,
            rules,
            is_starter,
            rule_watcher,
            has_config_file,
            exclusive,
            fast_lane,
        })
    }

    /// Runs until a signal or `until`, then drains.
    pub async fn run(
        mut self,
        console: ConsoleStyle,
        until: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let mut signals = StopSignals::listen()?;
        let store = self.store.clone();
        let exclusive = self.exclusive.take();
        self.announce()?;
        let mut stages = self.start(console, exclusive.is_none()).await?;

        let outcome = tokio::select! {
            () = signals.next() => Ok(()),
            () = until => Ok(()),
            error = stages.crashed() => Err(error),
        };
        tracing::info!("stopping: finishing what has been received");
        let drained = async {
            stages.drain().await;
            store.close().await;
        };
        tokio::select! {
            () = drained => {}
            () = signals.next() => {}
            () = sleep(DRAIN_LIMIT) => {
                tracing::warn!("some work is unfinished, and resumes at the next start");
            }
        }
        outcome
    }

    fn announce(&self) -> std::io::Result<()> {
        let mut rules = count(self.rules.set.rules().len(), "rule");
        if self.is_starter {
            rules += " (the starter set: `slabscout init` writes it out to edit)";
        }
        let channels = self.config.setup().channel_ids().join(", ");
        let address = self.api_listener.local_addr()?;
        tracing::info!("{rules}, alerts to {channels}, board and metrics at http://{address}");
        Ok(())
    }

    async fn start(self, console: ConsoleStyle, is_replica: bool) -> anyhow::Result<Stages> {
        let Self {
            config,
            store,
            http,
            bus,
            roles,
            ..
        } = self;
        let setup = config.setup();
        let mut installation = setup.installation(&store);
        // A lone process takes over the reports of the one before it.
        installation.process = "only".into();
        let mut leases = Leases::uncontested();
        if is_replica {
            installation.process = uuid::Uuid::new_v4().to_string();
            leases = Leases::shared(store.clone(), &installation.process);
        }
        let shared = Arc::new(Shared {
            node: Node::new(http.clone(), &config.solana),
            publisher: EventPublisher {
                store: store.clone(),
                bus: bus.clone(),
                catalogue: Catalogue::new(store.clone()),
                comparables: Comparables::default(),
                has_chain: config.solana.enabled,
            },
            rule_sets: RuleSetCache::new(store.clone()),
            control: Control::in_pipeline(
                setup.clone(),
                installation.clone(),
                bus.clone(),
                http.clone(),
                self.has_config_file,
            ),
            config,
            setup,
            store,
            bus,
            http,
            installation,
            leases,
            fast_lane: self.fast_lane,
        });

        let mut stages = Stages::default();
        if roles.contains(&Role::Rules) {
            // Before any source can write, so that no new event meets the old rules.
            matching::publish_rules(&shared, self.rules)
                .await
                .context("cannot store the rules")?;
        }
        let mut channels = None;
        if roles.contains(&Role::Notifier) {
            channels = Some(delivery::start(&mut stages.delivery, &shared, console));
        }
        if roles.contains(&Role::Rules) {
            let rereads = matching::start_helpers(&mut stages.intake, &shared, self.rule_watcher);
            matching::start_service(&mut stages.matching, &shared, rereads, channels);
        }
        if roles.contains(&Role::Ingest) {
            sources::start(&mut stages.intake, &shared);
        }
        if let Some(listener) = self.webhook_listener {
            sources::take_webhooks(&mut stages.intake, &shared, listener)?;
        }
        start_operator(&mut stages, &shared, &roles, self.api_listener, is_replica)?;
        Ok(stages)
    }
}

fn start_operator(
    stages: &mut Stages,
    shared: &Arc<Shared>,
    roles: &[Role],
    listener: TcpListener,
    is_replica: bool,
) -> std::io::Result<()> {
    let stopping = stages.intake.stop.clone();
    let tasks = &mut stages.operator;
    if roles.contains(&Role::Notifier) || roles.contains(&Role::Api) {
        let listen = shared.task(async |shared| shared.store.listen_for_others().await);
        tasks.keep("the outbox's listener", None, listen);
    }
    let calls_node = is_replica && shared.config.solana.enabled;
    let monitor = Monitor {
        installation: shared.installation.clone(),
        bus: shared.bus.clone(),
        runs_rules: roles.contains(&Role::Rules),
        runs_notifier: roles.contains(&Role::Notifier),
        replicas_node: calls_node.then(|| shared.node.clone()),
    };
    tasks.spawn(monitor.run());

    let probes = api::Probes {
        installation: shared.installation.clone(),
        bus: shared.bus.clone(),
        stopping: stopping.clone(),
    };
    let mut routes = probes.router();
    if roles.contains(&Role::Api) {
        routes = routes.merge(api::router(
            shared.control.clone(),
            shared.config.api.clone(),
            stopping,
        ));
    }
    tasks.serve(listener, routes)
}

impl Stages {
    async fn crashed(&mut self) -> anyhow::Error {
        tokio::select! {
            error = self.intake.crashed() => error,
            error = self.matching.crashed() => error,
            error = self.delivery.crashed() => error,
            error = self.operator.crashed() => error,
        }
    }

    async fn drain(&mut self) {
        self.intake.drain().await;
        self.matching.drain().await;
        self.delivery.drain().await;
        self.operator.drain().await;
    }
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

fn bind(address: SocketAddr, key: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| {
        anyhow!("cannot listen on {address}: {cause}. Change `{key}` in the configuration")
    })
}
