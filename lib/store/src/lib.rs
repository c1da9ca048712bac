//! The database: one SQLite file, or Postgres. Each file here holds the queries of one job, in SQL
//! that both engines run.
//!
//! The store keeps and returns typed rows. It decides nothing, and holds no queue in memory. The
//! schema is in `migrations/`, where a released file is never edited. Every column is text or a
//! whole number, and no table starts with rows, so that `move-data` can copy any of them.
//!
//! Start with [`Store::commit`]: the one transaction in which the book, the alerts, their
//! deliveries and the log's offset move together.

mod alerts;
mod bidders;
mod book;
mod budgets;
mod cards;
mod channels;
mod claims;
mod connect;
mod cursors;
mod database;
mod deliveries;
mod error;
mod files;
mod handle;
mod health;
mod instance;
mod leases;
mod log;
mod outbox;
mod parked;
mod partitions;
mod pending;
mod retention;
mod rules;
mod sales;
mod silences;
mod sql;
mod trades;
mod trading;
mod transfer;
mod upgrade;

pub use book::BookTotals;
pub use cards::CatalogueReader;
pub use channels::ChannelStatus;
pub use claims::DealClaim;
pub use connect::ExclusiveRun;
pub use cursors::{ChainProgress, Cursor, CursorName};
pub use database::Database;
pub use deliveries::{Delivery, DeliveryKey, DeliveryState, EndedDelivery, Outcome};
pub use error::{Result, StoreError};
pub use handle::Store;
pub use health::StatusReport;
pub use leases::Leases;
pub use log::LogRow;
pub use outbox::{ChannelRouting, RoutedAlert};
pub use parked::{Parked, ParkedBy};
pub use partitions::{Batch, OwnedPartition, Progress};
pub use pending::{Confirmation, PendingWrite};
pub use retention::LONGEST_HISTORY;
pub use rules::WrittenRule;
pub use silences::{Muted, Silence};
pub use trades::{Attempt, TradeRecord, Wait};
pub use trading::{Halt, LimitHolder, Reported};
