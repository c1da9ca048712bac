//! Compares the chain's open orders with the book that the rules hold.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use market::{Address, CardState, Change, Observation, Offer, RemovalReason, Source, Usdc};

use super::{
    SnapshotStats,
    mirror::{removal, sighting},
};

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

fn is_news(order: &Observation, known: Option<&CardState>) -> bool {
    match &order.change {
        Change::Ask(ask) => !known
            .iter()
            .flat_map(|state| &state.listings)
            .any(|listing| {
                let is_same = listing.source == Source::Chain
                    && listing.seller == ask.seller
                    && listing.price == Some(ask.price);
                let is_left_behind = listing
                    .removal
                    .as_ref()
                    .is_some_and(|removal| removal.reason == RemovalReason::Transferred);
                is_same && (listing.is_open() || is_left_behind)
            }),
        Change::Bid(offer) => {
            let has_expired = offer
                .expires_at
                .is_some_and(|expiry| expiry <= order.observed_at);
            let Some(state) = known else {
                return !has_expired;
            };
            let terms = |offer: &Offer| {
                (
                    offer.bidder,
                    offer.price,
                    offer.expires_at,
                    offer.is_funded(),
                )
            };
            let mut on_chain = state
                .bids
                .iter()
                .filter(|bid| bid.source() == Source::Chain);
            !on_chain.any(|bid| bid.closed == has_expired && terms(&bid.offer) == terms(offer))
        }
        _ => true,
    }
}

fn gone(orders: &[Observation], book: &Book, stats: &SnapshotStats) -> Vec<Observation> {
    let mut asks = HashSet::default();
    let mut bids = HashSet::default();
    for order in orders {
        match &order.change {
            // A listing whose seller is unknown stands as long as the card has any.
            Change::Ask(ask) => asks.extend([(order.mint, ask.seller), (order.mint, None)]),
            Change::Bid(offer) => drop(bids.insert((order.mint, offer.bidder))),
            _ => {}
        }
    }
    let mut gone = Vec::new();
    for (&mint, state) in book
        .iter()
        .filter(|(mint, _)| !stats.foreign.contains(mint))
    {
        for listing in state.listings.iter().filter(|listing| listing.is_open()) {
            if !asks.contains(&(mint, listing.seller)) {
                gone.push(sighting(
                    mint,
                    stats.slot,
                    removal(listing.seller, RemovalReason::Unknown),
                ));
            }
        }
        for bidder in state
            .bids
            .iter()
            .filter(|bid| !bid.closed)
            .map(|bid| bid.offer.bidder)
        {
            if !bids.contains(&(mint, bidder)) {
                gone.push(sighting(mint, stats.slot, Change::BidClosed { bidder }));
            }
        }
    }
    gone
}
