//! One ask from all three sources, and the chain's rank over the other two.

use market::{Change, Event, Observation, RemovalReason, Source};

use crate::driver::{Driver, ask, at, removed, seen, usdc};

const DEAL: &str = "[[rule]]\nid = 'deal'\nmax_price_to_insured_pct = 80";

fn on_chain(second: i64, slot: u64, change: Change) -> Observation {
    Observation {
        slot,
        ..seen(Source::Chain, second, change)
    }
}

fn driver(healthy: bool) -> Driver {
    let mut driver = Driver::new(DEAL);
    driver.step(
        at(0),
        Event::Chain {
            healthy,
            connected: healthy,
        },
    );
    driver
}

#[test]
fn every_order_of_the_three_sources_gives_the_same_one_alert() {
    let sightings = [
        on_chain(1, 10, ask("70")),
        seen(Source::GrailSwap, 3, ask("70")),
        seen(Source::CollectorCrypt, 30, ask("70")),
    ];
    let mut ids = Vec::new();
    for healthy in [true, false] {
        for order in [
            [0, 1, 2],
            [0, 2, 1],
            [1, 0, 2],
            [1, 2, 0],
            [2, 0, 1],
            [2, 1, 0],
        ] {
            let mut driver = driver(healthy);
            let alerts: Vec<_> = order
                .iter()
                .chain(&order)
                .flat_map(|index| driver.observe(sightings[*index].clone()))
                .collect();
            assert_eq!(alerts.len(), 1, "{order:?}");
            ids.push(alerts[0].id.clone());
        }
    }
    assert!(ids.iter().all(|id| *id == ids[0]));
}

#[test]
fn only_a_later_slot_changes_what_a_healthy_chain_shows() {
    let mut driver = driver(true);
    driver.observe(on_chain(1, 10, ask("95")));
    assert!(
        driver.see(200, ask("10")).is_empty()
            && driver.observe(on_chain(201, 9, ask("20"))).is_empty()
    );
    driver.see(202, removed(RemovalReason::Sold));
    assert_eq!(driver.best_ask(), Some(usdc("95")));
    driver.observe(on_chain(203, 12, removed(RemovalReason::Delisted)));
    driver.observe(on_chain(204, 11, ask("95")));
    assert_eq!(driver.best_ask(), None);
}

#[test]
fn with_the_chain_down_the_next_source_takes_over() {
    let mut driver = driver(false);
    driver.observe(on_chain(1, 10, ask("95")));
    assert_eq!(driver.see(200, ask("70")).len(), 1);
}
