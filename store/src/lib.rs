//! The database. Each file holds the queries of one job, in SQL that SQLite and Postgres both run.

mod bidders;
mod book;
mod cards;
mod checkpoints;
mod connect;
mod error;
mod log;
mod outbox;
mod parked;
mod partitions;
mod retention;
mod rule_sets;
mod sales;
mod sql;

pub use book::BookTotals;
pub use connect::{Database, ExclusiveRun, Store};
pub use error::{Result, StoreError};
pub use log::LogRow;
pub use outbox::{Delivery, Outcome, RoutedAlert};
pub use parked::{Origin, Parked};
pub use partitions::{Batch, Claim, Progress};
