//! Folds late, repeated and conflicting observations into one listing for each venue and seller.

use std::{cmp::Ordering, time::Duration};

use market::{
    Address, AlertMemory, Ask, CardState, Discard, Listing, Removal, RemovalReason, Removed,
    Source, Usdc, Venue, Versions, time, time::Timestamp,
};

use super::provenance::{Provenance, SOURCE_SKEW};

/// A seller who lists again within this long has repriced, not relisted.
const REPRICE_COOLDOWN: Duration = Duration::from_secs(60);
/// Removal rules wait this long on a delisting, which is often the first half of a scripted
/// reprice.
pub const DELIST_HOLD: Duration = Duration::from_secs(5);
/// A removal that reaches us later than this is history, and raises no alert.
const LONG_AGO: Duration = Duration::from_hours(1);
/// Longer than any source replays, and than the store keeps alerts.
const TOMBSTONE_LIFE: Duration = Duration::from_hours(35 * 24);

pub(super) fn apply_ask(
    state: &mut CardState,
    seen: &Provenance,
    ask: &Ask,
) -> Result<(), Discard> {
    let began_at = ask.priced_at.unwrap_or(seen.observed_at);
    let found = find(state, ask.venue, ask.seller);
    for (index, listing) in state.listings.iter().enumerate() {
        if Some(index) == found {
            check_rank(listing, seen, ask)?;
        } else if listing.is_open() {
            check_rank(listing, seen, ask)?;
            if outlives_ask(listing, seen, ask, began_at) {
                return Err(Discard::Stale);
            }
        }
    }

    let fresh = blank(seen, ask.venue, ask.seller, next_generation(state));
    let index = match found {
        Some(index) => {
            let listing = &mut state.listings[index];
            if !is_newer(listing, seen, began_at) || !revives(listing, seen, ask) {
                return Err(Discard::Stale);
            }
            if listing.is_open() && listing.price == Some(ask.price) {
                return confirm(state, index, seen, ask, began_at);
            }
            reopen(listing, fresh, began_at);
            index
        }
        None => push(state, fresh),
    };
    close_others(state, index, seen, began_at);
    take_terms(&mut state.listings[index], seen, ask, began_at);
    name_seller(state, index, ask.seller);
    Ok(())
}

/// Refuses an ask whose source has no say over this listing.
fn check_rank(listing: &Listing, seen: &Provenance, ask: &Ask) -> Result<(), Discard> {
    if !seen.is_outranked_by(listing.source) {
        return Ok(());
    }
    if listing.is_open() && listing.price == Some(ask.price) {
        Err(Discard::Duplicate)
    } else {
        Err(Discard::Outranked)
    }
}

/// A card has one owner, so of two sellers' asks one is dead. Whether that is the reported one.
fn outlives_ask(rival: &Listing, seen: &Provenance, ask: &Ask, began_at: Timestamp) -> bool {
    let is_rival_proven = rival.proven_at.is_some();
    if seen.is_from_chain() && !ask.unproven {
        rival.versions.chain > seen.slot && is_rival_proven
    } else {
        rival.changed_at > began_at || (ask.unproven && is_rival_proven)
    }
}

fn next_generation(state: &CardState) -> u32 {
    let generations = state.listings.iter().map(|listing| listing.generation);
    generations.max().map_or(0, |last| last.saturating_add(1))
}

/// A removed listing comes back as itself after a short absence, and otherwise as `fresh`.
fn reopen(listing: &mut Listing, fresh: Listing, began_at: Timestamp) {
    let Some(removal) = listing.removal.take() else {
        return;
    };
    let absence = time::between(listing.changed_at, began_at);
    if removal.reason == RemovalReason::Sold || absence >= REPRICE_COOLDOWN {
        *listing = Listing {
            versions: listing.versions,
            ..fresh
        };
    } else if !removal.alerted.is_empty() {
        listing.comebacks += 1;
    }
}

/// The seller of the listing at `kept` has the card, so no other does.
fn close_others(state: &mut CardState, kept: usize, seen: &Provenance, began_at: Timestamp) {
    for (index, other) in state.listings.iter_mut().enumerate() {
        if index != kept && other.is_open() {
            other.removal = Some(Removal::new(RemovalReason::Transferred, false));
            stamp(other, seen, began_at);
        }
    }
}

fn take_terms(listing: &mut Listing, seen: &Provenance, ask: &Ask, began_at: Timestamp) {
    if listing.price != Some(ask.price) {
        listing.previous_price = ask.previous_price.or(listing.price);
    }
    listing.price = Some(ask.price);
    listing.standing = ask.standing;
    if !ask.unproven {
        listing.proven_at = Some(seen.received_at);
    } else if !seen.is_from_chain() {
        // A late report, which does not even show that the listing still stands.
        listing.proven_at = None;
    }
    stamp(listing, seen, began_at);
    *listing.versions.of(seen.source) = seen.version(began_at);
}

/// Whether an ask is from after the listing's removal, if it has one.
fn revives(listing: &Listing, seen: &Provenance, ask: &Ask) -> bool {
    let Some(removal) = &listing.removal else {
        return true;
    };
    match (seen.source, listing.source) {
        // The account of a listing whose card has moved stays on chain, so seeing it proves
        // nothing.
        _ if ask.unproven && removal.reason == RemovalReason::Transferred => false,
        (Source::Chain, Source::Chain) => seen.slot > listing.versions.chain,
        (Source::Chain, _) => true,
        _ => seen.observed_at > listing.changed_at,
    }
}

/// The same ask again. It is news only if it tells us something that rules can use.
fn confirm(
    state: &mut CardState,
    index: usize,
    seen: &Provenance,
    ask: &Ask,
    began_at: Timestamp,
) -> Result<(), Discard> {
    let listing = &mut state.listings[index];
    *listing.versions.of(seen.source) = seen.version(began_at);
    if seen.source > listing.source {
        listing.source = seen.source;
        listing.changed_at = began_at;
    }
    let informs = (listing.seller.is_none() && ask.seller.is_some())
        || (listing.previous_price.is_none() && ask.previous_price.is_some())
        || (listing.source == Source::Chain && !ask.unproven);
    listing.previous_price = listing.previous_price.or(ask.previous_price);
    if !ask.unproven {
        listing.proven_at = Some(seen.received_at);
    }
    name_seller(state, index, ask.seller);
    if informs {
        Ok(())
    } else {
        Err(Discard::Duplicate)
    }
}

pub(super) fn apply_removal(
    state: &mut CardState,
    seen: &Provenance,
    removed: &Removed,
    sale_price: Option<Usdc>,
) -> Result<(), Discard> {
    let index = match find(state, removed.venue, removed.seller) {
        Some(index) => index,
        None => push(state, blank(seen, removed.venue, removed.seller, 0)),
    };
    let listing = &mut state.listings[index];
    if listing.is_open() && seen.is_outranked_by(listing.source) {
        return Err(Discard::Outranked);
    }
    let is_latest = is_removal_newer(listing, seen, removed.reason);
    // A card that a crawl missed may come back with its old date, so a crawl's verdict is no
    // version.
    if is_latest && seen.source != Source::CollectorCrypt {
        let version = listing.versions.of(seen.source);
        *version = seen.version(seen.observed_at).max(*version);
    }
    match &mut listing.removal {
        None if is_latest => close(listing, seen, removed, sale_price),
        None => return Err(Discard::Stale),
        Some(removal) if is_vague(removal.reason) && !is_vague(removed.reason) => {
            // Closing the account of a listing whose card had already moved is no news.
            let is_news =
                removal.reason == RemovalReason::Unknown || removed.reason == RemovalReason::Sold;
            removal.pending |= is_news && is_recent(seen, removed);
            removal.reason = removed.reason;
            removal.sale_price = sale_price;
            listing.price = listing.price.or(removed.previous_price);
            listing.source = listing.source.max(seen.source);
        }
        Some(removal) => {
            removal.sale_price = removal.sale_price.or(sale_price);
            if is_latest {
                listing.source = listing.source.max(seen.source);
            }
            return Err(Discard::Duplicate);
        }
    }
    name_seller(state, index, removed.seller);
    Ok(())
}

fn is_removal_newer(listing: &mut Listing, seen: &Provenance, reason: RemovalReason) -> bool {
    match (seen.source, listing.source, reason) {
        // Our node may be behind the source that showed the listing, so its absence counts only
        // after a while.
        (Source::Chain, Source::CollectorCrypt | Source::GrailSwap, RemovalReason::Unknown) => {
            time::between(listing.changed_at, seen.observed_at) >= SOURCE_SKEW
        }
        (Source::GrailSwap, Source::Chain, RemovalReason::Sold) => {
            seen.observed_at > listing.changed_at
        }
        _ => is_newer(listing, seen, seen.observed_at),
    }
}

/// Whether a later report may give a better reason.
fn is_vague(reason: RemovalReason) -> bool {
    matches!(reason, RemovalReason::Unknown | RemovalReason::Transferred)
}

fn is_recent(seen: &Provenance, removed: &Removed) -> bool {
    !removed.is_past && time::between(seen.observed_at, seen.received_at) <= LONG_AGO
}

fn close(listing: &mut Listing, seen: &Provenance, removed: &Removed, sale_price: Option<Usdc>) {
    // A listing that turns out never to have been real has not been removed.
    let was_late_report = listing.price.is_some() && listing.source != Source::Chain;
    let was_dead = removed.reason == RemovalReason::Transferred
        || (was_late_report && is_vague(removed.reason));
    let was_real = listing.proven_at.is_some() || !was_dead;

    let mut removal = Removal::new(removed.reason, was_real && is_recent(seen, removed));
    removal.sale_price = sale_price;
    listing.removal = Some(removal);
    listing.price = removed.previous_price.or(listing.price);
    stamp(listing, seen, seen.observed_at);
}

/// The listing that an observation is about. One without a seller belongs to the card's open
/// listing.
fn find(state: &CardState, venue: Venue, seller: Option<Address>) -> Option<usize> {
    let fits = |listing: &Listing| {
        seller.is_none() || listing.seller.is_none() || listing.seller == seller
    };
    let candidates = state
        .listings
        .iter()
        .enumerate()
        .filter(|(_, listing)| listing.venue == venue && fits(listing));
    candidates
        .max_by_key(|(_, listing)| (listing.is_open(), listing.changed_at))
        .map(|(index, _)| index)
}

/// Whether an observation of something that began at `began_at` may replace what the listing says.
fn is_newer(listing: &mut Listing, seen: &Provenance, began_at: Timestamp) -> bool {
    if seen.version(began_at) < *listing.versions.of(seen.source) {
        return false;
    }
    if seen.is_from_chain() {
        return true;
    }
    match seen.source.cmp(&listing.source) {
        Ordering::Equal => true,
        Ordering::Greater => time::between(seen.observed_at, listing.changed_at) < SOURCE_SKEW,
        // A slower source must show a later change, and must have had time to hear of the last one.
        Ordering::Less => {
            began_at > listing.changed_at
                && time::between(listing.changed_at, seen.observed_at) >= SOURCE_SKEW
        }
    }
}

fn blank(seen: &Provenance, venue: Venue, seller: Option<Address>, generation: u32) -> Listing {
    Listing {
        venue,
        seller,
        generation,
        comebacks: 0,
        price: None,
        previous_price: None,
        source: seen.source,
        changed_at: seen.observed_at,
        received_at: seen.received_at,
        proven_at: None,
        versions: Versions::default(),
        standing: false,
        removal: None,
        alerted: AlertMemory::default(),
    }
}

fn push(state: &mut CardState, listing: Listing) -> usize {
    // Nearly every card has one listing, and a vector would make room for four.
    state.listings.reserve_exact(1);
    state.listings.push(listing);
    state.listings.len() - 1
}

fn stamp(listing: &mut Listing, seen: &Provenance, began_at: Timestamp) {
    listing.source = seen.source;
    listing.changed_at = began_at;
    listing.received_at = seen.received_at;
}

/// Gives a listing that had no seller this one, in place of that seller's tombstone.
fn name_seller(state: &mut CardState, index: usize, seller: Option<Address>) {
    if seller.is_some() && state.listings[index].seller.is_none() {
        let venue = state.listings[index].venue;
        let tombstone = state
            .listings
            .iter()
            .position(|listing| listing.venue == venue && listing.seller == seller);
        state.listings[index].seller = seller;
        if let Some(tombstone) = tombstone {
            state.listings.remove(tombstone);
        }
    }
}

/// When removal rules may run on a listing, if they have yet to.
pub(super) fn announce_at(listing: &Listing) -> Option<Timestamp> {
    let removal = listing.removal.as_ref()?;
    if !removal.pending {
        return None;
    }
    if removal.reason == RemovalReason::Sold {
        return Some(Timestamp::MIN);
    }
    Some(time::after(listing.received_at, DELIST_HOLD))
}

fn forget_at(listing: &Listing) -> Option<Timestamp> {
    if listing.is_open() {
        return None;
    }
    Some(time::after(listing.received_at, TOMBSTONE_LIFE))
}

pub(super) fn next_due(state: &CardState) -> Option<Timestamp> {
    state
        .listings
        .iter()
        .filter_map(|listing| announce_at(listing).or_else(|| forget_at(listing)))
        .min()
}

pub(super) fn drop_old_tombstones(state: &mut CardState, now: Timestamp) {
    state
        .listings
        .retain(|listing| forget_at(listing).is_none_or(|due| due > now));
}
