//! Quick ways to rule out most pairs of a search and a card.

use std::hash::BuildHasher;

use compact_str::CompactString;
use foldhash::fast::FixedState;

use crate::{Slab, game::Game};

/// A hash of one or two facts. A search can match a card only if they share an anchor, so an index
/// files each search under its [`Query::anchors`](crate::Query::anchors), and looks up a card's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Anchor(u64);

#[derive(Clone, Copy, Hash)]
pub(crate) enum Fact<'a> {
    /// What every card has.
    Any,
    Word(&'a str),
    SetWord(&'a str),
    Set(&'a str),
    Digits(&'a str),
}

impl Anchor {
    /// `word` is a kind of word, and `place` a set or a number.
    pub(crate) fn new(game: Game, word: Fact<'_>, place: Fact<'_>) -> Self {
        Self(FixedState::default().hash_one((game, word, place)))
    }
}

impl Slab {
    pub fn anchors(&self) -> Vec<Anchor> {
        let printing = &self.printing;
        let set = printing.set.as_ref().map(|set| Fact::Set(&set.id));
        let number = printing
            .number
            .as_ref()
            .map(|number| Fact::Digits(&number.digits));
        let own_words = printing.words.iter().map(|word| Fact::Word(word));
        let set_words = printing.set_words().iter().map(|word| Fact::SetWord(word));

        let mut anchors = Vec::with_capacity(24);
        for word in own_words.chain(set_words).chain([Fact::Any]) {
            for place in [set, number, Some(Fact::Any)].into_iter().flatten() {
                anchors.push(Anchor::new(printing.game, word, place));
            }
        }
        anchors
    }
}

/// A bit for each of some words. Words may share a bit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WordBits(u64);

impl WordBits {
    pub fn of<'a>(words: impl IntoIterator<Item = &'a CompactString>) -> Self {
        let mut bits = 0;
        for word in words {
            bits |= 1 << (FixedState::default().hash_one(word) % 64);
        }
        Self(bits)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn may_share_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn may_include(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}
