//! The sources' health as the store holds it, for the processes that do not read them.

use std::{collections::BTreeMap, time::Duration};

use market::time::{self, Timestamp};
use serde::{Deserialize, Serialize};
use store::{Store, StoreError};
use telemetry::{Health, SourceState, SourceStatus};

const CHECKPOINT: &str = "health:sources";
const LOOK_EVERY: Duration = Duration::from_secs(1);
const REPORT_EVERY: Duration = Duration::from_secs(5);
const OVERDUE: Duration = Duration::from_secs(20);

#[derive(Default, Serialize, Deserialize)]
pub struct SourceReport {
    pub at: Timestamp,
    pub sources: BTreeMap<String, SourceStatus>,
}

impl SourceReport {
    /// If no ingest worker has reported lately, every source is down.
    pub async fn stored(store: &Store) -> Result<Self, StoreError> {
        let mut report: Self = store.checkpoint(CHECKPOINT).await?.unwrap_or_default();
        for status in report
            .sources
            .values_mut()
            .filter(|_| time::between(report.at, Timestamp::now()) > OVERDUE)
        {
            (status.state, status.since, status.cause) = (
                SourceState::Down,
                report.at,
                Some("no ingest process is running".into()),
            );
        }
        Ok(report)
    }

    pub async fn keep(health: &Health, store: &Store) -> Result<(), StoreError> {
        let mut last = Self::default();
        loop {
            let report = Self {
                at: Timestamp::now(),
                sources: health.sources(),
            };
            let states = |report: &Self| {
                report
                    .sources
                    .values()
                    .map(|status| status.state)
                    .collect::<Vec<_>>()
            };
            if states(&report) != states(&last)
                || report.at.duration_since(last.at).unsigned_abs() >= REPORT_EVERY
            {
                store
                    .update_checkpoint(CHECKPOINT, |stored: &mut serde_json::Value| {
                        *stored = serde_json::json!(report)
                    })
                    .await?;
                last = report;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
