//! The records of the `market-events` topic.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Address, Card, Usdc, text};

/// Raised when a record changes in a way that an older reader would misread.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    pub v: u32,
    /// When the event reached us. This is the engine's only clock, so a replay gives the same alerts.
    pub received_at: Timestamp,
    pub event: Event,
}

impl Envelope {
    pub fn new(event: Event) -> Self {
        Self { v: SCHEMA_VERSION, received_at: Timestamp::now(), event }
    }
}

/// An observation goes to its mint's partition. Everything else goes to all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Observation(Box<Observation>),
    /// The rule set with this id, which the store holds, now applies.
    Rules {
        id: String,
    },
    /// Time passed, and something in the engine is waiting for it.
    Tick,
}

/// Where an observation came from, least trusted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    CollectorCrypt,
    GrailSwap,
}

impl Source {
    pub const ALL: [Self; 2] = [Self::CollectorCrypt, Self::GrailSwap];

    pub fn name(self) -> &'static str {
        match self {
            Self::CollectorCrypt => "collectorcrypt",
            Self::GrailSwap => "grailswap",
        }
    }
}

/// One thing that one source saw about one card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub mint: Address,
    pub source: Source,
    /// When the source knew this to be true.
    pub observed_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Ask(Ask),
    Removed(Removed),
    /// Only the card's facts.
    Facts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub seller: Option<Address>,
    pub price: Usdc,
    pub previous_price: Option<Usdc>,
    /// When the seller set this price, if the source says.
    pub priced_at: Option<Timestamp>,
    /// It was already up when the source was first read.
    pub standing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Removed {
    pub seller: Option<Address>,
    pub reason: RemovalReason,
    pub previous_price: Option<Usdc>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum RemovalReason {
    Sold,
    Delisted,
    #[default]
    Unknown,
}

impl RemovalReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sold => "sold",
            Self::Delisted => "delisted",
            Self::Unknown => "unknown",
        }
    }
}

impl TryFrom<String> for RemovalReason {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose(&name, &[Self::Sold, Self::Delisted, Self::Unknown].map(|reason| (reason, reason.name())))
    }
}

impl From<Observation> for Event {
    fn from(observation: Observation) -> Self {
        Self::Observation(Box::new(observation))
    }
}

impl Observation {
    pub fn ask(&self) -> Option<&Ask> {
        if let Change::Ask(ask) = &self.change { Some(ask) } else { None }
    }
}
