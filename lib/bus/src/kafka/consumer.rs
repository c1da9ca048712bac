//! A member of the rules' consumer group.
//!
//! It polls on a thread of its own, because a rebalance must wait there: for the store's offsets
//! before a partition starts, and for the last commit before one is given up.

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc as blocking},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message, Offset, Statistics, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance},
    error::{KafkaError, KafkaResult},
    statistics::Partition,
};
use telemetry::METRICS;
use tokio::sync::{mpsc, oneshot};

use super::Settings;
use crate::{BusError, BusMessage, Record, Result, Subscription};

const BATCH: usize = 1024;
/// How long one poll waits for the first record of a batch.
const POLL_LIMIT: Duration = Duration::from_millis(100);
const COMMIT_EVERY: Duration = Duration::from_secs(1);

type Offsets = Vec<(u32, i64)>;

/// The polling thread's side.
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
        self.answers.lock().recv().unwrap_or_default()
    }

    fn report_progress(&self, consumer: &BaseConsumer<Self>) {
        let progress = std::mem::take(&mut *self.progress.lock());
        let mut list = TopicPartitionList::new();
        for (partition, offset) in progress {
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
        METRICS.consumer_lag.set(ours.map(lag).sum());
    }
}

fn lag(partition: &Partition) -> i64 {
    let has_read = partition.app_offset >= 0;
    let position = if has_read {
        partition.app_offset
    } else {
        partition.next_offset
    };
    (partition.hi_offset - position).max(0)
}

fn partition_numbers(list: &TopicPartitionList) -> Vec<u32> {
    list.elements()
        .iter()
        .map(|element| element.partition() as u32)
        .collect()
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(list) if list.count() > 0 => {
                let starts = self.ask(BusMessage::Assigned(partition_numbers(list)));
                for (partition, offset) in starts {
                    if let Some(mut element) = list.find_partition(&self.topic, partition as i32) {
                        let _ = element.set_offset(Offset::Offset(offset));
                    }
                }
            }
            Rebalance::Revoke(list) => {
                self.ask(BusMessage::Revoked(partition_numbers(list)));
                self.report_progress(consumer);
            }
            _ => {}
        }
    }
}

/// The rules' side.
pub(super) struct Reader {
    deliveries: mpsc::Receiver<Result<BusMessage>>,
    answers: blocking::Sender<Offsets>,
    progress: Arc<Mutex<BTreeMap<u32, i64>>>,
    has_left: oneshot::Receiver<()>,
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
        let (sender, deliveries) = mpsc::channel(1);
        let (answers, answered) = blocking::channel();
        let progress = Arc::default();
        let member = Member {
            deliveries: sender,
            answers: Mutex::new(answered),
            topic: topic.into(),
            progress: Arc::clone(&progress),
        };
        let consumer: BaseConsumer<Member> = settings.client(&own).create_with_context(member)?;
        consumer.subscribe(&[topic])?;
        let (left, has_left) = oneshot::channel();
        std::thread::spawn(move || {
            poll(&consumer);
            // Dropping it leaves the group.
            drop(consumer);
            let _ = left.send(());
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
    let member = consumer.context();
    let mut reported_at = Instant::now();
    while !member.deliveries.is_closed() {
        let records = match poll_batch(consumer) {
            Ok(records) => records,
            Err(error) => {
                let error = BusError::Kafka(error.to_string());
                let _ = member.deliveries.blocking_send(Err(error));
                return;
            }
        };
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

/// Waits briefly for one record, and adds those that are ready behind it. An error is fatal.
fn poll_batch(consumer: &BaseConsumer<Member>) -> KafkaResult<Vec<Record>> {
    let mut records = Vec::new();
    while records.len() < BATCH {
        let wait = if records.is_empty() {
            POLL_LIMIT
        } else {
            Duration::ZERO
        };
        match consumer.poll(wait) {
            Some(Ok(message)) => records.push(Record {
                partition: message.partition() as u32,
                offset: message.offset(),
                payload: message.payload().unwrap_or_default().to_vec(),
            }),
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error),
            // librdkafka recovers from the others by itself.
            Some(Err(error)) => {
                tracing::debug!("Kafka: {error}");
                break;
            }
            None => break,
        }
    }
    Ok(records)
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
        self.progress.lock().extend(offsets.iter().copied());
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
        // The polling thread stops once it can neither deliver nor get an answer.
        drop(deliveries);
        drop(answers);
        let _ = has_left.await;
    }
}
