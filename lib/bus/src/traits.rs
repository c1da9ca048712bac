//! What the stages see of a log, whichever kind it is.

use async_trait::async_trait;
use market::Envelope;

use crate::{Outgoing, PARTITIONS, Record, Result, partition_of};

/// Past records, in batches.
pub type History = tokio::sync::mpsc::Receiver<Result<Vec<Record>>>;

#[derive(Debug)]
pub enum BusMessage {
    /// These partitions are ours. Their records flow after [`Subscription::resume`].
    Assigned(Vec<u32>),
    /// These go to another worker once [`Subscription::resume`] says that we are done with them.
    Revoked(Vec<u32>),
    Records(Vec<Record>),
    /// Records that nobody has read before, and that are still on their way to the disk. Their
    /// effects must not be stored or sent until they have landed.
    Early(Vec<Record>, Vec<store::PendingWrite>),
}

/// A topic that is only for outside readers.
#[derive(Clone, Copy, Debug)]
pub enum Outlet {
    Alerts,
    DeadLetters,
}

#[async_trait]
pub trait Bus: Send + Sync {
    /// Names the log that offsets belong to.
    fn stream(&self) -> &str;

    /// Whether its partitions share their offsets. Otherwise each counts from zero.
    fn has_one_run_of_offsets(&self) -> bool {
        false
    }

    /// Returns once every record is durable.
    async fn append(&self, records: Vec<Outgoing>) -> Result<()>;

    /// No record of the partition has this offset or a later one.
    async fn end(&self, partition: u32) -> Result<i64>;

    /// The embedded log has no outside readers, and the store holds all of this too.
    async fn relay(&self, _outlet: Outlet, _key: &str, _payload: &str) -> Result<()> {
        Ok(())
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>>;

    /// Every record that is still held, in order within each partition, up to the present end.
    async fn history(&self) -> Result<History>;

    /// Succeeds if the bus would take a record now.
    async fn check(&self) -> Result<()>;
}

#[async_trait]
pub trait Subscription: Send {
    /// Waits for something to do. Cancelling it loses nothing.
    async fn next(&mut self) -> Result<BusMessage>;

    /// Answers an assignment with where each partition starts, or a revocation with nothing.
    fn resume(&mut self, offsets: &[(u32, i64)]) -> Result<()>;

    /// Says that the effects of all records before these offsets are durable. It only makes the lag
    /// visible.
    fn committed(&mut self, offsets: &[(u32, i64)]);

    /// Whether a shutdown should keep reading: records wait that no other process would take.
    fn has_backlog(&self) -> bool;

    /// Returns once other workers can take the partitions, with no wait for a timeout.
    async fn leave(self: Box<Self>) {}
}

impl dyn Bus {
    /// Shows outside readers the records that were set aside.
    pub async fn dead_letter(&self, records: &[store::Parked]) -> Result<()> {
        for record in records {
            let payload = serde_json::to_string(record).expect("a record has text keys");
            self.relay(Outlet::DeadLetters, &record.id, &payload)
                .await?;
        }
        Ok(())
    }

    /// Appends each event to its key's partition, or to all of them if it has no key.
    pub async fn publish(&self, events: impl IntoIterator<Item = Envelope>) -> Result<()> {
        let mut records = Vec::new();
        for envelope in events {
            if let Some(key) = envelope.event.key() {
                let mut record = Outgoing::to_partition(partition_of(key), &envelope);
                record.key = Some(key);
                records.push(record);
            } else {
                for partition in 0..PARTITIONS {
                    records.push(Outgoing::to_partition(partition, &envelope));
                }
            }
        }
        if records.is_empty() {
            return Ok(());
        }
        self.append(records).await
    }
}
