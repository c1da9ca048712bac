//! Tests this process's parts again and again, and shares what it finds.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bus::{Bus, Position};
use store::StoreError;
use telemetry::{METRICS, Part, SourceState};
use tokio::time::{Instant, sleep, timeout};
use venues::solana::Node;

use crate::Installation;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const REPORT_PARTS_EVERY: Duration = Duration::from_secs(3);
const REPORT_SOURCES_EVERY: Duration = Duration::from_secs(5);
const WRITE_LIMIT: Duration = Duration::from_secs(5);
/// Longer than Kafka takes to move a dead replica's partitions.
const RULES_LIMIT: Duration = Duration::from_secs(10);

pub struct Monitor {
    pub installation: Installation,
    pub bus: Arc<dyn Bus>,
    pub runs_rules: bool,
    pub runs_notifier: bool,
    /// For a replica, whose calls the one that follows the chain cannot see.
    pub replicas_node: Option<Node>,
}

impl Monitor {
    /// Each test has a loop of its own, so that one that hangs holds up no other.
    pub async fn run(self) {
        // It stays up for as long as this process keeps reporting.
        let notifier = self
            .runs_notifier
            .then(|| self.installation.health.part(Part::NOTIFIER));
        if let Some(notifier) = &notifier {
            notifier.succeeded();
        }
        tokio::join!(
            self.check_rules(),
            self.check_kafka(),
            self.check_node_calls(),
            self.check_store(),
            self.export_metrics()
        );
    }

    async fn check_store(&self) -> Infallible {
        let store = self.installation.health.part(Part::STORE);
        loop {
            match timeout(WRITE_LIMIT, self.installation.report_parts()).await {
                Ok(written) => store.report(written.err()),
                Err(_) => store.failed(
                    &"the database has taken no write for 5 s. Another program may hold its lock",
                ),
            }
            sleep(REPORT_PARTS_EVERY).await;
        }
    }

    async fn check_kafka(&self) {
        // The embedded log is in the store, and needs no test of its own.
        if self.bus.stream() == bus::EMBEDDED {
            return;
        }
        let log = self.installation.health.part(Part::LOG);
        loop {
            log.report(self.bus.check().await.err());
            sleep(REPORT_PARTS_EVERY).await;
        }
    }

    /// The rules work if they get through whatever was on the log a while ago. That holds whichever
    /// replica is stuck.
    async fn check_rules(&self) {
        if !self.runs_rules {
            return;
        }
        let rules = self.installation.health.part(Part::RULES);
        rules.succeeded();
        let mut goal: Vec<Position> = Vec::new();
        let mut goal_set_at = Instant::now();
        loop {
            sleep(REPORT_PARTS_EVERY).await;
            // The tests of the store and the log tell why this fails.
            let Ok(positions) = bus::positions(&*self.bus, &self.installation.store).await else {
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

    async fn check_node_calls(&self) {
        let Some(node) = &self.replicas_node else {
            return;
        };
        let health = &self.installation.health;
        let calls = health.part(Part::NODE_CALLS);
        loop {
            // Then the source itself tells of an outage.
            let follows_chain = health
                .sources()
                .get("solana")
                .is_some_and(|chain| chain.state != SourceState::Standby);
            calls.report(if follows_chain { None } else { node.outage() });
            sleep(LOOK_EVERY).await;
        }
    }

    async fn export_metrics(&self) -> Infallible {
        loop {
            for (name, status) in self.installation.overview().await.parts {
                let is_up = status.state != SourceState::Down;
                METRICS
                    .part_up
                    .with_label_values(&[&name])
                    .set(is_up.into());
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

/// For the process that reads the sources. It reports a change at once.
pub async fn keep_reporting_sources(installation: &Installation) -> Result<(), StoreError> {
    let mut reported = Vec::new();
    let mut report_due = Instant::now();
    loop {
        let sources = installation.health.sources();
        let states: Vec<_> = sources.values().map(|status| status.state).collect();
        if states != reported || Instant::now() >= report_due {
            installation.store.report_sources(&sources).await?;
            reported = states;
            report_due = Instant::now() + REPORT_SOURCES_EVERY;
        }
        sleep(LOOK_EVERY).await;
    }
}
