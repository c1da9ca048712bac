//! Reads a topic from its start, outside the rules' group.

use std::collections::{BTreeMap, VecDeque};

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
};
use tokio::sync::mpsc;

use super::{ANSWER_LIMIT, Settings};
use crate::{PARTITIONS, Record, Result};

/// Merges the partitions by the broker's time, since a backtest's caps span them.
#[derive(Default)]
struct Merge {
    /// The end of each partition that has more to read.
    ends: BTreeMap<i32, i64>,
    queues: BTreeMap<i32, VecDeque<TimedRecord>>,
}

struct TimedRecord {
    millis: Option<i64>,
    record: Record,
}

impl Merge {
    fn add(&mut self, message: &impl Message) {
        let partition = message.partition();
        let Some(&end) = self.ends.get(&partition) else {
            return;
        };
        if message.offset() + 1 >= end {
            self.ends.remove(&partition);
        }
        let record = Record {
            partition: partition as u32,
            offset: message.offset(),
            payload: message.payload().unwrap_or_default().into(),
        };
        let millis = message.timestamp().to_millis();
        let queue = self.queues.entry(partition).or_default();
        queue.push_back(TimedRecord { millis, record });
    }

    /// The earliest record, unless a partition may yet bring an earlier one.
    fn pop_earliest(&mut self) -> Option<Record> {
        for partition in self.ends.keys() {
            if self.queues.get(partition).is_none_or(VecDeque::is_empty) {
                return None;
            }
        }
        let earliest = self
            .queues
            .values_mut()
            .filter(|queue| !queue.is_empty())
            .min_by_key(|queue| queue[0].millis)?;
        Some(earliest.pop_front()?.record)
    }
}

/// Sends the topic's records in batches, until its present end is reached or nobody listens.
pub(super) fn read(
    settings: &Settings,
    topic: &str,
    batches: &mpsc::Sender<Result<Vec<Record>>>,
) -> KafkaResult<()> {
    let group = format!("{}.history", settings.prefix);
    let consumer: BaseConsumer = settings
        .client(&[("group.id", &group), ("enable.auto.commit", "false")])
        .create()?;
    let mut assignment = TopicPartitionList::new();
    let mut merge = Merge::default();
    for partition in 0..PARTITIONS as i32 {
        let (start, end) = consumer.fetch_watermarks(topic, partition, ANSWER_LIMIT)?;
        if start < end {
            assignment.add_partition_offset(topic, partition, Offset::Beginning)?;
            merge.ends.insert(partition, end);
        }
    }
    consumer.assign(&assignment)?;
    while !merge.ends.is_empty() {
        let Some(message) = consumer.poll(ANSWER_LIMIT * 4) else {
            return Err(KafkaError::MessageConsumption(
                RDKafkaErrorCode::OperationTimedOut,
            ));
        };
        merge.add(&message?);
        let mut batch = Vec::new();
        while let Some(record) = merge.pop_earliest() {
            batch.push(record);
        }
        if !batch.is_empty() && batches.blocking_send(Ok(batch)).is_err() {
            break;
        }
    }
    Ok(())
}
