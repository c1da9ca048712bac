//! The pure step: state and one event in, alerts and requests out. It reads no clock and waits on
//! nothing.

mod asks;
mod bids;
mod crossings;
mod listings;
mod swaps;
mod update;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use crossings::crossing;
use foldhash::HashMap;
pub use listings::DELIST_HOLD;
use market::{
    Address, Alert, Band, BandUpdate, CardState, Context, Discard, Event, Observation, Reread,
    Sale, Source, time::Timestamp,
};
use update::CardUpdate;

use crate::RuleSet;

pub enum Input {
    Event(Event),
    /// [`Event::Rules`], with the set that it names.
    Rules {
        id: String,
        rules: Arc<RuleSet>,
    },
}

impl<T: Into<Event>> From<T> for Input {
    fn from(event: T) -> Self {
        Self::Event(event.into())
    }
}

/// What steps have produced. The caller empties it.
#[derive(Default)]
pub struct Output {
    pub alerts: Vec<Alert>,
    /// Each is answered, in time, by a [`market::Change::Reread`]. One that is lost is asked again.
    pub requests: Vec<Reread>,
    pub sales: Vec<(Address, Timestamp, Sale)>,
    pub prices: Vec<(Address, Timestamp, market::Usdc)>,
    /// The cards whose state may have changed, with repeats.
    pub touched: Vec<Address>,
    pub context_changed: bool,
    pub discarded: Vec<Discard>,
    /// How many new asks each source, in the order of [`Source::ALL`], was first to show.
    pub first_seen: [u64; 3],
    /// A source, and how long after it another showed the same ask.
    pub leads: Vec<(Source, Duration)>,
}

#[derive(Default)]
pub struct Engine {
    rules: Arc<RuleSet>,
    context: Context,
    book: HashMap<Address, Box<CardState>>,
    /// When each card next needs the clock. It follows from the book, so it is not stored.
    timers: BTreeSet<(Timestamp, Address)>,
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
        let timers = book
            .iter()
            .filter_map(|(mint, state)| Some((update::next_due(state)?, *mint)))
            .collect();
        Self {
            rules,
            context,
            timers,
            book: book
                .into_iter()
                .map(|(mint, state)| (mint, Box::new(state)))
                .collect(),
        }
    }

    pub fn step(&mut self, now: Timestamp, input: impl Into<Input>, output: &mut Output) {
        let said_before = output.alerts.len();
        self.apply(now, input.into(), output);
        for data in output.alerts[said_before..]
            .iter_mut()
            .map(|alert| &mut alert.data)
        {
            if let Some(rule) = self.rules.get(&data.rule) {
                (data.priority, data.owner) =
                    (rule.priority.unwrap_or_default(), rule.owner.clone());
            }
        }
    }

    fn apply(&mut self, now: Timestamp, input: Input, output: &mut Output) {
        while let Some(&(_, mint)) = self.timers.first().filter(|(due, _)| *due <= now) {
            self.turn(now, mint, output, |turn| turn.pass_time());
        }
        let changed = match input {
            Input::Event(Event::Observation(seen)) => return self.observe(now, *seen, output),
            Input::Event(Event::Proposal(proposal)) => {
                return swaps::weigh(&self.rules, &proposal, now, output);
            }
            Input::Event(Event::TradeMatches(matches)) => {
                return swaps::pick_unlisted(&self.rules, &self.context, *matches, now, output);
            }
            Input::Event(Event::Band(update)) => return self.update_band(now, *update, output),
            Input::Event(Event::ClockSetBack) => return self.rewind(now, output),
            Input::Event(Event::Wallets(wallets)) => set(&mut self.context.wallets, wallets),
            Input::Event(Event::Chain { healthy, connected }) => {
                let health_changed = set(&mut self.context.chain_healthy, healthy);
                let connection_changed = set(&mut self.context.chain_connected, connected);
                health_changed || connection_changed
            }
            Input::Event(Event::MarketPaused(paused)) => {
                set(&mut self.context.market_paused, paused)
            }
            Input::Event(Event::Fee(fee)) => set(&mut self.context.fee, Some(fee)),
            Input::Event(Event::Tick | Event::Rules { .. }) => false,
            Input::Rules { id, rules } => {
                let changed = set(&mut self.context.rules, Some(id));
                if changed {
                    (self.rules, self.context.rules_since) = (rules, Some(now));
                }
                changed
            }
        };
        if changed {
            output.context_changed = true;
            self.review_book(now, output);
        }
    }

    /// When the engine next wants an [`Event::Tick`], if nothing else arrives first.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn card(&self, mint: Address) -> Option<&CardState> {
        self.book.get(&mint).map(|state| &**state)
    }

    pub fn cards(&self) -> impl ExactSizeIterator<Item = (Address, &CardState)> + Clone {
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
            let alerted = state
                .listings
                .iter()
                .any(|listing| !listing.alerted.is_empty());
            (
                alerted,
                state
                    .listings
                    .iter()
                    .map(|listing| listing.received_at)
                    .max(),
                mint,
            )
        };
        let mut ranked: Vec<_> = self.cards().map(rank).collect();
        if count < ranked.len() {
            ranked.select_nth_unstable(count);
        }
        for (.., mint) in ranked.into_iter().take(count) {
            if let Some(due) = self
                .book
                .remove(&mint)
                .and_then(|state| update::next_due(&state))
            {
                self.timers.remove(&(due, mint));
            }
        }
    }

    fn observe(&mut self, now: Timestamp, seen: Observation, output: &mut Output) {
        self.turn(now, seen.mint, output, |turn| turn.observe(seen));
    }

    fn update_band(&mut self, now: Timestamp, update: BandUpdate, output: &mut Output) {
        let (BandUpdate::Set {
            band: Band { target, .. },
            ..
        }
        | BandUpdate::Dropped(target)) = &update;
        self.context.bands.retain(|band| band.target != *target);
        output.context_changed = true;
        let BandUpdate::Set { band, closest } = update else {
            return;
        };
        self.context.bands.push(band.clone());
        for mint in closest {
            if self.book.contains_key(&mint) {
                self.turn(now, mint, output, |turn| turn.alert_among_closest(&band));
            }
        }
    }

    fn rewind(&mut self, now: Timestamp, output: &mut Output) {
        self.context.rules_since = self.context.rules_since.map(|since| since.min(now));
        output.context_changed = true;
        for mint in self.book.keys().copied().collect::<Vec<_>>() {
            self.turn(now, mint, output, |turn| turn.state.rewind(now));
        }
    }

    /// Runs the rules over every card, in an order that a replay repeats.
    fn review_book(&mut self, now: Timestamp, output: &mut Output) {
        let mut mints: Vec<_> = self.book.keys().copied().collect();
        mints.sort_unstable();
        for mint in mints {
            let (said_before, mut changed) = (output.alerts.len(), false);
            self.turn(now, mint, output, |turn| {
                let due_before = turn.state.reread_due;
                turn.evaluate();
                changed =
                    turn.state.reread_due != due_before || turn.output.alerts.len() != said_before;
            });
            // Most of the book need not be written again.
            if !changed {
                output.touched.pop();
            }
        }
    }

    /// Lets `act` change one card, then brings the card's timer and its place in the book up to
    /// date.
    fn turn(
        &mut self,
        now: Timestamp,
        mint: Address,
        output: &mut Output,
        act: impl FnOnce(&mut CardUpdate<'_>),
    ) {
        let state = self.book.entry(mint).or_default();
        let (due_before, was_empty) = (update::next_due(state), state.is_empty());
        act(&mut CardUpdate::new(
            now,
            mint,
            state,
            &self.rules,
            &self.context,
            output,
        ));
        let (due, is_empty) = (update::next_due(state), state.is_empty());
        if due != due_before {
            if let Some(due) = due_before {
                self.timers.remove(&(due, mint));
            }
            self.timers.extend(due.map(|due| (due, mint)));
        }
        if is_empty {
            self.book.remove(&mint);
        }
        if !(was_empty && is_empty) {
            output.touched.push(mint);
        }
    }
}

/// Returns whether the value has changed.
fn set<T: PartialEq>(known: &mut T, value: T) -> bool {
    let changed = *known != value;
    *known = value;
    changed
}
