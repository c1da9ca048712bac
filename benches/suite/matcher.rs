//! The matcher beside a-tree and a plain scan, on the same rules and events.

use std::{hint::black_box, time::Instant};

use a_tree::{ATree, AttributeDefinition};
use anyhow::{anyhow, bail, ensure};
use engine::{Rule, RuleSet, Subject, file::Document};
use market::{AlertKind, Observation, Percent, Usdc, text};
use serde_json::Value;

use crate::workload::Workload;

/// The slow contenders get this many events.
pub const SAMPLE: usize = 300;
const PASSES: usize = 5;

/// One pass over the events.
#[derive(Clone, Copy)]
pub struct Pass {
    micros_an_event: f64,
    pub matches: usize,
}

pub fn run() -> anyhow::Result<()> {
    let mut workload = Workload::new();
    let mut events = Vec::new();
    for number in 0..20_000 {
        events.push(workload.observation(number)?);
    }
    for count in [10_000, 100_000] {
        compare(&workload.rules(count), &events)?;
    }
    Ok(())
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

    let ours = time("slabscout", events, |seen| matches_by_index(&set, seen));
    let scan = time("plain scan", sample, |seen| matches_by_scan(&set, seen));
    let by_index: usize = sample.iter().map(|seen| matches_by_index(&set, seen)).sum();
    ensure!(scan.matches == by_index, "the index and the scan disagree");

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
        peer.micros_an_event / ours.micros_an_event,
        scan.micros_an_event / ours.micros_an_event
    );
    Ok(())
}

/// The index only rules out, so what it leaves is still tested.
pub fn matches_by_index(set: &RuleSet, seen: &Observation) -> usize {
    let subject = subject(seen);
    let candidates = set.likely_matches(AlertKind::Listing, &subject);
    candidates
        .iter()
        .filter(|rule| rule.conditions_hold(&subject))
        .count()
}

pub fn matches_by_scan(set: &RuleSet, seen: &Observation) -> usize {
    let subject = subject(seen);
    set.rules()
        .iter()
        .filter(|rule| rule.conditions_hold(&subject))
        .count()
}

fn subject(seen: &Observation) -> Subject<'_> {
    let card = seen.card.as_ref().expect("a GrailSwap event has a card");
    Subject::new(seen.mint, card, seen.ask().map(|ask| ask.price))
}

/// Prints and returns the median pass.
pub fn time<T>(name: &str, events: &[T], count_matches: impl Fn(&T) -> usize) -> Pass {
    let mut passes = Vec::new();
    for _ in 0..PASSES {
        let started = Instant::now();
        let mut matches = 0;
        for event in events {
            matches += count_matches(black_box(event));
        }
        passes.push(Pass {
            micros_an_event: started.elapsed().as_secs_f64() * 1e6 / events.len() as f64,
            matches,
        });
    }
    passes.sort_by(|a, b| a.micros_an_event.total_cmp(&b.micros_an_event));
    let median = passes[PASSES / 2];
    println!(
        "{name:>10}: {:9.2} µs an event, {} matches in {} events",
        median.micros_an_event,
        median.matches,
        events.len()
    );
    median
}

/// Our amounts, grades and percentages all print as decimals.
fn millionths(decimal: impl ToString) -> i64 {
    match decimal.to_string().parse::<Usdc>() {
        Ok(number) => number.micro() as i64,
        Err(_) => i64::MAX,
    }
}

/// a-tree has no substring test, so a name becomes a list of words.
fn a_tree(set: &RuleSet) -> anyhow::Result<ATree<u64>> {
    let mut attributes = vec![AttributeDefinition::string_list("words")];
    attributes.extend(["mint", "grader", "franchise"].map(AttributeDefinition::string));
    attributes.extend(["price", "ratio", "grade"].map(AttributeDefinition::integer));
    let mut tree = ATree::new(&attributes).map_err(|cause| anyhow!("{cause:?}"))?;
    for (id, rule) in (0..).zip(set.rules()) {
        let expression = a_tree_expression(rule)?;
        tree.insert(&id, &expression)
            .map_err(|cause| anyhow!("{cause:?}"))?;
    }
    Ok(tree)
}

fn a_tree_expression(rule: &Rule) -> anyhow::Result<String> {
    let Value::Object(keys) = serde_json::to_value(rule)? else {
        bail!("rule {} is not a table", rule.id);
    };
    let mut terms = Vec::new();
    for (key, value) in keys {
        let number = || millionths(value.as_str().unwrap_or_default());
        let term = match key.as_str() {
            "id" | "on" => continue,
            "name_contains" => format!("words one of {value}"),
            "mint" | "grader" | "franchise" => format!("{key} = {}", value[0]),
            "min_price_usdc" => format!("price >= {}", number()),
            "max_price_usdc" => format!("price <= {}", number()),
            "max_price_to_insured_pct" => format!("ratio <= {}", number()),
            "min_grade" => format!("grade >= {}", number()),
            other => bail!("the comparison does not cover `{other}`"),
        };
        terms.push(term);
    }
    Ok(terms.join(" and "))
}

/// Folding and parsing happen here, outside a-tree's time. Ours includes them.
fn a_tree_event(tree: &ATree<u64>, seen: &Observation) -> anyhow::Result<a_tree::Event> {
    let card = seen.card.clone().unwrap_or_default();
    let name = text::fold(card.name.as_deref().unwrap_or_default());
    let words: Vec<_> = name.split(|c: char| !c.is_alphabetic()).collect();
    let grader = text::key(card.grader.as_deref().unwrap_or_default());
    let franchise = text::key(card.franchise.as_deref().unwrap_or_default());
    let price = seen.ask().map_or(Usdc::ZERO, |ask| ask.price);
    // An unknown ratio or grade becomes one that no rule accepts.
    let ratio = card.value().and_then(|value| price.percent_of(value));
    let ratio = ratio.unwrap_or(Percent::whole(1_000_000));
    let grade = card.grade_number().map_or(-1, millionths);

    let mut event = tree.make_event();
    event.with_string_list("words", &words)?;
    event.with_string("mint", &seen.mint.to_string())?;
    event.with_string("grader", &grader)?;
    event.with_string("franchise", &franchise)?;
    event.with_integer("price", millionths(price))?;
    event.with_integer("ratio", millionths(ratio))?;
    event.with_integer("grade", grade)?;
    Ok(event.build()?)
}
