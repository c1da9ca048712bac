//! One process's view of all of them.

use std::time::Duration;

use market::{time, time::Timestamp};
use serde::Serialize;
use store::{StatusReport, Store, StoreError};
use telemetry::{Health, Part, SourceState, SourceStatus, Statuses};
use tokio::time::timeout;

/// Four missed reports of each kind.
const PARTS_OVERDUE: Duration = Duration::from_secs(12);
const SOURCES_OVERDUE: Duration = Duration::from_secs(20);
const READ_LIMIT: Duration = Duration::from_secs(2);

#[derive(Default, Serialize)]
pub struct Overview {
    pub sources: Statuses,
    pub parts: Statuses,
}

#[derive(Clone)]
pub struct Installation {
    pub store: Store,
    /// This process's own, which is empty unless it runs the pipeline.
    pub health: Health,
    /// Tells this process's reports from those of other replicas.
    pub process: String,
    pub needs_signer: bool,
}

impl Installation {
    /// Writes this process's parts, which also shows that the store takes writes.
    pub(crate) async fn report_parts(&self) -> Result<(), StoreError> {
        let mut parts = self.health.parts();
        // Whoever can read this has its own view of the store.
        parts.remove(Part::STORE);
        let oldest = time::before(Timestamp::now(), PARTS_OVERDUE);
        self.store.report_parts(&self.process, &parts, oldest).await
    }

    /// With the store out of reach, it holds only what this process knows itself.
    pub async fn overview(&self) -> Overview {
        let mut overview = Overview {
            sources: self.health.sources(),
            parts: self.health.parts(),
        };
        let reports = async {
            tokio::try_join!(
                self.store.source_reports(),
                self.store.others_part_reports(&self.process)
            )
        };
        let Ok(Ok((sources, parts))) = timeout(READ_LIMIT, reports).await else {
            return overview;
        };
        overview.add_sources(sources);
        overview.add_parts(parts);

        // While the store takes no writes, the living cannot report either.
        if !overview.is_store_down() {
            overview.expect(Part::RULES, "rules");
            overview.expect(Part::NOTIFIER, "notifier");
            if self.needs_signer {
                overview.expect(Part::SIGNER, "notifier");
            }
        }
        overview
    }
}

impl Overview {
    pub fn all(&self) -> impl Iterator<Item = (&String, &SourceStatus)> {
        self.sources.iter().chain(&self.parts)
    }

    pub fn is_store_down(&self) -> bool {
        self.parts
            .get(Part::STORE)
            .is_some_and(|store| store.state == SourceState::Down)
    }

    fn add_sources(&mut self, reports: Vec<StatusReport>) {
        for StatusReport {
            name,
            mut status,
            reported_at,
        } in reports
        {
            if time::between(reported_at, Timestamp::now()) > SOURCES_OVERDUE {
                status.state = SourceState::Down;
                status.since = reported_at;
                status.cause = Some("no ingest process is running".into());
            }
            let is_read_here = self
                .sources
                .get(&name)
                .is_some_and(|own| own.state != SourceState::Standby);
            if !is_read_here {
                self.sources.insert(name, status);
            }
        }
    }

    /// A part is down if any process says so.
    fn add_parts(&mut self, reports: Vec<StatusReport>) {
        let now = Timestamp::now();
        for StatusReport {
            name,
            status,
            reported_at,
        } in reports
        {
            let is_recent = time::between(reported_at, now) <= PARTS_OVERDUE
                && !time::is_ahead(reported_at, now);
            if is_recent && (status.state == SourceState::Down || !self.parts.contains_key(&name)) {
                self.parts.insert(name, status);
            }
        }
    }

    /// Counts a part as down if no process has reported it.
    fn expect(&mut self, part: &str, role: &str) {
        self.parts
            .entry(part.into())
            .or_insert_with(|| SourceStatus {
                state: SourceState::Down,
                since: time::before(Timestamp::now(), PARTS_OVERDUE),
                last_success: None,
                cause: Some(format!("no process with the {role} role is running")),
            });
    }
}
