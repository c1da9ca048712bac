//! The rules role: the live service, and the workers around it.

use std::sync::Arc;

use engine::WrittenRules;
use ingest::chain::Rereader;
use market::{Event, Reread};
use rules::{
    BandPublisher, FirstAttempt, RereadQueues, RuleFileWatcher, Service, ServiceError, Upkeep,
    clock, clock::SteadyClock,
};
use tokio::sync::mpsc;
use venues::solana::Urgency;

use super::{shared::Shared, task_group::TaskGroup};

const QUEUED_REREADS: usize = 4_096;

/// The user's wallets go before the rules, so that their own bids never count, even at first.
pub async fn publish_rules(shared: &Shared, rules: WrittenRules) -> anyhow::Result<()> {
    let wallets = Event::Wallets(shared.config.wallets.clone());
    shared.publisher.deliver(wallets).await?;
    shared.rule_sets.publish(&*shared.bus, &rules).await?;
    Ok(())
}

/// These write to the log, so they stop before the service does. Returns the re-readers' queues.
pub fn start_helpers(
    tasks: &mut TaskGroup,
    shared: &Arc<Shared>,
    watcher: RuleFileWatcher,
) -> Option<RereadQueues> {
    let leases = Some(&shared.leases);
    tasks.spawn(watcher.run(shared.rule_sets.clone(), shared.bus.clone()));
    tasks.keep("the broadcasts", leases, shared.task(publish_bands));
    tasks.keep(
        "the rules' agreement",
        leases,
        shared.task(keep_rules_published),
    );
    tasks.keep("the clock's watch", leases, shared.task(watch_clock));
    let steady_clock = SteadyClock::start();
    tasks.keep(
        "upkeep",
        leases,
        shared.task(move |shared| keep_up(shared, steady_clock)),
    );

    if !shared.config.solana.enabled {
        return None;
    }
    Some(RereadQueues {
        live: start_rereader(tasks, shared, Urgency::Now),
        standing: start_rereader(tasks, shared, Urgency::Background),
    })
}

pub fn start_service(
    tasks: &mut TaskGroup,
    shared: &Shared,
    rereads: Option<RereadQueues>,
    channels: Option<Arc<dyn FirstAttempt>>,
) {
    let mut service = Service::new(
        shared.store.clone(),
        shared.bus.clone(),
        shared.rule_sets.clone(),
        shared.setup.routing(),
    );
    service.rereads = rereads;
    service.channels = channels;
    let service = Arc::new(service);
    let _on_fast_lane = shared.fast_lane.enter();
    tasks.supervise("the rules service", None, move |stop| {
        let service = service.clone();
        async move { service.run(&stop).await }
    });
}

async fn publish_bands(shared: Arc<Shared>) -> Result<(), ServiceError> {
    BandPublisher::new(
        shared.store.clone(),
        shared.bus.clone(),
        shared.rule_sets.clone(),
    )
    .run()
    .await
}

async fn keep_rules_published(shared: Arc<Shared>) -> Result<(), ServiceError> {
    shared.rule_sets.keep_published(&*shared.bus).await
}

async fn watch_clock(shared: Arc<Shared>) -> Result<(), ServiceError> {
    clock::mend_after_setbacks(&shared.store, &*shared.bus).await
}

async fn keep_up(shared: Arc<Shared>, steady_clock: SteadyClock) -> anyhow::Result<()> {
    let upkeep = Upkeep {
        store: shared.store.clone(),
        routing: shared.setup.routing(),
        log_retention: shared.config.log_retention,
        history_retention: shared.config.history_retention,
        steady_clock,
    };
    tokio::select! {
        ended = upkeep.run() => Ok(ended?),
        ended = ingest::keep_replaying_parked(&shared.publisher) => Ok(ended?),
    }
}

fn start_rereader(
    tasks: &mut TaskGroup,
    shared: &Shared,
    urgency: Urgency,
) -> mpsc::Sender<Reread> {
    let (queue, requests) = mpsc::channel(QUEUED_REREADS);
    let rereader = Arc::new(Rereader {
        node: shared.node.clone(),
        publisher: shared.publisher.clone(),
        urgency,
        requests: requests.into(),
    });
    tasks.keep("the chain's re-reader", None, move || {
        let rereader = rereader.clone();
        async move { rereader.run().await }
    });
    queue
}
