//! Folds late, repeated and conflicting observations into one listing per seller.

use std::time::Duration;

use market::{
    Address, Ask, CardState, Listing, Removal, RemovalReason, Removed, Source, Versions,
    time::{self, Timestamp},
};
use telemetry::Discard;

/// A seller who lists again within this long has repriced, not relisted.
const REPRICE_COOLDOWN: Duration = Duration::from_secs(60);
/// Removal rules wait this long on a delisting, which is often the first half of a scripted reprice.
pub const DELIST_HOLD: Duration = Duration::from_secs(5);
/// How far one source's idea of when something happened may trail another's.
const SOURCE_SKEW: Duration = Duration::from_secs(60);
/// Longer than any source replays, and than the store keeps alerts.
const TOMBSTONE_LIFE: Duration = Duration::from_hours(35 * 24);

pub(super) struct Sighting {
    pub source: Source,
    pub observed_at: Timestamp,
    pub received_at: Timestamp,
}

pub(super) fn apply_ask(state: &mut CardState, seen: &Sighting, ask: &Ask) -> Result<(), Discard> {
    let began_at = ask.priced_at.unwrap_or(seen.observed_at);
    let found = find(state, ask.seller);
    let is_other = |index: usize| Some(index) != found;
    // A card has one owner, so an ask from before another seller's is dead.
    if state
        .listings
        .iter()
        .enumerate()
        .any(|(index, other)| is_other(index) && other.is_open() && other.changed_at > began_at)
    {
        return Err(Discard::Stale);
    }
    let next_generation = state.listings.iter().map(|listing| listing.generation.saturating_add(1)).max().unwrap_or(0);
    let index = match found {
        Some(index) => {
            let listing = &mut state.listings[index];
            if !is_newer(listing, seen, began_at) || (!listing.is_open() && seen.observed_at <= listing.changed_at) {
                return Err(Discard::Stale);
            }
            if let Some(removal) = listing.removal.take() {
                if removal.reason == RemovalReason::Sold
                    || time::between(listing.changed_at, began_at) >= REPRICE_COOLDOWN
                {
                    *listing = Listing { versions: listing.versions, ..blank(seen, ask.seller, next_generation) };
                }
            } else if listing.price == Some(ask.price) {
                return confirm(state, index, seen, ask, began_at);
            }
            index
        }
        None => push(state, blank(seen, ask.seller, next_generation)),
    };
    for (_, other) in state.listings.iter_mut().enumerate().filter(|(at, other)| *at != index && other.is_open()) {
        other.removal = Some(Removal { reason: RemovalReason::Unknown, pending: false, alerted: Vec::new() });
        stamp(other, seen, began_at);
    }
    let listing = &mut state.listings[index];
    if listing.price != Some(ask.price) {
        listing.previous_price = ask.previous_price.or(listing.price);
    }
    (listing.price, listing.standing) = (Some(ask.price), ask.standing);
    stamp(listing, seen, began_at);
    *listing.versions.of(seen.source) = began_at.as_microsecond();
    name_seller(state, index, ask.seller);
    Ok(())
}

/// The same ask again. It is news only if it tells us something that rules can use.
fn confirm(
    state: &mut CardState,
    index: usize,
    seen: &Sighting,
    ask: &Ask,
    began_at: Timestamp,
) -> Result<(), Discard> {
    let listing = &mut state.listings[index];
    *listing.versions.of(seen.source) = began_at.as_microsecond();
    if seen.source > listing.source {
        (listing.source, listing.changed_at) = (seen.source, began_at);
    }
    let informs = (listing.seller.is_none() && ask.seller.is_some())
        || (listing.previous_price.is_none() && ask.previous_price.is_some());
    listing.previous_price = listing.previous_price.or(ask.previous_price);
    name_seller(state, index, ask.seller);
    if informs { Ok(()) } else { Err(Discard::Duplicate) }
}

pub(super) fn apply_removal(state: &mut CardState, seen: &Sighting, removed: &Removed) -> Result<(), Discard> {
    let index = match find(state, removed.seller) {
        Some(index) => index,
        None => push(state, blank(seen, removed.seller, 0)),
    };
    let listing = &mut state.listings[index];
    let newer = is_newer(listing, seen, seen.observed_at);
    // A card that a crawl missed may come back with its old date, so a crawl's verdict is no version.
    if newer && seen.source != Source::CollectorCrypt {
        *listing.versions.of(seen.source) = seen.observed_at.as_microsecond();
    }
    match &mut listing.removal {
        None if !newer => return Err(Discard::Stale),
        None => {
            listing.removal = Some(Removal { reason: removed.reason, pending: true, alerted: Vec::new() });
            listing.price = removed.previous_price.or(listing.price);
            stamp(listing, seen, seen.observed_at);
        }
        Some(removal) if removal.reason == RemovalReason::Unknown && removed.reason != RemovalReason::Unknown => {
            (removal.reason, removal.pending) = (removed.reason, true);
            listing.price = listing.price.or(removed.previous_price);
            listing.source = listing.source.max(seen.source);
        }
        Some(_) => return Err(Discard::Duplicate),
    }
    name_seller(state, index, removed.seller);
    Ok(())
}

/// The listing that an observation is about. One without a seller belongs to the card's open listing.
fn find(state: &CardState, seller: Option<Address>) -> Option<usize> {
    let fits = |listing: &Listing| seller.is_none() || listing.seller.is_none() || listing.seller == seller;
    let candidates = state.listings.iter().enumerate().filter(|(_, listing)| fits(listing));
    candidates.max_by_key(|(_, listing)| (listing.is_open(), listing.changed_at)).map(|(index, _)| index)
}

/// Whether an observation of something that began at `began_at` may replace what the listing says.
fn is_newer(listing: &mut Listing, seen: &Sighting, began_at: Timestamp) -> bool {
    if began_at.as_microsecond() < *listing.versions.of(seen.source) {
        return false;
    }
    match seen.source.cmp(&listing.source) {
        std::cmp::Ordering::Equal => true,
        std::cmp::Ordering::Greater => time::between(seen.observed_at, listing.changed_at) < SOURCE_SKEW,
        // A slower source must show a later change, and must have had time to hear of the last one.
        std::cmp::Ordering::Less => {
            began_at > listing.changed_at && time::between(listing.changed_at, seen.observed_at) >= SOURCE_SKEW
        }
    }
}

fn blank(seen: &Sighting, seller: Option<Address>, generation: u32) -> Listing {
    Listing {
        seller,
        generation,
        price: None,
        previous_price: None,
        source: seen.source,
        changed_at: seen.observed_at,
        received_at: seen.received_at,
        versions: Versions::default(),
        standing: false,
        removal: None,
        alerted: Vec::new(),
    }
}

fn push(state: &mut CardState, listing: Listing) -> usize {
    // Nearly every card has one listing, and a vector would make room for four.
    state.listings.reserve_exact(1);
    state.listings.push(listing);
    state.listings.len() - 1
}

fn stamp(listing: &mut Listing, seen: &Sighting, began_at: Timestamp) {
    (listing.source, listing.changed_at, listing.received_at) = (seen.source, began_at, seen.received_at);
}

/// Gives a listing that had no seller this one, in place of that seller's tombstone.
fn name_seller(state: &mut CardState, index: usize, seller: Option<Address>) {
    if seller.is_some() && state.listings[index].seller.is_none() {
        let tombstone = state.listings.iter().position(|listing| listing.seller == seller);
        state.listings[index].seller = seller;
        tombstone.map(|tombstone| state.listings.remove(tombstone));
    }
}

/// When removal rules may run on a listing, if they have yet to.
pub(super) fn announce_at(listing: &Listing) -> Option<Timestamp> {
    let removal = listing.removal.as_ref().filter(|removal| removal.pending)?;
    Some(if removal.reason == RemovalReason::Sold {
        Timestamp::MIN
    } else {
        time::after(listing.received_at, DELIST_HOLD)
    })
}

fn forget_at(listing: &Listing) -> Option<Timestamp> {
    listing.removal.as_ref().map(|_| time::after(listing.received_at, TOMBSTONE_LIFE))
}

pub(super) fn next_due(state: &CardState) -> Option<Timestamp> {
    state.listings.iter().filter_map(|listing| announce_at(listing).or_else(|| forget_at(listing))).min()
}

pub(super) fn drop_old_tombstones(state: &mut CardState, now: Timestamp) {
    state.listings.retain(|listing| forget_at(listing).is_none_or(|due| due > now));
}
