//! The guards and the engine agree: what the engine alerts on, the rule guard lets pass.

use engine::{Engine, Output, Rule, RuleSet, file::Document};
use market::{Action, Address, Alert, Ask, Change, Event, Fee, Observation, Source, Usdc};
use proptest::{prelude::*, test_runner::RngSeed};

use super::{rule_still_matches, tests::usual};
use crate::{
    facts::Facts,
    opening,
    settings::Settings,
    testing::{BIDDER, SELLER, USER, card, later, offer},
};

const RULES: [&str; 4] = [
    "id = 'buy'\nmax_price_to_insured_pct = 70\naction = 'buy'",
    "id = 'cross'\non = 'arbitrage'\nmin_profit_usdc = 10\naction = 'buy'",
    "id = 'flip'\non = 'arbitrage'\naction = 'flip'",
    "id = 'sell'\non = 'bid'\nheld = true\nmin_net_usdc = 60\naction = 'accept_bid'",
];

/// Few, so that the same wallet often owns a card and bids on it.
fn wallet() -> impl Strategy<Value = Address> {
    prop::sample::select(vec![SELLER, BIDDER, USER, Address([5; 32])])
}

fn price() -> impl Strategy<Value = Usdc> {
    (20..140_u64).prop_map(|dollars| Usdc::from_micro(dollars * 1_000_000))
}

fn ask() -> impl Strategy<Value = Change> {
    (wallet(), price()).prop_map(|(seller, price)| {
        Change::Ask(Ask {
            seller: Some(seller),
            price,
            ..Ask::default()
        })
    })
}

fn bid() -> impl Strategy<Value = Change> {
    (wallet(), price()).prop_map(|(bidder, price)| Change::Bid(offer(bidder, price)))
}

fn change() -> impl Strategy<Value = Change> {
    // Crossings alert only on a read of both sides.
    let both_sides = (ask(), bid()).prop_map(|(ask, bid)| Change::Reread(vec![ask, bid]));
    prop_oneof![
        2 => ask(),
        3 => bid(),
        4 => both_sides,
        1 => wallet().prop_map(|bidder| Change::BidClosed { bidder }),
        1 => Just(Change::Held { wallet: Some(USER) }),
    ]
}

fn trading_engine() -> Engine {
    let file = RULES.map(|rule| format!("[[rule]]\n{rule}\n")).concat();
    let rules = RuleSet::from_document(&Document::new("rules.toml", file.as_str())).unwrap();
    let mut engine = Engine::new(rules);
    let mut output = Output::default();
    engine.step(later(0), Event::Wallets(vec![USER]), &mut output);
    engine.step(later(0), Event::Fee(Fee::USUAL), &mut output);
    engine
}

/// Opens the alert's trade, judges it on the engine's own state, and returns the rule's action.
fn check(engine: &Engine, alert: &Alert) -> Action {
    let mut rules = RULES.into_iter().map(|text| Rule::from_text(text).unwrap());
    let rule = rules.find(|rule| rule.id == alert.data.rule).unwrap();
    let action = rule.action.unwrap();
    let trade = opening::from_alert(alert, action, &Settings::default(), alert.created_at).unwrap();
    let facts = Facts {
        rule: Some(rule),
        state: engine.card(trade.intent.mint).unwrap().clone(),
        context: engine.context().clone(),
        now: alert.created_at,
        ..usual()
    };
    assert_eq!(rule_still_matches(&trade, &facts), None, "{trade:?}");
    if let Some(sale) = trade.sale() {
        assert_ne!(sale.party, Some(USER));
        assert_ne!(sale.party, facts.state.owner());
    }
    action
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 24,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_trade_from_an_alert_passes_its_rule_and_sells_to_a_stranger(
        changes in prop::collection::vec((0..30_u8, change()), 400),
    ) {
        let mut engine = trading_engine();
        let mut actions = Vec::new();
        for (slot, (mint, change)) in (1..).zip(changes) {
            let mint = Address([mint; 32]);
            let mut seen = Observation::new(mint, Source::Chain, later(slot), change);
            seen.slot = slot;
            seen.card = Some(card());
            let mut output = Output::default();
            engine.step(later(slot), seen, &mut output);
            for alert in &output.alerts {
                actions.push(check(&engine, alert));
            }
        }
        for action in [Action::Buy, Action::Flip, Action::AcceptBid] {
            prop_assert!(actions.contains(&action), "no alert led to {:?}", action);
        }
    }
}
