//! A Solana chain: its accounts, its transactions, and the programs that run on it.

mod account;
pub(crate) mod builder;
mod ledger;
mod machine;
mod natives;
pub(crate) mod program;
mod transaction;

pub(crate) use account::Account;
pub(crate) use ledger::{Happening, Ledger};
pub(crate) use machine::{Machine, decode_transaction};
pub use natives::Mischief;
pub(crate) use transaction::{Call, Transaction};
