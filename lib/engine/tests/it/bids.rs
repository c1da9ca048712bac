//! Which bids count, for `bid` and `arbitrage` rules.

use engine::{Backtest, BacktestOptions};
use market::Alert;

use crate::{
    driver::{SELLER, ask, at, rules, usdc},
    live::{BIDDER, Live, OTHER_BIDDER, USER, bid, chain_report, escrow, sale},
};

const BID: &str = "[[rule]]\nid = 'bid'\non = 'bid'\n";
const FLIP: &str = "[[rule]]\nid = 'flip'\non = 'arbitrage'\n";

fn rule_ids(alerts: &[Alert]) -> Vec<&str> {
    let mut ids: Vec<_> = alerts.iter().map(|alert| &*alert.data.rule).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn the_users_and_the_sellers_bids_neither_count_nor_hide_the_next() {
    for wallet in [USER, SELLER] {
        let mut live = Live::new(&format!("{BID}{FLIP}"));
        live.see(1, ask("50"));
        assert!(live.see_bid(2, wallet, "90").is_empty());
        assert!(!live.matches("bid"));
        assert!(!live.matches("flip"));

        let alerts = live.see_bid(3, BIDDER, "80");
        assert_eq!(rule_ids(&alerts), ["bid", "flip"]);
        for alert in alerts {
            assert_eq!(alert.data.bid.unwrap().bidder, BIDDER);
        }
    }
}

#[test]
fn a_bid_stops_counting_once_its_bidder_buys_the_card() {
    let mut live = Live::new(BID);
    live.see(1, ask("70"));
    assert_eq!(live.see_bid(2, BIDDER, "60").len(), 1);
    live.see(3, sale(SELLER, BIDDER));
    assert!(!live.matches("bid"));
    assert!(live.see_bid(4, BIDDER, "90").is_empty());
    assert_eq!(live.see_bid(5, OTHER_BIDDER, "50").len(), 1);
}

#[test]
fn a_bid_by_the_owner_in_the_catalogue_does_not_count() {
    let mut live = Live::new(BID);
    let mut report = chain_report(1, bid(1, BIDDER, "90", "90"));
    report.card.as_mut().unwrap().owner = Some(BIDDER);
    assert!(live.publish(1, report).is_empty());
    assert!(!live.matches("bid"));
    assert_eq!(live.see_bid(2, OTHER_BIDDER, "50").len(), 1);
}

#[test]
fn a_lower_bid_matches_when_the_top_one_does_not() {
    let mut live = Live::new(&format!("{BID}max_net_usdc = 60"));
    assert!(live.see_bid(1, BIDDER, "90").is_empty());
    assert!(!live.matches("bid"));
    let alerts = live.see_bid(2, OTHER_BIDDER, "50");
    assert_eq!(alerts[0].data.bid.as_ref().unwrap().bid_usdc, usdc("50"));
    assert!(live.matches("bid"));
}

#[test]
fn an_escrow_funds_and_unfunds_a_bid() {
    let mut live = Live::new(BID);
    assert!(live.see(1, bid(1, BIDDER, "80", "0")).is_empty());
    assert!(live.publish(2, escrow(2, OTHER_BIDDER, "80")).is_empty());
    assert_eq!(live.publish(3, escrow(3, BIDDER, "80")).len(), 1);
    assert!(live.publish(4, escrow(4, BIDDER, "79.99")).is_empty());
    assert!(!live.matches("bid"));
}

#[test]
fn an_escrow_that_overtakes_a_bids_report_decides_its_funding() {
    let alerts_after = |reported: &str, later: &str| {
        let mut live = Live::new(BID);
        live.publish(5, escrow(5, BIDDER, later));
        live.publish(6, chain_report(1, bid(1, BIDDER, "80", reported)))
    };
    assert_eq!(alerts_after("0", "80").len(), 1);
    assert!(alerts_after("80", "0").is_empty());
}

#[test]
fn a_backtest_finds_a_flip_on_a_bid_from_before_its_history() {
    let mut live = Live::new(FLIP);
    live.see_bid(1, BIDDER, "90");
    let listing = chain_report(1_000, ask("50"));
    let expected = live.publish(1_000, listing.clone());

    let mut backtest = Backtest::new(Some(rules(FLIP)), BacktestOptions::default());
    let context = live.engine.context().clone();
    let cards = live.engine.cards();
    let book = cards.map(|(mint, state)| (mint, state.clone())).collect();
    backtest.start_after_pruning(0, rules(FLIP), context, book, at(1_000));
    let found = backtest.step(0, at(1_000), listing);

    assert_eq!(rule_ids(&found), ["flip"]);
    assert_eq!(found[0].id, expected[0].id);
    assert_eq!(found[0].data.profit_usdc, Some(usdc("38.20")));
}
