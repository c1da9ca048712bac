//! What the engine remembers about one card. The store keeps it as JSON, so new fields need defaults.

use compact_str::CompactString;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Address, Card, RemovalReason, Source, Usdc};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CardState {
    pub card: Card,
    /// One per seller, removed ones included: a tombstone stops an old observation from reviving a listing.
    pub listings: Vec<Listing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub seller: Option<Address>,
    /// Counts this seller's relists of the card.
    pub generation: u32,
    /// The ask, or the last one before the removal. Unknown if only the removal was seen.
    pub price: Option<Usdc>,
    pub previous_price: Option<Usdc>,
    /// The most trusted source that has shown the present state.
    pub source: Source,
    /// When the present state began, by its source's clock.
    pub changed_at: Timestamp,
    /// When the present state reached us.
    pub received_at: Timestamp,
    pub versions: Versions,
    pub standing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removal: Option<Removal>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerted: Vec<Alerted>,
}

/// The newest observation taken from each source, in microseconds of that source's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Versions {
    pub collectorcrypt: i64,
    pub grailswap: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    pub reason: RemovalReason,
    /// Removal rules have yet to run: the seller may be about to list again.
    pub pending: bool,
    /// The removal rules that have alerted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerted: Vec<CompactString>,
}

/// The price at which a rule last alerted on a listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alerted {
    pub rule: CompactString,
    pub price: Usdc,
}

impl Versions {
    pub fn of(&mut self, source: Source) -> &mut i64 {
        match source {
            Source::CollectorCrypt => &mut self.collectorcrypt,
            Source::GrailSwap => &mut self.grailswap,
        }
    }
}

impl Listing {
    pub fn is_open(&self) -> bool {
        self.removal.is_none()
    }
}

impl CardState {
    /// The listing that a buyer would take.
    pub fn best_ask(&self) -> Option<&Listing> {
        self.listings.iter().filter(|listing| listing.is_open()).min_by_key(|listing| listing.price)
    }
}
