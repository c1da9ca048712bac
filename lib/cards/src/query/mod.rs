//! What a collector types to ask for a card: `base set zard psa 9`.
//!
//! The words become [`Term`]s, and a card matches if every term holds. What is left unsaid may be
//! anything: `jungle pikachu` finds each edition and grade.

mod grading;
mod names;
mod phrasing;
mod reading;
mod term;

use std::fmt;

pub use self::names::{SetName, VariantName};
use self::{reading::Reading, term::Term};
use crate::{Anchor, Lexicon, Slab, game::Game, words};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// One for each game, since a phrase's sense depends on that.
    readings: [Reading; Game::ALL.len()],
}

/// What one term of a search is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Name,
    Variant,
    Language,
    Other,
}

impl Query {
    /// Any text is a search. One with no word that says anything [is empty](Self::is_empty).
    pub fn parse(text: &str, lexicon: &Lexicon) -> Self {
        let mut words = phrasing::expand_nicknames(&words::split(text), lexicon);
        words::drop_season_end(&mut words);
        let grading = grading::take(&mut words, lexicon);
        Self {
            readings: Game::ALL.map(|game| Reading::new(&words, &grading, game, lexicon)),
        }
    }

    pub fn matches(&self, slab: &Slab) -> bool {
        self.readings[slab.game as usize].matches(slab)
    }

    /// Whether it asks nothing, and so matches every card of a game.
    pub fn is_empty(&self) -> bool {
        self.readings.iter().any(|reading| reading.terms.is_empty())
    }

    /// A card that matches has one of these among [its own](Slab::anchors).
    pub fn anchors(&self) -> Vec<Anchor> {
        let mut anchors = Vec::new();
        for reading in &self.readings {
            reading.add_anchors(&mut anchors);
        }
        anchors
    }

    /// The grader that it asks for, in the form of [`market::text::key`].
    pub fn grader(&self) -> Option<&'static str> {
        self.readings[0].terms.iter().find_map(|term| match term {
            Term::Grader(grader) => Some(*grader),
            _ => None,
        })
    }

    /// The lowest grade that it takes.
    pub fn min_grade(&self) -> Option<market::Grade> {
        self.readings[0].terms.iter().find_map(|term| match term {
            Term::Grade(grade) | Term::MinGrade(grade) => Some(*grade),
            _ => None,
        })
    }

    /// The words that are no known name, set or mark. A card must have them as they are spelt.
    pub fn loose_words(&self) -> Vec<&str> {
        loose_words(self.likeliest())
    }

    /// What each of its terms is about.
    pub fn aspects(&self) -> Vec<Aspect> {
        let aspects = self.likeliest().terms.iter().map(|term| match term {
            Term::Name { .. } => Aspect::Name,
            Term::Variant { .. } => Aspect::Variant,
            Term::Language(_) => Aspect::Language,
            _ => Aspect::Other,
        });
        aspects.collect()
    }

    /// The reading of the game that understands most of it.
    fn likeliest(&self) -> &Reading {
        let mut likeliest = &self.readings[0];
        for reading in &self.readings {
            if loose_words(reading).len() < loose_words(likeliest).len() {
                likeliest = reading;
            }
        }
        likeliest
    }
}

fn loose_words(reading: &Reading) -> Vec<&str> {
    let words = reading.terms.iter().filter_map(|term| match term {
        Term::Word(word) => Some(word.as_str()),
        _ => None,
    });
    words.collect()
}

/// How it was understood: `set Base Set (English), name Charizard, grader PSA, grade 9`.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("any card");
        }
        let mut described: Vec<String> = Vec::new();
        for term in &self.likeliest().terms {
            let text = term.to_string();
            if !described.contains(&text) {
                described.push(text);
            }
        }
        f.write_str(&described.join(", "))
    }
}
