//! The ingest role: a worker for each source that the configuration switches on.

use std::{net::TcpListener, sync::Arc};

use ingest::{CollectorCryptSource, Feed, MatchFinder, WalletFeed, chain::Chain};
use market::{Event, Source};
use store::StoreError;
use telemetry::METRICS;
use venues::{
    collectorcrypt::CollectorCrypt,
    grailswap::{Discovery, Selection},
};

use super::{shared::Shared, task_group::TaskGroup};

pub fn start(tasks: &mut TaskGroup, shared: &Arc<Shared>) {
    let config = &shared.config;
    let health = &shared.installation.health;
    for source in Source::ALL {
        METRICS.events.with_label_values(&[source.name()]);
    }
    if config.solana.enabled {
        health.expect("solana");
    }
    if config.collectorcrypt.enabled {
        health.expect("collectorcrypt");
    }
    if config.grailswap.api_key.is_some() {
        health.expect("grailswap");
        health.expect("grailswap_wallet");
    } else if config.grailswap.webhook_listen.is_some() {
        tracing::warn!(
            "GrailSwap caps webhooks at 120 a minute: set `api_key`, so that polling finds what \
             they miss"
        );
    }
    // One lease for all, since they share the catalogue in memory and its queue of cards to look
    // up.
    tasks.keep(
        "the sources",
        Some(&shared.leases),
        shared.task(read_sources),
    );
}

pub fn take_webhooks(
    tasks: &mut TaskGroup,
    shared: &Shared,
    listener: TcpListener,
) -> std::io::Result<()> {
    let address = listener.local_addr()?;
    tracing::info!("taking GrailSwap webhooks at http://{address}/webhooks/grailswap");
    let settings = &shared.config.grailswap;
    let is_polled = settings.api_key.is_some();
    let routes = ingest::webhook_router(
        shared.publisher.clone(),
        settings.webhook_secrets.clone(),
        is_polled,
    );
    let _on_fast_lane = shared.fast_lane.enter();
    tasks.serve(listener, routes)
}

async fn read_sources(shared: Arc<Shared>) -> anyhow::Result<()> {
    shared
        .publisher
        .deliver(Event::Wallets(shared.config.wallets.clone()))
        .await?;
    // Each is a task of its own, so that decoding one source's pages never delays another's events.
    let mut workers = TaskGroup::default();
    workers.keep("the catalogue", None, shared.task(warm_catalogue));
    workers.keep("the health report", None, shared.task(report_health));
    workers.keep("the comparable sales", None, shared.task(keep_comparables));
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
        jump = rules::clock::next_jump() => Err(jump.into()),
    }
}

async fn warm_catalogue(shared: Arc<Shared>) -> ingest::Result<()> {
    shared.publisher.catalogue.warm().await
}

async fn report_health(shared: Arc<Shared>) -> Result<(), StoreError> {
    health::keep_reporting_sources(&shared.installation).await
}

async fn keep_comparables(shared: Arc<Shared>) -> ingest::Result<()> {
    ingest::keep_comparables(&shared.publisher).await
}

async fn follow_chain(shared: Arc<Shared>) -> ingest::Result<()> {
    let publisher = shared.publisher.clone();
    if !shared.config.solana.enabled {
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
    let chain = Chain {
        node: shared.node.clone(),
        settings: shared.config.solana.clone(),
        publisher,
        health: shared.installation.health.source("solana"),
        fast_lane: shared.fast_lane.clone(),
    };
    chain.run().await
}

async fn read_collectorcrypt(shared: Arc<Shared>) -> ingest::Result<()> {
    let settings = shared.config.collectorcrypt.clone();
    if !settings.enabled {
        return Ok(());
    }
    let source = CollectorCryptSource {
        client: CollectorCrypt::new(shared.http.clone(), &settings),
        settings,
        wallets: shared.config.wallets.clone(),
        publisher: shared.publisher.clone(),
        health: shared.installation.health.source("collectorcrypt"),
    };
    tokio::try_join!(
        source.run(),
        ingest::look_up_cards(&source.client, &shared.publisher)
    )?;
    Ok(())
}

async fn find_matches(shared: Arc<Shared>) -> ingest::Result<()> {
    let settings = &shared.config.grailswap;
    let finder = MatchFinder {
        client: Discovery::new(shared.http.clone(), settings.url.clone()),
        interval: settings.match_interval,
        wallets: shared.config.wallets.clone(),
        publisher: shared.publisher.clone(),
        health: shared.installation.health.clone(),
    };
    finder.run().await
}

async fn poll_grailswap(shared: Arc<Shared>) -> ingest::Result<()> {
    let Some(client) = shared.setup.grailswap_client(&shared.http, &shared.store) else {
        return Ok(());
    };
    let settings = &shared.config.grailswap;
    let health = &shared.installation.health;
    let market_feed = Feed {
        client: client.clone(),
        selection: Selection::market(settings.filters.as_ref()),
        interval: settings.poll_interval,
        silence_limit: settings.silence_limit,
        publisher: shared.publisher.clone(),
        health: health.source("grailswap"),
        can_rebuild: shared.config.collectorcrypt.enabled,
    };
    let wallet_feed = WalletFeed {
        client: client.clone(),
        interval: settings.wallet_interval,
        publisher: shared.publisher.clone(),
        health: health.source("grailswap_wallet"),
    };
    let subscription = async {
        if settings.webhook_listen.is_some() {
            ingest::watch_subscription(client, health.source("grailswap_webhook")).await;
        }
        Ok(())
    };
    tokio::try_join!(market_feed.run(), wallet_feed.run(), subscription)?;
    Ok(())
}
