//! Where a backtest starts once the beginning of its history has been pruned.
//!
//! The fee, the user's wallets and the standing orders were each told once, long ago. They are
//! taken from the store instead, as far as it shows that they were already so.

use market::{Address, Bid, CardState, Context, Listing, Versions, time::Timestamp};

pub(super) fn context_before(stored: Context, is_draft: bool) -> Context {
    let has_chain = stored.fee.is_some();
    Context {
        wallets: stored.wallets,
        fee: stored.fee,
        chain_healthy: has_chain,
        chain_connected: has_chain,
        bands: if is_draft { Vec::new() } else { stored.bands },
        ..Context::default()
    }
}

/// The listings and bids that have stood unchanged since before `start`.
pub(super) fn book_before(
    mut book: Vec<(Address, CardState)>,
    start: Timestamp,
) -> Vec<(Address, CardState)> {
    for (_, state) in &mut book {
        state
            .listings
            .retain_mut(|listing| keep_listing(listing, start));
        state.bids.update_all(|bid| keep_bid(bid, start));
        state
            .bought_by
            .take_if(|ownership| ownership.as_of >= start);
        state.reread_due = None;
        state.rewind(start);
    }
    book.retain(|(_, state)| !state.is_empty());
    book
}

fn keep_listing(listing: &mut Listing, start: Timestamp) -> bool {
    // Every event of the history must count as newer.
    listing.versions = Versions::default();
    listing.standing = true;
    // A bid in the history may be what crossed it.
    listing.alerted.forget_arbitrage();
    listing.is_open() && listing.received_at < start
}

fn keep_bid(bid: &mut Bid, start: Timestamp) -> bool {
    let was_open = !bid.closed || bid.seen_at >= start;
    bid.closed = false;
    bid.slot = bid.slot.and(Some(0));
    bid.offer.funding.slot = 0;
    bid.offer.standing = true;
    was_open && bid.received_at < start
}
