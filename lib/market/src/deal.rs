//! Whether what an alert told of can still be had.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Address, CardState, Listing, RemovalReason, Usdc, Venue};

/// The terms on which someone could act: an ask, a bid, or both for an arbitrage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Deal {
    pub ask: Option<AskTerms>,
    pub bid: Option<BidTerms>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AskTerms {
    pub venue: Venue,
    pub seller: Option<Address>,
    pub price: Usdc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BidTerms {
    pub bidder: Address,
    pub price: Usdc,
}

/// Why a deal is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Gone {
    Sold,
    Delisted,
    Transferred,
    /// For a reason that we do not know.
    Removed,
    Repriced,
    #[serde(rename = "bid withdrawn")]
    #[strum(serialize = "bid withdrawn")]
    BidWithdrawn,
}

impl Deal {
    /// Why it is over, going by its card's state.
    pub fn gone(&self, state: &CardState) -> Option<Gone> {
        if let Some(gone) = self.ask.and_then(|ask| ask.gone(state)) {
            return Some(gone);
        }
        let terms = self.bid?;
        match state.bids.get(terms.bidder) {
            Some(bid) if bid.is_live() && bid.offer.price >= terms.price => None,
            _ => Some(Gone::BidWithdrawn),
        }
    }
}

impl AskTerms {
    fn gone(self, state: &CardState) -> Option<Gone> {
        let is_this_one = |listing: &&Listing| {
            listing.venue == self.venue && (self.seller.is_none() || listing.seller == self.seller)
        };
        let theirs = state.listings.iter().filter(is_this_one);
        let listing = theirs.max_by_key(|listing| (listing.is_open(), listing.changed_at))?;
        match listing.removal.as_ref().map(|removal| removal.reason) {
            Some(RemovalReason::Sold) => Some(Gone::Sold),
            Some(RemovalReason::Delisted) => Some(Gone::Delisted),
            Some(RemovalReason::Transferred) => Some(Gone::Transferred),
            Some(RemovalReason::Unknown) => Some(Gone::Removed),
            None if listing.price > Some(self.price) => Some(Gone::Repriced),
            None => None,
        }
    }
}
