//! What the engine remembers about one card. The store keeps it as JSON, so new fields need
//! defaults.

use std::{collections::BTreeSet, time::Duration};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{
    Address, AlertMemory, Bid, Bids, Card, RemovalReason, Source, Usdc, Venue, time,
    time::Timestamp,
};

/// GrailSwap refuses to sell into a bid with less than this left.
const LEAST_BID_VALIDITY: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CardState {
    pub card: Card,
    /// One for each venue and seller. Removed ones stay as tombstones, so that a late report
    /// cannot revive them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<Listing>,
    #[serde(skip_serializing_if = "Bids::is_empty")]
    pub bids: Bids,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holding: Option<Holding>,
    /// The buyer in its latest sale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bought_by: Option<Box<Ownership>>,
    /// An alert waits for a re-read of the chain, which is asked for again at this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reread_due: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub venue: Venue,
    pub seller: Option<Address>,
    /// Counts this seller's relists of the card.
    pub generation: u32,
    /// How often it was announced as removed, and came back too soon to count as a relist.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub comebacks: u32,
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
    #[serde(default, skip_serializing_if = "AlertMemory::is_empty")]
    pub alerted: AlertMemory,
}

/// The newest observation taken from each source: a slot for the chain, and microseconds of its
/// own clock for another.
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
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub alerted: BTreeSet<CompactString>,
}

/// Whether the card is the user's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub held: bool,
    pub wallet: Option<Address>,
    /// An observation from before this is out of date.
    pub as_of: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ownership {
    pub wallet: Address,
    pub as_of: Timestamp,
}

/// Why a seller could not take a bid.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BidObstacle {
    #[error("the bid is gone")]
    Closed,
    #[error("the bidder's escrow does not cover it")]
    Unfunded,
    #[error("the bid is from one of your own wallets")]
    UsersOwn,
    #[error("the bid is from the card's owner")]
    OwnersOwn,
    #[error("the bid has under 60 s left")]
    Expiring,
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

    pub fn is_by_any_of(&self, wallets: &[Address]) -> bool {
        self.seller.is_some_and(|seller| wallets.contains(&seller))
    }

    fn rewind(&mut self, now: Timestamp) {
        self.changed_at = self.changed_at.min(now);
        self.proven_at = self.proven_at.map(|at| at.min(now));
        // The clock may be wrong now, and a tombstone that ended early would let an alert repeat.
        let is_tombstone = self
            .removal
            .as_ref()
            .is_some_and(|removal| !removal.pending);
        if !is_tombstone {
            self.received_at = self.received_at.min(now);
        }
        let latest_version = now.as_microsecond().unsigned_abs();
        self.versions.collectorcrypt = self.versions.collectorcrypt.min(latest_version);
        self.versions.grailswap = self.versions.grailswap.min(latest_version);
    }
}

impl Removal {
    pub fn new(reason: RemovalReason, pending: bool) -> Self {
        Self {
            reason,
            sale_price: None,
            pending,
            alerted: BTreeSet::new(),
        }
    }
}

impl CardState {
    /// A card with no listing and no bid.
    pub fn unlisted(card: Card) -> Self {
        Self {
            card,
            ..Self::default()
        }
    }

    /// The listing that a buyer would take.
    pub fn best_ask(&self) -> Option<&Listing> {
        let open = self.listings.iter().filter(|listing| listing.is_open());
        open.min_by_key(|listing| listing.price)
    }

    pub fn ask_price(&self) -> Option<Usdc> {
        self.best_ask()?.price
    }

    /// The open listing, or else the one that was removed last.
    pub fn latest_listing(&self) -> Option<&Listing> {
        let latest = self
            .listings
            .iter()
            .max_by_key(|listing| listing.changed_at);
        self.best_ask().or(latest)
    }

    /// Who has the card, by the latest that we have heard.
    pub fn owner(&self) -> Option<Address> {
        if let Some(seller) = self.best_ask().and_then(|listing| listing.seller) {
            return Some(seller);
        }
        let signs = [
            self.owner_in_catalogue(),
            self.owner_who_delisted(),
            self.bought_by.as_deref().copied(),
        ];
        let latest = signs.into_iter().flatten().max_by_key(|sign| sign.as_of)?;
        Some(latest.wallet)
    }

    fn owner_in_catalogue(&self) -> Option<Ownership> {
        let as_of = self.card.checked_at.unwrap_or(Timestamp::MIN);
        Some(Ownership {
            wallet: self.card.owner?,
            as_of,
        })
    }

    fn owner_who_delisted(&self) -> Option<Ownership> {
        let listing = self.latest_listing()?;
        if listing.removal.as_ref()?.reason != RemovalReason::Delisted {
            return None;
        }
        Some(Ownership {
            wallet: listing.seller?,
            as_of: listing.changed_at,
        })
    }

    /// The one test of whether a bid counts. `wallets` are the user's.
    pub fn bid_obstacle(
        &self,
        bid: &Bid,
        wallets: &[Address],
        now: Timestamp,
    ) -> Option<BidObstacle> {
        let offer = &bid.offer;
        let time_left = offer.expires_at.map(|expiry| time::between(now, expiry));
        if bid.closed {
            Some(BidObstacle::Closed)
        } else if !offer.is_funded() {
            Some(BidObstacle::Unfunded)
        } else if wallets.contains(&offer.bidder) {
            Some(BidObstacle::UsersOwn)
        } else if self.owner() == Some(offer.bidder) {
            Some(BidObstacle::OwnersOwn)
        } else if time_left.is_some_and(|left| left < LEAST_BID_VALIDITY) {
            Some(BidObstacle::Expiring)
        } else {
            None
        }
    }

    /// The bid that a seller would take.
    pub fn best_bid(&self, wallets: &[Address], now: Timestamp) -> Option<&Bid> {
        self.bids
            .live()
            .find(|bid| self.bid_obstacle(bid, wallets, now).is_none())
    }

    /// How many funded bids there are from anyone but the user and the card's owner.
    pub fn count_others_bids(&self, wallets: &[Address]) -> usize {
        let excluded: BTreeSet<Address> = wallets.iter().copied().chain(self.owner()).collect();
        let their_bids = excluded
            .into_iter()
            .filter_map(|wallet| self.bids.get(wallet));
        self.bids.count_live() - their_bids.filter(|bid| bid.is_live()).count()
    }

    pub fn is_held(&self) -> bool {
        self.holding.is_some_and(|holding| holding.held)
    }

    /// Whether the card is the user's. Its listing can show that before the holdings are read.
    pub fn is_users(&self, wallets: &[Address]) -> bool {
        self.is_held()
            || self
                .best_ask()
                .is_some_and(|listing| listing.is_by_any_of(wallets))
    }

    /// Brings every time that is after `now` back to it.
    pub fn rewind(&mut self, now: Timestamp) {
        self.card.rewind(now);
        for listing in &mut self.listings {
            listing.rewind(now);
        }
        self.bids.update_all(|bid| {
            bid.received_at = bid.received_at.min(now);
            bid.seen_at = bid.seen_at.min(now);
            true
        });
        if let Some(holding) = &mut self.holding {
            holding.as_of = holding.as_of.min(now);
        }
        if let Some(ownership) = &mut self.bought_by {
            ownership.as_of = ownership.as_of.min(now);
        }
        self.reread_due = self.reread_due.map(|due| due.min(now));
    }

    /// Whether there is nothing to remember.
    pub fn is_empty(&self) -> bool {
        self.listings.is_empty() && self.bids.is_empty() && self.holding.is_none()
    }
}
