//! Compares the chain's open orders with the book that the rules hold.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use market::{
    Address, Ask, CardState, Change, Listing, Observation, Offer, RemovalReason, Source, Usdc,
    Venue, time::Timestamp,
};
use venues::solana::orders::{observation, removal};

use super::stats::SnapshotStats;

pub(super) type Book = HashMap<Address, CardState>;

/// What the rules must hear for their book to match the chain.
pub(super) struct Differences {
    /// The asks and bids that the book lacks, or holds on other terms.
    pub changed: Vec<Observation>,
    /// The removal of each one that only the book holds.
    pub gone: Vec<Observation>,
}

impl Differences {
    pub fn between(mut orders: Vec<Observation>, book: &Book, stats: &SnapshotStats) -> Self {
        let gone = gone(&orders, book, stats);
        orders.retain(|order| is_news(order, book.get(&order.mint)));
        // A card's orders travel together, so that its facts are sent and its state is written
        // once. Its ask comes first, and then its best bid.
        orders.sort_unstable_by_key(|order| match &order.change {
            Change::Bid(offer) => (order.mint, Reverse(offer.price)),
            _ => (order.mint, Reverse(Usdc::MAX)),
        });
        Self {
            changed: orders,
            gone,
        }
    }
}

/// The listings that the program can speak for.
fn program_listings(state: &CardState) -> impl Iterator<Item = &Listing> {
    state
        .listings
        .iter()
        .filter(|listing| listing.venue == Venue::CollectorCrypt)
}

fn is_news(order: &Observation, known: Option<&CardState>) -> bool {
    match &order.change {
        Change::Ask(ask) => !known.is_some_and(|state| has_ask(state, ask)),
        Change::Bid(offer) => is_new_bid(offer, known, order.observed_at),
        _ => true,
    }
}

fn has_ask(state: &CardState, ask: &Ask) -> bool {
    program_listings(state).any(|listing| {
        let is_same = listing.source == Source::Chain
            && listing.seller == ask.seller
            && listing.price == Some(ask.price);
        // A listing stays on chain after its card has moved.
        let is_left_behind = listing
            .removal
            .as_ref()
            .is_some_and(|removal| removal.reason == RemovalReason::Transferred);
        is_same && (listing.is_open() || is_left_behind)
    })
}

fn is_new_bid(offer: &Offer, known: Option<&CardState>, now: Timestamp) -> bool {
    let has_expired = offer.expires_at.is_some_and(|expiry| expiry <= now);
    let Some(state) = known else {
        return !has_expired;
    };
    let Some(bid) = state.bids.get(offer.bidder) else {
        return true;
    };
    let is_same = bid.source() == Source::Chain
        && bid.closed == has_expired
        && bid.offer.price == offer.price
        && bid.offer.expires_at == offer.expires_at
        && bid.offer.is_funded() == offer.is_funded();
    !is_same
}

fn gone(orders: &[Observation], book: &Book, stats: &SnapshotStats) -> Vec<Observation> {
    let mut asks = HashSet::default();
    let mut bids = HashSet::default();
    for order in orders {
        match &order.change {
            Change::Ask(ask) => {
                asks.insert((order.mint, ask.seller));
                // A listing whose seller is unknown stands as long as the card has any.
                asks.insert((order.mint, None));
            }
            Change::Bid(offer) => {
                bids.insert((order.mint, offer.bidder));
            }
            _ => {}
        }
    }
    let mut gone = Vec::new();
    for (&mint, state) in book {
        if stats.foreign.contains(&mint) {
            continue;
        }
        for listing in program_listings(state) {
            if listing.is_open() && !asks.contains(&(mint, listing.seller)) {
                let change = removal(listing.seller, RemovalReason::Unknown);
                gone.push(observation(mint, stats.slot, change));
            }
        }
        for bid in state.bids.iter() {
            let bidder = bid.offer.bidder;
            if !bid.closed && !bids.contains(&(mint, bidder)) {
                gone.push(observation(mint, stats.slot, Change::BidClosed { bidder }));
            }
        }
    }
    gone
}
