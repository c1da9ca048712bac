//! The live loop: records from the log go through one engine for each partition, and their effects
//! into the store.
//!
//! Any error ends [`Service::run`] and drops the engines, since they may be ahead of the store.
//! Running it again restores them and reads the same records.

use std::{collections::BTreeMap, fmt::Display, sync::Arc, time::Duration};

use bus::{Bus, BusMessage, EmbeddedLog, Outgoing, Record, Subscription};
use engine::{Engine, Input, Rule, RuleSet};
use market::{Alert, AlertKind, Envelope, Event, Reread, time, time::Timestamp};
use store::{
    Batch, ChannelRouting, OwnedPartition, Parked, ParkedBy, PendingWrite, Progress, RoutedAlert,
    Store,
};
use telemetry::METRICS;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    FirstAttempt, RuleSetCache, ServiceError, attempts::FirstAttempts, commit,
    commit::PendingCommit,
};

/// How long the rules run before they let the listeners and the channels have the thread.
const LONGEST_TURN: Duration = Duration::from_millis(1);
/// The wall clock can jump, so it is read again at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

/// Where the engines' requests go. One that finds no room is dropped, and asked again.
pub struct RereadQueues {
    pub live: mpsc::Sender<Reread>,
    /// Apart from the live ones, since there can be thousands.
    pub standing: mpsc::Sender<Reread>,
}

pub struct Service {
    store: Store,
    bus: Arc<dyn Bus>,
    rule_sets: RuleSetCache,
    routing: ChannelRouting,
    /// Nothing with the chain off.
    pub rereads: Option<RereadQueues>,
    /// Nothing if no channel is served in this process.
    pub channels: Option<Arc<dyn FirstAttempt>>,
    attempts: tokio::sync::Mutex<FirstAttempts>,
}

struct Partition {
    engine: Engine,
    progress: Progress,
    /// The due time for which a tick is already on its way.
    ticked: Option<Timestamp>,
}

impl Partition {
    fn wants_tick_at(&self) -> Option<Timestamp> {
        self.engine
            .next_due()
            .filter(|due| self.ticked != Some(*due))
    }
}

/// Whether records are being read for the first time, before they have reached the disk.
#[derive(Clone, Copy, PartialEq)]
enum Arrival {
    Early,
    FromDisk,
}

/// What a record of the log turns out to be.
enum Reading {
    Input(Timestamp, Input),
    /// It can never be read, and must not block those behind it.
    Unreadable(Parked),
}

/// One run of the service, from a subscription to a stop or an error.
struct Session<'a> {
    service: &'a Service,
    subscription: Box<dyn Subscription>,
    partitions: BTreeMap<u32, Partition>,
    pending: PendingCommit,
    /// At most one at a time. The next gathers meanwhile.
    commits: JoinSet<Result<Batch, ServiceError>>,
    /// The writes of early records that are not known to have landed.
    log_writes: Arc<[PendingWrite]>,
    attempts: &'a mut FirstAttempts,
}

impl Service {
    pub fn new(
        store: Store,
        bus: Arc<dyn Bus>,
        rule_sets: RuleSetCache,
        routing: ChannelRouting,
    ) -> Self {
        Self {
            store,
            bus,
            rule_sets,
            routing,
            rereads: None,
            channels: None,
            attempts: Default::default(),
        }
    }

    /// Runs until `stop`, then finishes the records that are waiting.
    pub async fn run(&self, stop: &CancellationToken) -> Result<(), ServiceError> {
        commit::declare_metrics();
        let mut attempts = self.attempts.lock().await;
        attempts.recover(&self.store).await?;
        let mut session = Session {
            service: self,
            subscription: self.bus.subscribe().await?,
            partitions: BTreeMap::new(),
            pending: PendingCommit::default(),
            commits: JoinSet::new(),
            log_writes: Arc::default(),
            attempts: &mut attempts,
        };
        while !stop.is_cancelled() || session.subscription.has_backlog() {
            session.do_next(stop).await?;
        }
        session.finish().await
    }

    async fn take_over(&self, partition: u32) -> Result<Partition, ServiceError> {
        let OwnedPartition {
            mut progress,
            context,
            book,
        } = self.store.claim(self.bus.stream(), partition).await?;
        if progress.next_offset > self.bus.end(partition).await? {
            tracing::warn!(
                "partition {partition} is shorter than what was read of it, so it was made anew. \
                 Reading it from its start"
            );
            progress.next_offset = 0;
        }
        let rules = match &context.rules {
            Some(id) => self.rule_sets.get(id).await?,
            None => Arc::default(),
        };
        Ok(Partition {
            engine: Engine::restore(rules, context, book),
            progress,
            ticked: None,
        })
    }

    async fn read(&self, record: &Record) -> Result<Reading, ServiceError> {
        let unreadable = |cause: &dyn Display| {
            Reading::Unreadable(Parked::new(ParkedBy::Log, &record.payload, cause))
        };
        let envelope = match bus::decode(&record.payload) {
            Ok(envelope) => envelope,
            Err(cause) => return Ok(unreadable(&cause)),
        };
        if envelope
            .event
            .key()
            .is_some_and(|key| bus::partition_of(key) != record.partition)
        {
            return Ok(unreadable(&"it is in another key's partition"));
        }
        match self.rule_sets.input_for(envelope.event).await {
            Ok(input) => Ok(Reading::Input(envelope.received_at, input)),
            Err(cause @ ServiceError::RuleSet { .. }) => Ok(unreadable(&cause)),
            Err(error) => Err(error),
        }
    }

    fn ask_for_reread(&self, request: Reread) {
        let Some(queues) = &self.rereads else { return };
        let queue = if request.standing {
            &queues.standing
        } else {
            &queues.live
        };
        let _ = queue.try_send(request);
    }

    fn route(&self, alert: Alert, rules: &RuleSet) -> RoutedAlert {
        let rule = rules.get(&alert.data.rule);
        let mut channels = self.routing.to(rule.and_then(Rule::channels));
        if rule.is_some_and(|rule| rule.action.is_some()) {
            channels.push(ChannelRouting::TRADER.into());
        }
        RoutedAlert { alert, channels }
    }
}

impl Session<'_> {
    /// Waits for one thing to happen, and deals with it.
    async fn do_next(&mut self, stop: &CancellationToken) -> Result<(), ServiceError> {
        let mut commit_due = if self.commits.is_empty() {
            self.pending.due()
        } else {
            None
        };
        if commit_due.take_if(|due| *due <= Instant::now()).is_some() {
            self.start_commit();
        }
        let tick_due = self
            .partitions
            .values()
            .filter_map(Partition::wants_tick_at)
            .min();
        let until_tick = tick_due
            .map(time::until)
            .unwrap_or_default()
            .min(LONGEST_SLEEP);
        tokio::select! {
            biased;
            () = stop.cancelled(), if !stop.is_cancelled() => {}
            Some(stored) = self.commits.join_next() => self.note_stored(&net::joined(stored)?),
            () = self.attempts.wait_for_answer(), if self.attempts.are_running() => {
                self.pending.add(0);
            }
            message = self.subscription.next(), if !self.pending.is_full() => {
                self.take_message(message?).await?;
            }
            () = sleep_until(commit_due.unwrap_or_else(Instant::now)), if commit_due.is_some() => {}
            () = sleep(until_tick), if tick_due.is_some() => self.send_ticks().await?,
        }
        Ok(())
    }

    async fn take_message(&mut self, message: BusMessage) -> Result<(), ServiceError> {
        match message {
            BusMessage::Assigned(numbers) => {
                let mut offsets = Vec::new();
                for number in numbers {
                    let partition = self.service.take_over(number).await?;
                    offsets.push((number, partition.progress.next_offset));
                    self.partitions.insert(number, partition);
                }
                self.subscription.resume(&offsets)?;
            }
            BusMessage::Revoked(numbers) => {
                self.flush().await?;
                self.partitions
                    .retain(|number, _| !numbers.contains(number));
                self.subscription.resume(&[])?;
            }
            BusMessage::Records(records) => self.process(records, Arrival::FromDisk).await?,
            BusMessage::Early(records, writes) => {
                let earlier = self
                    .log_writes
                    .iter()
                    .filter(|write| write.outcome() != Some(true));
                self.log_writes = earlier.cloned().chain(writes).collect();
                self.process(records, Arrival::Early).await?;
            }
        }
        METRICS.partitions.set(self.partitions.len() as i64);
        Ok(())
    }

    async fn process(
        &mut self,
        records: Vec<Record>,
        arrival: Arrival,
    ) -> Result<(), ServiceError> {
        self.pending.add(records.len());
        let mut running_since = Instant::now();
        for record in records {
            self.process_one(&record, arrival).await?;
            if running_since.elapsed() > LONGEST_TURN {
                tokio::task::yield_now().await;
                running_since = Instant::now();
            }
        }
        Ok(())
    }

    async fn process_one(&mut self, record: &Record, arrival: Arrival) -> Result<(), ServiceError> {
        let Some(partition) = self.partitions.get_mut(&record.partition) else {
            return Ok(());
        };
        if record.offset < partition.progress.next_offset {
            return Ok(());
        }
        partition.progress.next_offset = record.offset + 1;

        let output = self.pending.outputs.entry(record.partition).or_default();
        match self.service.read(record).await? {
            Reading::Input(now, input) => partition.engine.step(now, input, output),
            Reading::Unreadable(parked) => self.pending.batch.parked.push(parked),
        }

        // A re-read is only a read, so it need not wait for the commit.
        for request in output.requests.drain(..) {
            self.service.ask_for_reread(request);
        }
        for alert in output.alerts.drain(..) {
            let delay = time::between(alert.created_at, Timestamp::now());
            METRICS
                .latency
                .with_label_values(&["matched"])
                .observe(delay.as_secs_f64());
            // The engine says each listing alert once. Only the outbox knows whether one of another
            // kind is a repeat.
            let is_new_deal = arrival == Arrival::Early
                && alert.kind == AlertKind::Listing
                && !alert.data.standing;
            let routed = self.service.route(alert, partition.engine.rules());
            let is_on_its_way = match &self.service.channels {
                Some(channels) if is_new_deal => {
                    self.attempts.start(&**channels, &routed, &self.log_writes)
                }
                _ => false,
            };
            self.pending.is_awaited |= !is_on_its_way;
            self.pending.batch.alerts.push(routed);
        }
        Ok(())
    }

    /// Ticks go through the log like everything else, so that a replay sees them in the same place.
    async fn send_ticks(&mut self) -> Result<(), ServiceError> {
        let tick = Envelope::new(Event::Tick);
        let mut ticks = Vec::new();
        for (number, partition) in &mut self.partitions {
            if let Some(due) = partition.wants_tick_at()
                && due <= tick.received_at
            {
                partition.ticked = Some(due);
                ticks.push(Outgoing::to_partition(*number, &tick));
            }
        }
        Ok(self.service.bus.append(ticks).await?)
    }

    fn start_commit(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        for partition in self.partitions.values() {
            pending.close(&partition.engine, partition.progress);
        }
        self.attempts.add_to(&mut pending.batch);
        let Service { store, bus, .. } = self.service;
        self.commits
            .spawn(pending.commit(store.clone(), bus.clone(), self.log_writes.clone()));
    }

    fn note_stored(&mut self, batch: &Batch) {
        let offsets: Vec<_> = batch
            .progress
            .iter()
            .map(|(progress, _)| (progress.partition, progress.next_offset))
            .collect();
        self.subscription.committed(&offsets);
        self.attempts.note_stored(batch);
        self.pending.restart_quiet();
    }

    /// Returns once the effects of every record that has been read are stored.
    async fn flush(&mut self) -> Result<(), ServiceError> {
        loop {
            match self.commits.join_next().await {
                Some(stored) => self.note_stored(&net::joined(stored)?),
                None if self.pending.due().is_some() => self.start_commit(),
                None => return Ok(()),
            }
        }
    }

    async fn finish(mut self) -> Result<(), ServiceError> {
        self.flush().await?;
        while self.attempts.are_running() {
            self.attempts.wait_for_answer().await;
            self.pending.add(0);
            self.flush().await?;
        }
        self.subscription.leave().await;
        Ok(())
    }
}

/// Runs the unread events of a stopped installation's embedded log through the rules.
pub async fn catch_up(store: Store, routing: ChannelRouting) -> Result<(), ServiceError> {
    let log = EmbeddedLog::open(store.clone(), &tokio::runtime::Handle::current()).await?;
    let rule_sets = RuleSetCache::new(store.clone());
    let at_once = CancellationToken::new();
    at_once.cancel();
    Service::new(store, Arc::new(log), rule_sets, routing)
        .run(&at_once)
        .await
}
