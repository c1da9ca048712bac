//! The bidders' wallets: what each one's escrow can pay, and which of its bids that covers.
//!
//! One escrow backs all of a wallet's bids, and a wallet can have thousands. So nothing here walks
//! through them: a change in the balance reads only the prices between the old and the new one.

use std::{
    collections::BTreeSet,
    ops::Bound::{Excluded, Included},
};

use foldhash::{HashMap, HashSet};
use market::{Address, Escrow, Funding, Usdc};
use venues::solana::{Urgency, accounts::OfferAccount};

/// If more bids than this gain or lose their funding at once, one event stands for all of them.
const MOST_BIDS_RETOLD: usize = 8;
const LAST_ADDRESS: Address = Address([u8::MAX; 32]);

/// An amount, and the slot at which it was seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Balance {
    pub amount: Usdc,
    pub slot: u64,
}

/// What the rules must hear after a wallet's balance was seen.
pub(super) enum FundingNews {
    /// These offers, each by itself. There may be none.
    Offers(Vec<Address>),
    Escrow(Escrow),
}

/// Wallets whose USDC accounts are to be read in one call.
pub(super) struct UnreadWallets {
    pub wallets: Vec<Address>,
    /// The slot that the answer must reach.
    pub min_slot: u64,
}

#[derive(Default)]
struct Wallet {
    /// The escrow's own count.
    tracked: Balance,
    /// What the escrow's USDC account holds, once it has been read.
    held: Option<Balance>,
    /// Counts the offers that wait for the rest of their snapshot too.
    offer_count: usize,
    committed: Usdc,
    /// The offers that the rules know, by price. They know as funded those that `available`
    /// covers.
    told: BTreeSet<(Usdc, Address)>,
    /// The offers that are told as soon as `held` is known.
    untold: HashSet<Address>,
}

impl Wallet {
    fn available(&self) -> Option<Usdc> {
        Some(self.tracked.amount.min(self.held?.amount))
    }

    fn escrow(&self, bidder: Address) -> Option<Escrow> {
        Some(Escrow {
            bidder,
            available: self.available()?,
            committed: self.committed,
            slot: self.tracked.slot.max(self.held?.slot),
        })
    }

    /// The told offers that the higher of two balances covers, and the lower does not.
    fn told_between(&self, one: Usdc, other: Usdc) -> impl Iterator<Item = Address> {
        let low = (one.min(other), LAST_ADDRESS);
        let high = (one.max(other), LAST_ADDRESS);
        let offers = self.told.range((Excluded(low), Included(high)));
        offers.map(|(_, address)| *address)
    }

    /// Whether a new read of the USDC account is all that keeps one of its offers from counting.
    fn awaits_funds(&self) -> bool {
        let Some(held) = self.held else {
            return !self.untold.is_empty();
        };
        let mut in_doubt = self.told_between(held.amount, self.tracked.amount);
        held.amount < self.tracked.amount && in_doubt.next().is_some()
    }

    /// `before` is what was available before the change.
    fn take_news(&mut self, bidder: Address, before: Option<Usdc>) -> FundingNews {
        let Some(escrow) = self.escrow(bidder) else {
            return FundingNews::Offers(Vec::new());
        };
        let Some(before) = before else {
            let untold = std::mem::take(&mut self.untold);
            return FundingNews::Offers(untold.into_iter().collect());
        };
        let changed: Vec<_> = self
            .told_between(before, escrow.available)
            .take(MOST_BIDS_RETOLD + 1)
            .collect();
        if changed.len() > MOST_BIDS_RETOLD {
            FundingNews::Escrow(escrow)
        } else {
            FundingNews::Offers(changed)
        }
    }
}

#[derive(Default)]
pub(super) struct Wallets {
    by_address: HashMap<Address, Wallet>,
    /// Wallets whose escrow must be read before a new bid can count.
    awaited: HashSet<Address>,
    /// Wallets whose escrow has changed, with no bid waiting for that.
    outdated: HashSet<Address>,
    /// Wallets whose sum of bids has changed since it was stored.
    recommitted: HashSet<Address>,
}

impl Wallets {
    fn entry(&mut self, bidder: Address) -> &mut Wallet {
        self.by_address.entry(bidder).or_default()
    }

    pub fn add_offer(&mut self, terms: &OfferAccount) {
        let wallet = self.entry(terms.bidder);
        wallet.offer_count += 1;
        wallet.committed = wallet.committed.saturating_add(terms.price);
        self.recommitted.insert(terms.bidder);
    }

    pub fn remove_offer(&mut self, address: Address, terms: &OfferAccount) {
        let wallet = self.entry(terms.bidder);
        wallet.offer_count = wallet.offer_count.saturating_sub(1);
        wallet.committed = wallet.committed.saturating_sub(terms.price);
        wallet.told.remove(&(terms.price, address));
        wallet.untold.remove(&address);
        self.recommitted.insert(terms.bidder);
    }

    /// Readies an offer to be told. Its bidder's USDC account is read at once, if that is all that
    /// keeps it from counting.
    pub fn ask_for_funds(&mut self, address: Address, terms: &OfferAccount) {
        let wallet = self.entry(terms.bidder);
        wallet.untold.insert(address);
        let is_awaited = match wallet.held {
            Some(held) => held.amount < terms.price && terms.price <= wallet.tracked.amount,
            None => true,
        };
        if is_awaited {
            self.awaited.insert(terms.bidder);
        }
    }

    /// The funding with which to tell of an offer. While it is unknown, the offer stays untold.
    pub fn mark_told(&mut self, address: Address, terms: &OfferAccount) -> Option<Funding> {
        let wallet = self.by_address.get_mut(&terms.bidder)?;
        let escrow = wallet.escrow(terms.bidder)?;
        wallet.untold.remove(&address);
        wallet.told.insert((terms.price, address));
        Some(escrow.funding(terms.price))
    }

    /// Takes the escrow's own count. Returns nothing if that is old or unchanged.
    ///
    /// A withdrawal counts at once. A deposit counts once the USDC account shows it too.
    pub fn put_tracked(&mut self, bidder: Address, balance: Balance) -> Option<FundingNews> {
        let wallet = self.by_address.entry(bidder).or_default();
        if balance.slot < wallet.tracked.slot {
            return None;
        }
        let available_before = wallet.available();
        let tracked_before = std::mem::replace(&mut wallet.tracked, balance);
        if tracked_before.amount == balance.amount {
            return None;
        }
        if wallet.awaits_funds() {
            self.awaited.insert(bidder);
        }
        Some(wallet.take_news(bidder, available_before))
    }

    /// Takes what the escrow's USDC account holds.
    pub fn put_held(&mut self, bidder: Address, balance: Balance) -> FundingNews {
        let wallet = self.entry(bidder);
        let available_before = wallet.available();
        if wallet.held.is_none_or(|held| balance.slot >= held.slot) {
            wallet.held = Some(balance);
        }
        wallet.take_news(bidder, available_before)
    }

    /// Has a wallet's USDC account read in the background.
    pub fn mark_outdated(&mut self, bidder: Address) {
        self.outdated.insert(bidder);
    }

    fn unread(&self, urgency: Urgency) -> &HashSet<Address> {
        match urgency {
            Urgency::Now => &self.awaited,
            Urgency::Background => &self.outdated,
        }
    }

    pub fn has_unread(&self, urgency: Urgency) -> bool {
        !self.unread(urgency).is_empty()
    }

    /// Up to `count` wallets to read.
    pub fn take_unread(&mut self, urgency: Urgency, count: usize) -> UnreadWallets {
        let wallets: Vec<_> = self.unread(urgency).iter().take(count).copied().collect();
        let mut min_slot = 0;
        for address in &wallets {
            // A read in the background may wait for seconds, so it cannot stand in for an urgent
            // one.
            if urgency == Urgency::Now {
                self.awaited.remove(address);
            }
            self.outdated.remove(address);
            if let Some(wallet) = self.by_address.get(address) {
                min_slot = wallet.tracked.slot.max(min_slot);
            }
        }
        UnreadWallets { wallets, min_slot }
    }

    /// Every wallet that has a bid.
    pub fn bidders(&self) -> Vec<Address> {
        self.by_address
            .iter()
            .filter(|(_, wallet)| wallet.offer_count > 0)
            .map(|(address, _)| *address)
            .collect()
    }

    /// Those whose escrow has not been seen since `slot`.
    pub fn bidders_without_escrow(&self, slot: u64) -> Vec<Address> {
        let mut bidders = self.bidders();
        bidders.retain(|bidder| self.by_address[bidder].tracked.slot < slot);
        bidders
    }

    /// Forgets the wallets that have no bid, and no escrow in the snapshot of `slot`.
    pub fn forget_unused(&mut self, slot: u64) {
        self.by_address.retain(|address, wallet| {
            wallet.offer_count > 0
                || wallet.tracked.slot >= slot
                || self.recommitted.contains(address)
        });
    }

    pub fn has_new_commitments(&self) -> bool {
        !self.recommitted.is_empty()
    }

    /// The wallets whose sum of bids has changed, with the new sum.
    pub fn take_commitments(&mut self) -> Vec<(Address, Usdc)> {
        let mut commitments = Vec::new();
        for address in self.recommitted.drain() {
            if let Some(wallet) = self.by_address.get(&address) {
                commitments.push((address, wallet.committed));
            }
        }
        commitments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_in_the_background_leaves_an_awaited_wallet_to_the_urgent_one() {
        let bidder = Address([1; 32]);
        let mut wallets = Wallets::default();
        wallets.mark_outdated(bidder);
        wallets.awaited.insert(bidder);
        assert_eq!(
            wallets.take_unread(Urgency::Background, 9).wallets,
            [bidder]
        );
        assert_eq!(wallets.take_unread(Urgency::Now, 9).wallets, [bidder]);
    }
}
