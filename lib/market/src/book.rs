//! What the engine remembers about one card. The store keeps it as JSON, so new fields need
//! defaults.

use std::cmp::Reverse;

use compact_str::CompactString;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Address, Card, Offer, RemovalReason, Source, Usdc};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CardState {
    pub card: Card,
    /// One per seller, removed ones included: a tombstone stops an old observation from reviving a
    /// listing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<Listing>,
    /// One per bidder, with tombstones likewise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bids: Vec<Bid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holding: Option<Holding>,
    /// An alert waits for a re-read of the chain, which is asked for again at this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reread_due: Option<Timestamp>,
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
    /// When we last learnt that the seller owns the card.
    pub proven_at: Option<Timestamp>,
    pub versions: Versions,
    pub standing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removal: Option<Removal>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerted: Vec<Alerted>,
}

/// The newest observation taken from each source: a slot for the chain, and microseconds of its own
/// clock for another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Versions {
    pub collectorcrypt: u64,
    pub grailswap: u64,
    pub chain: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    pub reason: RemovalReason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sale_price: Option<Usdc>,
    /// Removal rules have yet to run: the seller may be about to list again.
    pub pending: bool,
    /// The removal rules that have alerted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerted: Vec<CompactString>,
}

/// The price at which a rule last alerted on a listing or a bid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alerted {
    pub rule: CompactString,
    pub price: Usdc,
    /// For an arbitrage, the other side: its bidder and price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bid: Option<Box<(Address, Usdc)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bid {
    pub offer: Offer,
    /// Zero if only GrailSwap has shown it.
    pub slot: u64,
    /// When its present terms reached us.
    pub received_at: Timestamp,
    /// When a source last showed it open, or when it closed.
    pub seen_at: Timestamp,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub closed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerted: Vec<Alerted>,
}

/// Whether the card is the user's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub held: bool,
    pub wallet: Option<Address>,
    /// An observation from before this is out of date.
    pub as_of: Timestamp,
}

impl Versions {
    pub fn of(&mut self, source: Source) -> &mut u64 {
        match source {
            Source::CollectorCrypt => &mut self.collectorcrypt,
            Source::GrailSwap => &mut self.grailswap,
            Source::Chain => &mut self.chain,
        }
    }
}

impl Listing {
    pub fn is_open(&self) -> bool {
        self.removal.is_none()
    }
}

impl Removal {
    pub fn new(reason: RemovalReason, pending: bool) -> Self {
        Self {
            reason,
            sale_price: None,
            pending,
            alerted: Vec::new(),
        }
    }
}

impl Bid {
    /// Open and funded.
    pub fn is_live(&self) -> bool {
        !self.closed && self.offer.is_funded()
    }

    pub fn source(&self) -> Source {
        if self.slot == 0 {
            Source::GrailSwap
        } else {
            Source::Chain
        }
    }

    /// Higher is better. The bidder breaks a tie, so that the order of arrival does not.
    pub fn rank(&self) -> (Usdc, Reverse<Address>) {
        (self.offer.price, Reverse(self.offer.bidder))
    }
}

impl CardState {
    /// The listing that a buyer would take.
    pub fn best_ask(&self) -> Option<&Listing> {
        self.listings
            .iter()
            .filter(|listing| listing.is_open())
            .min_by_key(|listing| listing.price)
    }

    /// The funded bid that a seller would take. A seller's bid on their own listing is none.
    pub fn best_bid(&self) -> Option<&Bid> {
        let seller = self.best_ask().and_then(|listing| listing.seller);
        self.bids
            .iter()
            .filter(|bid| bid.is_live() && Some(bid.offer.bidder) != seller)
            .max_by_key(|bid| bid.rank())
    }

    pub fn is_held(&self) -> bool {
        self.holding.is_some_and(|holding| holding.held)
    }

    /// Brings every time that is after `now` back to it.
    pub fn rewind(&mut self, now: Timestamp) {
        let lower = |at: &mut Timestamp| *at = now.min(*at);
        self.card.rewind(now);
        for Listing {
            changed_at,
            received_at,
            proven_at,
            versions,
            removal,
            ..
        } in &mut self.listings
        {
            // The clock may be wrong now, and a tombstone that ended early would let an alert
            // repeat.
            let is_tombstone = removal.as_ref().is_some_and(|removal| !removal.pending);
            [
                Some(changed_at),
                (!is_tombstone).then_some(received_at),
                proven_at.as_mut(),
            ]
            .into_iter()
            .flatten()
            .for_each(lower);
            for version in [&mut versions.collectorcrypt, &mut versions.grailswap] {
                *version = now.as_microsecond().unsigned_abs().min(*version);
            }
        }
        self.bids
            .iter_mut()
            .flat_map(|bid| [&mut bid.received_at, &mut bid.seen_at])
            .for_each(lower);
        self.holding
            .iter_mut()
            .map(|holding| &mut holding.as_of)
            .chain(&mut self.reread_due)
            .for_each(lower);
    }

    /// Whether there is nothing to remember.
    pub fn is_empty(&self) -> bool {
        self.listings.is_empty() && self.bids.is_empty() && self.holding.is_none()
    }
}
