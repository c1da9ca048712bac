//! Folds observations into one bid per bidder, and closes each when its time is up.

use std::time::Duration;

use market::{Address, Bid, CardState, Discard, Offer, Source, time, time::Timestamp};

use super::listings::Provenance;

/// Longer than a node lags, and than the gap between two snapshots.
const TOMBSTONE_LIFE: Duration = Duration::from_hours(1);
/// GrailSwap never says when a bid goes, so one that only it has shown is believed this long.
const UNWATCHED_LIFE: Duration = Duration::from_hours(1);

pub(super) fn apply_offer(
    state: &mut CardState,
    seen: &Provenance,
    offer: &Offer,
) -> Result<(), Discard> {
    let closed = offer
        .expires_at
        .is_some_and(|expiry| expiry <= seen.received_at);
    let (slot, now) = (seen.slot, seen.received_at);
    let Some(bid) = state
        .bids
        .iter_mut()
        .find(|bid| bid.offer.bidder == offer.bidder)
    else {
        state.bids.reserve_exact(1 + state.bids.len() / 4);
        state.bids.push(Bid {
            offer: offer.clone(),
            slot,
            received_at: now,
            seen_at: now,
            closed,
            alerted: Vec::new(),
        });
        return Ok(());
    };
    let from_chain = seen.source == Source::Chain;
    if !from_chain && bid.source() == Source::Chain && seen.chain_healthy {
        return Err(Discard::Outranked);
    }
    // The escrow and the offer are separate accounts, so each is ordered by its own slot.
    let refunded = !from_chain || offer.funding.slot >= bid.offer.funding.slot;
    let mut funding = if refunded {
        offer.funding
    } else {
        bid.offer.funding
    };
    funding.other_bids = funding.other_bids.or(bid.offer.funding.other_bids);
    let is_latest = !from_chain || slot > bid.slot || (slot == bid.slot && !bid.closed);
    if !is_latest {
        bid.offer.funding = funding;
        return if refunded && !bid.closed {
            Ok(())
        } else {
            Err(Discard::Stale)
        };
    }
    let is_news = bid.closed
        || bid.offer.price != offer.price
        || (!bid.offer.is_funded() && funding.available >= offer.price);
    if is_news {
        bid.received_at = now;
    }
    if slot != bid.slot || !from_chain {
        bid.seen_at = now;
    }
    let standing = if is_news {
        offer.standing
    } else {
        bid.offer.standing
    };
    (bid.offer, bid.slot, bid.closed) = (
        Offer {
            funding,
            standing,
            ..offer.clone()
        },
        slot,
        closed,
    );
    Ok(())
}

pub(super) fn close(
    state: &mut CardState,
    seen: &Provenance,
    bidder: Address,
) -> Result<(), Discard> {
    let bid = state
        .bids
        .iter_mut()
        .find(|bid| bid.offer.bidder == bidder)
        .ok_or(Discard::Duplicate)?;
    if seen.slot < bid.slot {
        return Err(Discard::Stale);
    }
    (bid.closed, bid.slot, bid.seen_at) = (true, seen.slot, seen.received_at);
    Ok(())
}

/// When an open bid closes by itself, or a closed one is forgotten.
fn due(bid: &Bid) -> Option<Timestamp> {
    if bid.closed {
        return Some(time::after(bid.seen_at, TOMBSTONE_LIFE));
    }
    let unwatched =
        (bid.source() != Source::Chain).then(|| time::after(bid.seen_at, UNWATCHED_LIFE));
    bid.offer.expires_at.into_iter().chain(unwatched).min()
}

pub(super) fn next_due(state: &CardState) -> Option<Timestamp> {
    state.bids.iter().filter_map(due).min()
}

pub(super) fn expire(state: &mut CardState, now: Timestamp) {
    state.bids.retain_mut(|bid| {
        if due(bid).is_none_or(|due| due > now) {
            return true;
        }
        bid.seen_at = now;
        !std::mem::replace(&mut bid.closed, true)
    });
}
