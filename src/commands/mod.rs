//! One file for each command, with its arguments and its printing.

pub mod backtest;
pub mod backup;
pub mod book;
pub mod channel;
pub mod check;
pub mod demo;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod identify;
pub mod import;
pub mod init;
pub mod key;
pub mod mcp;
pub mod move_data;
pub mod parked;
pub mod run;
pub mod scan;
pub mod search;
pub mod signer;
pub mod silence;
pub mod trades;
pub mod webhook;

/// Tells the user something that is no part of the result.
fn note(line: String) {
    anstream::eprintln!("{line}");
}
