//! What each rule has already said about one listing or bid.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{Address, Usdc};

/// The price at which a rule last alerted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alerted {
    pub rule: CompactString,
    pub price: Usdc,
    /// For an arbitrage, the other side: its bidder and price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bid: Option<Box<(Address, Usdc)>>,
}

/// One entry for each rule, in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Alerted>")]
pub struct AlertMemory(Vec<Alerted>);

impl From<Vec<Alerted>> for AlertMemory {
    fn from(entries: Vec<Alerted>) -> Self {
        let mut memory = Self::default();
        memory.remember(entries);
        memory
    }
}

impl AlertMemory {
    pub fn get(&self, rule: &str) -> Option<&Alerted> {
        let found = self
            .0
            .binary_search_by(|entry| entry.rule.as_str().cmp(rule));
        found.ok().map(|index| &self.0[index])
    }

    /// Each entry replaces its rule's earlier one. They come together, so that thousands cost one
    /// sort.
    pub fn remember(&mut self, mut entries: Vec<Alerted>) {
        if entries.is_empty() {
            return;
        }
        entries.append(&mut self.0);
        // The sort is stable, so of a rule's two entries the new one is first, and stays.
        entries.sort_by(|a, b| a.rule.cmp(&b.rule));
        entries.dedup_by(|a, b| a.rule == b.rule);
        entries.shrink_to_fit();
        self.0 = entries;
    }

    /// Lets the arbitrage rules alert again.
    pub fn forget_arbitrage(&mut self) {
        self.0.retain(|entry| entry.bid.is_none());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
