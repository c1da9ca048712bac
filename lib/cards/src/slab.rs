//! A card as it is read: its printing, and the grade on its label.

use std::{
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

use compact_str::CompactString;
use foldhash::quality::RandomState;
use market::{Card, Grade, GradeTier, text};
use quick_cache::sync::Cache;

use crate::{Lexicon, Printing, anchor::WordBits, game::Game, label};

/// Several times the cards that are listed or bid on.
const REMEMBERED: usize = 65_536;

/// Readings, by a hash of all that they were read from, so that none can go stale.
struct Readings {
    hasher: RandomState,
    slabs: Cache<u64, Arc<Slab>>,
}

static READINGS: LazyLock<Readings> = LazyLock::new(|| Readings {
    hasher: RandomState::default(),
    slabs: Cache::new(REMEMBERED),
});

/// A search looks at the first fields of every card, so they are kept together.
#[derive(Clone, Debug, PartialEq)]
#[repr(C)]
pub struct Slab {
    /// For its words, its number's digits, and its set's id and words.
    pub(crate) word_bits: WordBits,
    pub(crate) game: Game,
    pub tier: Option<GradeTier>,
    pub grade: Option<Grade>,
    /// In the form of [`text::key`].
    pub grader: Option<CompactString>,
    /// In that form too.
    pub franchise: Option<CompactString>,
    pub printing: Printing,
}

impl Slab {
    /// Reads a card once, however many events tell of it.
    pub fn of(card: &Card) -> Arc<Self> {
        let label = (
            &card.name,
            &card.set,
            &card.franchise,
            &card.number,
            &card.parallel,
        );
        let marks = (
            card.year,
            card.language,
            card.autographed,
            &card.grader,
            &card.grade,
        );
        let hash = READINGS.hasher.hash_one((label, marks));
        if let Some(slab) = READINGS.slabs.get(&hash) {
            return slab;
        }
        let slab = Arc::new(Self::read(card, Lexicon::in_use()));
        READINGS.slabs.insert(hash, slab.clone());
        slab
    }

    /// Reads a card afresh, which suits one pass over a whole catalogue.
    pub fn read(card: &Card, lexicon: &Lexicon) -> Self {
        let label = label::read(card, lexicon);
        let grade = card.grade_number().or(label.grade);
        let mut tier = None;
        if grade == Some(Grade::TEN) {
            tier = card
                .grade
                .as_deref()
                .and_then(GradeTier::named_in)
                .or(label.tier);
        }
        let grader = card.grader.as_deref().or(label.grader);
        let mut word_bits = WordBits::of(&label.printing.words);
        if let Some(number) = &label.printing.number {
            word_bits = word_bits.with(WordBits::of([&number.digits]));
        }
        if let Some(set) = &label.printing.set {
            word_bits = word_bits.with(set.word_bits);
        }
        Self {
            word_bits,
            game: label.printing.game,
            franchise: label.printing.franchise.as_deref().map(text::key),
            printing: label.printing,
            grader: grader.map(text::key),
            grade,
            tier,
        }
    }

    /// The same for copies: cards of one printing with the same grader, grade and tier. Nothing for
    /// a card that is ungraded, or whose printing is unsure.
    pub fn copy_key(&self) -> Option<String> {
        let printing = self.printing.key.as_ref()?;
        let grader = self.grader.as_ref()?;
        let grade = self.grade?;
        Some(format!("{printing}|{grader}|{grade}|{:?}", self.tier))
    }
}
