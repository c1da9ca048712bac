//! The ingest role: a worker for each source that the configuration switches on.

use std::sync::Arc;

use ingest::{CollectorCryptSource, Feed, MatchFinder, SourceReport, WalletFeed, chain::Chain};
use market::Event;
use telemetry::METRICS;
use venues::{
    collectorcrypt::CollectorCrypt,
    grailswap::{Discovery, Selection},
};

use super::{Shared, clock, task_group::TaskGroup};

pub fn start(intake: &mut TaskGroup, shared: &Arc<Shared>) {
    let Shared {
        config,
        health,
        leases,
        ..
    } = &**shared;
    for source in market::Source::ALL {
        METRICS.events.with_label_values(&[source.name()]);
    }
    let has_key = config.grailswap.api_key.is_some();
    let sources = [
        ("solana", config.solana.enabled),
        ("collectorcrypt", config.collectorcrypt.enabled),
        ("grailswap", has_key),
        ("grailswap_wallet", has_key),
    ];
    sources
        .into_iter()
        .filter(|(_, on)| *on)
        .for_each(|(name, _)| health.expect(name));
    if config.grailswap.webhook_listen.is_some() && !has_key {
        tracing::warn!(
            "GrailSwap caps webhooks at 120 a minute: set `api_key`, so that polling finds what \
             they miss"
        );
    }
    // One lease for all of them, since they share the catalogue in memory and its queue of cards to
    // look up.
    intake.keep("the sources", Some(leases), shared.task(read_sources));
}

async fn read_sources(shared: Arc<Shared>) -> anyhow::Result<()> {
    shared
        .publisher
        .deliver(Event::Wallets(shared.config.wallets.clone()))
        .await?;
    // Each is a task of its own, so that decoding one source's pages never delays another's events.
    let mut workers = TaskGroup::default();
    workers.keep(
        "the catalogue",
        None,
        shared.task(async |shared| shared.publisher.catalogue.warm().await),
    );
    workers.keep(
        "the health report",
        None,
        shared
            .task(async |shared| SourceReport::keep(&shared.health, &shared.publisher.store).await),
    );
    workers.keep(
        "the comparable sales",
        None,
        shared.task(async |shared| shared.publisher.comparables.keep(&shared.publisher).await),
    );
    workers.keep("the chain source", None, shared.task(follow_chain));
    workers.keep(
        "the Collector Crypt crawl",
        None,
        shared.task(read_collectorcrypt),
    );
    workers.keep(
        "the search for trade matches",
        None,
        shared.task(find_matches),
    );
    workers.keep("the GrailSwap feed", None, shared.task(poll_grailswap));
    tokio::select! {
        crash = workers.crashed() => std::panic::resume_unwind(Box::new(crash)),
        // They start again, since their waits and verdicts rest on the time of day.
        jump = clock::next_jump() => Err(jump.into()),
    }
}

async fn follow_chain(shared: Arc<Shared>) -> ingest::Result<()> {
    let Shared {
        config,
        publisher,
        node,
        health,
        ..
    } = &*shared;
    if !config.solana.enabled {
        // An earlier run may have left the rules deferring to the chain, or waiting for the market
        // to open.
        publisher
            .deliver(Event::Chain {
                healthy: false,
                connected: false,
            })
            .await?;
        return publisher.deliver(Event::MarketPaused(false)).await;
    }
    Chain {
        node: node.clone(),
        settings: config.solana.clone(),
        publisher: publisher.clone(),
        health: health.source("solana"),
        fast_lane: shared.fast_lane.clone(),
    }
    .run()
    .await
}

async fn read_collectorcrypt(shared: Arc<Shared>) -> ingest::Result<()> {
    let Shared {
        config,
        publisher,
        http,
        health,
        ..
    } = &*shared;
    let Some(settings) = Some(config.collectorcrypt.clone()).filter(|settings| settings.enabled)
    else {
        return Ok(());
    };
    let (client, health) = (
        CollectorCrypt::new(http.clone(), &settings),
        health.source("collectorcrypt"),
    );
    let book = CollectorCryptSource {
        client,
        settings,
        wallets: config.wallets.clone(),
        publisher: publisher.clone(),
        health,
    };
    tokio::try_join!(
        book.run(),
        publisher.catalogue.look_up(&book.client, publisher)
    )
    .map(drop)
}

async fn find_matches(shared: Arc<Shared>) -> ingest::Result<()> {
    let Shared {
        config,
        publisher,
        http,
        health,
        ..
    } = &*shared;
    let (client, interval) = (
        Discovery::new(http.clone(), config.grailswap.url.clone()),
        config.grailswap.match_interval,
    );
    MatchFinder {
        client,
        interval,
        wallets: config.wallets.clone(),
        publisher: publisher.clone(),
        health: health.clone(),
    }
    .run()
    .await
}

async fn poll_grailswap(shared: Arc<Shared>) -> ingest::Result<()> {
    let Shared {
        config,
        publisher,
        http,
        health,
        ..
    } = &*shared;
    let (settings, Some(client)) = (
        &config.grailswap,
        config.grailswap_client(http, &publisher.store),
    ) else {
        return Ok(());
    };
    let feed = Feed {
        client: client.clone(),
        selection: Selection::market(settings.filters.as_ref()),
        interval: settings.poll_interval,
        silence_limit: settings.silence_limit,
        publisher: publisher.clone(),
        health: health.source("grailswap"),
        can_rebuild: config.collectorcrypt.enabled,
    };
    let wallet = WalletFeed {
        client: client.clone(),
        interval: settings.wallet_interval,
        publisher: publisher.clone(),
        health: health.source("grailswap_wallet"),
    };
    let subscription = async {
        if settings.webhook_listen.is_some() {
            ingest::watch_subscription(client, health.source("grailswap_webhook")).await;
        }
        Ok(())
    };
    tokio::try_join!(feed.run(), wallet.run(), subscription).map(drop)
}
