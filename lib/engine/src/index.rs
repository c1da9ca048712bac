//! Finds the few rules that a card could match, out of many.
//!
//! Each rule is filed under its most selective condition. A bucket is sorted by the
//! price-to-insured bound, loosest first, so a walk stops at the first rule that the ask is too
//! dear for. The index only rules out: [`Rule::conditions_hold`] has the last word.

use std::{borrow::Borrow, cmp::Reverse, hash::Hash};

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
        let graders = match &rule.grader {
            Some(names) => names.iter().fold(0, |bits, name| bits | grader_bit(name)),
            None => u32::MAX,
        };
        Self {
            max_ratio: rule.max_price_to_insured_pct.unwrap_or(Percent::MAX),
            min_price: rule.min_price_usdc.unwrap_or(Usdc::ZERO),
            max_price: rule.max_price_usdc.unwrap_or(Usdc::MAX),
            min_grade: rule.min_grade,
            graders,
            rule: number,
        }
    }
}

/// Buckets of rules by the value of one fact.
struct ValueBuckets<K> {
    buckets: HashMap<K, Vec<Entry>>,
    /// The highest `max_ratio` of any entry. Nothing while there are none.
    loosest: Option<Percent>,
}

impl<K> Default for ValueBuckets<K> {
    fn default() -> Self {
        Self {
            buckets: HashMap::default(),
            loosest: None,
        }
    }
}

impl<K: Hash + Eq> ValueBuckets<K> {
    fn add(&mut self, keys: impl IntoIterator<Item = K>, entry: Entry) {
        self.loosest = self.loosest.max(Some(entry.max_ratio));
        for key in keys {
            self.buckets.entry(key).or_default().push(entry);
        }
    }

    fn sorted(mut self) -> Self {
        for bucket in self.buckets.values_mut() {
            bucket.sort_unstable_by_key(|entry| Reverse(entry.max_ratio));
        }
        self
    }

    /// `key` may take work, so it is called only if the ask is cheap enough for some rule here.
    fn bucket<'k, Q: Hash + Eq + ?Sized + 'k>(
        &self,
        ratio: Percent,
        key: impl FnOnce() -> Option<&'k Q>,
    ) -> Option<&[Entry]>
    where
        K: Borrow<Q>,
    {
        if ratio > self.loosest? {
            return None;
        }
        self.buckets.get(key()?).map(Vec::as_slice)
    }
}

/// Buckets of rules by a phrase that must be in a text.
struct PhraseBuckets {
    automaton: AhoCorasick,
    buckets: Vec<Vec<Entry>>,
    loosest: Option<Percent>,
}

impl PhraseBuckets {
    fn new(by_phrase: ValueBuckets<&str>) -> Result<Self, BuildError> {
        let ValueBuckets { buckets, loosest } = by_phrase.sorted();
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
        if self.loosest.is_some_and(|loosest| ratio <= loosest)
            && let Some(text) = text()
        {
            for hit in self.automaton.find_overlapping_iter(text) {
                found.push(hit.pattern().as_usize());
            }
            found.sort_unstable();
            found.dedup();
        }
        found
            .into_iter()
            .map(|phrase| self.buckets[phrase].as_slice())
    }
}

pub(crate) struct Index {
    mints: ValueBuckets<Address>,
    sellers: ValueBuckets<Address>,
    names: PhraseBuckets,
    numbers: ValueBuckets<CompactString>,
    sets: PhraseBuckets,
    franchises: ValueBuckets<CompactString>,
    rest: ValueBuckets<()>,
}

impl Index {
    pub fn new<'r>(rules: impl Iterator<Item = (u32, &'r Rule)>) -> Result<Self, BuildError> {
        let mut mints = ValueBuckets::default();
        let mut sellers = ValueBuckets::default();
        let mut names = ValueBuckets::<&str>::default();
        let mut numbers = ValueBuckets::<CompactString>::default();
        let mut sets = ValueBuckets::<&str>::default();
        let mut franchises = ValueBuckets::<CompactString>::default();
        let mut rest = ValueBuckets::default();
        for (number, rule) in rules {
            let entry = Entry::new(number, rule);
            if let Some(wanted) = rule.only_mints() {
                mints.add(wanted.iter().copied(), entry);
            } else if let Some(wanted) = &rule.seller_allow {
                sellers.add(wanted.iter().copied(), entry);
            } else if let Some(wanted) = &rule.name_contains {
                names.add(wanted.iter().map(|phrase| &**phrase), entry);
            } else if let Some(longest) = rule.words().max_by_key(|word| word.len()) {
                names.add([longest], entry);
            } else if let Some(wanted) = &rule.card_number {
                numbers.add(wanted.iter().map(|number| (**number).into()), entry);
            } else if let Some(wanted) = &rule.set_contains {
                sets.add(wanted.iter().map(|phrase| &**phrase), entry);
            } else if let Some(wanted) = &rule.franchise {
                franchises.add(wanted.iter().map(|name| (**name).into()), entry);
            } else {
                rest.add([()], entry);
            }
        }
        Ok(Self {
            mints: mints.sorted(),
            sellers: sellers.sorted(),
            names: PhraseBuckets::new(names)?,
            numbers: numbers.sorted(),
            sets: PhraseBuckets::new(sets)?,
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
            // Inside the loop, so that an ask with no bucket never pays for them.
            let price = subject.price.unwrap_or(Usdc::ZERO);
            let grade = subject.grade();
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
