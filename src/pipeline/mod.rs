//! Starts every stage, keeps each running, and stops them in the order in which work flows.

mod sources;
mod stage;
mod upkeep;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use bus::{Bus, EmbeddedLog};
use ingest::{Catalogue, Sink, chain::Rereader};
use market::Event;
use notifier::{ConsoleStyle, Courier};
use rules::{BandKeeper, Library};
use stage::{Stage, supervised};
use store::Store;
use telemetry::Health;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::sleep,
};
use venues::solana::Node;

use crate::{
    config::{Config, Loaded, Sources},
    reload::Reloader,
    terminal::count,
};

/// Under the ten seconds that container runtimes allow before they kill.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);
const QUEUED_REREADS: usize = 4_096;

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
        let sink = Sink { store: store.clone(), bus: bus.clone(), catalogue: Catalogue::new(store.clone()) };
        sink.deliver(Event::Wallets(config.wallets.clone())).await?;
        let (node, (rereads, requests)) = (Node::new(http.clone(), &config.solana), mpsc::channel(QUEUED_REREADS));
        if config.solana.enabled {
            let rereader = Rereader { node: node.clone(), sink: sink.clone(), requests: requests.into() };
            intake.spawn(supervised!("the chain's re-reader", rereader.run()));
        }
        let keeper = BandKeeper { store: store.clone(), bus: bus.clone(), library: library.clone() };
        intake.spawn(supervised!("the trade-match bands", keeper.run()));
        let service = rules::Service {
            rereads,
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

        sources::Wiring { config, http, node: &node, sink: &sink, library: &library, health: &health }
            .start(&mut intake);
        if let Some(listener) = self.webhook_listener {
            tracing::info!("taking GrailSwap webhooks at http://{}/webhooks/grailswap", listener.local_addr()?);
            intake.serve(listener, ingest::webhook_router(sink.clone(), config.grailswap.webhook_secrets.clone()));
        }
        intake.spawn(self.reloader.run(self.stamps, library, bus.clone()));
        let (channels, log_retention) = (config.channel_ids(), config.log_retention);
        intake.spawn(supervised!("upkeep", upkeep::upkeep(&sink, &channels, log_retention)));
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
