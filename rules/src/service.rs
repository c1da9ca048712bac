//! The live loop: records from the bus through one engine per partition, and their effects into the store.
//!
//! Any error ends [`Service::run`] and drops the engines, since they may be ahead of the store. Running it again
//! restores them and reads the same records.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use bus::{Bus, Delivery, Outgoing, Record};
use market::{
    Envelope, Event, Reread, Source,
    time::{self, Timestamp},
};
use store::{Batch, Origin, Parked, Progress, RoutedAlert, Routes, Store};
use telemetry::{Discard, METRICS};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Context, Engine, Input, Library, Output, Rule};

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Store(#[from] store::StoreError),
    #[error(transparent)]
    Bus(#[from] bus::BusError),
    #[error("rule set {id} cannot be loaded: {cause}")]
    RuleSet { id: String, cause: String },
    #[error("the stored context of partition {partition} cannot be read: {cause}. Restore the database from a backup")]
    Context { partition: u32, cause: serde_json::Error },
}

#[derive(Clone)]
pub struct Service {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub library: Library,
    pub routes: Routes,
    /// A request that finds no room is dropped, and the engine asks again.
    pub rereads: mpsc::Sender<Reread>,
}

impl Context {
    /// What the broadcasts have said, as far as the first partition has read them.
    pub async fn stored(store: &Store) -> Result<Self, ServiceError> {
        store.context(0).await?.map_or_else(|| Ok(Self::default()), |json| Self::parse(0, &json))
    }

    pub(crate) fn parse(partition: u32, json: &str) -> Result<Self, ServiceError> {
        serde_json::from_str(json).map_err(|cause| ServiceError::Context { partition, cause })
    }
}

struct Partition {
    engine: Engine,
    progress: Progress,
    /// The due time for which a tick is already on its way.
    ticked: Option<Timestamp>,
}

type Partitions = BTreeMap<u32, Partition>;

impl Partition {
    fn wants_tick_at(&self) -> Option<Timestamp> {
        self.engine.next_due().filter(|due| self.ticked != Some(*due))
    }
}

impl Service {
    /// Runs until `stop`, then finishes the records that are waiting.
    pub async fn run(&self, stop: &CancellationToken) -> Result<(), ServiceError> {
        let mut subscription = self.bus.subscribe().await?;
        let mut partitions = Partitions::new();
        METRICS.partitions.set(0);
        for source in Source::ALL.map(Source::name) {
            let _ = (METRICS.first_seen.with_label_values(&[source]), METRICS.lead.with_label_values(&[source]));
        }
        market::AlertKind::ALL.into_iter().for_each(|kind| _ = METRICS.alerts.with_label_values(&[kind.name()]));
        while !stop.is_cancelled() || subscription.has_backlog() {
            let due = partitions.values().filter_map(Partition::wants_tick_at).min();
            let delivery = tokio::select! {
                biased;
                () = stop.cancelled(), if !stop.is_cancelled() => continue,
                delivery = subscription.next() => delivery?,
                () = tokio::time::sleep(due.map(time::until).unwrap_or_default()), if due.is_some() => {
                    self.send_ticks(&mut partitions).await?;
                    continue;
                }
            };
            match delivery {
                Delivery::Assigned(assigned) => {
                    let mut offsets = Vec::new();
                    for number in assigned {
                        let partition = self.take_over(number).await?;
                        offsets.push((number, partition.progress.next_offset));
                        partitions.insert(number, partition);
                    }
                    subscription.resume(&offsets)?;
                }
                // Everything that came before it has been committed.
                Delivery::Revoked(revoked) => {
                    partitions.retain(|number, _| !revoked.contains(number));
                    subscription.resume(&[])?;
                }
                Delivery::Records(records) => subscription.committed(&self.process(&mut partitions, records).await?),
            }
            METRICS.partitions.set(partitions.len() as i64);
        }
        subscription.leave().await;
        Ok(())
    }

    async fn take_over(&self, partition: u32) -> Result<Partition, ServiceError> {
        let mut claim = self.store.claim(self.bus.stream(), partition).await?;
        if claim.progress.next_offset > self.bus.end(partition).await? {
            tracing::warn!(
                "partition {partition} is shorter than what was read of it, so it was made anew. Reading it from its start"
            );
            claim.progress.next_offset = 0;
        }
        let context = Context::parse(partition, &claim.context)?;
        let rules = match &context.rules {
            Some(id) => self.library.get(id).await?,
            None => Arc::default(),
        };
        Ok(Partition { engine: Engine::restore(rules, context, claim.book), progress: claim.progress, ticked: None })
    }

    /// Ticks go through the log like everything else, so that a replay sees them in the same place.
    async fn send_ticks(&self, partitions: &mut Partitions) -> Result<(), ServiceError> {
        let tick = Envelope::new(Event::Tick);
        let mut ticks = Vec::new();
        for (number, partition) in partitions {
            if let Some(due) = partition.wants_tick_at().filter(|due| *due <= tick.received_at) {
                partition.ticked = Some(due);
                ticks.push(Outgoing::to_partition(*number, &tick));
            }
        }
        Ok(self.bus.append(ticks).await?)
    }

    async fn process(
        &self,
        partitions: &mut Partitions,
        records: Vec<Record>,
    ) -> Result<Vec<(u32, i64)>, ServiceError> {
        let mut batch = Batch::default();
        let mut outputs = BTreeMap::<u32, Output>::new();
        for record in records {
            let Some(partition) = partitions.get_mut(&record.partition) else { continue };
            if record.offset < partition.progress.next_offset {
                continue;
            }
            partition.progress.next_offset = record.offset + 1;
            let output = outputs.entry(record.partition).or_default();
            match self.read(&record).await? {
                Ok((now, input)) => partition.engine.step(now, input, output),
                Err(parked) => batch.parked.push(parked),
            }
            for alert in output.alerts.drain(..) {
                let rule = partition.engine.rules().get(&alert.data.rule);
                let mut channels = self.routes.to(rule.and_then(Rule::channels));
                channels.extend(rule.and_then(|rule| rule.action).map(|_| Routes::TRADER.into()));
                batch.alerts.push(RoutedAlert { alert, channels });
            }
        }
        for (number, output) in &mut outputs {
            let Some(Partition { engine, progress, .. }) = partitions.get_mut(number) else { continue };
            let context = output.context_changed.then(|| serde_json::to_string(engine.context()));
            batch.progress.push((*progress, context.transpose().expect("a context has text keys")));
            batch.sales.append(&mut output.sales);
            batch.prices.append(&mut output.prices);
            // A re-read is only a read, so it need not wait for the commit.
            output.requests.drain(..).for_each(|request| drop(self.rereads.try_send(request)));
            output.touched.sort_unstable();
            output.touched.dedup();
            output.touched.iter().for_each(|mint| batch.put_card(*number, *mint, engine.card(*mint)));
        }
        self.bus.dead_letter(&batch.parked).await?;
        self.store.commit(&batch).await?;
        report(&batch, outputs.into_values());
        Ok(batch.progress.iter().map(|(progress, _)| (progress.partition, progress.next_offset)).collect())
    }

    /// The inner error is a record that can never be read, which must not block those behind it.
    async fn read(&self, record: &Record) -> Result<Result<(Timestamp, Input), Parked>, ServiceError> {
        let park = |cause: &dyn Display| Ok(Err(Parked::new(Origin::Log, &record.payload, cause)));
        let envelope = match bus::decode(&record.payload) {
            Ok(envelope) => envelope,
            Err(cause) => return park(&cause),
        };
        let input = match envelope.event {
            event if event.key().is_some_and(|key| bus::partition_of(key) != record.partition) => {
                return park(&"it is in another key's partition");
            }
            Event::Rules { id } => match self.library.get(&id).await {
                Err(cause @ ServiceError::RuleSet { .. }) => return park(&cause),
                rules => Input::Rules { id, rules: rules? },
            },
            event => Input::Event(event),
        };
        Ok(Ok((envelope.received_at, input)))
    }
}

fn report(batch: &Batch, outputs: impl Iterator<Item = Output>) {
    for output in outputs {
        output.discarded.into_iter().for_each(Discard::count);
        for (source, count) in Source::ALL.into_iter().zip(output.first_seen).filter(|(_, count)| *count > 0) {
            METRICS.first_seen.with_label_values(&[source.name()]).inc_by(count);
        }
        output
            .leads
            .into_iter()
            .for_each(|(source, lead)| METRICS.lead.with_label_values(&[source.name()]).observe(lead.as_secs_f64()));
    }
    batch.parked.iter().for_each(Parked::report);
    let now = Timestamp::now();
    for RoutedAlert { alert, .. } in &batch.alerts {
        METRICS.alerts.with_label_values(&[alert.kind.name()]).inc();
        METRICS.latency.with_label_values(&["matched"]).observe(time::between(alert.created_at, now).as_secs_f64());
    }
}
