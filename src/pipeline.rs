//! Starts every stage, keeps each running, and stops them in the order in which work flows.

use std::{fmt::Display, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, serve::ListenerExt};
use bus::{Bus, EmbeddedLog};
use ingest::{Feed, ListedBook, Sink};
use market::time::Timestamp;
use notifier::{ConsoleStyle, Courier};
use rules::Library;
use store::{Origin, Store};
use telemetry::{Health, METRICS};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use venues::{collectorcrypt::CollectorCrypt, grailswap::Selection, retry::Backoff};

use crate::{
    config::{Config, Loaded, Sources},
    reload::Reloader,
    terminal::count,
};

/// Under the ten seconds that container runtimes allow before they kill.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);
/// How long an open connection may hold up the stages behind it.
const LISTENER_DRAIN_LIMIT: Duration = Duration::from_secs(2);
const UPKEEP_EVERY: Duration = Duration::from_secs(2);
const PRUNE_EVERY: Duration = Duration::from_mins(10);

/// Tasks that stop together.
#[derive(Default)]
struct Stage {
    tasks: JoinSet<()>,
    stop: CancellationToken,
}

impl Stage {
    /// Runs a task that has nothing to finish when told to stop.
    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move { stop.run_until_cancelled(task).await.unwrap_or_default() });
    }

    fn serve(&mut self, listener: TcpListener, routes: Router) {
        let stop = self.stop.clone();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future();
        self.tasks.spawn(async move {
            let overdue = async { (stop.cancelled().await, sleep(LISTENER_DRAIN_LIMIT).await) };
            tokio::select! { _ = server => {}, _ = overdue => {} }
        });
    }

    async fn drain(&mut self) {
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    /// No task ends by itself, so one that does has panicked.
    async fn crashed(&mut self) -> anyhow::Error {
        loop {
            match self.tasks.join_next().await {
                Some(Err(error)) => return anyhow::Error::new(error).context("a worker crashed"),
                Some(Ok(())) => {}
                None => std::future::pending().await,
            }
        }
    }
}

/// Runs a worker again after each error. Workers restore themselves from the store.
macro_rules! supervised {
    ($name:expr, $run:expr) => {
        async move {
            let mut restarts = Restarts::default();
            while let Err(error) = $run.await.map_err(|error| error.to_string()) {
                restarts.wait(&$name, &error).await;
            }
        }
    };
}

#[derive(Default)]
struct Restarts {
    backoff: Backoff,
    last: Option<(Instant, String)>,
}

impl Restarts {
    async fn wait(&mut self, worker: &(dyn Display + Sync), error: &str) {
        let recent = self.last.take().filter(|(at, _)| at.elapsed() < Duration::from_secs(60));
        if recent.is_none() {
            self.backoff.reset();
        }
        if recent.is_none_or(|(_, last_error)| last_error != error) {
            tracing::error!("{worker} stopped, and will resume by itself: {error}");
        }
        self.last = Some((Instant::now(), error.to_owned()));
        sleep(self.backoff.failed(None)).await;
    }
}

async fn bind(address: SocketAddr, key: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|cause| anyhow::anyhow!("cannot listen on {address}: {cause}. Change `{key}` in the configuration"))
}

pub struct Pipeline {
    pub config: Config,
    pub store: Store,
    pub http: reqwest::Client,
    pub webhook_listener: Option<TcpListener>,
    api_listener: TcpListener,
    rules: rules::RuleSet,
    reloader: Reloader,
    stamps: crate::reload::Stamps,
    _exclusive: store::ExclusiveRun,
}

impl Pipeline {
    /// Does everything that a mistake in the set-up can make fail.
    pub async fn prepare(sources: Sources, loaded: Loaded, http: reqwest::Client) -> anyhow::Result<Self> {
        let Loaded { config, rules, files, is_starter } = loaded;
        let reloader = Reloader { sources, files, channels: config.channel_ids(), is_starter };
        let stamps = reloader.stamps();
        let store = Store::open(&config.database).await?;
        let exclusive = store.run_exclusively()?;
        let webhook_listener = match config.grailswap.webhook_listen {
            Some(address) => Some(bind(address, "webhook_listen").await?),
            None => None,
        };
        let api_listener = bind(config.listen, "listen").await?;
        Ok(Self { config, store, http, webhook_listener, api_listener, rules, reloader, stamps, _exclusive: exclusive })
    }

    /// Runs until a signal or `until`, then drains.
    pub async fn run(self, console: ConsoleStyle, until: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (config, store, http) = (&self.config, &self.store, &self.http);
        let bus: Arc<dyn Bus> = Arc::new(EmbeddedLog::open(store.clone()).await?);
        let (library, health) = (Library::new(store.clone()), Health::default());
        let [mut intake, mut matching, mut delivery, mut operator] = std::array::from_fn(|_| Stage::default());
        tracing::info!(
            "{}{}, alerts to {}, health and metrics at http://{}",
            count(self.rules.rules().len(), "rule"),
            if self.reloader.is_starter { " (the starter set: `slabscout init` writes it out to edit)" } else { "" },
            config.channel_ids().join(", "),
            self.api_listener.local_addr()?,
        );

        // The rules go on the log before any source can, so that no new event meets the old ones.
        library.publish(&*bus, Arc::new(self.rules)).await.context("cannot store the rules")?;
        let service = rules::Service {
            store: store.clone(),
            bus: bus.clone(),
            library: library.clone(),
            channels: config.channel_ids(),
        };
        let stop = matching.stop.clone();
        matching.tasks.spawn(supervised!("the rules service", service.run(&stop)));

        for channel in config.channels() {
            let (id, give_up_after, stop) = (channel.id.clone(), channel.give_up_after, delivery.stop.clone());
            let courier = Courier { id, channel: channel.connect(http, console), give_up_after, store: store.clone() };
            delivery.tasks.spawn(supervised!(format!("channel {}", courier.id), courier.run(&stop)));
        }

        let sink = Sink { store: store.clone(), bus: bus.clone() };
        start_sources(&mut intake, config, http, &sink, &health);
        if let Some(listener) = self.webhook_listener {
            tracing::info!("taking GrailSwap webhooks at http://{}/webhooks/grailswap", listener.local_addr()?);
            intake.serve(listener, ingest::webhook_router(sink.clone(), config.grailswap.webhook_secrets.clone()));
        }
        intake.spawn(self.reloader.run(self.stamps, library, bus.clone()));
        let (channels, log_retention) = (config.channel_ids(), config.log_retention);
        intake.spawn(supervised!("upkeep", upkeep(&sink, &channels, log_retention)));
        operator.serve(
            self.api_listener,
            api::Api { store: store.clone(), bus, health, stopping: intake.stop.clone() }.router(),
        );

        let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        let outcome = tokio::select! {
            () = signalled() => Ok(()),
            () = until => Ok(()),
            error = intake.crashed() => Err(error),
            error = matching.crashed() => Err(error),
            error = delivery.crashed() => Err(error),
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

fn start_sources(intake: &mut Stage, config: &Config, http: &reqwest::Client, sink: &Sink, health: &Health) {
    for source in market::Source::ALL {
        METRICS.events.with_label_values(&[source.name()]);
    }
    if let Some(client) = config.grailswap_client(http, &sink.store) {
        let feed = Feed {
            client,
            selection: Selection::market(config.grailswap.filters.as_ref()),
            interval: config.grailswap.poll_interval,
            sink: sink.clone(),
            health: health.source("grailswap"),
            can_rebuild: config.collectorcrypt.enabled,
        };
        intake.spawn(supervised!("the GrailSwap feed", feed.run()));
    } else if config.grailswap.webhook_listen.is_some() {
        tracing::warn!("GrailSwap caps webhooks at 120 a minute: set `api_key`, so that polling finds what they miss");
    }
    if config.collectorcrypt.enabled {
        let (settings, health) = (config.collectorcrypt.clone(), health.source("collectorcrypt"));
        let book =
            ListedBook { client: CollectorCrypt::new(http.clone(), &settings), settings, sink: sink.clone(), health };
        intake.spawn(supervised!("the Collector Crypt crawl", book.run()));
    }
}

/// Replays, retention, and the gauges that come from the store.
async fn upkeep(sink: &Sink, channels: &[String], log_retention: Duration) -> ingest::Result<()> {
    let store = &sink.store;
    for origin in Origin::ALL {
        METRICS.parked.with_label_values(&[origin.name()]);
    }
    for (channel, waiting) in
        store.count_pending().await?.into_iter().filter(|(channel, _)| !channels.contains(channel))
    {
        tracing::warn!(
            "{waiting} alerts wait for channel {channel}, which is not configured: add it back to deliver them"
        );
    }
    let mut prune_due = Instant::now();
    loop {
        ingest::replay_parked(sink).await?;
        METRICS.inventory.with_label_values(&["listings"]).set(store.count_listed().await?);
        METRICS.inventory.with_label_values(&["parked"]).set(store.count_parked().await?);
        let pending = store.count_pending().await?;
        for channel in channels {
            let waiting = pending.iter().find(|(id, _)| id == channel).map_or(0, |(_, waiting)| *waiting);
            METRICS.outbox_pending.with_label_values(&[channel]).set(waiting);
        }
        if Instant::now() >= prune_due {
            store.prune(Timestamp::now(), log_retention).await?;
            prune_due = Instant::now() + PRUNE_EVERY;
        }
        sleep(UPKEEP_EVERY).await;
    }
}
