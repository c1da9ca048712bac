//! The pure step: state and one event in, alerts out. It reads no clock and waits on nothing.

mod alerts;
mod listings;

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
pub use listings::DELIST_HOLD;
use market::{Address, Alert, CardState, Change, Observation, time::Timestamp};
use serde::{Deserialize, Serialize};
use telemetry::Discard;

use crate::RuleSet;

pub enum Input {
    Observation(Box<Observation>),
    Rules { id: String, rules: Arc<RuleSet> },
    Tick,
}

/// What steps have produced. The caller empties it.
#[derive(Default)]
pub struct Output {
    pub alerts: Vec<Alert>,
    /// The cards whose state may have changed, with repeats.
    pub touched: Vec<Address>,
    pub discarded: Vec<Discard>,
}

/// What broadcasts have told the engine. It is stored beside the book.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    pub rules: Option<String>,
    pub rules_since: Option<Timestamp>,
}

#[derive(Default)]
pub struct Engine {
    rules: Arc<RuleSet>,
    context: Context,
    book: HashMap<Address, Box<CardState>>,
    /// When each card next needs the clock. It follows from the book, so it is not stored.
    timers: BTreeSet<(Timestamp, Address)>,
}

/// One card during one step.
struct Turn<'a> {
    now: Timestamp,
    mint: Address,
    state: &'a mut CardState,
    rules: &'a RuleSet,
    context: &'a Context,
    output: &'a mut Output,
}

impl Engine {
    /// An engine with an empty book.
    pub fn new(rules: Arc<RuleSet>) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn restore(rules: Arc<RuleSet>, context: Context, book: Vec<(Address, CardState)>) -> Self {
        let timers = book.iter().filter_map(|(mint, state)| Some((listings::next_due(state)?, *mint))).collect();
        Self { rules, context, timers, book: book.into_iter().map(|(mint, state)| (mint, Box::new(state))).collect() }
    }

    pub fn step(&mut self, now: Timestamp, input: Input, output: &mut Output) {
        while let Some(&(_, mint)) = self.timers.first().filter(|(due, _)| *due <= now) {
            self.turn(now, mint, output, |turn| turn.pass_time());
        }
        match input {
            Input::Observation(seen) => self.turn(now, seen.mint, output, |turn| turn.observe(*seen)),
            Input::Rules { id, rules } if self.context.rules.as_ref() != Some(&id) => {
                (self.rules, self.context.rules, self.context.rules_since) = (rules, Some(id), Some(now));
                self.review_book(now, output);
            }
            Input::Rules { .. } | Input::Tick => {}
        }
    }

    /// When the engine next wants an [`Input::Tick`], if nothing else arrives first.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn card(&self, mint: Address) -> Option<&CardState> {
        self.book.get(&mint).map(|state| &**state)
    }

    pub fn cards(&self) -> impl ExactSizeIterator<Item = (Address, &CardState)> {
        self.book.iter().map(|(mint, state)| (*mint, &**state))
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn rules(&self) -> &RuleSet {
        &self.rules
    }

    /// Forgets `count` cards: first those that never alerted, and among them the longest quiet.
    pub fn forget_quietest(&mut self, count: usize) {
        let rank = |(mint, state): (Address, &CardState)| {
            let alerted = state.listings.iter().any(|listing| !listing.alerted.is_empty());
            (alerted, state.listings.iter().map(|listing| listing.received_at).max(), mint)
        };
        let mut ranked: Vec<_> = self.cards().map(rank).collect();
        if count < ranked.len() {
            ranked.select_nth_unstable(count);
        }
        for (.., mint) in ranked.into_iter().take(count) {
            if let Some(due) = self.book.remove(&mint).and_then(|state| listings::next_due(&state)) {
                self.timers.remove(&(due, mint));
            }
        }
    }

    /// Runs the rules over every card, in an order that a replay repeats.
    fn review_book(&mut self, now: Timestamp, output: &mut Output) {
        let mut mints: Vec<_> = self.book.keys().copied().collect();
        mints.sort_unstable();
        for mint in mints {
            let alerts_before = output.alerts.len();
            self.turn(now, mint, output, |turn| turn.evaluate());
            // A review changes a card only by alerting on it, and most of the book need not be written again.
            if output.alerts.len() == alerts_before {
                output.touched.pop();
            }
        }
    }

    /// Lets `act` change one card, then brings the card's timer and its place in the book up to date.
    fn turn(&mut self, now: Timestamp, mint: Address, output: &mut Output, act: impl FnOnce(&mut Turn<'_>)) {
        let state = self.book.entry(mint).or_default();
        let due_before = listings::next_due(state);
        act(&mut Turn { now, mint, state, rules: &self.rules, context: &self.context, output });
        let due = listings::next_due(state);
        if due != due_before {
            if let Some(due) = due_before {
                self.timers.remove(&(due, mint));
            }
            self.timers.extend(due.map(|due| (due, mint)));
        }
        if state.listings.is_empty() {
            self.book.remove(&mint);
        }
        output.touched.push(mint);
    }
}

impl Turn<'_> {
    fn observe(&mut self, seen: Observation) {
        let new_facts = seen.card.is_some_and(|card| self.state.card.merge(card));
        let sighting = listings::Sighting { source: seen.source, observed_at: seen.observed_at, received_at: self.now };
        let applied = match &seen.change {
            Change::Ask(ask) => listings::apply_ask(self.state, &sighting, ask),
            Change::Removed(removed) => listings::apply_removal(self.state, &sighting, removed),
            Change::Facts if new_facts => Ok(()),
            Change::Facts => Err(Discard::Duplicate),
        };
        match applied {
            Err(reason) if !new_facts => self.output.discarded.push(reason),
            _ => self.evaluate(),
        }
    }

    fn pass_time(&mut self) {
        self.evaluate();
        listings::drop_old_tombstones(self.state, self.now);
    }
}
