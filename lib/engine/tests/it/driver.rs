//! An engine with a clock that tests wind by hand.

use std::sync::Arc;

use engine::{Engine, Input, Output, RuleSet, file::Document};
use market::{
    Address, Alert, Ask, Card, Change, Observation, RemovalReason, Removed, Source, Usdc,
    time::Timestamp,
};

pub const MINT: Address = Address([1; 32]);
pub const SELLER: Address = Address([2; 32]);

pub fn rules(toml: &str) -> Arc<RuleSet> {
    RuleSet::from_document(&Document::new("rules.toml", toml)).unwrap()
}

/// Why a rule file is refused.
pub fn refusal(toml: &str) -> String {
    let read = RuleSet::from_document(&Document::new("rules.toml", toml));
    read.err().unwrap().to_string()
}

pub fn rules_input(version: i64, rules: Arc<RuleSet>) -> Input {
    let id = rules.stored().id;
    Input::Rules { id, version, rules }
}

pub fn usdc(amount: &str) -> Usdc {
    amount.parse().unwrap()
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// A report on a card that is insured at $100.
pub fn seen(source: Source, second: i64, change: Change) -> Observation {
    let card = Card {
        insured_usdc: Some(usdc("100")),
        checked_at: Some(at(second)),
        ..Card::default()
    };
    Observation {
        mint: MINT,
        source,
        observed_at: at(second),
        slot: 0,
        card: Some(card),
        change,
    }
}

pub fn ask(price: &str) -> Change {
    Change::Ask(Ask {
        seller: Some(SELLER),
        price: usdc(price),
        ..Ask::default()
    })
}

pub fn removed(reason: RemovalReason) -> Change {
    Change::Removed(Removed {
        seller: Some(SELLER),
        reason,
        ..Removed::default()
    })
}

pub struct Driver {
    pub engine: Engine,
    pub output: Output,
    now: Timestamp,
}

impl Driver {
    pub fn new(toml: &str) -> Self {
        Self {
            engine: Engine::new(rules(toml)),
            output: Output::default(),
            now: at(0),
        }
    }

    /// Returns the alerts of this step.
    pub fn step(&mut self, now: Timestamp, input: impl Into<Input>) -> Vec<Alert> {
        self.now = self.now.max(now);
        self.engine.step(self.now, input, &mut self.output);
        std::mem::take(&mut self.output.alerts)
    }

    pub fn observe(&mut self, seen: Observation) -> Vec<Alert> {
        self.step(seen.observed_at, seen)
    }

    /// Something that GrailSwap saw.
    pub fn see(&mut self, second: i64, change: Change) -> Vec<Alert> {
        self.observe(seen(Source::GrailSwap, second, change))
    }

    pub fn adopt(&mut self, second: i64, version: i64, toml: &str) -> Vec<Alert> {
        self.step(at(second), rules_input(version, rules(toml)))
    }

    pub fn tick(&mut self, second: i64) -> Vec<Alert> {
        self.step(at(second), market::Event::Tick)
    }

    pub fn best_ask(&self) -> Option<Usdc> {
        self.engine.card(MINT)?.best_ask()?.price
    }
}
