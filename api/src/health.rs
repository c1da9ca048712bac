//! The health of the whole installation, as one of its processes sees it.
//!
//! Each process writes its own parts to the store every few seconds. A part that no process has
//! reported lately is down, so that a role that has died cannot stay green.

use std::{collections::BTreeMap, time::Duration};

use ingest::SourceReport;
use market::time::{self, Timestamp};
use serde::{Deserialize, Serialize};
use store::{Store, StoreError};
use telemetry::{Health, Part, SourceState, SourceStatus, Statuses};

const CHECKPOINT: &str = "health:parts";
/// Four missed reports.
const OVERDUE: Duration = Duration::from_secs(12);
const READ_LIMIT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Report {
    at: Timestamp,
    parts: Statuses,
}

impl Report {
    fn is_recent(&self) -> bool {
        let now = Timestamp::now();
        time::between(self.at, now) <= OVERDUE && !time::is_ahead(self.at, now)
    }
}

/// By the name of the process.
type Reports = BTreeMap<String, Report>;

#[derive(Default, Serialize)]
pub struct Overview {
    pub sources: Statuses,
    pub parts: Statuses,
}

impl Overview {
    pub fn all(&self) -> impl Iterator<Item = (&String, &SourceStatus)> {
        self.sources.iter().chain(&self.parts)
    }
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
    pub const REPORT_EVERY: Duration = Duration::from_secs(3);

    /// Writes this process's parts, which also shows that the store takes writes.
    pub async fn publish(&self) -> Result<(), StoreError> {
        let mut parts = self.health.parts();
        // Whoever can read this has its own view of the store.
        parts.remove(Part::STORE);
        let replace = |reports: &mut Reports| {
            reports.retain(|_, report| report.is_recent());
            reports.insert(
                self.process.clone(),
                Report {
                    at: Timestamp::now(),
                    parts,
                },
            );
        };
        self.store.update_checkpoint(CHECKPOINT, replace).await
    }

    /// With the store out of reach, it holds only what this process knows itself.
    pub async fn overview(&self) -> Overview {
        let mut overview = Overview {
            sources: self.health.sources(),
            parts: self.health.parts(),
        };
        let stored = async {
            tokio::try_join!(
                SourceReport::stored(&self.store),
                self.store.checkpoint(CHECKPOINT)
            )
        };
        let Ok(Ok((sources, reports))) = tokio::time::timeout(READ_LIMIT, stored).await else {
            return overview;
        };
        for (name, status) in sources.sources {
            if overview
                .sources
                .get(&name)
                .is_none_or(|own| own.state == SourceState::Standby)
            {
                overview.sources.insert(name, status);
            }
        }
        self.add_other_processes(&mut overview.parts, reports.unwrap_or_default());
        overview
    }

    fn add_other_processes(&self, parts: &mut Statuses, mut reports: Reports) {
        reports.remove(&self.process);
        for (name, status) in reports
            .into_values()
            .filter(Report::is_recent)
            .flat_map(|report| report.parts)
        {
            if status.state == SourceState::Down || !parts.contains_key(&name) {
                parts.insert(name, status);
            }
        }
        // While the store takes no writes, the living cannot report either.
        if parts
            .get(Part::STORE)
            .is_some_and(|store| store.state == SourceState::Down)
        {
            return;
        }
        let mut expected = vec![(Part::RULES, "rules"), (Part::NOTIFIER, "notifier")];
        if self.needs_signer {
            expected.push((Part::SIGNER, "notifier"));
        }
        for (part, role) in expected {
            parts.entry(part.into()).or_insert_with(|| SourceStatus {
                state: SourceState::Down,
                since: time::before(Timestamp::now(), OVERDUE),
                last_success: None,
                cause: Some(format!("no process with the {role} role is running")),
            });
        }
    }
}
