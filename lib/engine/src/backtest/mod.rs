//! A backtest: the engine on the time of its events, and what became of each alert.

mod paper;
mod start;

use std::{collections::HashMap, sync::Arc};

use market::{Address, Alert, Card, CardState, Context, Event, Fee, time, time::Timestamp};
use paper::PaperBuyer;
pub use paper::{BacktestOptions, RuleStats};

use crate::{DELIST_HOLD, Engine, Input, OfflineRun, RuleSet};

/// More than Collector Crypt has ever held. Past it, the quietest cards are forgotten, so that
/// memory stays bounded.
pub const MAX_CARDS: usize = 250_000;

pub struct Backtest {
    options: BacktestOptions,
    /// The rules on trial. Without them, the history's own rule sets are followed.
    draft: Option<Arc<RuleSet>>,
    run: OfflineRun,
    buyer: PaperBuyer,
    latest: Timestamp,
    /// How many events have counted.
    pub events: usize,
    /// How many cards were forgotten.
    pub forgotten: usize,
}

impl Backtest {
    pub fn new(draft: Option<Arc<RuleSet>>, options: BacktestOptions) -> Self {
        let rules = draft.clone().unwrap_or_default();
        Self {
            options,
            draft,
            buyer: PaperBuyer::new(&rules, options),
            run: OfflineRun::new(rules),
            latest: Timestamp::MIN,
            events: 0,
            forgotten: 0,
        }
    }

    pub fn draft(&self) -> Option<&Arc<RuleSet>> {
        self.draft.as_ref()
    }

    /// Gives it the facts of the cards that the draft's `trade_match` rules name.
    pub fn know_targets(&mut self, cards: HashMap<Address, Card>) {
        self.run.know_targets(cards);
    }

    /// Starts a partition whose older events have been pruned, from what the store holds now.
    /// `first_event_at` is where the remaining history begins.
    pub fn start_after_pruning(
        &mut self,
        partition: u32,
        rules: Arc<RuleSet>,
        context: Context,
        book: Vec<(Address, CardState)>,
        first_event_at: Timestamp,
    ) {
        let context = start::context_before(context, self.draft.is_some());
        let book = start::book_before(book, first_event_at);
        self.run
            .start_partition(partition, Engine::restore(rules, context, book));
    }

    /// Runs one event, and returns the alerts that count.
    pub fn step(&mut self, partition: u32, now: Timestamp, input: impl Into<Input>) -> Vec<Alert> {
        if now > self.options.to {
            return Vec::new();
        }
        if now >= self.options.from {
            self.events += 1;
        }
        self.latest = self.latest.max(now);
        self.buyer.reach_deals(now);

        let input = input.into();
        if self.draft.is_none() {
            self.run.step(partition, now, input);
            // The history holds the answers.
            self.run.take_rereads();
        } else if !is_about_other_rules(&input) {
            self.run.keep_bands_current(now);
            self.run.step(partition, now, input);
            self.run.assume_rereads_unchanged(now);
        }

        for mint in self.run.take_touched(now) {
            self.buyer
                .end_gone_deals(mint, self.run.situation(mint, now), now);
        }
        self.limit_memory(partition);
        self.count_alerts(partition, now)
    }

    /// Returns the alerts that were still waiting for time to pass when the events ended, such as
    /// that of a delisting.
    pub fn end_events(&mut self) -> Vec<Alert> {
        let now = time::after(self.latest, DELIST_HOLD);
        if now > self.options.to {
            return Vec::new();
        }
        self.run.tick(now);
        if self.draft.is_some() {
            self.run.keep_bands_current(now);
        }
        self.count_alerts(0, now)
    }

    /// The rules with most alerts first. A deal that is still up at the end counts as caught.
    pub fn finish(self) -> Vec<RuleStats> {
        self.buyer.finish()
    }

    fn limit_memory(&mut self, partition: u32) {
        let cards = self
            .run
            .engine(partition)
            .map_or(0, |engine| engine.cards().len());
        if cards > MAX_CARDS {
            self.run.forget_quietest(partition, MAX_CARDS / 4);
            self.forgotten += MAX_CARDS / 4;
            self.buyer
                .keep_cards(|mint| self.run.situation(mint, self.latest).is_some());
        }
    }

    fn count_alerts(&mut self, partition: u32, now: Timestamp) -> Vec<Alert> {
        let alerts = self.run.take_alerts();
        if alerts.is_empty() || now < self.options.from {
            return Vec::new();
        }
        let fee = self
            .run
            .engine(partition)
            .and_then(|engine| engine.context().fee);
        for alert in &alerts {
            self.buyer.hear(alert, fee.unwrap_or(Fee::USUAL));
        }
        alerts
    }
}

/// A draft replaces the history's rules, and has its own bands.
fn is_about_other_rules(input: &Input) -> bool {
    matches!(
        input,
        Input::Rules { .. } | Input::Event(Event::Rules { .. } | Event::Band(_))
    )
}
