//! An engine with the workers that surround it live: one answers its re-reads, and one draws its
//! bands. Every alert is held against the verdict on its card at that moment.

use std::collections::HashMap;

use engine::{Engine, Output, Situation, band_changes, draw_bands};
use market::{
    Address, Alert, Ask, Band, Change, Escrow, Event, Fee, Funding, Observation, Offer, Reread,
    Sale, Source, time::Timestamp,
};

use crate::driver::{MINT, at, rules, rules_input, seen, usdc};

pub const USER: Address = Address([3; 32]);
pub const BIDDER: Address = Address([4; 32]);
pub const OTHER_BIDDER: Address = Address([5; 32]);

/// What a run is told before any card.
pub fn opening_events() -> Vec<Event> {
    let chain = Event::Chain {
        healthy: true,
        connected: true,
    };
    vec![chain, Event::Fee(Fee::USUAL), Event::Wallets(vec![USER])]
}

fn slot_at(second: i64) -> u64 {
    100 + second.unsigned_abs()
}

/// The chain's report on a card that is insured at $100.
pub fn chain_report(second: i64, change: Change) -> Observation {
    Observation {
        slot: slot_at(second),
        ..seen(Source::Chain, second, change)
    }
}

/// A bid from a wallet whose escrow holds `available`.
pub fn bid(second: i64, bidder: Address, price: &str, available: &str) -> Change {
    Change::Bid(Offer {
        account: bidder,
        bidder,
        price: usdc(price),
        expires_at: None,
        placed: second,
        funding: Funding {
            available: usdc(available),
            other_bids: None,
            slot: slot_at(second),
        },
        standing: false,
    })
}

pub fn escrow(second: i64, bidder: Address, available: &str) -> Event {
    Event::Escrow(Box::new(Escrow {
        bidder,
        available: usdc(available),
        committed: usdc("500"),
        slot: slot_at(second),
    }))
}

pub fn sale(seller: Address, buyer: Address) -> Change {
    Change::Sale(Sale {
        seller: Some(seller),
        buyer: Some(buyer),
        price: usdc("70"),
        signature: String::new(),
        by_bid: false,
        position: 0,
    })
}

pub struct Live {
    pub engine: Engine,
    /// What the log would hold after the rules: answers and bands too.
    pub history: Vec<(Timestamp, Event)>,
    output: Output,
    bands: Vec<Band>,
    now: Timestamp,
}

impl Live {
    pub fn new(toml: &str) -> Self {
        let mut live = Self {
            engine: Engine::default(),
            history: Vec::new(),
            output: Output::default(),
            bands: Vec::new(),
            now: at(0),
        };
        let input = rules_input(1, rules(toml));
        live.engine.step(at(0), input, &mut live.output);
        for event in opening_events() {
            live.publish(0, event);
        }
        live
    }

    /// Returns the alerts of this event, and of all that it sets off.
    pub fn publish(&mut self, second: i64, event: impl Into<Event>) -> Vec<Alert> {
        self.now = at(second);
        let mut alerts = self.step(event.into());
        while let Some(request) = self.output.requests.pop() {
            let answer = self.answer(&request);
            alerts.extend(self.step(answer.into()));
        }
        let bands = draw_bands(self.engine.rules(), &self.book(), &HashMap::new());
        for event in band_changes(&self.bands, &bands) {
            alerts.extend(self.step(event));
        }
        self.bands = bands;
        alerts
    }

    pub fn see(&mut self, second: i64, change: Change) -> Vec<Alert> {
        self.publish(second, chain_report(second, change))
    }

    /// Reports a funded bid.
    pub fn see_bid(&mut self, second: i64, bidder: Address, price: &str) -> Vec<Alert> {
        self.see(second, bid(second, bidder, price, price))
    }

    pub fn book(&self) -> Vec<Situation<'_>> {
        let mints = self.engine.cards().map(|(mint, _)| mint);
        mints.map(|mint| self.situation(mint)).collect()
    }

    /// The verdict of one rule on [`MINT`].
    pub fn matches(&self, rule: &str) -> bool {
        let rule = self.engine.rules().get(rule).unwrap();
        self.situation(MINT).judge(rule).matches
    }

    fn situation(&self, mint: Address) -> Situation<'_> {
        Situation {
            mint,
            state: self.engine.card(mint).unwrap(),
            context: self.engine.context(),
            now: self.now,
        }
    }

    fn step(&mut self, event: Event) -> Vec<Alert> {
        self.history.push((self.now, event.clone()));
        self.engine.step(self.now, event, &mut self.output);
        let alerts = std::mem::take(&mut self.output.alerts);
        for alert in &alerts {
            self.assert_verdict_matches(alert);
        }
        alerts
    }

    fn assert_verdict_matches(&self, alert: &Alert) {
        let rule = self.engine.rules().get(&alert.data.rule).unwrap();
        let card = self.situation(alert.data.mint.unwrap());
        let verdict = card.judge(rule);
        assert!(verdict.matches, "{verdict:?} on {alert:?}");
        if let Some(bid) = &alert.data.bid {
            assert_ne!(bid.bidder, USER);
            assert_ne!(Some(bid.bidder), card.state.owner());
            assert!(card.judge_with_bid(rule, bid.bidder).matches, "{alert:?}");
        }
    }

    /// The chain is as it was last reported.
    fn answer(&self, request: &Reread) -> Observation {
        let state = self.engine.card(request.mint).unwrap();
        let mut changes = Vec::new();
        if request.seller.is_some() {
            changes.push(Change::Ask(Ask {
                seller: request.seller,
                price: state.ask_price().unwrap(),
                ..Ask::default()
            }));
        }
        for bidder in &request.bidders {
            let bid = state.bids.get(*bidder).unwrap();
            changes.push(Change::Bid(bid.offer.clone()));
        }
        let change = Change::Reread(changes);
        Observation {
            slot: request.min_slot,
            ..Observation::new(request.mint, Source::Chain, self.now, change)
        }
    }
}
