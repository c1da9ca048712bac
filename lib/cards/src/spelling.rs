//! Suggestions for words that are misspelt.

use compact_str::CompactString;
use foldhash::HashSet;
use market::text;

use crate::{Lexicon, Query, Slab};

/// The known name that is a slip or two from `typed`, ignoring case and punctuation.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = text::key(typed);
    let most_slips = if typed.len() <= 5 { 1 } else { 2 };
    let mut best = None;
    for name in known {
        let key = text::key(name);
        if key.len().abs_diff(typed.len()) > most_slips {
            continue;
        }
        let candidate = (strsim::osa_distance(&typed, &key), name);
        if candidate.0 <= most_slips && best.is_none_or(|best| candidate < best) {
            best = Some(candidate);
        }
    }
    best.map(|(_, name)| name)
}

/// The words that are spelt right: the lexicon's, and those of the cards that it is shown.
pub struct Vocabulary(HashSet<CompactString>);

impl Vocabulary {
    pub fn new(lexicon: &Lexicon) -> Self {
        let words = lexicon.all_phrases().flat_map(|phrase| &phrase.words);
        Self(words.cloned().collect())
    }

    pub fn learn(&mut self, slab: &Slab) {
        self.0.extend(slab.printing.words.iter().cloned());
    }

    /// Each word of a search that no card has, with the nearest one that some card has.
    pub fn misspelt<'a>(&'a self, query: &'a Query) -> Vec<(&'a str, Option<&'a str>)> {
        let mut misspelt = Vec::new();
        for word in query.loose_words() {
            if !self.0.contains(word) {
                let known = self.0.iter().map(CompactString::as_str);
                misspelt.push((word, nearest(word, known)));
            }
        }
        misspelt
    }
}
