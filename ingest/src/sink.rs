//! Where every worker hands in its harvest.

use std::sync::Arc;

use bus::Bus;
use market::Envelope;
use store::{Parked, Store};
use telemetry::METRICS;

use crate::{Harvest, Result};

#[derive(Clone)]
pub struct Sink {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
}

impl Sink {
    /// Returns once all of it is durable. Only then may a cursor move or a webhook be acknowledged.
    pub async fn deliver(&self, harvest: Harvest) -> Result<()> {
        let sources: Vec<_> = harvest.observations.iter().map(|seen| seen.source).collect();
        self.bus.publish(harvest.observations.into_iter().map(|seen| Envelope::new(seen.into()))).await?;
        sources.into_iter().for_each(|source| METRICS.events.with_label_values(&[source.name()]).inc());
        harvest.skipped.into_iter().for_each(|(_, reason)| reason.count());
        if !harvest.parked.is_empty() {
            self.store.park(&harvest.parked).await?;
            harvest.parked.iter().for_each(Parked::report);
        }
        Ok(())
    }
}
