//! Where every worker hands in its harvest.

use std::sync::Arc;

use bus::Bus;
use market::Envelope;
use store::{Parked, Store};
use telemetry::METRICS;

use crate::{Catalogue, Comparables, Harvest, Result};

#[derive(Clone)]
pub struct Sink {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub catalogue: Catalogue,
    pub comparables: Comparables,
}

impl Sink {
    /// Returns once all of it is durable. Only then may a cursor move or a webhook be acknowledged.
    pub async fn deliver(&self, harvest: impl Into<Harvest>) -> Result<()> {
        let mut harvest = harvest.into();
        self.catalogue.describe(&mut harvest.observations).await?;
        self.comparables.attach(&mut harvest.observations);
        self.deliver_as_is(harvest).await
    }

    /// [`Self::deliver`], for observations that already have the facts they need.
    pub(crate) async fn deliver_as_is(&self, harvest: Harvest) -> Result<()> {
        let sources: Vec<_> = harvest.observations.iter().map(|seen| seen.source).collect();
        let events = harvest.events.into_iter().chain(harvest.observations.into_iter().map(Into::into));
        self.bus.publish(events.map(Envelope::new)).await?;
        sources.into_iter().for_each(|source| METRICS.events.with_label_values(&[source.name()]).inc());
        harvest.skipped.into_iter().for_each(|(_, reason)| reason.count());
        if !harvest.parked.is_empty() {
            self.store.park(&harvest.parked).await?;
            self.bus.dead_letter(&harvest.parked).await?;
            harvest.parked.iter().for_each(Parked::report);
        }
        Ok(())
    }
}
