//! The pure step: state and one event in, alerts and requests out. It reads no clock and waits on
//! nothing.
//!
//! [`Engine::step`] picks the cards that an event concerns. For each, [`update`] folds the event
//! in, through [`listings`] and [`bids`], and runs the rules, through [`asks`] and [`crossings`].

mod asks;
mod bidders;
mod bids;
mod crossings;
mod listings;
mod output;
mod provenance;
mod swaps;
mod update;

use std::{collections::BTreeSet, sync::Arc};

use bidders::BidderIndex;
use foldhash::HashMap;
pub use listings::DELIST_HOLD;
use market::{
    Address, Band, BandUpdate, CardState, Change, Context, Escrow, Event, time::Timestamp,
};
pub use output::{Input, Output};
use update::{CardUpdate, Scope};

use crate::RuleSet;

/// One partition's book, and the rules that run on it.
#[derive(Default)]
pub struct Engine {
    rules: Arc<RuleSet>,
    context: Context,
    book: HashMap<Address, Box<CardState>>,
    /// When each card next needs the clock. It follows from the book, so it is not stored.
    timers: BTreeSet<(Timestamp, Address)>,
    bidders: BidderIndex,
}

impl Engine {
    /// An engine with an empty book.
    pub fn new(rules: Arc<RuleSet>) -> Self {
        Self {
            rules,
            ..Self::default()
        }
    }

    pub fn restore(rules: Arc<RuleSet>, context: Context, book: Vec<(Address, CardState)>) -> Self {
        let mut engine = Self {
            rules,
            context,
            ..Self::default()
        };
        for (mint, state) in book {
            if let Some(due) = update::next_due(&state) {
                engine.timers.insert((due, mint));
            }
            engine.book.insert(mint, Box::new(state));
        }
        engine.bidders = BidderIndex::of(engine.cards());
        engine
    }

    /// Takes one event. `now` is when it reached us.
    pub fn step(&mut self, now: Timestamp, input: impl Into<Input>, output: &mut Output) {
        while let Some(&(due, mint)) = self.timers.first()
            && due <= now
        {
            self.update_card(now, mint, output, |update| update.pass_time());
        }
        match input.into() {
            Input::Event(event) => self.take_event(now, event, output),
            Input::Rules { id, version, rules } => {
                self.adopt_rules(now, id, version, rules, output)
            }
        }
    }

    fn take_event(&mut self, now: Timestamp, event: Event, output: &mut Output) {
        match event {
            Event::Observation(seen) => {
                if self.bidders.needs_rebuilding() {
                    self.bidders = BidderIndex::of(self.cards());
                }
                self.index_bids(seen.mint, &seen.change);
                self.update_card(now, seen.mint, output, |update| update.observe(*seen))
            }
            Event::Escrow(escrow) => self.take_escrow(now, *escrow, output),
            Event::Proposal(proposal) => {
                swaps::evaluate_proposal(&self.rules, &proposal, now, output)
            }
            Event::TradeMatches(matches) => {
                swaps::pick_unlisted(&self.rules, &self.context, *matches, now, output)
            }
            Event::Band(update) => self.update_band(now, *update, output),
            Event::Wallets(wallets) => {
                self.change_context(now, output, |context| context.wallets = wallets)
            }
            Event::Fee(fee) => self.change_context(now, output, |context| context.fee = Some(fee)),
            Event::MarketPaused(paused) => {
                self.change_context(now, output, |context| context.market_paused = paused)
            }
            Event::Chain { healthy, connected } => self.change_context(now, output, |context| {
                context.chain_healthy = healthy;
                context.chain_connected = connected;
            }),
            Event::ClockSetBack => self.rewind(now, output),
            // A tick only moves the clock, and rules count only with their set.
            Event::Tick | Event::Rules { .. } => {}
        }
    }

    /// When the engine next wants an [`Event::Tick`], if nothing else arrives first.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn card(&self, mint: Address) -> Option<&CardState> {
        self.book.get(&mint).map(Box::as_ref)
    }

    pub fn cards(&self) -> impl ExactSizeIterator<Item = (Address, &CardState)> + Clone {
        self.book
            .iter()
            .map(|(mint, state)| (*mint, state.as_ref()))
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn rules(&self) -> &RuleSet {
        &self.rules
    }

    /// Forgets `count` cards: first those that never alerted, and among them the longest quiet.
    pub(crate) fn forget_quietest(&mut self, count: usize) {
        let mut ranked = Vec::new();
        for (mint, state) in self.cards() {
            let has_alerted = state
                .listings
                .iter()
                .any(|listing| !listing.alerted.is_empty());
            let last_heard = state
                .listings
                .iter()
                .map(|listing| listing.received_at)
                .max();
            ranked.push((has_alerted, last_heard, mint));
        }
        if count < ranked.len() {
            ranked.select_nth_unstable(count);
        }
        for (.., mint) in ranked.into_iter().take(count) {
            if let Some(state) = self.book.remove(&mint)
                && let Some(due) = update::next_due(&state)
            {
                self.timers.remove(&(due, mint));
            }
        }
    }

    fn adopt_rules(
        &mut self,
        now: Timestamp,
        id: String,
        version: i64,
        rules: Arc<RuleSet>,
        output: &mut Output,
    ) {
        if version < self.context.rules_version {
            return;
        }
        self.context.rules_version = version;
        output.context_changed = true;
        if self.context.rules.as_ref() == Some(&id) {
            return;
        }
        let changed = rules.changed_since(&self.rules);
        let has_changed_rules = !changed.is_empty();
        self.context.note_changed_rules(&changed, now);
        self.context
            .changed_rules
            .retain(|id, _| rules.get(id).is_some());
        self.context.rules = Some(id);
        self.rules = rules;
        if has_changed_rules {
            self.review_book(now, output);
        }
    }

    fn change_context(
        &mut self,
        now: Timestamp,
        output: &mut Output,
        change: impl FnOnce(&mut Context),
    ) {
        let before = self.context.clone();
        change(&mut self.context);
        if self.context != before {
            output.context_changed = true;
            self.review_book(now, output);
        }
    }

    fn index_bids(&mut self, mint: Address, change: &Change) {
        match change {
            Change::Bid(offer) => self.bidders.add(offer.bidder, mint),
            Change::Reread(changes) => {
                for change in changes {
                    self.index_bids(mint, change);
                }
            }
            _ => {}
        }
    }

    fn take_escrow(&mut self, now: Timestamp, escrow: Escrow, output: &mut Output) {
        self.context.note_escrow(escrow);
        output.context_changed = true;
        for mint in self.bidders.cards_of(escrow.bidder) {
            if self
                .card(mint)
                .is_some_and(|state| bids::is_affected_by(state, escrow))
            {
                self.update_card(now, mint, output, |update| update.take_escrow(escrow));
            }
        }
    }

    fn update_band(&mut self, now: Timestamp, update: BandUpdate, output: &mut Output) {
        output.context_changed = true;
        match update {
            BandUpdate::Dropped(target) => self.context.bands.retain(|band| band.target != target),
            BandUpdate::Set { band, closest } => {
                let rule = band.target.rule.clone();
                self.context
                    .bands
                    .retain(|earlier| earlier.target != band.target);
                self.context.bands.push(Band {
                    closest: closest.clone(),
                    ..band
                });
                for mint in closest {
                    if self.book.contains_key(&mint) {
                        self.update_card(now, mint, output, |update| {
                            update.alert_among_closest(&rule)
                        });
                    }
                }
            }
        }
    }

    fn rewind(&mut self, now: Timestamp, output: &mut Output) {
        self.context.rewind(now);
        output.context_changed = true;
        for mint in self.sorted_mints() {
            self.update_card(now, mint, output, |update| update.state.rewind(now));
        }
    }

    /// Runs the rules over every card.
    fn review_book(&mut self, now: Timestamp, output: &mut Output) {
        for mint in self.sorted_mints() {
            let alerts_before = output.alerts.len();
            let reread_changed = self.update_card(now, mint, output, |update| {
                let due_before = update.state.reread_due;
                update.evaluate(Scope::AllBids);
                update.state.reread_due != due_before
            });
            // Most of the book need not be written again.
            if !reread_changed && output.alerts.len() == alerts_before {
                output.touched.pop();
            }
        }
    }

    /// In an order that a replay repeats.
    fn sorted_mints(&self) -> Vec<Address> {
        let mut mints: Vec<_> = self.book.keys().copied().collect();
        mints.sort_unstable();
        mints
    }

    /// Lets `act` change one card, then brings its timer and its place in the book up to date.
    fn update_card<R>(
        &mut self,
        now: Timestamp,
        mint: Address,
        output: &mut Output,
        act: impl FnOnce(&mut CardUpdate<'_>) -> R,
    ) -> R {
        let state = self.book.entry(mint).or_default();
        let due_before = update::next_due(state);
        let was_empty = state.is_empty();

        let result = act(&mut CardUpdate::new(
            now,
            mint,
            state,
            &self.rules,
            &self.context,
            output,
        ));

        let due = update::next_due(state);
        if due != due_before {
            if let Some(due_before) = due_before {
                self.timers.remove(&(due_before, mint));
            }
            if let Some(due) = due {
                self.timers.insert((due, mint));
            }
        }
        let is_empty = state.is_empty();
        if is_empty {
            self.book.remove(&mint);
        }
        if !(was_empty && is_empty) {
            output.touched.push(mint);
        }
        result
    }
}
