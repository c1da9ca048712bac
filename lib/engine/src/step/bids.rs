//! Folds observations into one bid for each bidder, and closes each when its time is up.

use market::{Address, AlertMemory, Bid, CardState, Discard, Escrow, Offer, time::Timestamp};

use super::provenance::Provenance;

pub(super) fn apply_offer(
    state: &mut CardState,
    seen: &Provenance,
    offer: &Offer,
) -> Result<(), Discard> {
    if let Some(applied) = state
        .bids
        .update(offer.bidder, |bid| revise(bid, seen, offer))
    {
        return applied;
    }
    state.bids.put(Bid {
        offer: offer.clone(),
        slot: seen.chain_slot(),
        received_at: seen.received_at,
        seen_at: seen.received_at,
        closed: has_expired(offer, seen.received_at),
        alerted: AlertMemory::default(),
    });
    Ok(())
}

fn has_expired(offer: &Offer, now: Timestamp) -> bool {
    offer.expires_at.is_some_and(|expiry| expiry <= now)
}

fn revise(bid: &mut Bid, seen: &Provenance, offer: &Offer) -> Result<(), Discard> {
    if seen.is_outranked_by(bid.source()) {
        return Err(Discard::Outranked);
    }
    let now = seen.received_at;
    let slot = seen.chain_slot();

    // The escrow and the offer are separate accounts, so each is ordered by its own slot.
    let has_latest_funding = !seen.is_from_chain() || offer.funding.slot >= bid.offer.funding.slot;
    let mut funding = if has_latest_funding {
        offer.funding
    } else {
        bid.offer.funding
    };
    funding.other_bids = funding.other_bids.or(bid.offer.funding.other_bids);

    let has_latest_terms =
        !seen.is_from_chain() || slot > bid.slot || (slot == bid.slot && !bid.closed);
    if !has_latest_terms {
        bid.offer.funding = funding;
        return if has_latest_funding && !bid.closed {
            Ok(())
        } else {
            Err(Discard::Stale)
        };
    }

    let is_newly_funded = !bid.offer.is_funded() && funding.available >= offer.price;
    let is_news = bid.closed || bid.offer.price != offer.price || is_newly_funded;
    if is_news {
        bid.received_at = now;
    }
    if slot != bid.slot || !seen.is_from_chain() {
        bid.seen_at = now;
    }
    let standing = if is_news {
        offer.standing
    } else {
        bid.offer.standing
    };
    bid.offer = Offer {
        funding,
        standing,
        ..offer.clone()
    };
    bid.slot = slot;
    bid.closed = has_expired(offer, now);
    Ok(())
}

/// Whether a change in an escrow funds or unfunds a bid on this card.
pub(super) fn is_affected_by(state: &CardState, escrow: Escrow) -> bool {
    let Some(Bid {
        offer,
        closed: false,
        ..
    }) = state.bids.get(escrow.bidder)
    else {
        return false;
    };
    let is_covered = escrow.available >= offer.price;
    escrow.slot >= offer.funding.slot && is_covered != offer.is_funded()
}

pub(super) fn apply_escrow(state: &mut CardState, escrow: Escrow, now: Timestamp) {
    state.bids.update(escrow.bidder, |bid| {
        bid.offer.funding = escrow.funding(bid.offer.price);
        if bid.offer.is_funded() {
            bid.received_at = now;
            bid.offer.standing = false;
        }
    });
}

pub(super) fn close(
    state: &mut CardState,
    seen: &Provenance,
    bidder: Address,
) -> Result<(), Discard> {
    let close = |bid: &mut Bid| {
        if seen.chain_slot() < bid.slot {
            return Err(Discard::Stale);
        }
        bid.closed = true;
        bid.slot = seen.chain_slot();
        bid.seen_at = seen.received_at;
        Ok(())
    };
    state
        .bids
        .update(bidder, close)
        .unwrap_or(Err(Discard::Duplicate))
}

/// Closes the open bids whose time is up, and forgets the closed ones.
pub(super) fn expire(state: &mut CardState, now: Timestamp) {
    while let Some((due, bidder)) = state.bids.next_due()
        && due <= now
        && let Some(bid) = state.bids.take(bidder)
    {
        if !bid.closed {
            state.bids.put(Bid {
                closed: true,
                seen_at: now,
                ..bid
            });
        }
    }
}
