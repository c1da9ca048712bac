//! Runs engines without the live service around them. `scan`, `explain` and every backtest do it
//! this way.
//!
//! Live, other workers answer an engine's re-reads and draw its bands. Here the caller answers the
//! re-reads, or has them assumed, and the bands are drawn by the same code as live.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use market::{
    Address, Alert, AlertKind, Ask, Band, Card, CardState, Change, Event, Observation, Reread,
    Source, time, time::Timestamp,
};

use crate::{Engine, Input, Output, RuleSet, Situation, band_changes, draw_bands};

/// Bands are drawn again no more often than this, as in a live run.
const REDRAW_EVERY: Duration = Duration::from_secs(1);

pub struct OfflineRun {
    /// For a partition that is not given its own.
    rules: Arc<RuleSet>,
    /// By partition. A log's records are in order only within one, so each keeps its own clock.
    engines: BTreeMap<u32, Engine>,
    output: Output,
    /// The target cards of `trade_match` rules, which need not be in the book.
    catalogue: HashMap<Address, Card>,
    bands: Vec<Band>,
    bands_drawn_at: Option<Timestamp>,
    are_bands_outdated: bool,
}

impl OfflineRun {
    pub fn new(rules: Arc<RuleSet>) -> Self {
        Self {
            rules,
            engines: BTreeMap::new(),
            output: Output::default(),
            catalogue: HashMap::new(),
            bands: Vec::new(),
            bands_drawn_at: None,
            are_bands_outdated: true,
        }
    }

    /// Gives it the facts of the cards that `trade_match` rules name.
    pub fn know_targets(&mut self, cards: HashMap<Address, Card>) {
        self.catalogue = cards;
    }

    /// Starts a partition from something other than an empty book, before the first step.
    pub fn start_partition(&mut self, partition: u32, engine: Engine) {
        self.engines.insert(partition, engine);
        self.are_bands_outdated = true;
    }

    pub fn step(&mut self, partition: u32, now: Timestamp, input: impl Into<Input>) {
        let engine = self.engines.entry(partition).or_insert_with(|| {
            let mut engine = Engine::new(self.rules.clone());
            for event in band_changes(&[], &self.bands) {
                engine.step(now, event, &mut self.output);
            }
            engine
        });
        engine.step(now, input, &mut self.output);
        // These are for the store and the metrics.
        self.output.sales.clear();
        self.output.prices.clear();
        self.output.discarded.clear();
        self.output.first_seen.clear();
        self.output.leads.clear();
    }

    /// Lets the time pass until `now` in every partition.
    pub(crate) fn tick(&mut self, now: Timestamp) {
        for engine in self.engines.values_mut() {
            engine.step(now, Event::Tick, &mut self.output);
        }
    }

    /// Puts rules in force on the book as it stands, so that nothing alerts on a price that a later
    /// event has replaced.
    pub fn adopt_rules(&mut self, now: Timestamp, rules: Arc<RuleSet>) {
        self.rules = rules;
        for engine in self.engines.values_mut() {
            let input = Input::Rules {
                id: String::new(),
                version: 0,
                rules: self.rules.clone(),
            };
            engine.step(now, input, &mut self.output);
        }
    }

    /// What the engines want read from the chain before they alert.
    pub fn take_rereads(&mut self) -> Vec<Reread> {
        std::mem::take(&mut self.output.requests)
    }

    /// Answers those requests with what the book holds, for where there is no chain to ask.
    pub fn assume_rereads_unchanged(&mut self, now: Timestamp) {
        let mut requests = self.take_rereads();
        while let Some(request) = requests.pop() {
            for engine in self.engines.values_mut() {
                if let Some(state) = engine.card(request.mint) {
                    let answer = unchanged(state, &request, now);
                    engine.step(now, answer, &mut self.output);
                }
            }
            // One re-read covers only so many bids.
            let further = self
                .take_rereads()
                .into_iter()
                .filter(|further| further.bidders != request.bidders);
            requests.extend(further);
        }
    }

    /// Draws the bands of the `trade_match` rules, which alerts on the closest cards.
    pub fn draw_bands(&mut self, now: Timestamp) {
        let book: Vec<_> = self
            .engines
            .values()
            .flat_map(|engine| situations(engine, now))
            .collect();
        let bands = draw_bands(&self.rules, &book, &self.catalogue);
        for event in band_changes(&self.bands, &bands) {
            for engine in self.engines.values_mut() {
                engine.step(now, event.clone(), &mut self.output);
            }
        }
        self.bands = bands;
        self.bands_drawn_at = Some(now);
        self.are_bands_outdated = false;
    }

    /// Draws them again if an earlier step may have changed them, and the time has come.
    pub fn keep_bands_current(&mut self, now: Timestamp) {
        let is_due = self
            .bands_drawn_at
            .is_none_or(|at| time::between(at, now) >= REDRAW_EVERY);
        if self.rules.has(AlertKind::TradeMatch) && self.are_bands_outdated && is_due {
            self.draw_bands(now);
        }
    }

    pub fn take_alerts(&mut self) -> Vec<Alert> {
        std::mem::take(&mut self.output.alerts)
    }

    /// The cards whose state may have changed since the last call, with repeats.
    pub fn take_touched(&mut self, now: Timestamp) -> Vec<Address> {
        let touched = std::mem::take(&mut self.output.touched);
        if !self.are_bands_outdated && self.rules.has(AlertKind::TradeMatch) {
            self.are_bands_outdated = touched.iter().any(|mint| self.may_move_a_band(*mint, now));
        }
        touched
    }

    fn may_move_a_band(&self, mint: Address, now: Timestamp) -> bool {
        let names_it = |band: &Band| band.target.mint == Some(mint) || band.closest.contains(&mint);
        if self.bands.iter().any(names_it) {
            return true;
        }
        let Some(card) = self.situation(mint, now) else {
            return false;
        };
        // A card that only ties with a band's last may still take its place.
        let may_enter = |band: &Band| {
            let Some(rule) = self.rules.get(&band.target.rule) else {
                return false;
            };
            let wallets = &card.context.wallets;
            let closeness = rule.closeness(&band.target, band.value, mint, card.state, wallets);
            closeness.is_some_and(|closeness| band.cutoff.is_none_or(|last| closeness <= last))
        };
        card.state.is_held() || self.bands.iter().any(may_enter)
    }

    pub fn engine(&self, partition: u32) -> Option<&Engine> {
        self.engines.get(&partition)
    }

    pub fn situation(&self, mint: Address, now: Timestamp) -> Option<Situation<'_>> {
        self.engines.values().find_map(|engine| {
            let state = engine.card(mint)?;
            Some(Situation {
                mint,
                state,
                context: engine.context(),
                now,
            })
        })
    }

    pub fn cards(&self) -> impl Iterator<Item = (Address, &CardState)> {
        self.engines.values().flat_map(Engine::cards)
    }

    pub(crate) fn forget_quietest(&mut self, partition: u32, count: usize) {
        if let Some(engine) = self.engines.get_mut(&partition) {
            engine.forget_quietest(count);
        }
    }
}

fn situations(engine: &Engine, now: Timestamp) -> impl Iterator<Item = Situation<'_>> {
    let context = engine.context();
    engine.cards().map(move |(mint, state)| Situation {
        mint,
        state,
        context,
        now,
    })
}

/// The answer that the chain would give if nothing had changed. An owner who was never proven
/// stays unproven.
fn unchanged(state: &CardState, request: &Reread, now: Timestamp) -> Observation {
    let mut changes = Vec::new();
    if request.seller.is_some()
        && let Some(listing) = state.best_ask()
        && listing.proven_at.is_some()
        && let Some(price) = listing.price
    {
        changes.push(Change::Ask(Ask {
            venue: listing.venue,
            seller: listing.seller,
            price,
            priced_at: Some(listing.changed_at),
            ..Ask::default()
        }));
    }
    for bid in request
        .bidders
        .iter()
        .filter_map(|bidder| state.bids.get(*bidder))
    {
        changes.push(Change::Bid(bid.offer.clone()));
    }
    let answer = Observation::new(request.mint, Source::Chain, now, Change::Reread(changes));
    Observation {
        slot: request.min_slot,
        ..answer
    }
}
