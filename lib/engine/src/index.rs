//! Finds the few rules that a card could match, out of many.
//!
//! Each rule is filed under its most selective condition. A bucket is sorted by the
//! price-to-insured bound, loosest first, so a walk stops at the first rule that the ask is too
//! dear for. The index only rules out: [`Rule::conditions_hold`] has the last word.

use std::{borrow::Borrow, cmp::Reverse, hash::Hash};

use aho_corasick::{AhoCorasick, BuildError};
use cards::{Anchor, Query};
use compact_str::CompactString;
use foldhash::HashMap;
use market::{Address, Grade, Percent, Usdc};

use crate::{
    Rule, Subject,
    values::{Phrase, Searched},
};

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

    /// With the grader and grade of one of the rule's searches.
    fn narrowed_to(mut self, query: &Query) -> Self {
        if let Some(grader) = query.grader() {
            self.graders &= grader_bit(grader);
        }
        self.min_grade = self.min_grade.max(query.min_grade());
        self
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

    /// A key may take work, so it is worked out only if the ask is cheap enough for some rule here.
    fn may_match(&self, ratio: Percent) -> bool {
        Some(ratio) <= self.loosest
    }

    fn bucket<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> &[Entry]
    where
        K: Borrow<Q>,
    {
        self.buckets.get(key).map_or(&[], Vec::as_slice)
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

    fn may_match(&self, ratio: Percent) -> bool {
        Some(ratio) <= self.loosest
    }

    fn buckets(&self, text: &Searched) -> impl Iterator<Item = &[Entry]> {
        let mut found = Vec::new();
        for hit in self.automaton.find_overlapping_iter(&text.unpunctuated) {
            found.push(hit.pattern().as_usize());
        }
        found.sort_unstable();
        found.dedup();
        found
            .into_iter()
            .map(|phrase| self.buckets[phrase].as_slice())
    }
}

/// Collects the rules whose cheap bounds a card is within.
struct Sieve<'s, 'a> {
    subject: &'s Subject<'a>,
    ratio: Percent,
    candidates: Vec<u32>,
}

impl Sieve<'_, '_> {
    fn sift(&mut self, bucket: &[Entry]) {
        // An ask with no bucket never pays for its grade.
        if !bucket.is_empty() {
            self.sift_graded(bucket, self.subject.grader(), self.subject.grade());
        }
    }

    fn sift_graded(&mut self, bucket: &[Entry], grader: Option<&str>, grade: Option<Grade>) {
        if bucket.is_empty() {
            return;
        }
        let price = self.subject.price.unwrap_or(Usdc::ZERO);
        let grader = grader.map_or(u32::MAX, grader_bit);
        let ratio = self.ratio;
        for entry in bucket.iter().take_while(|entry| ratio <= entry.max_ratio) {
            // No short circuit: one rare branch is cheaper than four that cannot be predicted.
            if (entry.min_price <= price)
                & (price <= entry.max_price)
                & (entry.min_grade <= grade)
                & (entry.graders & grader != 0)
            {
                self.candidates.push(entry.rule);
            }
        }
    }
}

pub(crate) struct Index {
    mints: ValueBuckets<Address>,
    sellers: ValueBuckets<Address>,
    searches: ValueBuckets<Anchor>,
    names: PhraseBuckets,
    numbers: ValueBuckets<CompactString>,
    set_ids: ValueBuckets<CompactString>,
    set_names: PhraseBuckets,
    franchises: ValueBuckets<CompactString>,
    rest: ValueBuckets<()>,
}

impl Index {
    pub fn new<'r>(rules: impl Iterator<Item = (u32, &'r Rule)>) -> Result<Self, BuildError> {
        let mut mints = ValueBuckets::default();
        let mut sellers = ValueBuckets::default();
        let mut searches = ValueBuckets::default();
        let mut names = ValueBuckets::<&str>::default();
        let mut numbers = ValueBuckets::<CompactString>::default();
        let mut set_ids = ValueBuckets::<CompactString>::default();
        let mut set_names = ValueBuckets::<&str>::default();
        let mut franchises = ValueBuckets::<CompactString>::default();
        let mut rest = ValueBuckets::default();
        for (number, rule) in rules {
            let entry = Entry::new(number, rule);
            if let Some(wanted) = rule.only_mints() {
                mints.add(wanted.iter().copied(), entry);
            } else if let Some(wanted) = &rule.seller_allow {
                sellers.add(wanted.iter().copied(), entry);
            } else if rule.card.is_some() {
                for (_, query) in rule.searches() {
                    searches.add(query.anchors(), entry.narrowed_to(query));
                }
            } else if let Some(wanted) = &rule.name_contains {
                names.add(wanted.iter().map(Phrase::core), entry);
            } else if let Some(longest) = rule.words().max_by_key(|word| word.core().len()) {
                names.add([longest.core()], entry);
            } else if let Some(wanted) = &rule.card_number {
                numbers.add(wanted.iter().map(|number| number.0.digits().into()), entry);
            } else if let Some(wanted) = &rule.set_contains {
                set_names.add(wanted.iter().map(|set| set.phrase.core()), entry);
                for named in wanted.iter().filter_map(|set| set.named()) {
                    set_ids.add(named.sets().map(|set| set.id().into()), entry);
                }
            } else if let Some(wanted) = &rule.franchise {
                franchises.add(wanted.iter().map(|name| (**name).into()), entry);
            } else {
                rest.add([()], entry);
            }
        }
        Ok(Self {
            mints: mints.sorted(),
            sellers: sellers.sorted(),
            searches: searches.sorted(),
            names: PhraseBuckets::new(names)?,
            numbers: numbers.sorted(),
            set_ids: set_ids.sorted(),
            set_names: PhraseBuckets::new(set_names)?,
            franchises: franchises.sorted(),
            rest: rest.sorted(),
        })
    }

    /// The numbers of the rules that might match, in order.
    pub fn candidates(&self, subject: &Subject<'_>) -> Vec<u32> {
        let ratio = subject.ratio().unwrap_or(Percent::MAX);
        let mut sieve = Sieve {
            subject,
            ratio,
            candidates: Vec::new(),
        };
        if self.rest.may_match(ratio) {
            sieve.sift(self.rest.bucket(&()));
        }
        if self.mints.may_match(ratio)
            && let Some(mint) = &subject.mint
        {
            sieve.sift(self.mints.bucket(mint));
        }
        if self.sellers.may_match(ratio)
            && let Some(seller) = &subject.seller
        {
            sieve.sift(self.sellers.bucket(seller));
        }
        if self.names.may_match(ratio)
            && let Some(name) = subject.name()
        {
            for bucket in self.names.buckets(name) {
                sieve.sift(bucket);
            }
        }
        self.sift_by_printing(&mut sieve);
        let mut candidates = sieve.candidates;
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }

    fn sift_by_printing(&self, sieve: &mut Sieve<'_, '_>) {
        let Sieve { subject, ratio, .. } = *sieve;
        if self.searches.may_match(ratio) {
            let slab = subject.slab();
            for anchor in slab.anchors() {
                let bucket = self.searches.bucket(&anchor);
                sieve.sift_graded(bucket, slab.grader.as_deref(), slab.grade);
            }
        }
        if self.numbers.may_match(ratio)
            && let Some(number) = &subject.printing().number
        {
            sieve.sift(self.numbers.bucket(number.digits()));
        }
        if self.set_ids.may_match(ratio)
            && let Some(set) = &subject.printing().set
        {
            sieve.sift(self.set_ids.bucket(set.id()));
        }
        if self.set_names.may_match(ratio)
            && let Some(set) = subject.set()
        {
            for name in set.stated.iter().chain(&set.read) {
                for bucket in self.set_names.buckets(name) {
                    sieve.sift(bucket);
                }
            }
        }
        if self.franchises.may_match(ratio) {
            for franchise in subject.franchises().unwrap_or_default() {
                sieve.sift(self.franchises.bucket(franchise));
            }
        }
    }
}
