//! The product as a user runs it: the real binary, over sockets, against the sandbox.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod api;
mod backtest;
mod bids;
mod chain;
mod chat;
mod cluster;
mod configuration;
mod contracts;
mod delivery;
mod demo;
mod doctor;
mod downtime;
mod faults;
mod feed;
mod harness;
mod health;
mod lifecycle;
mod limits;
mod listed_book;
mod nodes;
mod privacy;
mod real_trades;
mod sales;
mod scan;
mod signing;
mod stored_data;
mod stress;
mod swaps;
mod syncs;
mod trade_faults;
mod trading;
mod webhooks;
mod write_volume;
