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
pub(super) fn read(
    settings: &Settings,
    topic: &str,
    batches: &mpsc::Sender<Result<Vec<Record>>>,
) -> KafkaResult<()> {
    let group = format!("{}.history", settings.prefix);
    let consumer: BaseConsumer = settings
        .client(&[("group.id", &group), ("enable.auto.commit", "false")])
        .create()?;
    let (mut assignment, mut ends, mut queues) = (
        TopicPartitionList::new(),
        BTreeMap::new(),
        BTreeMap::<i32, VecDeque<_>>::new(),
    );
    for partition in 0..PARTITIONS as i32 {
        let (start, end) = consumer.fetch_watermarks(topic, partition, ANSWER_LIMIT)?;
        if start < end {
            assignment.add_partition_offset(topic, partition, Offset::Beginning)?;
            ends.insert(partition, end);
        }
    }
    consumer.assign(&assignment)?;
    while !ends.is_empty() {
        let message = consumer
            .poll(ANSWER_LIMIT * 4)
            .ok_or(KafkaError::MessageConsumption(
                RDKafkaErrorCode::OperationTimedOut,
            ))??;
        let Some(&end) = ends.get(&message.partition()) else {
            continue;
        };
        if message.offset() + 1 >= end {
            ends.remove(&message.partition());
        }
        let record = Record {
            partition: message.partition() as u32,
            offset: message.offset(),
            payload: message.payload().unwrap_or_default().into(),
        };
        queues
            .entry(message.partition())
            .or_default()
            .push_back((message.timestamp().to_millis(), record));
        let mut batch = Vec::new();
        while ends
            .keys()
            .all(|partition| queues.get(partition).is_some_and(|queue| !queue.is_empty()))
        {
            let Some(earliest) = queues
                .values_mut()
                .filter(|queue| !queue.is_empty())
                .min_by_key(|queue| queue[0].0)
            else {
                break;
            };
            batch.extend(earliest.pop_front().map(|(_, record)| record));
        }
        if !batch.is_empty() && batches.blocking_send(Ok(batch)).is_err() {
            break;
        }
    }
    Ok(())
}
