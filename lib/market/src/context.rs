//! What holds for every card. It reaches each engine as events, and is stored beside the book.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{Address, Band, Escrow, Fee, time::Timestamp};

/// Past this many, all rules count as changed, which keeps the context small.
const MOST_CHANGED_RULES: usize = 1_000;
/// About an hour, which is longer than any report of a bid is on its way.
const ESCROW_MEMORY_SLOTS: u64 = 9_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// The id of the rule set in force.
    pub rules: Option<String>,
    /// A rule set with a lower version is out of date.
    pub rules_version: i64,
    /// When the rules came into force, apart from the `changed_rules`.
    pub rules_since: Option<Timestamp>,
    pub changed_rules: BTreeMap<CompactString, Timestamp>,
    /// The user's own.
    pub wallets: Vec<Address>,
    pub chain_healthy: bool,
    pub chain_connected: bool,
    pub fee: Option<Fee>,
    pub market_paused: bool,
    pub bands: Vec<Band>,
    /// The latest of each bidder's, since a report of one of their bids can be overtaken by it.
    pub escrows: BTreeMap<Address, Escrow>,
}

impl Context {
    /// When a rule took its present form.
    pub fn rule_since(&self, id: &str) -> Option<Timestamp> {
        self.changed_rules.get(id).copied().or(self.rules_since)
    }

    pub fn note_changed_rules(&mut self, ids: &[&CompactString], now: Timestamp) {
        let is_too_many = self.changed_rules.len() + ids.len() > MOST_CHANGED_RULES;
        if self.rules_since.is_none() || is_too_many {
            self.rules_since = Some(now);
            self.changed_rules.clear();
            return;
        }
        for &id in ids {
            self.changed_rules.insert(id.clone(), now);
        }
    }

    pub fn note_escrow(&mut self, escrow: Escrow) {
        let oldest_slot = escrow.slot.saturating_sub(ESCROW_MEMORY_SLOTS);
        self.escrows.retain(|_, known| known.slot >= oldest_slot);
        let known = self.escrows.entry(escrow.bidder).or_insert(escrow);
        if escrow.slot >= known.slot {
            *known = escrow;
        }
    }

    /// Brings every time that is after `now` back to it.
    pub fn rewind(&mut self, now: Timestamp) {
        for since in self
            .rules_since
            .iter_mut()
            .chain(self.changed_rules.values_mut())
        {
            *since = now.min(*since);
        }
    }
}
