//! Where every worker hands in its batch.

use std::{sync::Arc, time::Duration};

use bus::Bus;
use market::{
    Change, Envelope, Observation, Source,
    time::{self, Timestamp},
};
use store::Store;
use telemetry::METRICS;

use crate::{Catalogue, Comparables, EventBatch, Result};

/// An ask that GrailSwap reports later than this may have sold since.
const LATE: Duration = Duration::from_mins(15);

#[derive(Clone)]
pub struct EventPublisher {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub catalogue: Catalogue,
    pub comparables: Comparables,
    /// Whether the chain is followed, and so can say if a late ask still stands.
    pub has_chain: bool,
}

impl EventPublisher {
    /// Returns once all of it is durable. Only then may a cursor move or a webhook be acknowledged.
    pub async fn deliver(&self, batch: impl Into<EventBatch>) -> Result<()> {
        let mut batch = batch.into();
        if self.has_chain {
            for seen in &mut batch.observations {
                doubt_if_late(seen);
            }
        }
        self.catalogue.describe(&mut batch.observations).await?;
        self.comparables.attach(&mut batch.observations);
        self.deliver_as_is(batch).await
    }

    /// [`Self::deliver`], for observations that already have the facts they need.
    pub(crate) async fn deliver_as_is(&self, batch: EventBatch) -> Result<()> {
        let sources: Vec<_> = batch.observations.iter().map(|seen| seen.source).collect();
        let events = batch
            .events
            .into_iter()
            .chain(batch.observations.into_iter().map(Into::into));
        self.bus.publish(events.map(Envelope::new)).await?;
        for source in sources {
            METRICS.events.with_label_values(&[source.name()]).inc();
        }
        for (_, reason) in batch.skipped {
            telemetry::discarded(reason);
        }
        if !batch.parked.is_empty() {
            self.store.park(&batch.parked).await?;
            self.bus.dead_letter(&batch.parked).await?;
            for record in &batch.parked {
                record.report();
            }
        }
        Ok(())
    }
}

pub(crate) fn is_late_ask(seen: &Observation) -> bool {
    seen.source == Source::GrailSwap
        && seen.ask().is_some()
        && time::between(seen.observed_at, Timestamp::now()) > LATE
}

fn doubt_if_late(seen: &mut Observation) {
    if is_late_ask(seen)
        && let Change::Ask(ask) = &mut seen.change
    {
        ask.unproven = true;
        ask.standing = true;
    }
}
