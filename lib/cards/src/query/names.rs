//! A set or a variant by itself, as the rule keys `set_contains` and `variant` name it.

use std::sync::Arc;

use compact_str::CompactString;

use super::term::is_in_any;
use crate::{
    Lexicon, Printing, Set,
    game::Game,
    lexicon::Phrase,
    sense::Sense,
    words::{self, Word},
};

/// The known sets that some text is a name, an alias or a code of.
#[derive(Clone, Debug, PartialEq)]
pub struct SetName(Vec<Arc<Set>>);

impl SetName {
    /// Nothing unless the whole text names a set. A series is no set here.
    pub fn find(text: &str, lexicon: &Lexicon) -> Option<Self> {
        let phrase = whole_phrase(&words::split(text), lexicon)?;
        if matches!(phrase.sense(Game::Pokemon), Some(Sense::Series(_))) {
            return None;
        }
        let sets = Game::ALL.map(|game| phrase.sets(game)).concat();
        (!sets.is_empty()).then_some(Self(sets))
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set> {
        self.0.iter().map(Arc::as_ref)
    }

    pub fn fits(&self, printing: &Printing) -> bool {
        is_in_any(printing, &self.0)
    }
}

/// A known variant in any of its spellings, `plain`, or the words of some other one.
#[derive(Clone, Debug, PartialEq)]
pub struct VariantName {
    words: Vec<CompactString>,
    senses: [Option<Sense>; Game::ALL.len()],
}

impl VariantName {
    pub fn new(text: &str, lexicon: &Lexicon) -> Self {
        let words = words::split(text);
        let phrase = whole_phrase(&words, lexicon);
        Self {
            senses: Game::ALL.map(|game| phrase?.sense(game).cloned()),
            words: words.into_iter().map(|word| word.text).collect(),
        }
    }

    pub fn fits(&self, printing: &Printing) -> bool {
        match &self.senses[printing.game as usize] {
            Some(Sense::Variant(name)) => printing.has_variant(name),
            Some(Sense::Plain) => printing.variants.is_empty(),
            Some(Sense::Unlimited) => printing.editions().contains(&market::Edition::Unlimited),
            Some(Sense::SpecialArt(rarity)) => printing.has_special_art(*rarity),
            _ => !self.words.is_empty() && self.words.iter().all(|word| printing.has_word(word)),
        }
    }
}

fn whole_phrase<'a>(words: &[Word], lexicon: &'a Lexicon) -> Option<&'a Phrase> {
    let phrases = lexicon.phrases_from(words.first()?);
    phrases
        .iter()
        .find(|phrase| phrase.words.len() == words.len() && phrase.opens(words))
}
