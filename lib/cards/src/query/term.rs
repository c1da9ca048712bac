//! One thing that a search asks of a card.

use std::{fmt, sync::Arc};

use compact_str::CompactString;
use market::{Grade, GradeTier, Language};

use crate::{
    CardNumber, Printing, Set, Slab,
    game::Game,
    sense::{BALL_PATTERNS, FIRST_EDITION, NON_HOLO, REVERSE, Rarity, SHADOWLESS},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A word of the card's own, such as a Pokemon. `Mew` is not found in `Mew EN-151`.
    Name {
        word: CompactString,
        shown: CompactString,
    },
    /// A word of the card or of its set.
    Word(CompactString),
    /// One of these sets, or else a card with these words: `Team Rocket's Mewtwo`.
    Set {
        sets: Vec<Arc<Set>>,
        words: Vec<CompactString>,
    },
    /// This variant, or else a card with these words: the trainer card `Master Ball`.
    Variant {
        name: CompactString,
        words: Vec<CompactString>,
    },
    Number(CardNumber),
    /// What has no `#` may be a card's number, or a word of its name.
    NumberOrWord {
        number: CardNumber,
        word: CompactString,
    },
    /// A word that the card has at least twice, as Jalen Green's Green Prizm does.
    Twice(CompactString),
    /// The `102` of `4/102`. Where it is all that names the set, the card's must be known.
    Total {
        total: u16,
        must_be_known: bool,
    },
    Gallery(CompactString),
    Series(CompactString),
    Franchise {
        key: CompactString,
        shown: CompactString,
    },
    Language(Language),
    Year(u16),
    Promo,
    Plain,
    Unlimited,
    Holo,
    SpecialArt(Rarity),
    Rookie,
    Grader(&'static str),
    Grade(Grade),
    MinGrade(Grade),
    Tier(GradeTier),
}

impl Term {
    pub fn holds(&self, slab: &Slab) -> bool {
        let printing = &slab.printing;
        match self {
            Self::Name { word, .. } => printing.has_word(word),
            Self::Word(word) => printing.has_word(word) || printing.set_words().contains(word),
            Self::Set { sets, words } => is_in_any(printing, sets) || has_words(printing, words),
            Self::Variant { name, words } => {
                printing.has_variant(name) || has_words(printing, words)
            }
            Self::Number(number) => printing.has_number(number),
            Self::NumberOrWord { number, word } => {
                printing.has_number(number)
                    || has_digits(printing, number)
                    || printing.has_word(word)
            }
            Self::Twice(word) => printing.words.iter().filter(|own| *own == word).count() > 1,
            Self::Total {
                total,
                must_be_known,
            } => match printing.total() {
                Some(own) => own == *total,
                None => !must_be_known,
            },
            Self::Gallery(prefix) => printing
                .number
                .as_ref()
                .is_some_and(|n| n.prefix == *prefix),
            Self::Series(series) => printing.series.as_ref() == Some(series),
            Self::Franchise { key, .. } => slab.franchise.as_ref() == Some(key),
            Self::Language(language) => printing.language.unwrap_or(Language::English) == *language,
            Self::Year(year) => printing.year == Some(*year),
            Self::Promo => printing.is_promo || printing.set_words().iter().any(|w| w == "promo"),
            Self::Plain => printing.variants.is_empty(),
            Self::Unlimited => !has_any_variant(printing, &[FIRST_EDITION, SHADOWLESS]),
            Self::Holo => {
                !has_any_variant(printing, &[REVERSE, NON_HOLO])
                    && !has_any_variant(printing, &BALL_PATTERNS)
            }
            Self::SpecialArt(rarity) => printing.has_special_art(*rarity),
            Self::Rookie => printing.is_rookie,
            Self::Grader(grader) => slab.grader.as_deref() == Some(grader),
            Self::Grade(grade) => slab.grade == Some(*grade),
            Self::MinGrade(grade) => slab.grade >= Some(*grade),
            Self::Tier(tier) => slab.tier == Some(*tier),
        }
    }
}

pub fn is_in_any(printing: &Printing, sets: &[Arc<Set>]) -> bool {
    let Some(own) = &printing.set else {
        return false;
    };
    sets.iter().any(|set| Arc::ptr_eq(set, own))
}

/// Outside Pokemon and One Piece, a prefix only names the set: `US175` is found as `175`.
fn has_digits(printing: &Printing, wanted: &CardNumber) -> bool {
    let has_same_digits = printing
        .number
        .as_ref()
        .is_some_and(|own| own.digits == wanted.digits);
    printing.game == Game::Other && wanted.prefix.is_empty() && has_same_digits
}

fn has_words(printing: &Printing, words: &[CompactString]) -> bool {
    words.iter().all(|word| printing.has_word(word))
}

fn has_any_variant(printing: &Printing, names: &[&str]) -> bool {
    names.iter().any(|name| printing.has_variant(name))
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name { shown, .. } => write!(f, "name {shown}"),
            Self::Word(word) => write!(f, "word {word:?}"),
            Self::Set { sets, .. } => write!(f, "set {}", describe_sets(sets)),
            Self::Variant { name, .. } => write!(f, "variant {name}"),
            Self::Number(number) | Self::NumberOrWord { number, .. } => {
                write!(f, "number {number}")
            }
            Self::Twice(word) => write!(f, "word {word:?} twice"),
            Self::Total { total, .. } => write!(f, "in a set of {total}"),
            Self::Gallery(prefix) => write!(f, "a {} number", prefix.to_uppercase()),
            Self::Series(series) => write!(f, "series {series}"),
            Self::Franchise { shown, .. } => write!(f, "franchise {shown}"),
            Self::Language(language) => write!(f, "language {language:?}"),
            Self::Year(year) => write!(f, "year {year}"),
            Self::Promo => f.write_str("a promo"),
            Self::Plain => f.write_str("no variant"),
            Self::Unlimited => f.write_str("neither 1st Edition nor Shadowless"),
            Self::Holo => f.write_str("neither reverse nor non-holo"),
            Self::SpecialArt(rarity) => f.write_str(match rarity {
                Rarity::Any => "a full-art or secret card",
                Rarity::Ultra => "an Ultra Rare",
                Rarity::Hyper => "a Hyper Rare",
                Rarity::Illustration => "an Illustration Rare",
                Rarity::SpecialIllustration => "a Special Illustration Rare",
            }),
            Self::Rookie => f.write_str("a rookie card"),
            Self::Grader("beckett") => f.write_str("grader Beckett"),
            Self::Grader(grader) => write!(f, "grader {}", grader.to_uppercase()),
            Self::Grade(grade) => write!(f, "grade {grade}"),
            Self::MinGrade(grade) => write!(f, "grade {grade} or better"),
            Self::Tier(GradeTier::BlackLabel) => f.write_str("a Black Label"),
            Self::Tier(tier) => write!(f, "a {tier:?} 10"),
        }
    }
}

fn describe_sets(sets: &[Arc<Set>]) -> String {
    let mut names = Vec::new();
    for set in sets {
        names.push(match set.language {
            Some(language) => format!("{} ({language:?})", set.name),
            None => set.name.to_string(),
        });
    }
    names.join(" or ")
}
