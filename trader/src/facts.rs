//! All that the guards go by.

use engine::Rule;
use market::{
    Address, AlertMemory, Bid, CardState, Context, Offer, Trade, Usdc,
    time::{self, Timestamp},
};
use store::Halt;

use crate::{caps::Caps, settings::Settings};

/// When the guards are asked. A few of them apply only at some of these times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Occasion {
    /// Someone wants to know in advance, so the book stands in for the chain and for GrailSwap.
    Preview,
    BeforePaperTrade,
    BeforeBuild,
    /// GrailSwap has built a purchase at this price. The card has the value that it read.
    AfterBuild {
        price: Usdc,
    },
    BeforeSigning,
}

pub(crate) struct Facts<'a> {
    pub occasion: Occasion,
    pub settings: &'a Settings,
    pub halt: Option<Halt>,
    /// The trade's rule, if it is still in force.
    pub rule: Option<Rule>,
    pub state: CardState,
    /// Whether the bid that the trade sells into has just been read from the chain.
    pub is_bid_fresh: bool,
    /// Its wallets are all those that are known to be the user's.
    pub context: Context,
    /// What we paid, if we hold the card from a trade of our own.
    pub cost: Option<Usdc>,
    /// Only those that should count on this occasion.
    pub caps: Caps,
    /// The other open trades that have passed their guards.
    pub under_way: Vec<Trade>,
    pub now: Timestamp,
}

impl Facts<'_> {
    /// Puts what the chain shows of a wallet's bid in place of what the book says.
    pub fn put_fresh_bid(&mut self, bidder: Address, fresh: Option<Offer>) {
        self.is_bid_fresh = true;
        let in_book = self.state.bids.take(bidder);
        let Some(mut offer) = fresh else {
            return;
        };
        // One read cannot show the wallet's other bids.
        if let Some(in_book) = in_book {
            offer.funding.other_bids = in_book.offer.funding.other_bids;
        }
        self.state.bids.put(Bid {
            slot: Some(offer.funding.slot),
            offer,
            received_at: self.now,
            seen_at: self.now,
            closed: false,
            alerted: AlertMemory::default(),
        });
    }

    pub fn is_value_old(&self) -> bool {
        let checked_at = self.state.card.checked_at;
        checked_at.is_none_or(|at| time::between(at, self.now) > self.settings.max_value_age)
    }
}
