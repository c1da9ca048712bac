//! A member of the rules' consumer group.
//!
//! It polls on a thread of its own, because a rebalance must wait there: for the store's offsets
//! before a partition starts, and for the last commit before one is given up.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, mpsc as blocking},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use rdkafka::{
    ClientContext, Message, Offset, Statistics, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance},
    error::{KafkaError, KafkaResult},
};
use telemetry::METRICS;
use tokio::sync::mpsc;

use super::Settings;
use crate::{BusError, BusMessage, Record, Result, Subscription};

const BATCH: usize = 1024;
const COMMIT_EVERY: Duration = Duration::from_secs(1);

type Offsets = Vec<(u32, i64)>;

struct Member {
    deliveries: mpsc::Sender<Result<BusMessage>>,
    answers: Mutex<blocking::Receiver<Offsets>>,
    topic: String,
    /// Durable offsets that the broker has yet to hear of.
    progress: Arc<Mutex<BTreeMap<u32, i64>>>,
}

impl Member {
    /// Gives no offsets if the reader is gone.
    fn ask(&self, delivery: BusMessage) -> Offsets {
        let _ = self.deliveries.blocking_send(Ok(delivery));
        self.answers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .recv()
            .unwrap_or_default()
    }

    fn report_progress(&self, consumer: &BaseConsumer<Self>) {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in
            std::mem::take(&mut *self.progress.lock().unwrap_or_else(PoisonError::into_inner))
        {
            let _ =
                list.add_partition_offset(&self.topic, partition as i32, Offset::Offset(offset));
        }
        if list.count() > 0 {
            // Nothing reads these back, so a failure only leaves the broker's idea of the lag
            // stale.
            let _ = consumer.commit(&list, CommitMode::Async);
        }
    }
}

impl ClientContext for Member {
    fn stats(&self, statistics: Statistics) {
        let ours = statistics
            .topics
            .values()
            .flat_map(|topic| topic.partitions.values())
            .filter(|partition| partition.fetch_state != "none");
        let position = |partition: &rdkafka::statistics::Partition| {
            if partition.app_offset >= 0 {
                partition.app_offset
            } else {
                partition.next_offset
            }
        };
        METRICS.consumer_lag.set(
            ours.map(|partition| (partition.hi_offset - position(partition)).max(0))
                .sum(),
        );
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let numbers = |list: &TopicPartitionList| {
            list.elements()
                .iter()
                .map(|element| element.partition() as u32)
                .collect()
        };
        match rebalance {
            Rebalance::Assign(list) if list.count() > 0 => {
                for (partition, offset) in self.ask(BusMessage::Assigned(numbers(list))) {
                    let _ = list
                        .find_partition(&self.topic, partition as i32)
                        .map(|mut element| element.set_offset(Offset::Offset(offset)));
                }
            }
            Rebalance::Revoke(list) => {
                self.ask(BusMessage::Revoked(numbers(list)));
                self.report_progress(consumer);
            }
            _ => {}
        }
    }
}

pub(super) struct Reader {
    deliveries: mpsc::Receiver<Result<BusMessage>>,
    answers: blocking::Sender<Offsets>,
    progress: Arc<Mutex<BTreeMap<u32, i64>>>,
    has_left: tokio::sync::oneshot::Receiver<()>,
}

impl Reader {
    pub fn start(settings: &Settings, topic: &str) -> KafkaResult<Self> {
        let group = format!("{}.rules", settings.prefix);
        let own = [
            ("group.id", group.as_str()),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            // The shortest that a broker allows by default.
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "500"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            ("statistics.interval.ms", "2000"),
        ];
        let ((sender, deliveries), (answers, answered), progress) =
            (mpsc::channel(1), blocking::channel(), Arc::default());
        let member = Member {
            deliveries: sender,
            answers: answered.into(),
            topic: topic.into(),
            progress: Arc::clone(&progress),
        };
        let consumer: BaseConsumer<Member> = settings.client(&own).create_with_context(member)?;
        consumer.subscribe(&[topic])?;
        let (left, has_left) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            poll(&consumer);
            drop((consumer, left));
        });
        Ok(Self {
            deliveries,
            answers,
            progress,
            has_left,
        })
    }
}

fn poll(consumer: &BaseConsumer<Member>) {
    let (member, mut reported_at) = (consumer.context(), Instant::now());
    while !member.deliveries.is_closed() {
        let mut records = Vec::new();
        while records.len() < BATCH {
            match consumer.poll(Duration::from_millis(if records.is_empty() {
                100
            } else {
                0
            })) {
                Some(Ok(message)) => {
                    let payload = message.payload().unwrap_or_default().to_vec();
                    records.push(Record {
                        partition: message.partition() as u32,
                        offset: message.offset(),
                        payload,
                    });
                }
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                    return drop(
                        member
                            .deliveries
                            .blocking_send(Err(BusError::Kafka(error.to_string()))),
                    );
                }
                // librdkafka recovers from the others by itself.
                Some(Err(error)) => {
                    tracing::debug!("Kafka: {error}");
                    break;
                }
                None => break,
            }
        }
        if !records.is_empty() {
            let _ = member
                .deliveries
                .blocking_send(Ok(BusMessage::Records(records)));
        }
        if reported_at.elapsed() >= COMMIT_EVERY {
            member.report_progress(consumer);
            reported_at = Instant::now();
        }
    }
}

#[async_trait]
impl Subscription for Reader {
    async fn next(&mut self) -> Result<BusMessage> {
        self.deliveries.recv().await.ok_or(BusError::Closed)?
    }

    fn resume(&mut self, offsets: &[(u32, i64)]) -> Result<()> {
        self.answers
            .send(offsets.to_vec())
            .map_err(|_| BusError::Closed)
    }

    fn committed(&mut self, offsets: &[(u32, i64)]) {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(offsets.iter().copied());
    }

    fn has_backlog(&self) -> bool {
        false
    }

    async fn leave(self: Box<Self>) {
        let Self {
            deliveries,
            answers,
            has_left,
            ..
        } = *self;
        drop((deliveries, answers));
        let _ = has_left.await;
    }
}
