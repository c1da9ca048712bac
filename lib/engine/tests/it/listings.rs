//! One ask is one listing and one alert, however it is reported.

use engine::Engine;
use market::{
    Address, Ask, Change,
    RemovalReason::{Delisted, Sold, Unknown},
    Source,
};

use crate::driver::{Driver, MINT, ask, at, removed, rules, seen, usdc};

const DEAL: &str = "[[rule]]\nid = 'deal'\nmax_price_to_insured_pct = 80\n";
const GONE: &str = "[[rule]]\nid = 'gone'\non = 'removal'\nmax_price_usdc = 80\n";

#[test]
fn only_a_real_further_drop_alerts_again() {
    let mut driver = Driver::new(DEAL);
    let prices = ["80", "80", "79", "76.01", "76", "90", "76", "72.20"];
    let alerted: Vec<_> = (0..)
        .zip(prices)
        .filter(|(at, price)| driver.see(*at, ask(price)).len() == 1)
        .collect();
    assert_eq!(alerted, [(0, "80"), (4, "76"), (7, "72.20")]);
}

#[test]
fn a_quick_relist_is_a_reprice_and_a_late_one_is_new() {
    let mut driver = Driver::new(&format!("{DEAL}{GONE}"));
    let first = driver.see(0, ask("70"));
    assert!(driver.see(10, removed(Delisted)).is_empty());
    assert!(driver.see(11, ask("70")).is_empty() && driver.tick(100).is_empty());

    driver.see(200, removed(Delisted));
    let gone = driver.tick(205);
    assert_eq!(
        (gone[0].data.price_usdc, gone[0].data.previous_price_usdc),
        (None, Some(usdc("70")))
    );
    let relisted = driver.see(300, ask("70"));
    assert!(relisted.len() == 1 && relisted[0].id != first[0].id);
}

#[test]
fn a_sale_alerts_at_once_and_once() {
    let mut driver = Driver::new(GONE);
    driver.see(0, ask("70"));
    assert_eq!(driver.see(1, removed(Sold))[0].data.reason, Some(Sold));
    assert!(driver.see(1, removed(Sold)).is_empty() && driver.see(2, removed(Unknown)).is_empty());
    assert!(driver.tick(1_000).is_empty());
}

#[test]
fn a_sale_after_a_quick_relist_has_an_id_of_its_own() {
    let mut driver = Driver::new(GONE);
    driver.see(0, ask("70"));
    driver.see(10, removed(Delisted));
    let delisted = driver.tick(15);
    driver.see(20, ask("70"));
    let sold = driver.see(30, removed(Sold));
    assert_eq!(delisted[0].data.reason, Some(Delisted));
    assert_eq!(sold[0].data.reason, Some(Sold));
    assert_ne!(sold[0].id, delisted[0].id);
}

#[test]
fn an_old_observation_revives_nothing() {
    let mut driver = Driver::new(DEAL);
    driver.see(10, removed(Sold));
    assert!(driver.see(5, ask("70")).is_empty());
    // CC's cache still shows the listing after the sale.
    let cached = Change::Ask(Ask {
        price: usdc("70"),
        priced_at: Some(at(5)),
        ..Ask::default()
    });
    assert!(
        driver
            .observe(seen(Source::CollectorCrypt, 30, cached))
            .is_empty()
    );
    assert_eq!(driver.best_ask(), None);
}

#[test]
fn prices_that_arrive_out_of_order_leave_the_latest() {
    let mut driver = Driver::new(DEAL);
    driver.see(10, ask("95"));
    assert!(driver.see(5, ask("50")).is_empty());
    assert_eq!(driver.best_ask(), Some(usdc("95")));
}

#[test]
fn a_new_owners_listing_is_a_new_listing() {
    let mut driver = Driver::new(DEAL);
    driver.see(0, ask("70"));
    let resale = Change::Ask(Ask {
        seller: Some(Address([9; 32])),
        price: usdc("75"),
        ..Ask::default()
    });
    assert_eq!(driver.see(10, resale).len(), 1);
    assert_eq!(driver.best_ask(), Some(usdc("75")));
}

#[test]
fn a_new_value_or_rule_reviews_the_listing() {
    let mut driver = Driver::new(DEAL);
    assert!(driver.see(0, ask("90")).is_empty());
    let mut revalued = seen(Source::CollectorCrypt, 10, Change::Facts);
    revalued.card.as_mut().unwrap().insured_usdc = Some(usdc("200"));
    assert_eq!(
        driver.observe(revalued)[0].data.insured_value_checked_at,
        Some(at(10))
    );

    let added = driver.adopt(20, 1, &format!("{DEAL}[[rule]]\nid = 'any'"));
    assert_eq!(
        added
            .iter()
            .map(|alert| (&*alert.data.rule, alert.data.standing))
            .collect::<Vec<_>>(),
        [("any", true)]
    );
}

#[test]
fn a_restored_engine_goes_on_as_the_first_would() {
    let toml = format!("{DEAL}{GONE}");
    let mut first = Driver::new(&toml);
    let mut restored = Driver::new(&toml);
    first.see(0, ask("70"));
    first.see(10, removed(Delisted));
    let stored = serde_json::to_string(first.engine.card(MINT).unwrap()).unwrap();
    let book = vec![(MINT, serde_json::from_str(&stored).unwrap())];
    restored.engine = Engine::restore(rules(&toml), first.engine.context().clone(), book);
    let alerts = restored.tick(20);
    assert!(alerts.len() == 1 && alerts == first.tick(20));
}

#[test]
fn tombstones_leave_the_book_in_the_end() {
    let mut driver = Driver::new(DEAL);
    driver.see(0, removed(Sold));
    driver.tick(34 * 86_400);
    assert!(driver.engine.card(MINT).is_some());
    driver.tick(36 * 86_400);
    assert!(driver.engine.card(MINT).is_none() && driver.engine.next_due().is_none());
}
