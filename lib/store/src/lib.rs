//! The database. Each file holds the queries of one job, in SQL that SQLite and Postgres both run.

mod alerts;
mod bidders;
mod book;
mod budgets;
mod cards;
mod checkpoints;
mod connect;
mod database;
mod error;
mod files;
mod leases;
mod log;
mod outbox;
mod parked;
mod partitions;
mod pending;
mod retention;
mod rule_sets;
mod sales;
mod sql;
mod team;
mod trades;
mod transfer;

pub use book::BookTotals;
pub use connect::{ExclusiveRun, Store};
pub use database::Database;
pub use error::{Result, StoreError};
pub use leases::Leases;
pub use log::LogRow;
pub use outbox::{ChannelRouting, Delivery, Outcome, RoutedAlert};
pub use parked::{Parked, ParkedBy};
pub use partitions::{Batch, OwnedPartition, Progress};
pub use pending::{Confirmation, PendingWrite};
pub use retention::LONGEST_HISTORY;
pub use team::{DealClaim, Muted, Silence};
pub use trades::{Attempt, TradeRecord};
