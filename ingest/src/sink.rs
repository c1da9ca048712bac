//! Where every worker hands in its harvest.

use std::{sync::Arc, time::Duration};

use bus::Bus;
use market::{
    Change, Envelope, Observation, Source,
    time::{self, Timestamp},
};
use store::{Parked, Store};
use telemetry::METRICS;

use crate::{Catalogue, Comparables, Harvest, Result};

/// An ask that GrailSwap reports later than this may have sold since.
const LATE: Duration = Duration::from_mins(15);

#[derive(Clone)]
pub struct Sink {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub catalogue: Catalogue,
    pub comparables: Comparables,
    /// Whether the chain is followed, and so can say if a late ask still stands.
    pub has_chain: bool,
}

impl Sink {
    /// Returns once all of it is durable. Only then may a cursor move or a webhook be acknowledged.
    pub async fn deliver(&self, harvest: impl Into<Harvest>) -> Result<()> {
        let mut harvest = harvest.into();
        if self.has_chain {
            harvest.observations.iter_mut().for_each(doubt_if_late);
        }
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

pub(crate) fn is_late_ask(seen: &Observation) -> bool {
    seen.source == Source::GrailSwap && seen.ask().is_some() && time::between(seen.observed_at, Timestamp::now()) > LATE
}

fn doubt_if_late(seen: &mut Observation) {
    if is_late_ask(seen)
        && let Change::Ask(ask) = &mut seen.change
    {
        ask.unproven = true;
        ask.standing = true;
    }
}
