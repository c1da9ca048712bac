//! The records of the `market-events` topic.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Address, BandUpdate, Escrow, Fee, Observation, Proposal, TradeMatches};

/// Raised when a record changes in a way that an older reader would misread.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    pub v: u32,
    /// When the event reached us. This is the engine's only clock, so a replay gives the same
    /// alerts.
    pub received_at: Timestamp,
    pub event: Event,
}

impl Envelope {
    pub fn new(event: Event) -> Self {
        Self {
            v: SCHEMA_VERSION,
            received_at: Timestamp::now(),
            event,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Observation(Box<Observation>),
    Proposal(Box<Proposal>),
    TradeMatches(Box<TradeMatches>),
    /// The rule set with this id, which the store holds, now applies.
    Rules {
        id: String,
        /// It rises with each publication, so two that cross on the log end the same everywhere.
        #[serde(default)]
        version: i64,
    },
    /// The user's own wallets.
    Wallets(Vec<Address>),
    Chain {
        /// The chain is being followed with no gap.
        healthy: bool,
        /// Its socket is up. Single cards are then worth reading, even before the book is in.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        connected: bool,
    },
    Fee(Fee),
    Escrow(Box<Escrow>),
    /// Whether Collector Crypt has stopped all buying and selling.
    MarketPaused(bool),
    Band(Box<BandUpdate>),
    /// Time passed, and something in the engine is waiting for it.
    Tick,
    /// Our clock has been set back, so what we dated after this event was dated wrongly.
    ClockSetBack,
}

impl Event {
    /// What chooses the event's partition. An event without a key goes to all of them.
    pub fn key(&self) -> Option<Address> {
        let hashed = |name: &str| Some(Address(Sha256::digest(name).into()));
        match self {
            Self::Observation(seen) => Some(seen.mint),
            Self::Proposal(proposal) => hashed(&proposal.id),
            Self::TradeMatches(matches) => hashed(&matches.target.rule),
            _ => None,
        }
    }
}

impl From<Observation> for Event {
    fn from(observation: Observation) -> Self {
        Self::Observation(Box::new(observation))
    }
}
