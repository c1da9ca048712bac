//! Finds the few rules that a card could match, out of many.
//!
//! Each rule is filed under its most selective condition. A bucket is sorted by the
//! price-to-insured bound, loosest first, so a walk stops at the first rule that the ask is too
//! dear for. The index only rules out: [`Rule::matches`] has the last word.

use std::{borrow::Borrow, hash::Hash};

use aho_corasick::{AhoCorasick, BuildError};
use compact_str::CompactString;
use foldhash::HashMap;
use market::{Address, Grade, Percent, Usdc};

use crate::{Rule, Subject};

/// The cheap bounds of one rule, packed so that a bucket walks without leaving the cache.
#[derive(Clone, Copy)]
struct Entry {
    max_ratio: Percent,
    min_price: Usdc,
    max_price: Usdc,
    min_grade: Option<Grade>,
    /// One bit for each grader that it accepts. Graders may share a bit.
    graders: u32,
    rule: u32,
}

fn grader_bit(grader: &str) -> u32 {
    1 << (grader.bytes().map(u32::from).sum::<u32>() % 32)
}

impl Entry {
    fn new(number: u32, rule: &Rule) -> Self {
        Self {
            max_ratio: rule.max_price_to_insured_pct.unwrap_or(Percent::MAX),
            min_price: rule.min_price_usdc.unwrap_or(Usdc::ZERO),
            max_price: rule.max_price_usdc.unwrap_or(Usdc::MAX),
            min_grade: rule.min_grade,
            graders: rule.grader.as_ref().map_or(u32::MAX, |all| {
                all.iter().fold(0, |bits, one| bits | grader_bit(one))
            }),
            rule: number,
        }
    }
}

/// Buckets of rules by the value of one fact.
struct Shelf<K> {
    buckets: HashMap<K, Vec<Entry>>,
    loosest: Option<Percent>,
}

impl<K> Default for Shelf<K> {
    fn default() -> Self {
        Self {
            buckets: HashMap::default(),
            loosest: None,
        }
    }
}

impl<K: Hash + Eq> Shelf<K> {
    fn file(&mut self, keys: impl IntoIterator<Item = K>, entry: Entry) {
        self.loosest = self.loosest.max(Some(entry.max_ratio));
        keys.into_iter()
            .for_each(|key| self.buckets.entry(key).or_default().push(entry));
    }

    fn sorted(mut self) -> Self {
        self.buckets.values_mut().for_each(|bucket| {
            bucket.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.max_ratio))
        });
        self
    }

    fn bucket<'k, Q: Hash + Eq + ?Sized + 'k>(
        &self,
        ratio: Percent,
        key: impl FnOnce() -> Option<&'k Q>,
    ) -> Option<&[Entry]>
    where
        K: Borrow<Q>,
    {
        self.loosest.filter(|loosest| ratio <= *loosest)?;
        self.buckets.get(key()?).map(Vec::as_slice)
    }
}

/// Buckets of rules by a phrase that must be in a text.
struct Phrases {
    automaton: AhoCorasick,
    buckets: Vec<Vec<Entry>>,
    loosest: Option<Percent>,
}

impl Phrases {
    fn new(shelf: Shelf<&str>) -> Result<Self, BuildError> {
        let Shelf { buckets, loosest } = shelf.sorted();
        let (phrases, buckets): (Vec<_>, Vec<_>) = buckets.into_iter().unzip();
        Ok(Self {
            automaton: AhoCorasick::new(phrases)?,
            buckets,
            loosest,
        })
    }

    fn buckets<'t>(
        &self,
        ratio: Percent,
        text: impl FnOnce() -> Option<&'t str>,
    ) -> impl Iterator<Item = &[Entry]> {
        let mut found = Vec::new();
        if let Some(text) = self
            .loosest
            .filter(|loosest| ratio <= *loosest)
            .and_then(|_| text())
        {
            found.extend(
                self.automaton
                    .find_overlapping_iter(text)
                    .map(|hit| hit.pattern().as_usize()),
            );
            found.sort_unstable();
            found.dedup();
        }
        found
            .into_iter()
            .map(|phrase| self.buckets[phrase].as_slice())
    }
}

pub(crate) struct Index {
    mints: Shelf<Address>,
    sellers: Shelf<Address>,
    names: Phrases,
    numbers: Shelf<CompactString>,
    sets: Phrases,
    franchises: Shelf<CompactString>,
    rest: Shelf<()>,
}

impl Index {
    pub fn new<'r>(rules: impl Iterator<Item = (u32, &'r Rule)>) -> Result<Self, BuildError> {
        let (mut mints, mut sellers, mut rest) =
            (Shelf::default(), Shelf::default(), Shelf::default());
        let (mut names, mut sets) = (Shelf::<&str>::default(), Shelf::<&str>::default());
        let (mut numbers, mut franchises) = (
            Shelf::<CompactString>::default(),
            Shelf::<CompactString>::default(),
        );
        for (number, rule) in rules {
            let entry = Entry::new(number, rule);
            if let Some(wanted) = rule.only_mints() {
                mints.file(wanted.iter().copied(), entry);
            } else if let Some(wanted) = &rule.seller_allow {
                sellers.file(wanted.iter().copied(), entry);
            } else if let Some(wanted) = &rule.name_contains {
                names.file(wanted.iter().map(|phrase| &**phrase), entry);
            } else if let Some(longest) = rule.words().max_by_key(|word| word.len()) {
                names.file([longest], entry);
            } else if let Some(wanted) = &rule.card_number {
                numbers.file(wanted.iter().map(|number| (**number).into()), entry);
            } else if let Some(wanted) = &rule.set_contains {
                sets.file(wanted.iter().map(|phrase| &**phrase), entry);
            } else if let Some(wanted) = &rule.franchise {
                franchises.file(wanted.iter().map(|name| (**name).into()), entry);
            } else {
                rest.file([()], entry);
            }
        }
        Ok(Self {
            mints: mints.sorted(),
            sellers: sellers.sorted(),
            names: Phrases::new(names)?,
            numbers: numbers.sorted(),
            sets: Phrases::new(sets)?,
            franchises: franchises.sorted(),
            rest: rest.sorted(),
        })
    }

    /// The numbers of the rules that might match, in order.
    pub fn candidates(&self, subject: &Subject<'_>) -> Vec<u32> {
        let ratio = subject.ratio().unwrap_or(Percent::MAX);
        let keyed = [
            self.mints.bucket(ratio, || subject.mint.as_ref()),
            self.sellers.bucket(ratio, || subject.seller.as_ref()),
            self.numbers.bucket(ratio, || subject.number()),
            self.franchises.bucket(ratio, || subject.franchise()),
            self.rest.bucket(ratio, || Some(&())),
        ];
        let by_phrase = self
            .names
            .buckets(ratio, || subject.name())
            .chain(self.sets.buckets(ratio, || subject.set()));
        let mut candidates = Vec::new();
        for bucket in keyed.into_iter().flatten().chain(by_phrase) {
            let (price, grade) = (subject.price.unwrap_or(Usdc::ZERO), subject.grade());
            let grader = subject.grader().map_or(u32::MAX, grader_bit);
            for entry in bucket.iter().take_while(|entry| ratio <= entry.max_ratio) {
                // No short circuit: one rare branch is cheaper than four that cannot be predicted.
                if (entry.min_price <= price)
                    & (price <= entry.max_price)
                    & (entry.min_grade <= grade)
                    & (entry.graders & grader != 0)
                {
                    candidates.push(entry.rule);
                }
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}
