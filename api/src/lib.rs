//! The HTTP API, the MCP server and the board's files.
//!
//! This crate decides who may call what, and turns requests into calls of `control`. It does none
//! of the work itself, and never calls a stage of the pipeline.
//!
//! - `registry` is the one table of operations. The routes, the OpenAPI document and MCP's tools
//!   all come from it. Start reading there.
//! - [`router`] serves them over HTTP to those whom [`Settings`] admits, and [`serve_stdio`] serves
//!   the tools to a local agent.
//! - [`Probes`] are what every process serves, with no token.

mod access;
mod agent;
mod alert_stream;
mod board;
mod error;
mod http;
mod mcp;
mod openapi;
mod operation;
mod probes;
mod registry;

pub use access::{Level, SHORTEST_TOKEN, Settings};
pub use http::router;
pub use mcp::serve_stdio;
pub use operation::Operation;
pub use probes::Probes;
pub use registry::{Module, tools};
