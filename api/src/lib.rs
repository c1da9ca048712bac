//! The board, the HTTP API and the MCP server. All three are views of one registry of operations.

mod access;
mod backtests;
mod health;
mod http;
mod mcp;
mod operations;
mod probes;
mod registry;
mod service;

pub use access::{Level, SHORTEST_TOKEN, Settings};
pub use health::{Installation, Overview};
pub use http::router;
pub use mcp::serve_stdio;
pub use operations::market::{bids, listing};
pub use probes::Probes;
pub use registry::{Module, Operation, tools};
pub use service::Service;
