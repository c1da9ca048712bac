//! The cards on which each wallet has bid, so that a change in its escrow visits only those.

use std::collections::BTreeSet;

use market::{Address, CardState};

/// Below this size it is not worth rebuilding.
const SMALL: usize = 1_024;

/// It follows from the book, so it is not stored. It may still name a bid that has gone.
#[derive(Default)]
pub(super) struct BidderIndex {
    /// Bidder, then mint.
    pairs: BTreeSet<(Address, Address)>,
    size_when_built: usize,
}

impl BidderIndex {
    pub fn of<'a>(book: impl Iterator<Item = (Address, &'a CardState)>) -> Self {
        let mut index = Self::default();
        for (mint, state) in book {
            for bid in state.bids.iter() {
                index.add(bid.offer.bidder, mint);
            }
        }
        index.size_when_built = index.pairs.len();
        index
    }

    pub fn add(&mut self, bidder: Address, mint: Address) {
        self.pairs.insert((bidder, mint));
    }

    /// Rebuilding each time that it has doubled drops the bids that have gone, at a constant cost
    /// for each bid.
    pub fn needs_rebuilding(&self) -> bool {
        self.pairs.len() > SMALL.max(self.size_when_built * 2)
    }

    /// In an order that a replay repeats.
    pub fn cards_of(&self, bidder: Address) -> Vec<Address> {
        let first = (bidder, Address([0; 32]));
        let last = (bidder, Address([u8::MAX; 32]));
        self.pairs
            .range(first..=last)
            .map(|(_, mint)| *mint)
            .collect()
    }
}
