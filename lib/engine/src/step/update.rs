//! One card during one step: take in what was seen, run the rules, and ask for what must be checked
//! first.

use std::time::Duration;

use market::{
    Address, AlertKind, CardState, Change, Context, Discard, Escrow, Holding, Listing, Observation,
    Offer, Ownership, RemovalReason, Removed, Reread, Sale, Source, time, time::Timestamp,
};

use super::{
    bids, listings,
    provenance::{Provenance, SOURCE_SKEW},
};
use crate::{Output, Rule, RuleSet, Situation};

/// An owner or a bid that the chain showed longer ago is read again before an alert rests on it.
const TRUSTED_FOR: Duration = Duration::from_secs(60);
/// A source that shows an ask later than this is reading the book again, and not racing.
const LONGEST_LEAD: Duration = Duration::from_mins(3);
const REREAD_RETRY: Duration = Duration::from_secs(5);
/// Keeps a re-read within the 100 accounts of one call. The rest are asked for next.
const BIDS_PER_REREAD: usize = 24;
/// How long we remember that a card has left the user's wallets.
const RELEASE_LIFE: Duration = Duration::from_hours(1);

/// The bids on which the bid rules must run. The rules on the listing always do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    AllBids,
    OneBid(Address),
    NoBids,
}

/// A listing and some bids on one card.
#[derive(Default)]
struct Parties {
    seller: Option<Address>,
    bidders: Vec<Address>,
}

impl Parties {
    fn add(&mut self, change: &Change) {
        match change {
            Change::Ask(ask) => self.seller = ask.seller,
            Change::Removed(removed) => self.seller = removed.seller,
            Change::Bid(offer) => self.bidders.push(offer.bidder),
            Change::BidClosed { bidder } => self.bidders.push(*bidder),
            _ => {}
        }
    }

    fn is_empty(&self) -> bool {
        self.seller.is_none() && self.bidders.is_empty()
    }

    fn includes(&self, other: &Self) -> bool {
        let has_seller = other.seller.is_none() || other.seller == self.seller;
        has_seller
            && other
                .bidders
                .iter()
                .all(|bidder| self.bidders.contains(bidder))
    }
}

pub(super) struct CardUpdate<'a> {
    pub now: Timestamp,
    pub mint: Address,
    pub state: &'a mut CardState,
    pub rules: &'a RuleSet,
    pub context: &'a Context,
    pub output: &'a mut Output,
    /// What this step's event has re-read.
    answered: Parties,
    /// The part of that which turned out to be the latest.
    confirmed: Parties,
    /// What an alert is waiting to have re-read.
    wanted: Parties,
    /// Whether one of those alerts is on a new deal, and not a standing one.
    is_live_waiting: bool,
}

impl<'a> CardUpdate<'a> {
    pub fn new(
        now: Timestamp,
        mint: Address,
        state: &'a mut CardState,
        rules: &'a RuleSet,
        context: &'a Context,
        output: &'a mut Output,
    ) -> Self {
        Self {
            now,
            mint,
            state,
            rules,
            context,
            output,
            answered: Parties::default(),
            confirmed: Parties::default(),
            wanted: Parties::default(),
            is_live_waiting: false,
        }
    }

    pub fn observe(&mut self, seen: Observation) {
        let provenance = Provenance {
            source: seen.source,
            observed_at: seen.observed_at,
            slot: seen.slot,
            received_at: self.now,
            chain_healthy: self.context.chain_healthy,
        };
        let has_new_facts = seen.card.is_some_and(|card| self.state.card.merge(card));
        let price_before = self.state.ask_price();
        let is_known_ask = self.note_lead(seen.source, &seen.change);

        let applied = self.apply(&provenance, &seen.change);

        if let Some(listing) = self.state.best_ask()
            && let Some(price) = listing.price
            && listing.price != price_before
        {
            self.output
                .prices
                .push((self.mint, listing.changed_at, price));
        }
        if matches!(&seen.change, Change::Ask(ask) if !ask.standing)
            && !is_known_ask
            && applied.is_ok()
        {
            self.output.first_seen.push(seen.source);
        }
        match (applied, &seen.change) {
            _ if has_new_facts => self.evaluate(Scope::AllBids),
            (Err(reason), _) => self.output.discarded.push(reason),
            (Ok(()), Change::Bid(offer)) => self.evaluate(Scope::OneBid(offer.bidder)),
            (Ok(()), Change::BidClosed { .. }) => self.evaluate(Scope::NoBids),
            (Ok(()), _) => self.evaluate(Scope::AllBids),
        }
    }

    pub fn take_escrow(&mut self, escrow: Escrow) {
        bids::apply_escrow(self.state, escrow, self.now);
        self.evaluate(Scope::OneBid(escrow.bidder));
    }

    pub fn pass_time(&mut self) {
        bids::expire(self.state, self.now);
        let is_reread_overdue = self.state.reread_due.is_some_and(|due| due <= self.now);
        self.evaluate(if is_reread_overdue {
            Scope::AllBids
        } else {
            Scope::NoBids
        });
        listings::drop_old_tombstones(self.state, self.now);
        if forget_release_at(self.state).is_some_and(|due| due <= self.now) {
            self.state.holding = None;
        }
    }

    /// Runs the rules.
    pub fn evaluate(&mut self, scope: Scope) {
        let scope = if self.rules.counts_bids() {
            Scope::AllBids
        } else {
            scope
        };
        for index in 0..self.state.listings.len() {
            let listing = &self.state.listings[index];
            if listing.is_open() {
                self.evaluate_ask(index);
                self.evaluate_arbitrage(index);
            } else if listings::announce_at(listing).is_some_and(|due| due <= self.now) {
                self.evaluate_removal(index);
            }
        }
        if self.rules.has(AlertKind::Bid) {
            match scope {
                Scope::AllBids => self.evaluate_all_bids(),
                Scope::OneBid(bidder) => self.evaluate_bid(bidder),
                Scope::NoBids => {}
            }
        }
        self.ask_for_reread(scope);
    }

    /// A re-read's answer goes on from its own bids, and stops once the next re-read is full.
    /// Otherwise a card with many aged bids would have them all judged for each answer.
    fn evaluate_all_bids(&mut self) {
        let mut bidders: Vec<_> = self.state.bids.live().map(|bid| bid.offer.bidder).collect();
        let answered = self.answered.bidders.clone();
        let first_answered = bidders.iter().position(|bidder| answered.contains(bidder));
        bidders.rotate_left(first_answered.unwrap_or(0));
        for bidder in bidders {
            let is_next_reread_full = self.wanted.bidders.len() >= BIDS_PER_REREAD;
            if first_answered.is_none() || !is_next_reread_full || answered.contains(&bidder) {
                self.evaluate_bid(bidder);
            }
        }
    }

    /// Notes how far ahead the first source was, if this is a new ask that another has shown
    /// already. Returns whether the book has that ask.
    fn note_lead(&mut self, source: Source, change: &Change) -> bool {
        let Change::Ask(ask) = change else {
            return false;
        };
        let Some(known) = self.state.best_ask() else {
            return false;
        };
        if known.standing || known.price != Some(ask.price) {
            return false;
        }
        let lead = time::between(known.received_at, self.now);
        if known.source != source && lead < LONGEST_LEAD {
            self.output.leads.push((known.source, lead));
        }
        true
    }

    fn apply(&mut self, seen: &Provenance, change: &Change) -> Result<(), Discard> {
        match change {
            Change::Ask(ask) => listings::apply_ask(self.state, seen, ask),
            Change::Removed(removed) => listings::apply_removal(self.state, seen, removed, None),
            Change::Bid(offer) => self.apply_offer(seen, offer),
            Change::BidClosed { bidder } => bids::close(self.state, seen, *bidder),
            Change::Sale(sale) => self.apply_sale(seen, sale),
            Change::Held { wallet } => self.set_holding(true, *wallet, seen.observed_at),
            Change::Released => self.set_holding(false, None, seen.observed_at),
            Change::Reread(changes) => self.apply_answers(seen, changes),
            Change::Facts => Err(Discard::Duplicate),
        }
    }

    fn apply_offer(&mut self, seen: &Provenance, offer: &Offer) -> Result<(), Discard> {
        let mut offer = offer.clone();
        if seen.is_from_chain()
            && let Some(escrow) = self.context.escrows.get(&offer.bidder)
            && escrow.slot > offer.funding.slot
        {
            offer.funding = escrow.funding(offer.price);
        }
        bids::apply_offer(self.state, seen, &offer)
    }

    fn apply_answers(&mut self, seen: &Provenance, changes: &[Change]) -> Result<(), Discard> {
        for change in changes {
            self.answered.add(change);
            if self.apply(seen, change) != Err(Discard::Stale) {
                self.confirmed.add(change);
            }
        }
        Ok(())
    }

    /// The sale itself counts, even if the book knew of all that follows from it.
    fn apply_sale(&mut self, seen: &Provenance, sale: &Sale) -> Result<(), Discard> {
        self.output
            .sales
            .push((self.mint, seen.observed_at, sale.clone()));

        // A sale into a bid needs no listing, and then there is no removal to tell of.
        let is_sellers = |listing: &Listing| listing.is_open() && listing.seller == sale.seller;
        if !sale.by_bid || self.state.listings.iter().any(is_sellers) {
            let removed = Removed {
                seller: sale.seller,
                reason: RemovalReason::Sold,
                ..Removed::default()
            };
            let _ = listings::apply_removal(self.state, seen, &removed, Some(sale.price));
        }
        if sale.by_bid
            && let Some(bidder) = sale.buyer
        {
            let _ = bids::close(self.state, seen, bidder);
        }

        // Owners come from a cached API, which goes on showing the old one for a while.
        let as_of = time::after(seen.observed_at, SOURCE_SKEW);
        if let Some(wallet) = sale.buyer
            && self
                .state
                .bought_by
                .as_ref()
                .is_none_or(|earlier| earlier.as_of <= as_of)
        {
            self.state.bought_by = Some(Box::new(Ownership { wallet, as_of }));
        }
        let users_wallet = sale
            .buyer
            .filter(|buyer| self.context.wallets.contains(buyer));
        let _ = self.set_holding(users_wallet.is_some(), users_wallet, as_of);
        Ok(())
    }

    fn set_holding(
        &mut self,
        held: bool,
        wallet: Option<Address>,
        as_of: Timestamp,
    ) -> Result<(), Discard> {
        let before = self.state.holding;
        let is_stale = match before {
            Some(holding) => as_of < holding.as_of,
            None => !held,
        };
        if is_stale {
            return Err(Discard::Stale);
        }
        let wallet_before = before.and_then(|holding| holding.wallet);
        let wallet = if held { wallet.or(wallet_before) } else { None };
        self.state.holding = Some(Holding {
            held,
            wallet,
            as_of,
        });
        Ok(())
    }

    pub fn situation(&self) -> Situation<'_> {
        Situation {
            mint: self.mint,
            state: self.state,
            context: self.context,
            now: self.now,
        }
    }

    /// Whether a rule meets something that was up before its source was first read, or before the
    /// rule took its present form.
    pub fn is_standing(&self, rule: &Rule, was_up: bool, received_at: Timestamp) -> bool {
        was_up || self.context.rule_since(&rule.id) > Some(received_at)
    }

    /// Whether something that the chain last showed at `seen_at` may have changed unseen.
    pub fn has_aged(&self, seen_at: Timestamp) -> bool {
        time::between(seen_at, self.now) > TRUSTED_FOR
    }

    /// Whether the listing may be gone, or its seller may no longer own the card.
    pub fn needs_owner_check(&self, listing: &Listing) -> bool {
        let Some(proven_at) = listing.proven_at else {
            return true;
        };
        // With the chain down, an old proof is the best there is for an ask that has just come in.
        // An ask that is old too may have sold while nobody looked.
        let old_proof_must_do = !self.context.chain_healthy && !self.has_aged(listing.received_at);
        listing.source == Source::Chain && self.has_aged(proven_at) && !old_proof_must_do
    }

    /// Whether this step's event has re-read the seller's listing.
    pub fn has_confirmed_ask(&self, seller: Option<Address>) -> bool {
        self.confirmed.seller == seller
    }

    pub fn has_confirmed_bid(&self, bidder: Address) -> bool {
        self.confirmed.bidders.contains(&bidder)
    }

    /// Holds an alert back until the chain has been read again.
    pub fn wait_for_reread(
        &mut self,
        seller: Option<Address>,
        bidder: Option<Address>,
        is_standing: bool,
    ) {
        self.is_live_waiting |= !is_standing;
        self.wanted.seller = seller.or(self.wanted.seller);
        if let Some(bidder) = bidder
            && self.wanted.bidders.len() < BIDS_PER_REREAD
            && !self.wanted.bidders.contains(&bidder)
        {
            self.wanted.bidders.push(bidder);
        }
    }

    fn ask_for_reread(&mut self, scope: Scope) {
        let wanted = std::mem::take(&mut self.wanted);
        let can_read = self.context.chain_healthy || self.context.chain_connected;
        if wanted.is_empty() || !can_read {
            // Otherwise a bid that was not looked at may still be waiting.
            if scope == Scope::AllBids {
                self.state.reread_due = None;
            }
            return;
        }
        self.state.reread_due = Some(time::after(self.now, REREAD_RETRY));
        // If an answer has just failed to settle it, asking again at once would only spin.
        if self.answered.includes(&wanted) {
            return;
        }
        let mut min_slot = 0;
        for listing in &self.state.listings {
            min_slot = min_slot.max(listing.versions.chain);
        }
        for bid in wanted
            .bidders
            .iter()
            .filter_map(|bidder| self.state.bids.get(*bidder))
        {
            min_slot = min_slot
                .max(bid.slot.unwrap_or(0))
                .max(bid.offer.funding.slot);
        }
        let Parties { seller, bidders } = wanted;
        let standing = !self.is_live_waiting;
        self.output.requests.push(Reread {
            mint: self.mint,
            seller,
            bidders,
            min_slot,
            standing,
        });
    }
}

fn forget_release_at(state: &CardState) -> Option<Timestamp> {
    let release = state.holding.filter(|holding| !holding.held)?;
    Some(time::after(release.as_of, RELEASE_LIFE))
}

/// When a card next needs the clock.
pub(super) fn next_due(state: &CardState) -> Option<Timestamp> {
    let bid_due = state.bids.next_due().map(|(due, _)| due);
    let times = [
        listings::next_due(state),
        bid_due,
        forget_release_at(state),
        state.reread_due,
    ];
    times.into_iter().flatten().min()
}
