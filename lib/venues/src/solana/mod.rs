//! Solana: a node's calls and subscriptions, and the marketplace program's accounts and
//! instructions.
//!
//! - [`Node`] makes calls, and [`Socket`] subscribes. Start with [`Node`].
//! - [`addresses`], [`accounts`] and [`metadata`] find and decode accounts.
//! - [`layouts`] is the table of the instructions that we trade with, and [`instructions`] reads
//!   what a transaction did.
//! - [`orders`] turns accounts into asks and bids, and [`reread()`] reads a card's as of one slot.

pub mod accounts;
pub mod addresses;
pub mod instructions;
mod landmark;
pub mod layouts;
mod limits;
pub mod metadata;
mod node;
pub mod orders;
mod outages;
mod provider;
mod reread;
mod simulation;
mod socket;

use std::time::Duration;

pub use landmark::Landmark;
pub use limits::Urgency;
use net::{Endpoint, SocketUrl, settings::duration};
pub use node::{Node, Read, Signature};
pub use reread::reread;
use serde::Deserialize;
pub use simulation::{InnerCall, Landing, Simulation};
pub use socket::{Notice, Socket};

/// The `[solana]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    pub rpc_url: Endpoint,
    pub ws_url: Option<SocketUrl>,
    /// Tried in turn when the node before fails.
    pub fallbacks: Vec<NodeUrls>,
    /// For one method on one node. Without it, each method has the public node's limit.
    pub calls_per_10s: Option<usize>,
    /// How often the whole program is read again, to find what no notification told.
    #[serde(deserialize_with = "duration")]
    pub reconcile_interval: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeUrls {
    pub rpc_url: Endpoint,
    pub ws_url: Option<SocketUrl>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            rpc_url: Endpoint::builtin("https://api.mainnet-beta.solana.com"),
            ws_url: None,
            fallbacks: Vec::new(),
            calls_per_10s: None,
            reconcile_interval: Duration::from_mins(10),
        }
    }
}

impl Settings {
    /// The first key that makes no sense, and why.
    pub fn validate(&self) -> Option<(&'static str, &'static str)> {
        if let Some(calls) = self.calls_per_10s
            && !(4..=100_000).contains(&calls)
        {
            return Some(("calls_per_10s", "it runs from 4 to 100000"));
        }
        None
    }

    pub fn nodes(&self) -> Vec<NodeUrls> {
        let first = NodeUrls {
            rpc_url: self.rpc_url.clone(),
            ws_url: self.ws_url.clone(),
        };
        let mut nodes = vec![first];
        nodes.extend_from_slice(&self.fallbacks);
        nodes
    }

    /// These settings with one node and no fallback.
    pub fn only(&self, node: NodeUrls) -> Self {
        Self {
            rpc_url: node.rpc_url,
            ws_url: node.ws_url,
            fallbacks: Vec::new(),
            ..self.clone()
        }
    }
}

impl NodeUrls {
    pub fn socket_url(&self) -> SocketUrl {
        self.ws_url.clone().unwrap_or_else(|| self.rpc_url.socket())
    }
}
