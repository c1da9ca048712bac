//! What follows from a run of records, gathered so that many share one commit.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bus::{Bus, BusError};
use engine::{Engine, Output};
use market::{AlertKind, Source};
use store::{Batch, PendingWrite, Progress, RoutedAlert, Store};
use telemetry::METRICS;
use tokio::time::Instant;

use crate::{ServiceError, attempts::have_landed};

/// With nobody waiting for them, effects are stored once the log has been quiet this long,
const QUIET: Duration = Duration::from_millis(5);
/// or this long after the first of them. It bounds what a crash makes us send again.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// Reading pauses when this many records wait for their commit.
const MOST_RECORDS: usize = 4_096;

#[derive(Default)]
pub(crate) struct PendingCommit {
    pub batch: Batch,
    /// By partition.
    pub outputs: BTreeMap<u32, Output>,
    /// A channel or the trader cannot act before the commit.
    pub is_awaited: bool,
    records: usize,
    began_at: Option<Instant>,
    latest_at: Option<Instant>,
}

impl PendingCommit {
    /// Notes that there is something to commit, which came from this many records.
    pub fn add(&mut self, records: usize) {
        let now = Instant::now();
        self.records += records;
        self.began_at.get_or_insert(now);
        self.latest_at = Some(now);
    }

    /// During a commit the log is only quiet because it waits for the store, so that does not
    /// count.
    pub fn restart_quiet(&mut self) {
        self.latest_at = Some(Instant::now());
    }

    pub fn is_full(&self) -> bool {
        self.records >= MOST_RECORDS
    }

    /// When to commit, if there is anything to commit.
    pub fn due(&self) -> Option<Instant> {
        let began_at = self.began_at?;
        if self.is_awaited || self.is_full() {
            return Some(began_at);
        }
        Some((self.latest_at? + QUIET).min(began_at + LONGEST_WAIT))
    }

    /// Adds a partition's state as it now stands.
    pub fn close(&mut self, engine: &Engine, progress: Progress) {
        let Some(output) = self.outputs.get_mut(&progress.partition) else {
            return;
        };
        let context = engine.context();
        self.batch
            .progress
            .push((progress, output.context_changed.then(|| context.clone())));
        self.batch.sales.append(&mut output.sales);
        self.batch.prices.append(&mut output.prices);
        output.touched.sort_unstable();
        output.touched.dedup();
        for &mint in &output.touched {
            self.batch.put_card(
                progress.partition,
                mint,
                engine.card(mint),
                &context.wallets,
            );
        }
    }

    /// Stores it all, once the records themselves are on disk. Returns what was stored.
    pub async fn commit(
        self,
        store: Store,
        bus: Arc<dyn Bus>,
        log_writes: Arc<[PendingWrite]>,
    ) -> Result<Batch, ServiceError> {
        if !have_landed(log_writes).await {
            return Err(BusError::Unwritten.into());
        }
        bus.dead_letter(&self.batch.parked).await?;
        store.commit(&self.batch).await?;
        self.count();
        Ok(self.batch)
    }

    fn count(&self) {
        for output in self.outputs.values() {
            for reason in &output.discarded {
                telemetry::discarded(*reason);
            }
            for source in &output.first_seen {
                METRICS.first_seen.with_label_values(&[source.name()]).inc();
            }
            for (source, lead) in &output.leads {
                METRICS
                    .lead
                    .with_label_values(&[source.name()])
                    .observe(lead.as_secs_f64());
            }
        }
        for record in &self.batch.parked {
            record.report();
        }
        for RoutedAlert { alert, .. } in &self.batch.alerts {
            METRICS.alerts.with_label_values(&[alert.kind.name()]).inc();
        }
    }
}

/// Has Prometheus see each series before its first count.
pub(crate) fn declare_metrics() {
    METRICS.partitions.set(0);
    for source in Source::ALL {
        METRICS.first_seen.with_label_values(&[source.name()]);
        METRICS.lead.with_label_values(&[source.name()]);
    }
    for kind in AlertKind::ALL {
        METRICS.alerts.with_label_values(&[kind.name()]);
    }
}
