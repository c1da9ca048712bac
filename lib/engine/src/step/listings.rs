//! Folds late, repeated and conflicting observations into one listing for each venue and seller.

use std::time::Duration;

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
        let is_rival = Some(index) != found && listing.is_open();
        if (is_rival || Some(index) == found) && seen.is_outranked_by(listing.source) {
            return Err(if listing.is_open() && listing.price == Some(ask.price) {
                Discard::Duplicate
            } else {
                Discard::Outranked
            });
        }
        // A card has one owner, so of two sellers' asks one is dead.
        let rival_wins = match seen.source == Source::Chain && !ask.unproven {
            true => listing.versions.chain > seen.slot && listing.proven_at.is_some(),
            false => listing.changed_at > began_at || (ask.unproven && listing.proven_at.is_some()),
        };
        if is_rival && rival_wins {
            return Err(Discard::Stale);
        }
    }
    let next_generation = state
        .listings
        .iter()
        .map(|listing| listing.generation.saturating_add(1))
        .max()
        .unwrap_or(0);
    let index = match found {
        Some(index) => {
            let listing = &mut state.listings[index];
            if !is_newer(listing, seen, began_at) || !revives(listing, seen, ask) {
                return Err(Discard::Stale);
            }
            if let Some(removal) = listing.removal.take() {
                let absence = time::between(listing.changed_at, began_at);
                if removal.reason == RemovalReason::Sold || absence >= REPRICE_COOLDOWN {
                    *listing = Listing {
                        versions: listing.versions,
                        ..blank(seen, ask.venue, ask.seller, next_generation)
                    };
                } else if !removal.alerted.is_empty() {
                    listing.comebacks += 1;
                }
            } else if listing.price == Some(ask.price) {
                return confirm(state, index, seen, ask, began_at);
            }
            index
        }
        None => push(state, blank(seen, ask.venue, ask.seller, next_generation)),
    };
    for (_, other) in state
        .listings
        .iter_mut()
        .enumerate()
        .filter(|(at, other)| *at != index && other.is_open())
    {
        other.removal = Some(Removal::new(RemovalReason::Transferred, false));
        stamp(other, seen, began_at);
    }
    let listing = &mut state.listings[index];
    if listing.price != Some(ask.price) {
        listing.previous_price = ask.previous_price.or(listing.price);
    }
    (listing.price, listing.standing) = (Some(ask.price), ask.standing);
    if !ask.unproven {
        listing.proven_at = Some(seen.received_at);
    } else if seen.source != Source::Chain {
        // A late report, which does not even show that the listing still stands.
        listing.proven_at = None;
    }
    stamp(listing, seen, began_at);
    *listing.versions.of(seen.source) = seen.version(began_at);
    name_seller(state, index, ask.seller);
    Ok(())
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
        (listing.source, listing.changed_at) = (seen.source, began_at);
    }
    let informs = (listing.seller.is_none() && ask.seller.is_some())
        || (listing.previous_price.is_none() && ask.previous_price.is_some())
        || (listing.source == Source::Chain && !ask.unproven);
    listing.previous_price = listing.previous_price.or(ask.previous_price);
    listing.proven_at = (!ask.unproven)
        .then_some(seen.received_at)
        .or(listing.proven_at);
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
    let newer = match (seen.source, listing.source, removed.reason) {
        _ if listing.is_open() && seen.is_outranked_by(listing.source) => {
            return Err(Discard::Outranked);
        }
        // Our node may be behind the source that showed the listing, so its absence counts only
        // after a while.
        (Source::Chain, Source::CollectorCrypt | Source::GrailSwap, RemovalReason::Unknown) => {
            time::between(listing.changed_at, seen.observed_at) >= SOURCE_SKEW
        }
        (Source::GrailSwap, Source::Chain, RemovalReason::Sold) => {
            seen.observed_at > listing.changed_at
        }
        _ => is_newer(listing, seen, seen.observed_at),
    };
    // A card that a crawl missed may come back with its old date, so a crawl's verdict is no
    // version.
    if newer && seen.source != Source::CollectorCrypt {
        let version = listing.versions.of(seen.source);
        *version = seen.version(seen.observed_at).max(*version);
    }
    let is_vague = |reason| matches!(reason, RemovalReason::Unknown | RemovalReason::Transferred);
    let is_recent =
        !removed.is_past && time::between(seen.observed_at, seen.received_at) <= LONG_AGO;
    match &mut listing.removal {
        None if !newer => return Err(Discard::Stale),
        None => {
            // A listing that turns out never to have been real has not been removed.
            let was_late_report = listing.price.is_some() && listing.source != Source::Chain;
            let was_dead = removed.reason == RemovalReason::Transferred
                || (was_late_report && is_vague(removed.reason));
            let was_real = listing.proven_at.is_some() || !was_dead;
            listing.removal = Some(Removal {
                sale_price,
                ..Removal::new(removed.reason, was_real && is_recent)
            });
            listing.price = removed.previous_price.or(listing.price);
            stamp(listing, seen, seen.observed_at);
        }
        Some(removal) if is_vague(removal.reason) && !is_vague(removed.reason) => {
            // Closing the account of a listing whose card had already moved is no news.
            let is_news =
                removal.reason == RemovalReason::Unknown || removed.reason == RemovalReason::Sold;
            removal.pending |= is_news && is_recent;
            (removal.reason, removal.sale_price) = (removed.reason, sale_price);
            listing.price = listing.price.or(removed.previous_price);
            listing.source = listing.source.max(seen.source);
        }
        Some(removal) => {
            removal.sale_price = removal.sale_price.or(sale_price);
            listing.source = listing
                .source
                .max(if newer { seen.source } else { listing.source });
            return Err(Discard::Duplicate);
        }
    }
    name_seller(state, index, removed.seller);
    Ok(())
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
    match seen.source.cmp(&listing.source) {
        _ if seen.source == Source::Chain => true,
        std::cmp::Ordering::Equal => true,
        std::cmp::Ordering::Greater => {
            time::between(seen.observed_at, listing.changed_at) < SOURCE_SKEW
        }
        // A slower source must show a later change, and must have had time to hear of the last one.
        std::cmp::Ordering::Less => {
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
    (listing.source, listing.changed_at, listing.received_at) =
        (seen.source, began_at, seen.received_at);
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
    listing
        .removal
        .as_ref()
        .map(|_| time::after(listing.received_at, TOMBSTONE_LIFE))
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
