//! The log between ingest and the rules.
//!
//! Records are ordered within a partition, and a mint always maps to the same one. A broadcast is
//! one record in each partition, so every partition sees it at a fixed place among its own records.
//! Consumers keep their offsets in the store, beside their effects, and tell the bus where to
//! resume.
//!
//! The bus moves records and no more: it runs no rule, and keeps no consumer's offset.
//!
//! - [`Bus`] and [`Subscription`] are all that the stages see. Start in `traits.rs`.
//! - [`EmbeddedLog`] is a table in the store, for one process. [`Kafka`] is for several.
//! - [`Outgoing`] goes in, [`Record`] comes out, and [`decode()`] reads its event.
//! - [`positions()`] says how far the rules have come.

mod decode;
mod embedded;
mod error;
mod kafka;
mod positions;
mod record;
mod traits;

pub use decode::{DecodeError, decode};
pub use embedded::{EmbeddedLog, STREAM as EMBEDDED};
pub use error::{BusError, Result};
pub use kafka::{Kafka, Settings as KafkaSettings};
pub use positions::{Position, positions};
pub use record::{Outgoing, PARTITIONS, Record, partition_of};
pub use traits::{Bus, BusMessage, History, Outlet, Subscription};
