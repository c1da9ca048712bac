//! What follows from a run of records, gathered so that many share one commit.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bus::{Bus, BusError};
use engine::{Engine, Output};
use market::Source;
use store::{Batch, Parked, PendingWrite, Progress, RoutedAlert, Store};
use telemetry::METRICS;
use tokio::time::Instant;

use crate::ServiceError;

/// With nobody waiting for them, effects are stored once the log has been quiet this long,
const QUIET: Duration = Duration::from_millis(5);
/// or this long after the first of them. It bounds what a crash makes us send again.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// Reading pauses when this many records wait for their commit.
const MOST_RECORDS: usize = 4_096;

#[derive(Default)]
pub(crate) struct PendingCommit {
    pub batch: Batch,
    pub outputs: BTreeMap<u32, Output>,
    /// Of the records themselves.
    pub log_writes: Vec<PendingWrite>,
    /// A channel or the trader cannot act before the commit.
    pub is_awaited: bool,
    records: usize,
    /// When the first and the latest records came.
    span: Option<(Instant, Instant)>,
}

impl PendingCommit {
    pub fn count(&mut self, records: usize) {
        let now = Instant::now();
        self.records += records;
        self.span = Some((self.span.map_or(now, |(first, _)| first), now));
    }

    /// The log is only quiet during a commit because it waits for the store, so that time does not
    /// count.
    pub fn restart_quiet(&mut self) {
        self.span = self.span.map(|(first, _)| (first, Instant::now()));
    }

    pub fn is_full(&self) -> bool {
        self.records >= MOST_RECORDS
    }

    /// When to commit, if there is anything to commit.
    pub fn due(&self) -> Option<Instant> {
        let (first, latest) = self.span?;
        Some(if self.is_awaited || self.is_full() {
            first
        } else {
            (latest + QUIET).min(first + LONGEST_WAIT)
        })
    }

    /// Adds a partition's state as it now stands.
    pub fn close(&mut self, engine: &Engine, progress: Progress) {
        let (batch, Some(output)) = (&mut self.batch, self.outputs.get_mut(&progress.partition))
        else {
            return;
        };
        let context = output
            .context_changed
            .then(|| serde_json::to_string(engine.context()));
        batch.progress.push((
            progress,
            context.transpose().expect("a context has text keys"),
        ));
        batch.sales.append(&mut output.sales);
        batch.prices.append(&mut output.prices);
        output.touched.sort_unstable();
        output.touched.dedup();
        output
            .touched
            .iter()
            .for_each(|mint| batch.put_card(progress.partition, *mint, engine.card(*mint)));
    }

    /// Returns each partition's next offset.
    pub async fn commit(
        self,
        store: Store,
        bus: Arc<dyn Bus>,
    ) -> Result<Vec<(u32, i64)>, ServiceError> {
        let Self {
            batch,
            outputs,
            log_writes,
            ..
        } = self;
        for write in log_writes {
            if !write.landed().await {
                return Err(BusError::Unwritten.into());
            }
        }
        bus.dead_letter(&batch.parked).await?;
        store.commit(&batch).await?;
        report(&batch, outputs.into_values());
        Ok(batch
            .progress
            .iter()
            .map(|(progress, _)| (progress.partition, progress.next_offset))
            .collect())
    }
}

fn report(batch: &Batch, outputs: impl Iterator<Item = Output>) {
    for output in outputs {
        output.discarded.into_iter().for_each(telemetry::discarded);
        for (source, count) in Source::ALL
            .into_iter()
            .zip(output.first_seen)
            .filter(|(_, count)| *count > 0)
        {
            METRICS
                .first_seen
                .with_label_values(&[source.name()])
                .inc_by(count);
        }
        output.leads.into_iter().for_each(|(source, lead)| {
            METRICS
                .lead
                .with_label_values(&[source.name()])
                .observe(lead.as_secs_f64())
        });
    }
    batch.parked.iter().for_each(Parked::report);
    for RoutedAlert { alert, .. } in &batch.alerts {
        METRICS.alerts.with_label_values(&[alert.kind.name()]).inc();
    }
}
