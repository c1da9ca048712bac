//! The program's accounts as we last saw them, merged by slot. It does no I/O: it is told things,
//! and collects news.

#[cfg(test)]
mod tests;

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use market::{
    Address, Ask, Change, Discard, Escrow, Event, Fee, Observation, Offer, RemovalReason, Usdc,
    time, time::Timestamp,
};
use store::ChainProgress;
use venues::solana::{
    Landmark, Read,
    accounts::{ListingAccount, OfferAccount, ProgramAccount},
    addresses::{CORE_COLLECTION, PNFT_COLLECTION},
    orders::{ask_of, observation, offer_of, removal},
};

use super::wallets::{Balance, FundingNews, Wallets};
use crate::EventBatch;

/// A listing created longer ago than this is not news, even if it is new to us.
const JUST_CREATED: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct Mirror {
    pub listings: HashMap<Address, TrackedListing>,
    offers: HashMap<Address, TrackedOffer>,
    pub wallets: Wallets,
    /// The last slot at whose end each closed account may still have existed.
    tombstones: HashMap<Address, u64>,
    market: Option<MarketState>,
    /// The collections of the listings seen. A plain NFT can be of one beyond Collector Crypt's
    /// own.
    listed_collections: HashSet<Address>,
    gap: Option<Gap>,
    /// What the first snapshot shows was already up. What a later one adds is new.
    pub has_snapshot: bool,
    pub news: EventBatch,
    pub progress: ChainProgress,
    pub landmark: Option<Landmark>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Socket,
    /// What a snapshot shows is not news by itself. It is told once it has been compared with the
    /// book.
    Snapshot,
}

#[derive(Clone, Copy)]
struct MarketState {
    slot: u64,
    fee: Fee,
    is_paused: bool,
}

/// The time from a new subscription until its snapshot has been told, which takes seconds.
///
/// A new ask may cross a bid that only the snapshot holds, or the other way round. So a card on
/// which something happens meanwhile has its part of the snapshot told at once.
#[derive(Default)]
struct Gap {
    /// The newest slot that was seen before it.
    from_slot: u64,
    active_cards: HashSet<Address>,
    /// The snapshot's listings and offers, by card.
    untold: HashMap<Address, Vec<Address>>,
}

#[derive(Clone, Copy)]
pub(super) struct TrackedListing {
    /// When it was last seen.
    pub slot: u64,
    pub terms: ListingAccount,
}

impl TrackedListing {
    fn unproven_ask(&self, standing: bool) -> Observation {
        let ask = Ask {
            standing,
            unproven: true,
            ..ask_of(&self.terms)
        };
        observation(self.terms.mint, self.slot, Change::Ask(ask))
    }
}

struct TrackedOffer {
    /// When it was last seen.
    slot: u64,
    terms: OfferAccount,
    /// It waits for the rest of its snapshot.
    is_held_back: bool,
    /// It is first told as a bid that was already up.
    standing: bool,
}

impl TrackedOffer {
    /// The bid to tell of, which counts as told from here on. Nothing while its funding is unknown.
    fn take_bid(&mut self, address: Address, wallets: &mut Wallets) -> Option<Observation> {
        let funding = wallets.mark_told(address, &self.terms)?;
        let offer = Offer {
            standing: self.standing,
            ..offer_of(address, &self.terms, funding)
        };
        self.is_held_back = false;
        self.standing = false;
        Some(observation(self.terms.mint, self.slot, Change::Bid(offer)))
    }
}

impl Mirror {
    pub fn resuming(progress: ChainProgress) -> Self {
        Self {
            progress,
            ..Self::default()
        }
    }

    /// Returns the newest slot that was seen before the gap, which an earlier session may have
    /// opened.
    pub fn open_gap(&mut self) -> u64 {
        let gap = self.gap.get_or_insert_with(|| Gap {
            from_slot: self.progress.slot,
            ..Gap::default()
        });
        gap.from_slot
    }

    /// A snapshot has been told.
    pub fn close_gap(&mut self) {
        self.gap = None;
        self.has_snapshot = true;
    }

    /// Takes an account as it stood at the end of `slot`.
    pub fn put(&mut self, slot: u64, address: Address, account: ProgramAccount, origin: Origin) {
        self.progress.slot = self.progress.slot.max(slot);
        if let Some(&closed_at) = self.tombstones.get(&address)
            && closed_at >= slot
        {
            telemetry::discarded(Discard::Stale);
            return;
        }
        match account {
            ProgramAccount::Listing(listing) => self.put_listing(slot, address, listing, origin),
            ProgramAccount::ForeignListing { .. } => telemetry::discarded(Discard::OtherCollection),
            ProgramAccount::Offer(terms) if !self.follows(terms.collection) => {
                telemetry::discarded(Discard::OtherCollection)
            }
            ProgramAccount::Offer(terms) => self.put_offer(slot, address, terms, origin),
            ProgramAccount::Escrow { wallet, balance } => {
                self.put_escrow(slot, wallet, balance, origin)
            }
            ProgramAccount::Market { fee, is_paused } => self.put_market(MarketState {
                slot,
                fee,
                is_paused,
            }),
        }
    }

    fn follows(&self, collection: Address) -> bool {
        [CORE_COLLECTION, PNFT_COLLECTION].contains(&collection)
            || self.listed_collections.contains(&collection)
    }

    pub fn put_snapshot(&mut self, slot: u64, accounts: Vec<(Address, ProgramAccount)>) {
        for (address, account) in accounts {
            self.put(slot, address, account, Origin::Snapshot);
        }
    }

    fn put_market(&mut self, market: MarketState) {
        let before = self.market;
        if before.is_some_and(|before| before.slot > market.slot) {
            return;
        }
        self.market = Some(market);
        if before.is_none_or(|before| before.is_paused != market.is_paused) {
            self.news.events.push(Event::MarketPaused(market.is_paused));
        }
        if before.is_none_or(|before| before.fee != market.fee) {
            self.news.events.push(Event::Fee(market.fee));
        }
    }

    fn put_escrow(&mut self, slot: u64, bidder: Address, amount: Usdc, origin: Origin) {
        let Some(news) = self.wallets.put_tracked(bidder, Balance { amount, slot }) else {
            return;
        };
        if origin == Origin::Socket {
            self.wallets.mark_outdated(bidder);
        }
        self.tell_funding(news);
    }

    /// Takes what the USDC accounts of some wallets' escrows hold.
    pub fn fund(&mut self, funds: Read<Vec<(Address, Usdc)>>) {
        let slot = funds.slot;
        for (bidder, amount) in funds.value {
            let news = self.wallets.put_held(bidder, Balance { amount, slot });
            self.tell_funding(news);
        }
    }

    fn tell_funding(&mut self, news: FundingNews) {
        match news {
            FundingNews::Offers(addresses) => {
                for address in addresses {
                    self.tell_bid(address);
                }
            }
            FundingNews::Escrow(escrow) => self.tell_escrow(escrow),
        }
    }

    fn tell_escrow(&mut self, escrow: Escrow) {
        // A batch's events are published before its observations, which must not undo this one.
        for seen in &mut self.news.observations {
            if let Change::Bid(offer) = &mut seen.change
                && offer.bidder == escrow.bidder
            {
                offer.funding = escrow.funding(offer.price);
            }
        }
        self.news.events.push(Event::Escrow(Box::new(escrow)));
    }

    /// Tells of a bid, unless its funding is still unknown.
    fn tell_bid(&mut self, address: Address) {
        if let Some(offer) = self.offers.get_mut(&address)
            && let Some(bid) = offer.take_bid(address, &mut self.wallets)
        {
            self.news.observations.push(bid);
        }
    }

    fn put_listing(
        &mut self,
        slot: u64,
        address: Address,
        listing: ListingAccount,
        origin: Origin,
    ) {
        if let Some(known) = self.listings.get(&address)
            && known.slot > slot
        {
            return;
        }
        self.listed_collections.insert(listing.collection);
        let tracked = TrackedListing {
            slot,
            terms: listing,
        };
        let before = self.listings.insert(address, tracked);
        // Nodes also notify of accounts that did not change.
        if before.is_some_and(|before| before.terms == listing) {
            return;
        }
        if origin == Origin::Snapshot {
            self.hold_back(listing.mint, address);
            return;
        }
        // The program checks the owner when a listing is created, and not when it is repriced.
        let is_new = listing.created_at == listing.updated_at
            && time::between(listing.created_at, Timestamp::now()) < JUST_CREATED;
        let ask = Ask {
            unproven: !is_new,
            ..ask_of(&listing)
        };
        self.progress.asks += 1;
        let seen = observation(listing.mint, slot, Change::Ask(ask));
        self.news.observations.push(seen);
        self.note_activity(listing.mint, address);
    }

    fn put_offer(&mut self, slot: u64, address: Address, terms: OfferAccount, origin: Origin) {
        if let Some(known) = self.offers.get_mut(&address) {
            if known.slot > slot || known.terms == terms {
                known.slot = known.slot.max(slot);
                return;
            }
            self.wallets.remove_offer(address, &known.terms);
        }
        let offer = TrackedOffer {
            slot,
            terms,
            is_held_back: origin == Origin::Snapshot,
            standing: false,
        };
        self.offers.insert(address, offer);
        self.wallets.add_offer(&terms);
        if origin == Origin::Snapshot {
            self.hold_back(terms.mint, address);
            return;
        }
        self.note_activity(terms.mint, address);
        self.wallets.ask_for_funds(address, &terms);
        self.tell_bid(address);
    }

    /// Notes that a listing or an offer of a snapshot is yet to be told.
    fn hold_back(&mut self, mint: Address, address: Address) {
        let Some(gap) = &mut self.gap else { return };
        if gap.active_cards.contains(&mint) {
            self.release(address);
        } else {
            gap.untold.entry(mint).or_default().push(address);
        }
    }

    /// The socket has shown a change to `changed`, an account about this card.
    fn note_activity(&mut self, mint: Address, changed: Address) {
        let Some(gap) = &mut self.gap else { return };
        gap.active_cards.insert(mint);
        for address in gap.untold.remove(&mint).unwrap_or_default() {
            if address != changed {
                self.release(address);
            }
        }
    }

    /// Tells of a listing or an offer ahead of the rest of its snapshot.
    fn release(&mut self, address: Address) {
        let standing = !self.has_snapshot;
        if let Some(listing) = self.listings.get(&address) {
            self.news.observations.push(listing.unproven_ask(standing));
        }
        if let Some(offer) = self.offers.get_mut(&address)
            && offer.is_held_back
        {
            offer.is_held_back = false;
            offer.standing = standing;
            self.wallets.ask_for_funds(address, &offer.terms);
            self.tell_bid(address);
        }
    }

    /// The open asks and bids of the wanted cards, which count as told from here on.
    pub fn take_orders(&mut self, wanted: impl Fn(Address) -> bool) -> Vec<Observation> {
        let standing = !self.has_snapshot;
        let mut orders = Vec::new();
        for listing in self.listings.values() {
            if wanted(listing.terms.mint) {
                orders.push(listing.unproven_ask(standing));
            }
        }
        for (address, offer) in &mut self.offers {
            if wanted(offer.terms.mint)
                && let Some(mut order) = offer.take_bid(*address, &mut self.wallets)
            {
                if let Change::Bid(bid) = &mut order.change {
                    bid.standing = standing;
                }
                orders.push(order);
            }
        }
        orders
    }

    /// The account did not exist after `last_slot`. A listing's removal is told only with a reason.
    pub fn close(&mut self, last_slot: u64, address: Address, reason: Option<RemovalReason>) {
        let tombstone = self.tombstones.entry(address).or_default();
        *tombstone = last_slot.max(*tombstone);
        if self.last_seen(address).is_none_or(|seen| seen > last_slot) {
            return;
        }
        if let Some(TrackedListing { terms, .. }) = self.listings.remove(&address)
            && let Some(reason) = reason
        {
            let change = removal(Some(terms.seller), reason);
            self.news
                .observations
                .push(observation(terms.mint, last_slot, change));
        }
        if let Some(TrackedOffer { terms, .. }) = self.offers.remove(&address) {
            self.wallets.remove_offer(address, &terms);
            let change = Change::BidClosed {
                bidder: terms.bidder,
            };
            self.news
                .observations
                .push(observation(terms.mint, last_slot, change));
        }
    }

    /// The listings and offers that a snapshot of `slot` did not show.
    pub fn unseen(&self, slot: u64) -> Vec<Address> {
        let addresses = self.listings.keys().chain(self.offers.keys()).copied();
        addresses
            .filter(|address| !self.has_seen_since(*address, slot))
            .collect()
    }

    /// Closes those. Nothing older than the snapshot before can arrive any more, so older
    /// tombstones go.
    pub fn close_unseen(&mut self, slot: u64, previous_snapshot: u64) {
        self.tombstones
            .retain(|_, closed| *closed >= previous_snapshot);
        for address in self.unseen(slot) {
            // The comparison with the book tells of a listing's removal, since it knows how old
            // that news is.
            self.close(slot, address, None);
        }
        self.wallets.forget_unused(slot);
    }

    /// The slot at which a listing or an offer was last seen, if it is open.
    fn last_seen(&self, address: Address) -> Option<u64> {
        match self.listings.get(&address) {
            Some(listing) => Some(listing.slot),
            None => self.offers.get(&address).map(|offer| offer.slot),
        }
    }

    pub fn has_seen_since(&self, address: Address, slot: u64) -> bool {
        self.last_seen(address).is_some_and(|seen| seen >= slot)
    }

    pub fn holds(&self, address: Address) -> bool {
        self.last_seen(address).is_some()
    }
}
