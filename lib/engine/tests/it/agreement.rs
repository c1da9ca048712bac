//! The live engine, verdicts, a scan and a backtest agree, whatever the rules and the events.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use engine::{Backtest, BacktestOptions, OfflineRun, RuleSet, Situation};
use market::{Address, Alert, Ask, Change, Event, RemovalReason, Removed};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};

use crate::{
    driver::{SELLER, at, rules, rules_input, usdc},
    live::{BIDDER, Live, OTHER_BIDDER, USER, bid, chain_report, escrow, opening_events, sale},
};

const RULES: &[&str] = &[
    "max_price_usdc = 70",
    "max_price_to_insured_pct = 80",
    "min_drop_pct = 10",
    "when = 'bids.count >= 1.0'",
    "when = 'bids.best > ask.price'",
    "on = 'bid'",
    "on = 'bid'\nheld = true",
    "on = 'bid'\nmax_net_usdc = 70",
    "on = 'bid'\nmin_bid_to_insured_pct = 85",
    "on = 'bid'\nwhen = 'bids.count >= 2.0'",
    "on = 'arbitrage'",
    "on = 'arbitrage'\nmin_profit_usdc = 20",
    "on = 'arbitrage'\nmax_price_usdc = 50",
    "on = 'trade_match'\nvalue_usdc = 100\nclosest = 1",
    "on = 'trade_match'\nvalue_usdc = 110\nclosest = 2\nmax_price_usdc = 70",
];
/// One for each card. No two are equally far from a rule's `value_usdc`.
const INSURED_VALUES: [&str; 3] = ["100", "107", "118"];
const PRICES: &[&str] = &["50", "70", "72", "90", "110"];
const BALANCES: &[&str] = &["0", "70", "500", "500"];
/// Any of them may sell or bid, so some bids are the user's and some the owner's.
const WALLETS: &[Address] = &[SELLER, USER, BIDDER, OTHER_BIDDER];
/// Long enough for listings and bids to age, and so to need a re-read.
const SECONDS_APART: i64 = 7;

#[derive(Clone, Copy, Debug)]
enum Act {
    Ask {
        price: &'static str,
    },
    Delist,
    Sell {
        buyer: Address,
    },
    Bid {
        price: &'static str,
        balance: &'static str,
    },
    CloseBid,
    SetEscrow {
        balance: &'static str,
    },
}

/// What one wallet does on the chain.
#[derive(Clone, Copy, Debug)]
struct ChainEvent {
    card: usize,
    wallet: Address,
    act: Act,
}

impl ChainEvent {
    fn at(self, second: i64) -> Event {
        let wallet = self.wallet;
        let change = match self.act {
            Act::Ask { price } => Change::Ask(Ask {
                seller: Some(wallet),
                price: usdc(price),
                ..Ask::default()
            }),
            Act::Delist => Change::Removed(Removed {
                seller: Some(wallet),
                reason: RemovalReason::Delisted,
                ..Removed::default()
            }),
            Act::Sell { buyer } => sale(wallet, buyer),
            Act::Bid { price, balance } => bid(second, wallet, price, balance),
            Act::CloseBid => Change::BidClosed { bidder: wallet },
            Act::SetEscrow { balance } => return escrow(second, wallet, balance),
        };
        let mut report = chain_report(second, change);
        report.mint = Address([10 + self.card as u8; 32]);
        report.card.as_mut().unwrap().insured_usdc = Some(usdc(INSURED_VALUES[self.card]));
        report.into()
    }
}

fn chain_event() -> impl Strategy<Value = ChainEvent> {
    let bid_terms = (select(PRICES), select(BALANCES));
    let act = prop_oneof![
        5 => select(PRICES).prop_map(|price| Act::Ask { price }),
        2 => Just(Act::Delist),
        1 => select(WALLETS).prop_map(|buyer| Act::Sell { buyer }),
        5 => bid_terms.prop_map(|(price, balance)| Act::Bid { price, balance }),
        1 => Just(Act::CloseBid),
        1 => select(BALANCES).prop_map(|balance| Act::SetEscrow { balance }),
    ];
    (0..INSURED_VALUES.len(), select(WALLETS), act).prop_map(|(card, wallet, act)| ChainEvent {
        card,
        wallet,
        act,
    })
}

fn rule_file(bodies: &[&str]) -> String {
    let mut toml = String::new();
    for (id, body) in bodies.iter().enumerate() {
        toml += &format!("[[rule]]\nid = 'r{id}'\n{body}\n");
    }
    toml
}

/// Rules' ids, each with a card.
type Pairs = BTreeSet<(String, Address)>;

fn alerted_pairs(alerts: &[Alert]) -> Pairs {
    let pair = |alert: &Alert| (alert.data.rule.to_string(), alert.data.mint.unwrap());
    alerts.iter().map(pair).collect()
}

fn judged_pairs(set: &RuleSet, book: &[Situation<'_>]) -> Pairs {
    let mut pairs = Pairs::new();
    for card in book {
        for rule in set.rules() {
            if card.judge(rule).matches {
                pairs.insert((rule.id.to_string(), card.mint));
            }
        }
    }
    pairs
}

fn indexed_pairs(set: &RuleSet, book: &[Situation<'_>]) -> Pairs {
    let mut pairs = Pairs::new();
    for card in book {
        for rule in card.matching_rules(set) {
            pairs.insert((rule.id.to_string(), card.mint));
        }
    }
    pairs
}

fn sorted_ids(alerts: &[Alert]) -> Vec<&str> {
    let mut ids: Vec<_> = alerts.iter().map(|alert| alert.id.as_str()).collect();
    ids.sort_unstable();
    ids
}

/// The opening events, then the others with the second of each.
fn with_opening(events: &[(i64, Event)]) -> Vec<(i64, Event)> {
    let opening = opening_events().into_iter().map(|event| (0, event));
    opening.chain(events.iter().cloned()).collect()
}

fn assert_scan_finds(expected: &Pairs, set: &Arc<RuleSet>, events: &[(i64, Event)]) {
    let mut scan = OfflineRun::new(Arc::default());
    let mut now = at(0);
    for (second, event) in with_opening(events) {
        now = at(second);
        scan.step(0, now, event);
    }
    scan.adopt_rules(now, set.clone());
    scan.assume_rereads_unchanged(now);
    scan.draw_bands(now);
    assert_eq!(&alerted_pairs(&scan.take_alerts()), expected, "the scan");

    let book: Vec<_> = scan
        .cards()
        .map(|(mint, _)| scan.situation(mint, now).unwrap())
        .collect();
    assert_eq!(&judged_pairs(set, &book), expected, "judge");
    assert_eq!(&indexed_pairs(set, &book), expected, "matching_rules");
}

/// A draft gets no answers and no bands from the history.
fn backtest_draft(set: &Arc<RuleSet>, events: &[(i64, Event)]) -> Vec<Alert> {
    let mut backtest = Backtest::new(Some(set.clone()), BacktestOptions::default());
    let mut alerts = Vec::new();
    for (second, event) in with_opening(events) {
        alerts.extend(backtest.step(0, at(second), event));
    }
    alerts.extend(backtest.end_events());
    alerts
}

fn backtest_history(set: &Arc<RuleSet>, live: &Live) -> Vec<Alert> {
    let mut backtest = Backtest::new(None, BacktestOptions::default());
    let mut alerts = backtest.step(0, at(0), rules_input(1, set.clone()));
    for (now, event) in &live.history {
        alerts.extend(backtest.step(0, *now, event.clone()));
    }
    alerts.extend(backtest.end_events());
    alerts
}

/// Returns the live alerts. [`Live`] itself asserts that each has a verdict that matches.
fn assert_agreement(toml: &str, events: &[(i64, Event)]) -> Vec<Alert> {
    let set = rules(toml);
    let mut live = Live::new(toml);
    let mut alerts = Vec::new();
    for (second, event) in events {
        alerts.extend(live.publish(*second, event.clone()));
        let matching = judged_pairs(&set, &live.book());
        let missed = &matching - &alerted_pairs(&alerts);
        assert!(missed.is_empty(), "no alert for {missed:?} at {second}");
    }

    assert_scan_finds(&judged_pairs(&set, &live.book()), &set, events);
    let live_ids = sorted_ids(&alerts);
    assert_eq!(sorted_ids(&backtest_draft(&set, events)), live_ids);
    assert_eq!(sorted_ids(&backtest_history(&set, &live)), live_ids);
    alerts
}

#[test]
fn alerts_verdicts_scans_and_backtests_agree() {
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 64,
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let cases = (
        prop::collection::vec(select(RULES), 1..8),
        prop::collection::vec(chain_event(), 1..40),
    );
    let kinds_alerted = RefCell::new(BTreeSet::new());

    let outcome = runner.run(&cases, |(bodies, chain_events)| {
        let mut events = Vec::new();
        for (number, event) in (1..).zip(chain_events) {
            let second = number * SECONDS_APART;
            events.push((second, event.at(second)));
        }
        for alert in assert_agreement(&rule_file(&bodies), &events) {
            kinds_alerted.borrow_mut().insert(alert.kind.name());
        }
        Ok(())
    });

    outcome.unwrap();
    // Silence on all sides would agree too.
    let kinds = ["arbitrage", "bid", "listing", "trade_match"];
    assert_eq!(kinds_alerted.into_inner(), BTreeSet::from(kinds));
}
