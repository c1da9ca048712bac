//! Reading titles, searching them in a collector's words, and matching `card` rules.

use std::{
    collections::{BTreeMap, HashSet},
    hint::black_box,
    time::Instant,
};

use anyhow::ensure;
use cards::{Lexicon, Printing, Query, Slab};
use engine::{RuleSet, file::Document};
use market::{Address, Ask, Card, Change, Observation, Source, Usdc, time::Timestamp};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use sandbox::{CardSpec, address};
use serde_json::json;

use crate::{
    market_stock::{CARDS, catalogued},
    matcher::{self, SAMPLE, matches_by_index, matches_by_scan},
    measure,
};

const SEARCHES: usize = 300;
const RULES: usize = 10_000;
const EVENTS: usize = 20_000;

/// Searches that no one printing suggests: broad ones, nicknames, and one that finds nothing.
const GENERAL_SEARCHES: [&str; 12] = [
    "psa 10",
    "psa 9+",
    "pokemon",
    "japanese",
    "1st edition",
    "one piece bgs 9.5",
    "base set",
    "base set zard psa 9",
    "moonbreon",
    "jp 151 pikachu master ball",
    "op05 luffy manga",
    "no such thing",
];
const GRADINGS: [&str; 6] = ["", "psa 10", "psa 9", "psa 9+", "cgc 10", "bgs 9.5"];

pub fn run() -> anyhow::Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut catalogue = Vec::new();
    for number in 0..CARDS {
        let mint = address(&format!("card {number}"));
        catalogue.push(catalogued(mint, CardSpec::random(&mut rng)));
    }

    let slabs = time_reading(&catalogue);
    let printings = distinct_printings(&slabs);
    ensure!(!printings.is_empty(), "no title was read as a printing");

    let mut searches = Vec::from(GENERAL_SEARCHES.map(String::from));
    while searches.len() < SEARCHES {
        searches.push(collectors_words(&mut rng, &printings));
    }
    time_searches(&searches, &slabs);

    let rules = rule_file(&mut rng, &printings);
    time_rules(&rules, &listings(&mut rng, &catalogue))
}

fn time_reading(catalogue: &[(Address, Card)]) -> Vec<Slab> {
    let lexicon = Lexicon::in_use();
    let mut slabs = Vec::with_capacity(catalogue.len());
    let started = Instant::now();
    for (_, card) in catalogue {
        slabs.push(Slab::read(black_box(card), lexicon));
    }
    let elapsed = started.elapsed();

    let sure = slabs
        .iter()
        .filter(|slab| slab.printing.key.is_some())
        .count();
    println!(
        "{} titles read in {elapsed:.0?}, {sure} with a sure printing",
        slabs.len()
    );
    slabs
}

fn time_searches(searches: &[String], slabs: &[Slab]) {
    let lexicon = Lexicon::in_use();
    let mut times = Vec::new();
    let mut found = 0;
    for words in searches {
        let started = Instant::now();
        let query = Query::parse(black_box(words.as_str()), lexicon);
        found += black_box(slabs.iter().filter(|slab| query.matches(slab)).count());
        times.push(started.elapsed());
    }
    let label = format!("{} searches, {found} cards found", searches.len());
    measure::report(&label, times);
}

fn time_rules(rules: &str, events: &[Observation]) -> anyhow::Result<()> {
    let started = Instant::now();
    let set = RuleSet::from_document(&Document::new("the workload", rules))?;
    println!(
        "{} rules loaded in {:.0?}",
        set.rules().len(),
        started.elapsed()
    );

    // A reading is remembered, so only the first pass meets cards that were never seen.
    let started = Instant::now();
    for seen in events {
        black_box(matches_by_index(&set, black_box(seen)));
    }
    let micros = started.elapsed().as_secs_f64() * 1e6 / events.len() as f64;
    println!("never seen: {micros:9.2} µs an event");
    matcher::time("read once", events, |seen| matches_by_index(&set, seen));

    let sample = &events[..SAMPLE];
    let scan = matcher::time("plain scan", sample, |seen| matches_by_scan(&set, seen));
    let by_index: usize = sample.iter().map(|seen| matches_by_index(&set, seen)).sum();
    ensure!(scan.matches == by_index, "the index and the scan disagree");
    Ok(())
}

fn distinct_printings(slabs: &[Slab]) -> Vec<&Printing> {
    let mut by_key = BTreeMap::new();
    for slab in slabs {
        if let Some(key) = &slab.printing.key {
            by_key.entry(key).or_insert(&slab.printing);
        }
    }
    by_key.into_values().collect()
}

/// Asks for one of the printings, more or less exactly.
fn collectors_words(rng: &mut StdRng, printings: &[&Printing]) -> String {
    let printing = printings[rng.random_range(0..printings.len())];
    let name = &printing.name;
    let set = printing.set_name().unwrap_or_default();
    let number = printing
        .number
        .as_ref()
        .map(|number| number.to_string())
        .unwrap_or_default();
    let mut variants = String::new();
    for variant in &printing.variants {
        variants += &format!(" {variant}");
    }
    let grading = GRADINGS[rng.random_range(0..GRADINGS.len())];
    let words = match rng.random_range(0..5) {
        0 => format!("{name}{variants} {grading}"),
        1 => format!("{set} {name} {grading}"),
        2 => format!("{name} {number}{variants} {grading}"),
        3 => format!("{grading} {name} {set}{variants}"),
        _ => format!("{set} {name} #{number}{variants} {grading}"),
    };
    words.trim().to_lowercase()
}

fn rule_file(rng: &mut StdRng, printings: &[&Printing]) -> String {
    let mut file = String::new();
    for number in 0..RULES {
        // JSON quotes a string as TOML does.
        let words = json!(collectors_words(rng, printings));
        let share: u32 = rng.random_range(55..90);
        file += &format!("[[rule]]\nid = 'r{number}'\ncard = {words}\n");
        file += &format!("max_price_to_insured_pct = {share}\n");
    }
    file
}

/// Listings with no title twice. About one in ten asks less than 80% of the insured value.
fn listings(rng: &mut StdRng, catalogue: &[(Address, Card)]) -> Vec<Observation> {
    let mut titles = HashSet::new();
    let mut events = Vec::new();
    for (mint, card) in catalogue {
        if events.len() == EVENTS {
            break;
        }
        if !titles.insert(&card.name) {
            continue;
        }
        let insured = card.insured_usdc.map_or(0, Usdc::micro);
        let share: u64 = rng.random_range(62..230);
        let ask = Ask {
            price: Usdc::from_micro(insured * share / 100),
            ..Ask::default()
        };
        let change = Change::Ask(ask);
        let mut seen = Observation::new(*mint, Source::CollectorCrypt, Timestamp::now(), change);
        seen.card = Some(card.clone());
        events.push(seen);
    }
    events
}
