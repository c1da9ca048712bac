//! Starts the stages of each role, and stops them in the order in which work flows.

mod clock;
mod delivery;
mod fast_lane;
mod monitor;
mod sources;
mod task_group;
mod trading;
mod upkeep;
mod watch;

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use bus::Bus;
use engine::RuleSet;
use ingest::{Catalogue, EventPublisher, chain::Rereader};
use market::Reread;
use notifier::ConsoleStyle;
use rules::{BandPublisher, RuleSetCache};
use store::{Database, Leases, Store};
use task_group::TaskGroup;
use telemetry::Health;
use tokio::{
    runtime::Handle,
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::sleep,
};
use venues::solana::{Node, Urgency};

use crate::{
    config::{Config, ConfigFiles, Loaded},
    reload::{Reloader, Stamps},
    terminal::count,
};

/// Under the ten seconds that container runtimes allow before they kill.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);
const QUEUED_REREADS: usize = 4_096;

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

/// What the workers of one process have in common.
struct Shared {
    config: Config,
    roles: Vec<Role>,
    /// Other processes share the work.
    is_replica: bool,
    installation: api::Installation,
    http: reqwest::Client,
    node: Node,
    publisher: EventPublisher,
    library: RuleSetCache,
    health: Health,
    leases: Leases,
    desk: trader::TradeService,
    steady: clock::Steady,
    fast_lane: Handle,
}

impl Shared {
    /// A worker that can be started again and again.
    fn task<Work, Start: Fn(Arc<Self>) -> Work>(
        self: &Arc<Self>,
        start: Start,
    ) -> impl Fn() -> Work + use<Work, Start> {
        let shared = self.clone();
        move || start(shared.clone())
    }
}

fn bind(address: SocketAddr, key: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| {
        anyhow::anyhow!("cannot listen on {address}: {cause}. Change `{key}` in the configuration")
    })
}

pub struct Pipeline {
    pub config: Config,
    pub store: Store,
    pub http: reqwest::Client,
    pub webhook_listener: Option<TcpListener>,
    roles: Vec<Role>,
    bus: Arc<dyn Bus>,
    api_listener: TcpListener,
    rules: RuleSet,
    reloader: Reloader,
    stamps: Stamps,
    exclusive: Option<store::ExclusiveRun>,
    fast_lane: Handle,
}

impl Pipeline {
    /// Does everything that a mistake in the set-up can make fail.
    pub async fn prepare(
        sources: ConfigFiles,
        loaded: Loaded,
        http: reqwest::Client,
        roles: &[Role],
    ) -> anyhow::Result<Self> {
        let Loaded {
            config,
            rules,
            files,
            is_starter,
        } = loaded;
        let is_replica = config.kafka.is_some() && matches!(config.database, Database::Postgres(_));
        if !is_replica && !Role::ALL.iter().all(|role| roles.contains(role)) {
            bail!(
                "separate roles meet through Kafka and Postgres: set [kafka] and a postgres:// \
                 `database`, or leave out --role"
            );
        }
        let reloader = Reloader {
            sources,
            files,
            channels: config.channel_ids(),
            is_starter,
        };
        let stamps = reloader.stamps();
        let store = Store::open(&config.database).await?;
        let exclusive = if is_replica {
            None
        } else {
            Some(store.run_exclusively().await?)
        };
        let fast_lane = fast_lane::start()?;
        let bus = config.open_bus_on(&store, &fast_lane).await?;
        if roles.contains(&Role::Api)
            && !config.listen.ip().is_loopback()
            && !config.api.has_token()
        {
            bail!(
                "the board and the API would be open to anyone who can reach {}: set `view_token` \
                 or `operate_token` under [api]",
                config.listen
            );
        }
        let webhook_listener = match config
            .grailswap
            .webhook_listen
            .filter(|_| roles.contains(&Role::Ingest))
        {
            Some(address) => Some(bind(address, "webhook_listen")?),
            None => None,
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
            reloader,
            stamps,
            exclusive,
            fast_lane,
        })
    }

    /// Runs until a signal or `until`, then drains.
    pub async fn run(
        self,
        console: ConsoleStyle,
        until: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let Self {
            config,
            store,
            http,
            bus,
            roles,
            ..
        } = self;
        let has = |role| roles.contains(&role);
        tracing::info!(
            "{}{}, alerts to {}, board and metrics at http://{}",
            count(self.rules.rules().len(), "rule"),
            if self.reloader.is_starter {
                " (the starter set: `slabscout init` writes it out to edit)"
            } else {
                ""
            },
            config.channel_ids().join(", "),
            self.api_listener.local_addr()?,
        );
        let is_replica = self.exclusive.is_none();
        // A lone process takes over the reports of the one before it.
        let process = if is_replica {
            uuid::Uuid::new_v4().to_string()
        } else {
            "only".into()
        };
        let installation = api::Installation {
            process: process.clone(),
            ..config.installation(&store)
        };
        let service = has(Role::Api).then(|| {
            config.service(
                &self.reloader.sources,
                installation.clone(),
                bus.clone(),
                http.clone(),
            )
        });
        let desk = config.desk(&store);
        let shared = Arc::new(Shared {
            node: Node::new(http.clone(), &config.solana),
            publisher: EventPublisher {
                store: store.clone(),
                bus: bus.clone(),
                catalogue: Catalogue::new(store.clone()),
                comparables: Default::default(),
                has_chain: config.solana.enabled,
            },
            library: desk.library.clone(),
            desk,
            health: installation.health.clone(),
            installation,
            leases: if is_replica {
                Leases::shared(store.clone(), &process)
            } else {
                Leases::uncontested()
            },
            roles: roles.clone(),
            is_replica,
            config,
            http,
            steady: clock::Steady::start(),
            fast_lane: self.fast_lane,
        });
        let [mut intake, mut matching, mut delivery, mut operator] =
            std::array::from_fn(|_| TaskGroup::default());
        if has(Role::Rules) {
            // The rules go on the log before any source can, so that no new event meets the old
            // ones.
            shared
                .library
                .publish(&*bus, Arc::new(self.rules))
                .await
                .context("cannot store the rules")?;
            intake.spawn(
                self.reloader
                    .run(self.stamps, shared.library.clone(), bus.clone()),
            );
            start_rules(&mut intake, &mut matching, &shared);
        }
        if has(Role::Notifier) {
            delivery::start(&mut delivery, &shared, console);
            trading::start(&mut delivery, &shared);
        }
        if has(Role::Ingest) {
            sources::start(&mut intake, &shared);
        }
        if let Some(listener) = self.webhook_listener {
            tracing::info!(
                "taking GrailSwap webhooks at http://{}/webhooks/grailswap",
                listener.local_addr()?
            );
            let settings = &shared.config.grailswap;
            let is_polled = settings.api_key.is_some();
            let routes = ingest::webhook_router(
                shared.publisher.clone(),
                settings.webhook_secrets.clone(),
                is_polled,
            );
            intake.on(&shared.fast_lane, |stage| stage.serve(listener, routes))?;
        }
        if has(Role::Notifier) || has(Role::Api) {
            operator.keep(
                "the outbox's listener",
                None,
                shared.task(async |shared| shared.publisher.store.listen_for_others().await),
            );
        }
        operator.spawn(monitor::run(shared.clone()));
        let probes = api::Probes {
            installation: shared.installation.clone(),
            bus,
            stopping: intake.stop.clone(),
        };
        let board = service
            .map(|service| api::router(service, shared.config.api.clone(), intake.stop.clone()));
        operator.serve(
            self.api_listener,
            probes.router().merge(board.unwrap_or_default()),
        )?;

        let mut signalled =
            async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        let outcome = tokio::select! {
            () = signalled() => Ok(()),
            () = until => Ok(()),
            error = intake.crashed() => Err(error),
            error = matching.crashed() => Err(error),
            error = delivery.crashed() => Err(error),
            error = operator.crashed() => Err(error),
        };
        tracing::info!("stopping: finishing what has been received");
        let drained = async {
            for stage in [&mut intake, &mut matching, &mut delivery, &mut operator] {
                stage.drain().await;
            }
            store.close().await;
        };
        tokio::select! {
            () = drained => {}
            () = signalled() => {}
            () = sleep(DRAIN_LIMIT) => tracing::warn!("some work is unfinished, and resumes at the next start"),
        }
        outcome
    }
}

/// Returns its queue. With the chain off, nothing reads it.
fn start_rereader(
    intake: &mut TaskGroup,
    shared: &Shared,
    urgency: Urgency,
) -> mpsc::Sender<Reread> {
    let (queue, requests) = mpsc::channel(QUEUED_REREADS);
    if shared.config.solana.enabled {
        let rereader = Rereader {
            node: shared.node.clone(),
            publisher: shared.publisher.clone(),
            urgency,
            requests: requests.into(),
        };
        let rereader = Arc::new(rereader);
        intake.keep("the chain's re-reader", None, move || {
            let rereader = rereader.clone();
            async move { rereader.run().await }
        });
    }
    queue
}

fn start_rules(intake: &mut TaskGroup, matching: &mut TaskGroup, shared: &Arc<Shared>) {
    let Shared {
        config,
        publisher,
        library,
        leases,
        ..
    } = &**shared;
    let keep_broadcasts = async |shared: Arc<Shared>| {
        let (EventPublisher { store, bus, .. }, library) =
            (shared.publisher.clone(), shared.library.clone());
        let keeper = BandPublisher {
            store,
            bus,
            library,
        };
        tokio::try_join!(keeper.run(), keeper.library.keep_agreed(&*keeper.bus)).map(drop)
    };
    intake.keep("the broadcasts", Some(leases), shared.task(keep_broadcasts));
    intake.keep(
        "the clock's watch",
        Some(leases),
        shared.task(async |shared| clock::mend_after_setbacks(&shared.publisher).await),
    );
    let upkeep = async |shared: Arc<Shared>| {
        upkeep::upkeep(&shared.publisher, &shared.config, shared.steady).await
    };
    intake.keep("upkeep", Some(leases), shared.task(upkeep));
    let service = rules::Service {
        live_rereads: start_rereader(intake, shared, Urgency::Now),
        standing_rereads: start_rereader(intake, shared, Urgency::Background),
        store: publisher.store.clone(),
        bus: publisher.bus.clone(),
        library: library.clone(),
        routes: config.routes(),
    };
    let run = move |stop| {
        let service = service.clone();
        async move { service.run(&stop).await }
    };
    matching.on(&shared.fast_lane, |stage| {
        stage.supervise("the rules service", None, run)
    });
}
