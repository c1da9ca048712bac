//! What an engine does when its rules change.

use market::{Change, Source};

use crate::driver::{Driver, ask, seen, usdc};

const DEAL: &str = "[[rule]]\nid = 'deal'\nmax_price_to_insured_pct = 80\n";

fn with_cheap_rule(max_price: u32) -> String {
    format!("{DEAL}[[rule]]\nid = 'cheap'\nmax_price_usdc = {max_price}")
}

#[test]
fn an_older_version_of_the_rules_is_ignored() {
    let mut driver = Driver::new(DEAL);
    driver.adopt(0, 2, DEAL);
    driver.see(10, ask("90"));
    assert!(driver.adopt(20, 1, &with_cheap_rule(95)).is_empty());
    assert!(driver.engine.rules().get("cheap").is_none());
    assert_eq!(driver.adopt(30, 3, &with_cheap_rule(95)).len(), 1);
}

#[test]
fn changing_one_rule_leaves_the_matches_of_another_live() {
    let mut driver = Driver::new(DEAL);
    driver.adopt(0, 1, &with_cheap_rule(10));
    assert!(driver.see(10, ask("90")).is_empty());

    let changed = driver.adopt(20, 2, &with_cheap_rule(95));
    assert_eq!(changed.len(), 1);
    assert_eq!(changed[0].data.rule, "cheap");
    assert!(changed[0].data.standing);

    let mut revalued = seen(Source::CollectorCrypt, 30, Change::Facts);
    revalued.card.as_mut().unwrap().insured_usdc = Some(usdc("200"));
    let unchanged = driver.observe(revalued);
    assert_eq!(unchanged.len(), 1);
    assert_eq!(unchanged[0].data.rule, "deal");
    assert!(!unchanged[0].data.standing);
}
