//! The live loop: records from the bus through one engine per partition, and their effects into the
//! store.
//!
//! Any error ends [`Service::run`] and drops the engines, since they may be ahead of the store.
//! Running it again restores them and reads the same records.

use std::{collections::BTreeMap, fmt::Display, sync::Arc, time::Duration};

use bus::{Bus, BusMessage, Outgoing, Record, Subscription};
use engine::{Engine, Input, Rule};
use market::{AlertKind, Envelope, Event, Reread, Source, time, time::Timestamp};
use net::joined;
use store::{ChannelRouting, Parked, ParkedBy, Progress, RoutedAlert, Store};
use telemetry::METRICS;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{RuleSetCache, ServiceError, commit::PendingCommit};

const LONGEST_TURN: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Service {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub library: RuleSetCache,
    pub routes: ChannelRouting,
    /// A request that finds no room is dropped, and the engine asks again.
    pub live_rereads: mpsc::Sender<Reread>,
    /// Apart from the live ones, since there can be thousands.
    pub standing_rereads: mpsc::Sender<Reread>,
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
        self.engine
            .next_due()
            .filter(|due| self.ticked != Some(*due))
    }
}

/// At most one at a time. The next batch gathers meanwhile.
type Commits = JoinSet<Result<Vec<(u32, i64)>, ServiceError>>;

impl Service {
    /// Runs until `stop`, then finishes the records that are waiting.
    pub async fn run(&self, stop: &CancellationToken) -> Result<(), ServiceError> {
        let mut subscription = self.bus.subscribe().await?;
        let (mut partitions, mut effects, mut commits) =
            (Partitions::new(), PendingCommit::default(), Commits::new());
        METRICS.partitions.set(0);
        for source in Source::ALL.map(Source::name) {
            let _ = (
                METRICS.first_seen.with_label_values(&[source]),
                METRICS.lead.with_label_values(&[source]),
            );
        }
        AlertKind::ALL
            .into_iter()
            .for_each(|kind| _ = METRICS.alerts.with_label_values(&[kind.name()]));
        while !stop.is_cancelled() || subscription.has_backlog() {
            if commits.is_empty() && effects.due().is_some_and(|due| due <= Instant::now()) {
                self.start_commit(&partitions, &mut effects, &mut commits);
            }
            let commit_due = effects.due().filter(|_| commits.is_empty());
            let due = partitions
                .values()
                .filter_map(Partition::wants_tick_at)
                .min();
            let delivery = tokio::select! {
                biased;
                () = stop.cancelled(), if !stop.is_cancelled() => continue,
                Some(offsets) = commits.join_next() => {
                    subscription.committed(&joined(offsets)?);
                    effects.restart_quiet();
                    continue;
                }
                delivery = subscription.next(), if !effects.is_full() => delivery?,
                () = sleep_until(commit_due.unwrap_or_else(Instant::now)), if commit_due.is_some() => continue,
                // The wall clock can jump, so it is read again now and then.
                () = sleep(due.map(time::until).unwrap_or_default().min(LONGEST_SLEEP)), if due.is_some() => {
                    self.send_ticks(&mut partitions).await?;
                    continue;
                }
            };
            match delivery {
                BusMessage::Assigned(assigned) => {
                    let mut offsets = Vec::new();
                    for number in assigned {
                        let partition = self.take_over(number).await?;
                        offsets.push((number, partition.progress.next_offset));
                        partitions.insert(number, partition);
                    }
                    subscription.resume(&offsets)?;
                }
                BusMessage::Revoked(revoked) => {
                    self.flush(&partitions, &mut effects, &mut commits, &mut *subscription)
                        .await?;
                    partitions.retain(|number, _| !revoked.contains(number));
                    subscription.resume(&[])?;
                }
                BusMessage::Records(records) => {
                    self.process(&mut partitions, records, false, &mut effects)
                        .await?
                }
                BusMessage::Early(records, writes) => {
                    effects.log_writes.extend(writes);
                    self.process(&mut partitions, records, true, &mut effects)
                        .await?;
                }
            }
            METRICS.partitions.set(partitions.len() as i64);
        }
        self.flush(&partitions, &mut effects, &mut commits, &mut *subscription)
            .await?;
        subscription.leave().await;
        Ok(())
    }

    fn start_commit(
        &self,
        partitions: &Partitions,
        effects: &mut PendingCommit,
        commits: &mut Commits,
    ) {
        partitions
            .values()
            .for_each(|partition| effects.close(&partition.engine, partition.progress));
        commits.spawn(std::mem::take(effects).commit(self.store.clone(), self.bus.clone()));
    }

    /// Returns once the effects of every record that has been read are stored.
    async fn flush(
        &self,
        partitions: &Partitions,
        effects: &mut PendingCommit,
        commits: &mut Commits,
        subscription: &mut dyn Subscription,
    ) -> Result<(), ServiceError> {
        loop {
            match commits.join_next().await {
                Some(offsets) => subscription.committed(&joined(offsets)?),
                None if effects.due().is_some() => self.start_commit(partitions, effects, commits),
                None => return Ok(()),
            }
        }
    }

    async fn take_over(&self, partition: u32) -> Result<Partition, ServiceError> {
        let mut claim = self.store.claim(self.bus.stream(), partition).await?;
        if claim.progress.next_offset > self.bus.end(partition).await? {
            tracing::warn!(
                "partition {partition} is shorter than what was read of it, so it was made anew. \
                 Reading it from its start"
            );
            claim.progress.next_offset = 0;
        }
        let context = claim.context;
        let rules = match &context.rules {
            Some(id) => self.library.get(id).await?,
            None => Arc::default(),
        };
        Ok(Partition {
            engine: Engine::restore(rules, context, claim.book),
            progress: claim.progress,
            ticked: None,
        })
    }

    /// Ticks go through the log like everything else, so that a replay sees them in the same place.
    async fn send_ticks(&self, partitions: &mut Partitions) -> Result<(), ServiceError> {
        let tick = Envelope::new(Event::Tick);
        let mut ticks = Vec::new();
        for (number, partition) in partitions {
            if let Some(due) = partition
                .wants_tick_at()
                .filter(|due| *due <= tick.received_at)
            {
                partition.ticked = Some(due);
                ticks.push(Outgoing::to_partition(*number, &tick));
            }
        }
        Ok(self.bus.append(ticks).await?)
    }

    /// Alerts from records that are read for the first time (`is_early`) need not wait for their
    /// commit.
    async fn process(
        &self,
        partitions: &mut Partitions,
        records: Vec<Record>,
        is_early: bool,
        effects: &mut PendingCommit,
    ) -> Result<(), ServiceError> {
        effects.count(records.len());
        let mut running_since = Instant::now();
        let (
            PendingCommit {
                batch,
                outputs,
                is_awaited,
                ..
            },
            matched,
        ) = (effects, METRICS.latency.with_label_values(&["matched"]));
        for record in records {
            let Some(partition) = partitions.get_mut(&record.partition) else {
                continue;
            };
            if record.offset < partition.progress.next_offset {
                continue;
            }
            partition.progress.next_offset = record.offset + 1;
            let output = outputs.entry(record.partition).or_default();
            match self.read(&record).await? {
                Ok((now, input)) => partition.engine.step(now, input, output),
                Err(parked) => batch.parked.push(parked),
            }
            // A re-read is only a read, so it need not wait for the commit.
            for request in output.requests.drain(..) {
                let queue = if request.standing {
                    &self.standing_rereads
                } else {
                    &self.live_rereads
                };
                let _ = queue.try_send(request);
            }
            for alert in output.alerts.drain(..) {
                matched.observe(time::between(alert.created_at, Timestamp::now()).as_secs_f64());
                let rule = partition.engine.rules().get(&alert.data.rule);
                let mut channels = self.routes.to(rule.and_then(Rule::channels));
                channels.extend(
                    rule.and_then(|rule| rule.action)
                        .map(|_| ChannelRouting::TRADER.into()),
                );
                // The engine says each listing alert once. Only the outbox knows whether another
                // kind is a repeat.
                let is_race = is_early && alert.kind == AlertKind::Listing && !alert.data.standing;
                let routed = RoutedAlert { alert, channels };
                *is_awaited |= !(is_race && self.store.send_ahead(&routed, batch));
                batch.alerts.push(routed);
            }
            // A backlog, or a review of the whole book, must not keep the listeners and the
            // channels waiting.
            if running_since.elapsed() > LONGEST_TURN {
                tokio::task::yield_now().await;
                running_since = Instant::now();
            }
        }
        Ok(())
    }

    /// The inner error is a record that can never be read, which must not block those behind it.
    async fn read(
        &self,
        record: &Record,
    ) -> Result<Result<(Timestamp, Input), Parked>, ServiceError> {
        let park =
            |cause: &dyn Display| Ok(Err(Parked::new(ParkedBy::Log, &record.payload, cause)));
        let envelope = match bus::decode(&record.payload) {
            Ok(envelope) => envelope,
            Err(cause) => return park(&cause),
        };
        let input = match envelope.event {
            event
                if event
                    .key()
                    .is_some_and(|key| bus::partition_of(key) != record.partition) =>
            {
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
