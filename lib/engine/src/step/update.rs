//! One card during one step: take in what was seen, run the rules, and ask for what must be checked
//! first.

use std::time::Duration;

use market::{
    Address, CardState, Change, Context, Discard, Holding, Listing, Observation, RemovalReason,
    Removed, Reread, Sale, Source, time, time::Timestamp,
};

use super::{
    Output, bids, listings,
    listings::{Provenance, SOURCE_SKEW},
};
use crate::RuleSet;

/// An owner or a bid that the chain showed longer ago than this is read again before an alert rests
/// on it.
const TRUSTED_FOR: Duration = Duration::from_secs(60);
/// A source that shows an ask later than this is reading the book again, and not racing.
const LONGEST_LEAD: Duration = Duration::from_mins(3);
const REREAD_RETRY: Duration = Duration::from_secs(5);
/// Keeps a re-read within the 100 accounts of one call. The rest are asked for next.
const BIDS_PER_REREAD: usize = 24;

/// A listing and some bids on one card.
#[derive(Default, PartialEq)]
pub(super) struct Parties {
    pub seller: Option<Address>,
    pub bidders: Vec<Address>,
}

pub(super) struct CardUpdate<'a> {
    pub now: Timestamp,
    pub mint: Address,
    pub state: &'a mut CardState,
    pub rules: &'a RuleSet,
    pub context: &'a Context,
    pub output: &'a mut Output,
    /// What this turn's event has just re-read, and found to be the latest.
    pub confirmed: Parties,
    /// What it re-read at all.
    answered: Parties,
    /// What an alert is waiting to have re-read.
    pub wanted: Parties,
    /// Whether one of those alerts is on a new deal, and not a standing one.
    pub is_live_waiting: bool,
}

impl<'a> CardUpdate<'a> {
    pub fn new(
        now: Timestamp,
        mint: Address,
        state: &'a mut CardState,
        rules: &'a RuleSet,
        context: &'a Context,
        output: &'a mut Output,
    ) -> Self {
        let [confirmed, answered, wanted] = std::array::from_fn(|_| Parties::default());
        Self {
            now,
            mint,
            state,
            rules,
            context,
            output,
            confirmed,
            answered,
            wanted,
            is_live_waiting: false,
        }
    }

    pub fn observe(&mut self, seen: Observation) {
        let new_facts = seen.card.is_some_and(|card| self.state.card.merge(card));
        let sighting = Provenance {
            source: seen.source,
            observed_at: seen.observed_at,
            slot: seen.slot,
            received_at: self.now,
            chain_healthy: self.context.chain_healthy,
        };
        let open = self
            .state
            .best_ask()
            .filter(|open| !open.standing)
            .map(|open| (open.price, open.source, open.received_at));
        let price_before = self.state.best_ask().and_then(|open| open.price);
        let applied = self.apply(&sighting, &seen.change);
        let repriced = self
            .state
            .best_ask()
            .filter(|open| open.price != price_before);
        self.output
            .prices
            .extend(repriced.and_then(|open| Some((self.mint, open.changed_at, open.price?))));
        match (&seen.change, open) {
            (Change::Ask(ask), Some((price, first, at))) if price == Some(ask.price) => {
                let lead = Some(time::between(at, self.now))
                    .filter(|lead| first != seen.source && *lead < LONGEST_LEAD);
                self.output.leads.extend(lead.map(|lead| (first, lead)));
            }
            (Change::Ask(ask), _) if applied.is_ok() && !ask.standing => {
                self.output.first_seen[seen.source as usize] += 1
            }
            _ => {}
        }
        match applied {
            Err(reason) if !new_facts => self.output.discarded.push(reason),
            _ => self.evaluate(),
        }
    }

    fn apply(&mut self, seen: &Provenance, change: &Change) -> Result<(), Discard> {
        match change {
            Change::Ask(ask) => listings::apply_ask(self.state, seen, ask),
            Change::Removed(removed) => listings::apply_removal(self.state, seen, removed, None),
            Change::Bid(offer) => bids::apply_offer(self.state, seen, offer),
            Change::BidClosed { bidder } => bids::close(self.state, seen, *bidder),
            Change::Sale(sale) => self.apply_sale(seen, sale),
            Change::Held { wallet } => self.hold(true, *wallet, seen.observed_at),
            Change::Released => self.hold(false, None, seen.observed_at),
            Change::Reread(changes) => {
                changes
                    .iter()
                    .for_each(|change| self.apply_answer(seen, change));
                Ok(())
            }
            Change::Facts => Err(Discard::Duplicate),
        }
    }

    fn apply_answer(&mut self, seen: &Provenance, change: &Change) {
        let is_latest = self.apply(seen, change) != Err(Discard::Stale);
        for parties in [
            Some(&mut self.answered),
            is_latest.then_some(&mut self.confirmed),
        ]
        .into_iter()
        .flatten()
        {
            match change {
                Change::Ask(market::Ask { seller, .. })
                | Change::Removed(Removed { seller, .. }) => parties.seller = *seller,
                Change::Bid(market::Offer { bidder, .. }) | Change::BidClosed { bidder } => {
                    parties.bidders.push(*bidder)
                }
                _ => {}
            }
        }
    }

    fn apply_sale(&mut self, seen: &Provenance, sale: &Sale) -> Result<(), Discard> {
        self.output
            .sales
            .push((self.mint, seen.observed_at, sale.clone()));
        // A sale into a bid needs no listing, and then there is no removal to tell of.
        if !sale.by_bid
            || self
                .state
                .listings
                .iter()
                .any(|listing| listing.is_open() && listing.seller == sale.seller)
        {
            let removed = Removed {
                seller: sale.seller,
                reason: RemovalReason::Sold,
                ..Removed::default()
            };
            let _ = listings::apply_removal(self.state, seen, &removed, Some(sale.price));
        }
        if let Some(bidder) = sale.buyer.filter(|_| sale.by_bid) {
            let _ = bids::close(self.state, seen, bidder);
        }
        let buyer = sale
            .buyer
            .filter(|buyer| self.context.wallets.contains(buyer));
        // Holdings come from a cached API, which goes on showing the old owner for a while.
        let _ = self.hold(
            buyer.is_some(),
            buyer,
            time::after(seen.observed_at, SOURCE_SKEW),
        );
        Ok(())
    }

    fn hold(
        &mut self,
        held: bool,
        wallet: Option<Address>,
        as_of: Timestamp,
    ) -> Result<(), Discard> {
        let before = self.state.holding;
        if before.map_or(!held, |holding| as_of < holding.as_of) {
            return Err(Discard::Stale);
        }
        let wallet = wallet
            .or(before.and_then(|holding| holding.wallet))
            .filter(|_| held);
        self.state.holding = Some(Holding {
            held,
            wallet,
            as_of,
        });
        Ok(())
    }

    pub fn pass_time(&mut self) {
        bids::expire(self.state, self.now);
        self.evaluate();
        listings::drop_old_tombstones(self.state, self.now);
        self.state
            .holding
            .take_if(|holding| forget_at(holding).is_some_and(|due| due <= self.now));
    }

    pub fn evaluate(&mut self) {
        for index in 0..self.state.listings.len() {
            let listing = &self.state.listings[index];
            if listing.is_open() {
                self.evaluate_ask(index);
                self.evaluate_arbitrage(index);
            } else if listings::announce_at(listing).is_some_and(|due| due <= self.now) {
                self.evaluate_removal(index);
            }
        }
        self.evaluate_bids();
        self.ask_for_reread();
    }

    /// Whether something that the chain last showed at `seen_at` may have changed unseen, and can
    /// be read again.
    pub fn has_aged(&self, seen_at: Timestamp) -> bool {
        time::between(seen_at, self.now) > TRUSTED_FOR
    }

    /// Whether the listing may be gone, or its seller may no longer own the card.
    pub fn doubts(&self, listing: &Listing) -> bool {
        let Some(proven_at) = listing.proven_at else {
            return true;
        };
        // With the chain down, an old proof is the best there is for an ask that has just come in.
        // An ask that is old too may have sold while nobody looked.
        let must_do = !self.context.chain_healthy && !self.has_aged(listing.received_at);
        listing.source == Source::Chain && self.has_aged(proven_at) && !must_do
    }

    /// Whether a match is on something that was up before the source was first read, or before the
    /// rules changed.
    pub fn is_standing(&self, standing: bool, received_at: Timestamp) -> bool {
        standing || self.context.rules_since > Some(received_at)
    }

    fn ask_for_reread(&mut self) {
        let Parties {
            seller,
            mut bidders,
        } = std::mem::take(&mut self.wanted);
        let can_read = self.context.chain_healthy || self.context.chain_connected;
        let waits = can_read && (seller.is_some() || !bidders.is_empty());
        self.state.reread_due = waits.then(|| time::after(self.now, REREAD_RETRY));
        // If an answer has just failed to settle it, asking again at once would only spin.
        let is_new = (seller.is_some() && seller != self.answered.seller)
            || bidders
                .iter()
                .any(|bidder| !self.answered.bidders.contains(bidder));
        if waits && is_new {
            bidders.truncate(BIDS_PER_REREAD);
            let asks = self
                .state
                .listings
                .iter()
                .map(|listing| listing.versions.chain);
            let bids = self
                .state
                .bids
                .iter()
                .map(|bid| bid.slot.max(bid.offer.funding.slot));
            let min_slot = asks.chain(bids).max().unwrap_or_default();
            let standing = !self.is_live_waiting;
            self.output.requests.push(Reread {
                mint: self.mint,
                seller,
                bidders,
                min_slot,
                standing,
            });
        }
    }
}

fn forget_at(holding: &Holding) -> Option<Timestamp> {
    (!holding.held).then(|| time::after(holding.as_of, Duration::from_hours(1)))
}

pub(super) fn next_due(state: &CardState) -> Option<Timestamp> {
    let released = state.holding.as_ref().and_then(forget_at);
    [
        listings::next_due(state),
        bids::next_due(state),
        released,
        state.reread_due,
    ]
    .into_iter()
    .flatten()
    .min()
}
