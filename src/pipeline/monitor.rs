//! Keeps this process's view of the store, the log and the rules up to date, and shares it with the
//! others.

use std::{convert::Infallible, sync::Arc, time::Duration};

use api::Installation;
use bus::Position;
use telemetry::{METRICS, Part, SourceState};
use tokio::time::{Instant, sleep, timeout};

use super::{Role, Shared};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const WRITE_LIMIT: Duration = Duration::from_secs(5);
/// Longer than Kafka takes to move a dead replica's partitions.
const RULES_LIMIT: Duration = Duration::from_secs(10);

/// Each check has a loop of its own, so that one that hangs holds up no other.
pub async fn run(shared: Arc<Shared>) {
    let notifier = shared
        .roles
        .contains(&Role::Notifier)
        .then(|| shared.health.part(Part::NOTIFIER));
    if let Some(notifier) = &notifier {
        notifier.succeeded();
    }
    tokio::join!(
        check_rules(&shared),
        check_kafka(&shared),
        check_node_calls(&shared),
        check_store(&shared),
        export_metrics(&shared),
    );
}

async fn check_store(shared: &Shared) -> Infallible {
    let store = shared.health.part(Part::STORE);
    loop {
        match timeout(WRITE_LIMIT, shared.installation.publish()).await {
            Ok(written) => store.report(written.err()),
            Err(_) => store.failed(
                &"the database has taken no write for 5 s. Another program may hold its lock",
            ),
        }
        sleep(Installation::REPORT_EVERY).await;
    }
}

/// The embedded log is in the store, and needs no check of its own.
async fn check_kafka(shared: &Shared) {
    if shared.config.kafka.is_none() {
        return;
    }
    let log = shared.health.part(Part::LOG);
    loop {
        log.report(shared.publisher.bus.check().await.err());
        sleep(Installation::REPORT_EVERY).await;
    }
}

/// The rules work if they get through whatever was on the log a while ago. That holds whichever
/// replica is stuck.
async fn check_rules(shared: &Shared) {
    if !shared.roles.contains(&Role::Rules) {
        return;
    }
    let rules = shared.health.part(Part::RULES);
    rules.succeeded();
    let mut goal: Vec<Position> = Vec::new();
    let mut goal_set_at = Instant::now();
    loop {
        sleep(Installation::REPORT_EVERY).await;
        // The checks of the store and the log tell why this fails.
        let Ok(positions) = bus::positions(&*shared.publisher.bus, &shared.publisher.store).await
        else {
            continue;
        };
        let has_caught_up = positions
            .iter()
            .zip(&goal)
            .all(|(now, then)| now.read >= then.end.min(now.end));
        if has_caught_up {
            if goal_set_at.elapsed() <= RULES_LIMIT {
                rules.succeeded();
            }
            goal = positions;
            goal_set_at = Instant::now();
        } else if goal_set_at.elapsed() > RULES_LIMIT {
            rules.failed(&"events have waited for the rules for over 10 s");
        }
    }
}

/// A replica's rules and trader call the node too, and the one that follows the chain cannot see
/// their failures.
async fn check_node_calls(shared: &Shared) {
    if !shared.is_replica || !shared.config.solana.enabled {
        return;
    }
    let calls = shared.health.part(Part::NODE_CALLS);
    loop {
        let follows_chain = shared
            .health
            .sources()
            .get("solana")
            .is_some_and(|chain| chain.state != SourceState::Standby);
        calls.report(if follows_chain {
            None
        } else {
            shared.node.outage()
        });
        sleep(LOOK_EVERY).await;
    }
}

async fn export_metrics(shared: &Shared) -> Infallible {
    loop {
        for (name, status) in shared.installation.overview().await.parts {
            METRICS
                .part_up
                .with_label_values(&[&name])
                .set((status.state != SourceState::Down).into());
        }
        sleep(LOOK_EVERY).await;
    }
}
