//! The program's accounts as we last saw them, merged by slot. It does no I/O: it is told things,
//! and collects news.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use market::{
    Address, Ask, Change, Discard, Event, Fee, Funding, Observation, Offer, RemovalReason, Removed,
    Source, Usdc, time, time::Timestamp,
};
use venues::solana::{
    Landmark, Read, Urgency,
    accounts::{ListingAccount, OfferAccount, ProgramAccount},
    addresses::{CORE_COLLECTION, PNFT_COLLECTION},
};

use super::ChainProgress;
use crate::EventBatch;

/// A listing created longer ago than this is not news, even if it is new to us.
const JUST_CREATED: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct Mirror {
    pub listings: HashMap<Address, (u64, ListingAccount)>,
    pub offers: HashMap<Address, TrackedOffer>,
    wallets: HashMap<Address, Wallet>,
    /// Wallets whose escrow must be read before a new bid can count.
    awaited: HashSet<Address>,
    /// Wallets whose escrow has changed, with no bid waiting for that.
    outdated: HashSet<Address>,
    recommitted: HashSet<Address>,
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

pub(super) struct TrackedOffer {
    pub slot: u64,
    pub terms: OfferAccount,
    told: Told,
}

/// What the rules know of an offer's present terms.
#[derive(Clone, Copy, PartialEq)]
enum Told {
    /// It waits for the rest of its snapshot.
    HeldBack,
    /// It is told as soon as its funding is known.
    NotYet {
        standing: bool,
    },
    As {
        funded: bool,
    },
}

#[derive(Default)]
struct Wallet {
    /// The escrow's own count, and its slot.
    tracked: (Usdc, u64),
    /// What the escrow's USDC account holds, once it has been read.
    held: Option<(Usdc, u64)>,
    offers: HashSet<Address>,
    committed: Usdc,
}

impl Wallet {
    fn funding(&self, price: Usdc) -> Option<Funding> {
        let ((tracked, tracked_slot), (held, held_slot)) = (self.tracked, self.held?);
        let other_bids = Some(self.committed.saturating_sub(price));
        Some(Funding {
            available: tracked.min(held),
            other_bids,
            slot: tracked_slot.max(held_slot),
        })
    }
}

pub(super) fn sighting(mint: Address, slot: u64, change: Change) -> Observation {
    Observation {
        slot,
        ..Observation::new(mint, Source::Chain, Timestamp::now(), change)
    }
}

pub(super) fn ask_of(listing: &ListingAccount) -> Ask {
    let priced_at = Some(listing.updated_at.min(Timestamp::now()));
    Ask {
        seller: Some(listing.seller),
        price: listing.price,
        priced_at,
        ..Ask::default()
    }
}

fn unproven_ask(slot: u64, listing: &ListingAccount, standing: bool) -> Observation {
    sighting(
        listing.mint,
        slot,
        Change::Ask(Ask {
            standing,
            unproven: true,
            ..ask_of(listing)
        }),
    )
}

pub(super) fn offer_of(account: Address, terms: &OfferAccount, funding: Funding) -> Offer {
    Offer {
        account,
        bidder: terms.bidder,
        price: terms.price,
        expires_at: terms.expires_at,
        placed: terms.created,
        funding,
        standing: false,
    }
}

pub(super) fn removal(seller: Option<Address>, reason: RemovalReason) -> Change {
    Change::Removed(Removed {
        seller,
        reason,
        ..Removed::default()
    })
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
        let from_slot = self.progress.slot;
        self.gap
            .get_or_insert_with(|| Gap {
                from_slot,
                ..Gap::default()
            })
            .from_slot
    }

    /// A snapshot has been told.
    pub fn close_gap(&mut self) {
        self.gap = None;
        self.has_snapshot = true;
    }

    /// Takes an account as it stood at the end of `slot`.
    pub fn put(&mut self, slot: u64, address: Address, account: ProgramAccount, origin: Origin) {
        self.progress.slot = self.progress.slot.max(slot);
        if self
            .tombstones
            .get(&address)
            .is_some_and(|closed| *closed >= slot)
        {
            return telemetry::discarded(Discard::Stale);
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

    fn put_escrow(&mut self, slot: u64, address: Address, balance: Usdc, origin: Origin) {
        let wallet = self.wallets.entry(address).or_default();
        let (balance_before, slot_before) = wallet.tracked;
        if slot < slot_before {
            return;
        }
        wallet.tracked = (balance, slot);
        if balance == balance_before {
            return;
        }
        // A withdrawal counts at once. A deposit counts once the USDC account shows it too.
        if origin == Origin::Socket {
            self.outdated.insert(address);
        }
        self.rerate(address);
        for offer in self.offers_of(address) {
            self.ask_for_funds(offer);
        }
    }

    fn put_listing(
        &mut self,
        slot: u64,
        address: Address,
        listing: ListingAccount,
        origin: Origin,
    ) {
        if self
            .listings
            .get(&address)
            .is_some_and(|(seen, _)| *seen > slot)
        {
            return;
        }
        self.listed_collections.insert(listing.collection);
        let before = self.listings.insert(address, (slot, listing));
        // Nodes also notify of accounts that did not change.
        if before.is_some_and(|(_, before)| before == listing) {
            return;
        }
        if origin == Origin::Snapshot {
            return self.hold_back(listing.mint, address);
        }
        // The program checks the owner when a listing is created, and not when it is repriced.
        let is_new = listing.created_at == listing.updated_at
            && time::between(listing.created_at, Timestamp::now()) < JUST_CREATED;
        let ask = Ask {
            unproven: !is_new,
            ..ask_of(&listing)
        };
        self.progress.asks += 1;
        self.news
            .observations
            .push(sighting(listing.mint, slot, Change::Ask(ask)));
        self.note_activity(listing.mint, address);
    }

    fn put_offer(&mut self, slot: u64, address: Address, terms: OfferAccount, origin: Origin) {
        let price_before = match self.offers.get_mut(&address) {
            Some(known) if known.slot > slot || known.terms == terms => {
                return known.slot = known.slot.max(slot);
            }
            Some(known) => known.terms.price,
            None => Usdc::ZERO,
        };
        let told = if origin == Origin::Snapshot {
            Told::HeldBack
        } else {
            Told::NotYet { standing: false }
        };
        self.offers
            .insert(address, TrackedOffer { slot, terms, told });
        let wallet = self.wallets.entry(terms.bidder).or_default();
        wallet.offers.insert(address);
        wallet.committed = wallet
            .committed
            .saturating_sub(price_before)
            .saturating_add(terms.price);
        self.recommitted.insert(terms.bidder);
        if origin == Origin::Snapshot {
            return self.hold_back(terms.mint, address);
        }
        self.note_activity(terms.mint, address);
        self.ask_for_funds(address);
        self.rate(address);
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
        if let Some((slot, listing)) = self.listings.get(&address) {
            self.news
                .observations
                .push(unproven_ask(*slot, listing, standing));
        }
        if let Some(offer) = self
            .offers
            .get_mut(&address)
            .filter(|offer| offer.told == Told::HeldBack)
        {
            offer.told = Told::NotYet { standing };
            self.ask_for_funds(address);
            self.rate(address);
        }
    }

    /// The open asks and bids of the wanted cards, which count as told from here on.
    pub fn take_orders(&mut self, wanted: impl Fn(Address) -> bool) -> Vec<Observation> {
        let standing = !self.has_snapshot;
        let mut orders = Vec::new();
        for (slot, listing) in self
            .listings
            .values()
            .filter(|(_, listing)| wanted(listing.mint))
        {
            orders.push(unproven_ask(*slot, listing, standing));
        }
        for (address, tracked) in self
            .offers
            .iter_mut()
            .filter(|(_, tracked)| wanted(tracked.terms.mint))
        {
            let terms = &tracked.terms;
            let Some(funding) = self
                .wallets
                .get(&terms.bidder)
                .and_then(|wallet| wallet.funding(terms.price))
            else {
                continue;
            };
            let offer = Offer {
                standing,
                ..offer_of(*address, terms, funding)
            };
            tracked.told = Told::As {
                funded: offer.is_funded(),
            };
            orders.push(sighting(terms.mint, tracked.slot, Change::Bid(offer)));
        }
        orders
    }

    /// The account did not exist after `last_slot`.
    pub fn close(&mut self, last_slot: u64, address: Address, reason: Option<RemovalReason>) {
        let tombstone = self.tombstones.entry(address).or_default();
        *tombstone = last_slot.max(*tombstone);
        let mut closed = None;
        if let Some((_, listing)) = self
            .listings
            .get(&address)
            .copied()
            .filter(|(seen, _)| *seen <= last_slot)
        {
            self.listings.remove(&address);
            closed = reason.map(|reason| (listing.mint, removal(Some(listing.seller), reason)));
        }
        if let Some(terms) = self
            .offers
            .get(&address)
            .filter(|offer| offer.slot <= last_slot)
            .map(|offer| offer.terms)
        {
            self.offers.remove(&address);
            let wallet = self.wallets.entry(terms.bidder).or_default();
            wallet.offers.remove(&address);
            wallet.committed = wallet.committed.saturating_sub(terms.price);
            self.recommitted.insert(terms.bidder);
            closed = Some((
                terms.mint,
                Change::BidClosed {
                    bidder: terms.bidder,
                },
            ));
        }
        self.news
            .observations
            .extend(closed.map(|(mint, change)| sighting(mint, last_slot, change)));
    }

    /// The listings and offers that a snapshot of `slot` did not show.
    pub fn unseen(&self, slot: u64) -> Vec<Address> {
        let listings = self
            .listings
            .iter()
            .filter(|(_, (seen, _))| *seen < slot)
            .map(|(address, _)| *address);
        let offers = self
            .offers
            .iter()
            .filter(|(_, offer)| offer.slot < slot)
            .map(|(address, _)| *address);
        listings.chain(offers).collect()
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
        let recommitted = &self.recommitted;
        self.wallets.retain(|address, wallet| {
            !wallet.offers.is_empty() || wallet.tracked.1 >= slot || recommitted.contains(address)
        });
    }

    pub fn has_seen_since(&self, address: Address, slot: u64) -> bool {
        let listing_slot = self.listings.get(&address).map(|(seen, _)| *seen);
        let offer_slot = self.offers.get(&address).map(|offer| offer.slot);
        listing_slot.or(offer_slot).is_some_and(|seen| seen >= slot)
    }

    pub fn holds(&self, address: Address) -> bool {
        self.listings.contains_key(&address) || self.offers.contains_key(&address)
    }

    pub fn has_unread(&self, urgency: Urgency) -> bool {
        let unread = if urgency == Urgency::Now {
            &self.awaited
        } else {
            &self.outdated
        };
        !unread.is_empty()
    }

    /// Every wallet that has a bid.
    pub fn bidders(&self) -> Vec<Address> {
        self.wallets
            .iter()
            .filter(|(_, wallet)| !wallet.offers.is_empty())
            .map(|(address, _)| *address)
            .collect()
    }

    /// Those whose escrow has not been seen since `slot`.
    pub fn bidders_without_escrow(&self, slot: u64) -> Vec<Address> {
        let mut bidders = self.bidders();
        bidders.retain(|bidder| self.wallets[bidder].tracked.1 < slot);
        bidders
    }

    /// Up to `count` wallets to read, and the slot that the answer must reach.
    pub fn take_unread(&mut self, urgency: Urgency, count: usize) -> (Vec<Address>, u64) {
        let unread = if urgency == Urgency::Now {
            &self.awaited
        } else {
            &self.outdated
        };
        let wallets: Vec<_> = unread.iter().take(count).copied().collect();
        for wallet in &wallets {
            self.awaited.remove(wallet);
            self.outdated.remove(wallet);
        }
        let min_slot = wallets
            .iter()
            .filter_map(|wallet| Some(self.wallets.get(wallet)?.tracked.1))
            .max();
        (wallets, min_slot.unwrap_or_default())
    }

    /// Takes what the USDC accounts of some wallets' escrows hold.
    pub fn fund(&mut self, funds: Read<Vec<(Address, Usdc)>>) {
        for (address, held) in funds.value {
            let wallet = self.wallets.entry(address).or_default();
            if wallet.held.is_none_or(|(_, seen)| funds.slot >= seen) {
                wallet.held = Some((held, funds.slot));
            }
            self.rerate(address);
        }
    }

    /// Has the bidder's USDC account read at once, if that is all that keeps this offer from
    /// counting.
    fn ask_for_funds(&mut self, address: Address) {
        let Some(offer) = self
            .offers
            .get(&address)
            .filter(|offer| offer.told != Told::HeldBack)
        else {
            return;
        };
        let OfferAccount { bidder, price, .. } = offer.terms;
        let Some(wallet) = self.wallets.get(&bidder) else {
            return;
        };
        let (tracked, _) = wallet.tracked;
        if wallet
            .held
            .is_none_or(|(held, _)| held < price && tracked >= price)
        {
            self.awaited.insert(bidder);
        }
    }

    fn offers_of(&self, wallet: Address) -> Vec<Address> {
        self.wallets
            .get(&wallet)
            .into_iter()
            .flat_map(|wallet| &wallet.offers)
            .copied()
            .collect()
    }

    /// One escrow backs all of a wallet's bids.
    fn rerate(&mut self, wallet: Address) {
        for offer in self.offers_of(wallet) {
            self.rate(offer);
        }
    }

    /// Tells of a bid whose terms are new, or that has gained or lost its funding.
    fn rate(&mut self, address: Address) {
        let Some(tracked) = self.offers.get_mut(&address) else {
            return;
        };
        let terms = &tracked.terms;
        let Some(funding) = self
            .wallets
            .get(&terms.bidder)
            .and_then(|wallet| wallet.funding(terms.price))
        else {
            return;
        };
        let mut offer = offer_of(address, terms, funding);
        match tracked.told {
            Told::HeldBack => return,
            Told::As { funded } if funded == offer.is_funded() => return,
            Told::As { .. } => {}
            Told::NotYet { standing } => offer.standing = standing,
        }
        tracked.told = Told::As {
            funded: offer.is_funded(),
        };
        self.news
            .observations
            .push(sighting(terms.mint, tracked.slot, Change::Bid(offer)));
    }

    pub fn has_new_commitments(&self) -> bool {
        !self.recommitted.is_empty()
    }

    /// The wallets whose sum of bids has changed, with the new sum.
    pub fn take_commitments(&mut self) -> Vec<(Address, Usdc)> {
        let wallets = &self.wallets;
        self.recommitted
            .drain()
            .filter_map(|wallet| Some((wallet, wallets.get(&wallet)?.committed)))
            .collect()
    }
}
