//! The log between ingest and the rules.
//!
//! Records are ordered within a partition, and a mint always maps to the same one. A broadcast is
//! one record in each partition, so every partition sees it at a fixed place among its own records.
//! Consumers keep their offsets in the store, beside their effects, and tell the bus where to
//! resume.

mod embedded;
mod kafka;
mod positions;

use std::sync::Arc;

use async_trait::async_trait;
pub use embedded::{EmbeddedLog, STREAM as EMBEDDED};
pub use kafka::{Kafka, Settings as KafkaSettings};
use market::{Address, Envelope};
pub use positions::{Position, positions};

/// Fixed, because the stored book is divided the same way.
pub const PARTITIONS: u32 = 8;

pub type Result<T> = std::result::Result<T, BusError>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BusError {
    #[error(transparent)]
    Store(Arc<store::StoreError>),
    #[error("the log is closed")]
    Closed,
    #[error("events could not be written to the log")]
    Unwritten,
    #[error("Kafka failed: {0}")]
    Kafka(String),
}

impl From<store::StoreError> for BusError {
    fn from(error: store::StoreError) -> Self {
        Self::Store(Arc::new(error))
    }
}

/// A record on its way to the log.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub partition: u32,
    pub key: Option<Address>,
    pub payload: String,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub partition: u32,
    pub offset: i64,
    pub payload: Vec<u8>,
}

pub type History = tokio::sync::mpsc::Receiver<Result<Vec<Record>>>;

#[derive(Debug)]
pub enum BusMessage {
    /// These partitions are ours. Their records flow after [`Subscription::resume`].
    Assigned(Vec<u32>),
    /// These go to another worker once [`Subscription::resume`] says that we are done with them.
    Revoked(Vec<u32>),
    Records(Vec<Record>),
    /// Records that nobody has read before, and that are still on their way to the disk. Their
    /// effects must not be stored unless they land.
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

/// The last bytes decide, because vanity addresses share their first.
pub fn partition_of(mint: Address) -> u32 {
    let [.., a, b, c, d] = mint.0;
    u32::from_be_bytes([a, b, c, d]) % PARTITIONS
}

impl Outgoing {
    pub fn to_partition(partition: u32, envelope: &Envelope) -> Self {
        let payload = serde_json::to_string(envelope).expect("an event has text keys");
        Self {
            partition,
            key: None,
            payload,
        }
    }
}

impl dyn Bus {
    pub async fn dead_letter(&self, records: &[store::Parked]) -> Result<()> {
        for record in records {
            self.relay(
                Outlet::DeadLetters,
                &record.id,
                &serde_json::to_string(record).expect("a record has text keys"),
            )
            .await?;
        }
        Ok(())
    }

    /// Appends each event to its key's partition, or to all of them if it has no key.
    pub async fn publish(&self, events: impl IntoIterator<Item = Envelope>) -> Result<()> {
        let mut records = Vec::new();
        for envelope in events {
            if let Some(key) = envelope.event.key() {
                records.push(Outgoing {
                    key: Some(key),
                    ..Outgoing::to_partition(partition_of(key), &envelope)
                });
            } else {
                records.extend(
                    (0..PARTITIONS).map(|partition| Outgoing::to_partition(partition, &envelope)),
                );
            }
        }
        if records.is_empty() {
            Ok(())
        } else {
            self.append(records).await
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("not a market event: {0}")]
    Malformed(serde_json::Error),
    #[error(
        "schema version {0} is from a newer slabscout: upgrade this one, then replay the record"
    )]
    Newer(u32),
}

pub fn decode(payload: &[u8]) -> std::result::Result<Envelope, DecodeError> {
    #[derive(serde::Deserialize)]
    struct Version {
        v: u32,
    }
    let decoded = serde_json::from_slice::<Envelope>(payload);
    let version = decoded
        .as_ref()
        .map(|envelope| envelope.v)
        .or_else(|_| serde_json::from_slice(payload).map(|Version { v }| v));
    match version {
        Ok(version) if version > market::SCHEMA_VERSION => Err(DecodeError::Newer(version)),
        _ => decoded.map_err(DecodeError::Malformed),
    }
}
