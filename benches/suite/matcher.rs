//! The matcher beside a-tree and a plain scan, on the same rules and events.

use std::{hint::black_box, time::Instant};

use a_tree::{ATree, AttributeDefinition};
use anyhow::{anyhow, ensure};
use engine::{RuleSet, Subject, file::Document};
use market::{AlertKind, Grade, Observation, Percent, Usdc, text, time::Timestamp};
use serde_json::Value;
use venues::grailswap::{FeedEvent, decode_event};

use crate::workload::Workload;

/// The slow contenders get this many events.
const SAMPLE: usize = 300;

pub fn run() -> anyhow::Result<()> {
    let mut workload = Workload::new();
    let mut events = Vec::new();
    for number in 0..20_000 {
        if let FeedEvent::Market(seen) = decode_event(
            workload.listing(number).to_string().as_bytes(),
            Timestamp::now(),
        )? {
            events.push(*seen);
        }
    }
    [10_000, 100_000]
        .into_iter()
        .try_for_each(|count| compare(&workload.rules(count), &events))
}

fn compare(rules: &str, events: &[Observation]) -> anyhow::Result<()> {
    let started = Instant::now();
    let set = RuleSet::from_document(&Document::new("the workload", rules))?;
    println!(
        "{} rules loaded in {:.0?}",
        set.rules().len(),
        started.elapsed()
    );
    let sample = &events[..SAMPLE];

    let indexed = |seen: &Observation| set.likely_matches(AlertKind::Listing, &subject(seen)).len();
    let ours = time("slabscout", events, indexed);
    let scan = time("plain scan", sample, |seen| {
        let subject = subject(seen);
        set.rules()
            .iter()
            .filter(|rule| rule.conditions_hold(&subject))
            .count()
    });
    ensure!(
        scan.1 == sample.iter().map(indexed).sum::<usize>(),
        "the index and the scan disagree"
    );

    let tree = a_tree(&set)?;
    let prepared = sample
        .iter()
        .map(|seen| a_tree_event(&tree, seen))
        .collect::<Result<Vec<_>, _>>()?;
    let peer = time("a-tree", &prepared, |event| {
        tree.search(event).map_or(0, |found| found.matches().len())
    });
    println!(
        "slabscout is {:.0} times a-tree and {:.0} times the scan",
        peer.0 / ours.0,
        scan.0 / ours.0
    );
    Ok(())
}

fn subject(seen: &Observation) -> Subject<'_> {
    let card = seen.card.as_ref().expect("a GrailSwap event has a card");
    Subject::new(seen.mint, card, seen.ask().map(|ask| ask.price))
}

/// The median of five passes, in microseconds an event, and the matches of one pass.
fn time<T>(name: &str, events: &[T], matches: impl Fn(&T) -> usize) -> (f64, usize) {
    let mut passes = [(); 5].map(|()| {
        let started = Instant::now();
        let found: usize = events.iter().map(|event| matches(black_box(event))).sum();
        (
            started.elapsed().as_secs_f64() * 1e6 / events.len() as f64,
            found,
        )
    });
    passes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (micros, found) = passes[2];
    println!(
        "{name:>10}: {micros:9.2} µs an event, {found} matches in {} events",
        events.len()
    );
    (micros, found)
}

/// Our amounts, grades and percentages all print as decimals.
fn millionths(decimal: impl ToString) -> i64 {
    decimal
        .to_string()
        .parse()
        .map_or(i64::MAX, |number: Usdc| number.micro() as i64)
}

/// a-tree has no substring test, so a name becomes a list of words.
fn a_tree(set: &RuleSet) -> anyhow::Result<ATree<u64>> {
    let mut attributes = vec![AttributeDefinition::string_list("words")];
    attributes.extend(["mint", "grader", "franchise"].map(AttributeDefinition::string));
    attributes.extend(["price", "ratio", "grade"].map(AttributeDefinition::integer));
    let mut tree = ATree::new(&attributes).map_err(|cause| anyhow!("{cause:?}"))?;
    for (id, rule) in (0..).zip(set.rules()) {
        let Value::Object(keys) = serde_json::to_value(rule)? else {
            continue;
        };
        let mut terms = Vec::new();
        for (key, value) in keys {
            let number = || millionths(value.as_str().unwrap_or_default());
            terms.push(match key.as_str() {
                "id" | "on" => continue,
                "name_contains" => format!("words one of {value}"),
                "mint" | "grader" | "franchise" => format!("{key} = {}", value[0]),
                "min_price_usdc" => format!("price >= {}", number()),
                "max_price_usdc" => format!("price <= {}", number()),
                "max_price_to_insured_pct" => format!("ratio <= {}", number()),
                "min_grade" => format!("grade >= {}", number()),
                other => anyhow::bail!("the comparison does not cover `{other}`"),
            });
        }
        tree.insert(&id, &terms.join(" and "))
            .map_err(|cause| anyhow!("{cause:?}"))?;
    }
    Ok(tree)
}

/// Folding and parsing happen here, outside a-tree's time. Ours includes them.
fn a_tree_event(tree: &ATree<u64>, seen: &Observation) -> anyhow::Result<a_tree::Event> {
    let (card, price) = (
        seen.card.clone().unwrap_or_default(),
        seen.ask().map_or(Usdc::ZERO, |ask| ask.price),
    );
    let name = text::fold(card.name.as_deref().unwrap_or_default());
    let mut event = tree.make_event();
    event.with_string_list(
        "words",
        &name.split(|c: char| !c.is_alphabetic()).collect::<Vec<_>>(),
    )?;
    event.with_string("mint", &seen.mint.to_string())?;
    event.with_string(
        "grader",
        &text::key(card.grader.as_deref().unwrap_or_default()),
    )?;
    event.with_string(
        "franchise",
        &text::key(card.franchise.as_deref().unwrap_or_default()),
    )?;
    event.with_integer("price", millionths(price))?;
    let ratio = card.value().and_then(|value| price.percent_of(value));
    event.with_integer(
        "ratio",
        millionths(ratio.unwrap_or(Percent::whole(1_000_000))),
    )?;
    event.with_integer(
        "grade",
        card.grade_number()
            .map_or(-1, |grade: Grade| millionths(grade)),
    )?;
    Ok(event.build()?)
}
