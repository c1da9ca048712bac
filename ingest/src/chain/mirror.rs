//! The program's accounts as we last saw them, merged by slot. It does no I/O: it is told things, and collects news.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use market::{
    Address, Ask, Change, Event, Fee, Funding, Observation, Offer, RemovalReason, Removed, Source, Usdc,
    time::{self, Timestamp},
};
use telemetry::Discard;
use venues::solana::accounts::{ListingAccount, OfferAccount, ProgramAccount};

use super::Pulse;
use crate::Harvest;

/// A listing created longer ago than this is not news, even if it is new to us.
const JUST_CREATED: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct Mirror {
    pub listings: HashMap<Address, (u64, ListingAccount)>,
    pub offers: HashMap<Address, TrackedOffer>,
    wallets: HashMap<Address, Wallet>,
    /// Wallets whose escrow must be read.
    unread: HashSet<Address>,
    recommitted: HashSet<Address>,
    /// The last slot at whose end each closed account may still have existed.
    tombstones: HashMap<Address, u64>,
    fee: Option<(u64, Fee)>,
    pub news: Harvest,
    /// The newest confirmed slot that was seen, and the count of asks.
    pub pulse: Pulse,
}

pub(super) struct TrackedOffer {
    pub slot: u64,
    pub terms: OfferAccount,
    /// Whether the rules hold these terms as funded, if they hold them.
    pub told: Option<bool>,
    /// It came with a snapshot, which reports it once it has compared it with the book.
    pub from_snapshot: bool,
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
        Some(Funding { available: tracked.min(held), other_bids, slot: tracked_slot.max(held_slot) })
    }
}

pub(super) fn sighting(mint: Address, slot: u64, change: Change) -> Observation {
    Observation { slot, ..Observation::new(mint, Source::Chain, Timestamp::now(), change) }
}

pub(super) fn ask_of(listing: &ListingAccount) -> Ask {
    let priced_at = Some(listing.updated_at.min(Timestamp::now()));
    Ask { seller: Some(listing.seller), price: listing.price, priced_at, ..Ask::default() }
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
    Change::Removed(Removed { seller, reason, previous_price: None })
}

impl Mirror {
    pub fn resuming(pulse: Pulse) -> Self {
        Self { pulse, ..Self::default() }
    }

    /// Takes an account as it stood at the end of `slot`. What a snapshot shows is not news by itself.
    pub fn put(&mut self, slot: u64, address: Address, account: ProgramAccount, from_snapshot: bool) {
        self.pulse.slot = self.pulse.slot.max(slot);
        if self.tombstones.get(&address).is_some_and(|closed| *closed >= slot) {
            return Discard::Stale.count();
        }
        match account {
            ProgramAccount::Listing(listing) => self.put_listing(slot, address, listing, from_snapshot),
            ProgramAccount::ForeignListing { .. } => Discard::OtherCollection.count(),
            ProgramAccount::Offer(terms) => self.put_offer(slot, address, terms, from_snapshot),
            ProgramAccount::Escrow { wallet, balance } => {
                let known = self.wallets.entry(wallet).or_default();
                if slot >= known.tracked.1 && std::mem::replace(&mut known.tracked, (balance, slot)).0 != balance {
                    // A withdrawal counts at once. A deposit counts once the USDC account shows it too.
                    self.mark_unread(wallet);
                    self.rerate(wallet);
                }
            }
            ProgramAccount::Market { fee } => {
                if self.fee.is_none_or(|(seen, _)| slot >= seen)
                    && self.fee.replace((slot, fee)).map(|(_, fee)| fee) != Some(fee)
                {
                    self.news.events.push(Event::Fee(fee));
                }
            }
        }
    }

    pub fn put_snapshot(&mut self, slot: u64, accounts: Vec<(Address, ProgramAccount)>) {
        accounts.into_iter().for_each(|(address, account)| self.put(slot, address, account, true));
    }

    fn put_listing(&mut self, slot: u64, address: Address, listing: ListingAccount, from_snapshot: bool) {
        if self.listings.get(&address).is_some_and(|(seen, _)| *seen > slot) {
            return;
        }
        let before = self.listings.insert(address, (slot, listing));
        // Nodes also notify of accounts that did not change.
        if !from_snapshot && before.map(|(_, before)| before) != Some(listing) {
            // The program checks the owner when a listing is created, and not when it is repriced.
            let is_new = listing.created_at == listing.updated_at
                && time::between(listing.created_at, Timestamp::now()) < JUST_CREATED;
            self.pulse.asks += 1;
            self.news.observations.push(sighting(
                listing.mint,
                slot,
                Change::Ask(Ask { unproven: !is_new, ..ask_of(&listing) }),
            ));
        }
    }

    fn put_offer(&mut self, slot: u64, address: Address, terms: OfferAccount, from_snapshot: bool) {
        let before = match self.offers.get_mut(&address) {
            Some(known) if known.slot > slot || known.terms == terms => return known.slot = known.slot.max(slot),
            known => known.map_or(Usdc::ZERO, |known| known.terms.price),
        };
        self.offers.insert(address, TrackedOffer { slot, terms, told: None, from_snapshot });
        let wallet = self.wallets.entry(terms.bidder).or_default();
        wallet.offers.insert(address);
        wallet.committed = wallet.committed.saturating_sub(before).saturating_add(terms.price);
        self.recommitted.insert(terms.bidder);
        if wallet
            .funding(terms.price)
            .is_none_or(|funding| funding.available < terms.price && wallet.tracked.0 >= terms.price)
        {
            self.unread.insert(terms.bidder);
        }
        self.rate(address);
    }

    /// The account did not exist after `last_slot`.
    pub fn close(&mut self, last_slot: u64, address: Address, reason: Option<RemovalReason>) {
        let tombstone = self.tombstones.entry(address).or_default();
        *tombstone = last_slot.max(*tombstone);
        let mut closed = None;
        if let Some((_, listing)) = self.listings.get(&address).copied().filter(|(seen, _)| *seen <= last_slot) {
            self.listings.remove(&address);
            closed = reason.map(|reason| (listing.mint, removal(Some(listing.seller), reason)));
        }
        if let Some(terms) = self.offers.get(&address).filter(|offer| offer.slot <= last_slot).map(|offer| offer.terms)
        {
            self.offers.remove(&address);
            let wallet = self.wallets.entry(terms.bidder).or_default();
            wallet.offers.remove(&address);
            wallet.committed = wallet.committed.saturating_sub(terms.price);
            self.recommitted.insert(terms.bidder);
            closed = Some((terms.mint, Change::BidClosed { bidder: terms.bidder }));
        }
        self.news.observations.extend(closed.map(|(mint, change)| sighting(mint, last_slot, change)));
    }

    /// Closes what a snapshot of `slot` did not show. Nothing older than it can arrive any more, so older tombstones go.
    pub fn close_unseen(&mut self, slot: u64, previous_snapshot: u64) {
        self.tombstones.retain(|_, closed| *closed >= previous_snapshot);
        let seen = self.listings.iter().map(|(address, (seen, _))| (*address, *seen));
        let seen = seen.chain(self.offers.iter().map(|(address, offer)| (*address, offer.slot)));
        let unseen: Vec<_> = seen.filter(|(_, seen)| *seen < slot).map(|(address, _)| address).collect();
        unseen.into_iter().for_each(|address| self.close(slot, address, Some(RemovalReason::Unknown)));
        let recommitted = &self.recommitted;
        self.wallets.retain(|address, wallet| {
            !wallet.offers.is_empty() || wallet.tracked.1 >= slot || recommitted.contains(address)
        });
    }

    pub fn holds(&self, address: Address) -> bool {
        self.listings.contains_key(&address) || self.offers.contains_key(&address)
    }

    pub fn needs_funding(&self) -> bool {
        !self.unread.is_empty()
    }

    pub fn mark_unread(&mut self, wallet: Address) {
        self.unread.insert(wallet);
    }

    /// Every wallet that has a bid.
    pub fn bidders(&self) -> Vec<Address> {
        self.wallets.iter().filter(|(_, wallet)| !wallet.offers.is_empty()).map(|(address, _)| *address).collect()
    }

    /// Up to `count` wallets to read, and the slot that the answer must reach.
    pub fn take_unread(&mut self, count: usize) -> (Vec<Address>, u64) {
        let wallets: Vec<_> = self.unread.iter().take(count).copied().collect();
        wallets.iter().for_each(|wallet| _ = self.unread.remove(wallet));
        let min_slot = wallets.iter().filter_map(|wallet| Some(self.wallets.get(wallet)?.tracked.1)).max();
        (wallets, min_slot.unwrap_or_default())
    }

    pub fn forget_unread(&mut self) {
        self.unread.clear();
    }

    pub fn fund(&mut self, slot: u64, address: Address, held: Usdc) {
        let wallet = self.wallets.entry(address).or_default();
        if wallet.held.is_none_or(|(_, seen)| slot >= seen) {
            wallet.held = Some((held, slot));
        }
        self.rerate(address);
    }

    /// One escrow backs all of a wallet's bids.
    fn rerate(&mut self, wallet: Address) {
        let offers: Vec<_> = self.wallets.get(&wallet).into_iter().flat_map(|wallet| &wallet.offers).copied().collect();
        offers.into_iter().for_each(|address| self.rate(address));
    }

    /// Tells of a bid whose terms are new, or that has gained or lost its funding.
    fn rate(&mut self, address: Address) {
        let Some(offer) = self.offer(address) else { return };
        let Some(tracked) = self.offers.get_mut(&address).filter(|tracked| !tracked.from_snapshot) else { return };
        if tracked.told.replace(offer.is_funded()) != Some(offer.is_funded()) {
            self.news.observations.push(sighting(tracked.terms.mint, tracked.slot, Change::Bid(offer)));
        }
    }

    /// The bid at an address, once its funding is known.
    pub fn offer(&self, address: Address) -> Option<Offer> {
        let terms = &self.offers.get(&address)?.terms;
        Some(offer_of(address, terms, self.wallets.get(&terms.bidder)?.funding(terms.price)?))
    }

    pub fn has_new_commitments(&self) -> bool {
        !self.recommitted.is_empty()
    }

    /// The wallets whose sum of bids has changed, with the new sum.
    pub fn take_commitments(&mut self) -> Vec<(Address, Usdc)> {
        let wallets = &self.wallets;
        self.recommitted.drain().filter_map(|wallet| Some((wallet, wallets.get(&wallet)?.committed))).collect()
    }
}
