//! Every phrase that slabscout knows, and the reading of words as such phrases.

use std::{
    cmp::Reverse,
    sync::{Arc, OnceLock},
};

use compact_str::CompactString;
use foldhash::HashMap;
use serde::de::DeserializeOwned;

use crate::{
    Additions, LexiconError, Set,
    game::Game,
    sense::{Sense, SenseRow},
    words::{self, Form, Word},
};

static IN_USE: OnceLock<Lexicon> = OnceLock::new();

pub struct Lexicon {
    pub(crate) sets: Vec<Arc<Set>>,
    franchises: Vec<CompactString>,
    /// By first word, and the longest first.
    phrases: HashMap<CompactString, Vec<Phrase>>,
    /// Each nickname's words, and those that it stands for. The longest first.
    pub(crate) nicknames: Vec<(Vec<Word>, Vec<Word>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Phrase {
    pub words: Vec<CompactString>,
    /// Its sense in each game.
    senses: [Option<Sense>; Game::ALL.len()],
    /// The sets that it names in each game.
    sets: [Vec<Arc<Set>>; Game::ALL.len()],
    /// Whether it names them by a code, which is never an ordinary word.
    pub is_code: bool,
}

impl Phrase {
    pub fn sense(&self, game: Game) -> Option<&Sense> {
        self.senses[game as usize].as_ref()
    }

    pub fn sets(&self, game: Game) -> &[Arc<Set>] {
        &self.sets[game as usize]
    }

    pub fn has_meaning(&self, game: Game) -> bool {
        self.sense(game).is_some() || !self.sets(game).is_empty()
    }

    pub fn opens(&self, words: &[Word]) -> bool {
        self.words.len() <= words.len()
            && self
                .words
                .iter()
                .zip(words)
                .all(|(own, word)| *own == word.text)
    }
}

/// One or more words that are read together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece<'a> {
    pub words: &'a [Word],
    pub sense: Option<&'a Sense>,
    /// The sets that it may name.
    pub sets: &'a [Arc<Set>],
}

impl<'a> Piece<'a> {
    pub fn unknown(words: &'a [Word]) -> Self {
        Self {
            words,
            sense: None,
            sets: &[],
        }
    }

    /// Whether it is an ordinary word, of a name or of a product.
    pub fn is_unknown(&self) -> bool {
        matches!(self.sense, None | Some(Sense::Spelling(_) | Sense::Product))
            && self.sets.is_empty()
            && self.words[0].form != Form::Bar
    }

    pub fn is_product(&self) -> bool {
        matches!(self.sense, Some(Sense::Spelling(_) | Sense::Product))
    }

    pub fn is_species(&self) -> bool {
        matches!(self.sense, Some(Sense::Species(_)))
    }
}

impl Lexicon {
    /// The built-in phrases, and the user's.
    pub fn new(additions: &Additions) -> Result<Self, LexiconError> {
        let mut sets: Vec<Set> = rows(include_str!("../data/sets.csv"));
        for added in &additions.sets {
            added.add_to(&mut sets)?;
        }
        let mut lexicon = Self {
            sets: Vec::new(),
            franchises: Vec::new(),
            phrases: HashMap::default(),
            nicknames: Vec::new(),
        };
        for set in sets {
            lexicon.add_set(Arc::new(set.finish()))?;
        }
        lexicon.add_senses()?;
        for phrases in lexicon.phrases.values_mut() {
            phrases.sort_by_key(|phrase| Reverse(phrase.words.len()));
        }

        // The user's come first, and so win.
        let built_in: Vec<(String, String)> = rows(include_str!("../data/nicknames.csv"));
        for (nickname, means) in additions.nicknames.clone().into_iter().chain(built_in) {
            let entry = (some_words(&nickname)?, some_words(&means)?);
            lexicon.nicknames.push(entry);
        }
        lexicon
            .nicknames
            .sort_by_key(|(words, _)| Reverse(words.len()));
        Ok(lexicon)
    }

    /// The one that every part of this process reads with, so that they all agree.
    pub fn in_use() -> &'static Self {
        IN_USE.get_or_init(|| Self::new(&Additions::default()).expect("the built-in data is valid"))
    }

    /// Makes this the lexicon in use. It must come before any card or search is read.
    pub fn put_in_use(self) -> Result<(), LexiconError> {
        IN_USE.set(self).map_err(|_| LexiconError::AlreadyInUse)
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set> {
        self.sets.iter().map(Arc::as_ref)
    }

    /// The franchises that a title can name.
    pub fn franchises(&self) -> &[CompactString] {
        &self.franchises
    }

    /// Whether a word, as a search holds it, is one of those that name a Pokemon product.
    pub fn is_product_word(&self, word: &str) -> bool {
        let words = words::split(word);
        self.scan(&words, Game::Pokemon, no_sets)
            .all(|piece| piece.is_product())
    }

    fn add_set(&mut self, set: Arc<Set>) -> Result<(), LexiconError> {
        let names = set.names().into_iter().map(|name| (name, false));
        let codes = set.codes().into_iter().map(|code| (code, true));
        for (text, is_code) in names.chain(codes) {
            let phrase = self.phrase_mut(&text)?;
            phrase.is_code |= is_code;
            let named = &mut phrase.sets[set.game() as usize];
            if !named.contains(&set) {
                named.push(set.clone());
            }
        }
        self.sets.push(set);
        Ok(())
    }

    fn add_senses(&mut self) -> Result<(), LexiconError> {
        for name in include_str!("../data/species.txt").lines() {
            let sense = Sense::Species(name.into());
            // `Ho-Oh` is also typed `hooh`, and `Farfetch'd` and `Porygon2` as two words.
            let joined = words::joined(&words::split(name));
            let apart = name.replace('\'', " ").replace('2', " 2");
            for spelling in [name, &joined, &apart] {
                self.phrase_mut(spelling)?.senses[Game::Pokemon as usize] = Some(sense.clone());
            }
        }
        for row in rows::<SenseRow>(include_str!("../data/words.csv")) {
            let sense = row.sense().expect("the built-in senses are valid");
            if let Sense::Franchise(name) | Sense::Sport(name) = &sense {
                self.franchises.push(name.clone());
            }
            for text in row.phrases.split('|') {
                let phrase = self.phrase_mut(text)?;
                for game in Game::ALL {
                    if row.game.is_none_or(|only| only == game) {
                        phrase.senses[game as usize] = Some(sense.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn phrase_mut(&mut self, text: &str) -> Result<&mut Phrase, LexiconError> {
        let words: Vec<_> = some_words(text)?
            .into_iter()
            .map(|word| word.text)
            .collect();
        let phrases = self.phrases.entry(words[0].clone()).or_default();
        let known = phrases.iter().position(|phrase| phrase.words == words);
        let index = known.unwrap_or(phrases.len());
        if known.is_none() {
            phrases.push(Phrase {
                words,
                ..Phrase::default()
            });
        }
        Ok(&mut phrases[index])
    }

    pub(crate) fn all_phrases(&self) -> impl Iterator<Item = &Phrase> {
        self.phrases.values().flatten()
    }

    /// The longest first.
    pub(crate) fn phrases_from(&self, first: &Word) -> &[Phrase] {
        self.phrases.get(&first.text).map_or(&[], Vec::as_slice)
    }

    /// Reads words from left to right, each time as the longest phrase that has a sense or names a
    /// set. `may_be_set` says whether a phrase can name a set here.
    pub(crate) fn scan<'a>(
        &'a self,
        words: &'a [Word],
        game: Game,
        may_be_set: impl Fn(&Phrase) -> bool + Copy,
    ) -> impl Iterator<Item = Piece<'a>> {
        let mut rest = words;
        std::iter::from_fn(move || {
            let piece = self.first_piece(rest, game, may_be_set)?;
            rest = &rest[piece.words.len()..];
            Some(piece)
        })
    }

    fn first_piece<'a>(
        &'a self,
        words: &'a [Word],
        game: Game,
        may_be_set: impl Fn(&Phrase) -> bool,
    ) -> Option<Piece<'a>> {
        for phrase in self.phrases_from(words.first()?) {
            if !phrase.has_meaning(game) || !phrase.opens(words) {
                continue;
            }
            let mut piece = Piece::unknown(&words[..phrase.words.len()]);
            piece.sense = phrase.sense(game);
            if !phrase.sets(game).is_empty() && may_be_set(phrase) {
                piece.sets = phrase.sets(game);
            }
            if piece.sense.is_some() || !piece.sets.is_empty() {
                return Some(piece);
            }
        }
        Some(Piece::unknown(&words[..1]))
    }
}

/// For [`Lexicon::scan`], where no phrase names a set.
pub(crate) fn no_sets(_: &Phrase) -> bool {
    false
}

fn some_words(text: &str) -> Result<Vec<Word>, LexiconError> {
    let words = words::split(text);
    if words.is_empty() {
        return Err(LexiconError::Blank(text.into()));
    }
    Ok(words)
}

fn rows<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let mut reader = csv::Reader::from_reader(file.as_bytes());
    let rows: Result<_, _> = reader.deserialize().collect();
    rows.expect("the built-in data is valid")
}
