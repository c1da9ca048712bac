//! What a search asks of the cards of one game.

use std::sync::Arc;

use compact_str::CompactString;
use market::{Language, text};

use super::{
    phrasing::{self, Part},
    term::Term,
};
use crate::{
    Anchor, CardNumber, Lexicon, Set, Slab,
    anchor::{Fact, WordBits},
    game::Game,
    lexicon::Phrase,
    sense::{BALL_PATTERNS, FIRST_EDITION, POKEMON_CENTER, REVERSE, Rarity, SHADOWLESS, Sense},
    words::{Form, Word},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    game: Game,
    pub terms: Vec<Term>,
    /// The words that a card must have.
    needs: WordBits,
    /// If it names a set or a number: a card must have that, or have it as a word.
    needs_one_of: Option<WordBits>,
}

impl Reading {
    pub fn new(words: &[Word], grading: &[Term], game: Game, lexicon: &Lexicon) -> Self {
        let parts = phrasing::group(words, game, lexicon);
        let mut builder = Builder {
            game,
            lexicon,
            species: parts.iter().filter(|part| is_species(part, game)).count(),
            terms: Vec::new(),
        };
        for part in parts {
            match part {
                Part::Phrase(phrase) => builder.add_phrase(phrase),
                Part::Word(word) => builder.add_word(&word),
            }
        }
        let mut terms = builder.terms;
        drop_what_is_implied(&mut terms);
        terms.extend_from_slice(grading);
        let names = terms.iter().filter_map(|term| match term {
            Term::Name { word, .. } | Term::Word(word) => Some(word),
            _ => None,
        });
        let needs_one_of = terms.iter().find_map(|term| match term {
            Term::Set { sets, words } => Some(WordBits::of(
                sets.iter().map(|set| &set.id).chain(words.first()),
            )),
            Term::Number(number) => Some(WordBits::of([&number.digits])),
            Term::NumberOrWord { number, word } => Some(WordBits::of([&number.digits, word])),
            _ => None,
        });
        Self {
            game,
            needs: WordBits::of(names),
            needs_one_of,
            terms,
        }
    }

    pub fn matches(&self, slab: &Slab) -> bool {
        slab.word_bits.may_include(self.needs)
            && self
                .needs_one_of
                .is_none_or(|bits| slab.word_bits.may_share_any(bits))
            && self.terms.iter().all(|term| term.holds(slab))
    }

    /// Each card that matches has one of these.
    pub fn add_anchors(&self, anchors: &mut Vec<Anchor>) {
        let mut add = |word, place| anchors.push(Anchor::new(self.game, word, place));
        let words = self.rarest_word();
        let Some(place) = self.terms.iter().min_by_key(|term| place_rank(term)) else {
            return add(Fact::Any, Fact::Any);
        };
        for &word in &words {
            match place {
                Term::Number(number) | Term::NumberOrWord { number, .. } => {
                    add(word, Fact::Digits(&number.digits))
                }
                Term::Set { sets, .. } => {
                    for set in sets {
                        add(word, Fact::Set(&set.id));
                    }
                }
                _ => add(word, Fact::Any),
            }
        }
        // These two also hold for a card that has their words.
        match place {
            Term::NumberOrWord { word, .. } => add(Fact::Word(word), Fact::Any),
            Term::Set { words, .. } => {
                let longest = words.iter().max_by_key(|word| word.len());
                add(
                    longest.map_or(Fact::Any, |word| Fact::Word(word)),
                    Fact::Any,
                );
            }
            _ => {}
        }
    }

    /// The forms in which a card may have the search's longest word.
    fn rarest_word(&self) -> Vec<Fact<'_>> {
        let mut rarest = vec![Fact::Any];
        let mut longest = 0;
        for term in &self.terms {
            match term {
                Term::Name { word, .. } if word.len() > longest => {
                    longest = word.len();
                    rarest = vec![Fact::Word(word)];
                }
                Term::Word(word) if word.len() > longest => {
                    longest = word.len();
                    rarest = vec![Fact::Word(word), Fact::SetWord(word)];
                }
                _ => {}
            }
        }
        rarest
    }
}

/// A number narrows most, and then a set.
fn place_rank(term: &Term) -> u8 {
    match term {
        Term::Number(_) | Term::NumberOrWord { .. } => 0,
        Term::Set { .. } => 1,
        _ => 2,
    }
}

fn is_species(part: &Part<'_>, game: Game) -> bool {
    matches!(part, Part::Phrase(phrase) if matches!(phrase.sense(game), Some(Sense::Species(_))))
}

struct Builder<'a> {
    game: Game,
    lexicon: &'a Lexicon,
    /// How many Pokemon the search names.
    species: usize,
    terms: Vec<Term>,
}

impl Builder<'_> {
    fn add_phrase(&mut self, phrase: &Phrase) {
        let words = phrase.words.clone();
        let sets = phrase.sets(self.game).to_vec();
        let term = match phrase.sense(self.game) {
            // `rayquaza deoxys` may mean the set, but `deoxys` alone is the Pokemon.
            Some(Sense::Species(_)) if !sets.is_empty() && self.species > 1 => {
                Term::Set { sets, words }
            }
            Some(Sense::Species(name) | Sense::NamePart(name)) => Term::Name {
                word: text::key(name),
                shown: name.clone(),
            },
            Some(Sense::Spelling(word)) => Term::Word(text::key(word)),
            Some(Sense::Qualifier) => return self.add_names(words),
            Some(Sense::Brand | Sense::Product) => {
                return self.terms.extend(words.into_iter().map(Term::Word));
            }
            Some(Sense::Variant(name)) => Term::Variant {
                name: name.clone(),
                words,
            },
            Some(Sense::Franchise(name) | Sense::Sport(name)) => Term::Franchise {
                key: text::key(name),
                shown: name.clone(),
            },
            Some(Sense::Language(language)) => Term::Language(*language),
            Some(Sense::SimplifiedChinese) => Term::Language(Language::Chinese),
            Some(Sense::Series(name)) => Term::Series(name.clone()),
            Some(Sense::Gallery(prefix)) => Term::Gallery(prefix.clone()),
            Some(Sense::Tier(tier)) => Term::Tier(*tier),
            Some(Sense::Promo | Sense::BlackStar) => Term::Promo,
            Some(Sense::Plain) => Term::Plain,
            Some(Sense::Unlimited) => Term::Unlimited,
            Some(Sense::Holo) => Term::Holo,
            Some(Sense::SpecialArt(rarity)) => Term::SpecialArt(*rarity),
            Some(Sense::Rookie) => Term::Rookie,
            Some(Sense::Filler) => return,
            None => Term::Set { sets, words },
        };
        self.terms.push(term);
    }

    fn add_names(&mut self, words: Vec<CompactString>) {
        for word in words {
            let shown = word.clone();
            self.terms.push(Term::Name { word, shown });
        }
    }

    fn add_word(&mut self, word: &Word) {
        let sets = self.sets_where(|set| {
            set.abbreviation
                .as_ref()
                .is_some_and(|short| short.eq_ignore_ascii_case(&word.text))
        });
        if let Some(year) = word.as_year() {
            self.terms.push(Term::Year(year));
        } else if !sets.is_empty() {
            let words = vec![word.text.clone()];
            self.terms.push(Term::Set { sets, words });
        } else if word.text == "rainbow" && self.species > 0 {
            // With no Pokemon it is a name, such as Rainbow Energy.
            self.terms.push(Term::SpecialArt(Rarity::Hyper));
        } else if self.game == Game::Other && self.terms.contains(&Term::Word(word.text.clone())) {
            self.terms.push(Term::Twice(word.text.clone()));
        } else if let Some(number) = as_number(word, self.game) {
            self.add_number(number, word);
        } else {
            self.terms.push(Term::Word(word.text.clone()));
        }
    }

    fn add_number(&mut self, number: CardNumber, word: &Word) {
        if let Some(total) = number.total {
            self.terms.push(Term::Total {
                total,
                must_be_known: true,
            });
        }
        let runs =
            self.sets_where(|set| set.is_promos() && text::key(&set.code) == number.set_code);
        if !runs.is_empty() {
            let words = vec![number.set_code.clone()];
            self.terms.push(Term::Set { sets: runs, words });
        }
        if word.form == Form::Number {
            self.terms.push(Term::Number(number));
        } else {
            let word = word.text.clone();
            self.terms.push(Term::NumberOrWord { number, word });
        }
    }

    fn sets_where(&self, is_wanted: impl Fn(&Set) -> bool) -> Vec<Arc<Set>> {
        let sets = self.lexicon.sets.iter();
        sets.filter(|set| is_wanted(set) && set.game() == self.game)
            .cloned()
            .collect()
    }
}

/// `4`, `#4`, `4/102` and `tg23` are numbers. `25th` and a new set's `m7` are words.
fn as_number(word: &Word, game: Game) -> Option<CardNumber> {
    const PREFIXES: [&str; 12] = [
        "tg", "gg", "rc", "h", "sh", "sl", "svp", "swsh", "hgss", "sv", "sm", "xy",
    ];
    let number = CardNumber::parse(&word.text)?;
    let ends_in_digit = word
        .text
        .ends_with(|character: char| character.is_ascii_digit());
    let has_known_prefix = (game == Game::Other && !number.prefix.is_empty())
        || PREFIXES.contains(&number.prefix.as_str())
        || matches!(number.prefix.as_str(), "bw" | "dp" | "mep")
        || (number.prefix.len() > 3 && crate::words::is_one_piece_code(&number.prefix));
    let is_number =
        word.form == Form::Number || word.is_digits() || (has_known_prefix && ends_in_digit);
    is_number.then_some(number)
}

/// Drops the terms that others settle, and that a right card's label may not bear out.
fn drop_what_is_implied(terms: &mut Vec<Term>) {
    let has = |is_it: fn(&Term) -> bool| terms.iter().any(is_it);
    let has_set = has(|term| matches!(term, Term::Set { .. }));
    let has_number = has(|term| matches!(term, Term::Number(_) | Term::NumberOrWord { .. }));
    let has_loose_word = has(|term| matches!(term, Term::Word(_)));
    let has_variant = has(|term| matches!(term, Term::Variant { name, .. } if is_finish(name)));
    let has_ball = has(|term| matches!(term, Term::Variant { name, .. } if is_ball(name)));
    let has_shop = has(|term| matches!(term, Term::Variant { name, .. } if name == POKEMON_CENTER));
    let is_first_edition =
        has(|term| matches!(term, Term::Variant { name, .. } if name == FIRST_EDITION));
    let is_machamp = has(|term| matches!(term, Term::Name { word, .. } if word == "machamp"));
    terms.retain_mut(|term| match term {
        // A reprint keeps the total of its first set.
        Term::Total { must_be_known, .. } => {
            *must_be_known = !has_loose_word;
            !has_set
        }
        Term::Word(word) => !(has_shop && word == "etb"),
        Term::SpecialArt(_) => !has_number,
        Term::Holo => !has_variant,
        Term::Variant { name, .. } if name == SHADOWLESS => !is_first_edition || is_machamp,
        Term::Variant { name, .. } => !(has_ball && name == REVERSE),
        _ => true,
    });
}

fn is_ball(variant: &str) -> bool {
    BALL_PATTERNS.contains(&variant)
}

fn is_finish(variant: &str) -> bool {
    variant == REVERSE || is_ball(variant)
}
