//! Reads a title's words as pieces, and chooses the card's set among those that they name.

use std::{cmp::Reverse, sync::Arc};

use market::{Language, text};

use super::{layout::Layout, marks::Marks};
use crate::{
    CardNumber, Lexicon, Set,
    game::Game,
    lexicon::{Phrase, Piece, no_sets},
    sense::Sense,
    set::StatedLanguage,
    words::{Form, Word},
};

#[derive(Default)]
pub struct Pieces<'a> {
    pub subject: Vec<Piece<'a>>,
    /// The rest of the title, up to a `|`.
    pub context: Vec<Piece<'a>>,
    /// What follows the `|`, and the source's `parallel`.
    pub remarks: Vec<Piece<'a>>,
    pub set_field: Vec<Piece<'a>>,
    /// Whether the subject holds the set as well as the name.
    pub is_set_in_subject: bool,
}

impl<'a> Pieces<'a> {
    pub fn in_title(&self) -> impl Iterator<Item = &Piece<'a>> + Clone {
        self.subject
            .iter()
            .chain(&self.context)
            .chain(&self.remarks)
    }

    pub fn all(&self) -> impl Iterator<Item = &Piece<'a>> {
        self.in_title().chain(&self.set_field)
    }
}

pub struct SetFinder<'a> {
    pub lexicon: &'a Lexicon,
    pub game: Game,
    pub language: StatedLanguage,
    pub year: Option<u16>,
}

impl<'a> SetFinder<'a> {
    pub fn scan(&self, layout: &Layout<'a>, set_field: &'a [Word]) -> Pieces<'a> {
        let mut pieces = Pieces::default();
        for run in &layout.context {
            let bar_at = run.iter().position(|word| word.form == Form::Bar);
            let (before, after) = run.split_at(bar_at.unwrap_or(run.len()));
            pieces.context.extend(self.scan_with_sets(before));
            pieces.remarks.extend(self.scan_with_sets(after));
        }
        pieces.set_field.extend(self.scan_with_sets(set_field));

        if !pieces.in_title().any(tells_set) {
            let context_says_nothing = !pieces.context.iter().any(Piece::is_unknown);
            let may_be_set = |phrase: &Phrase| {
                let is_species = matches!(phrase.sense(self.game), Some(Sense::Species(_)));
                self.may_be_set(phrase) && (context_says_nothing || !is_species)
            };
            pieces
                .subject
                .extend(self.lexicon.scan(layout.subject, self.game, may_be_set));
            self.recover_name(&mut pieces.subject);
            pieces.is_set_in_subject = context_says_nothing || pieces.subject.iter().any(tells_set);
        } else {
            pieces
                .subject
                .extend(self.scan_without_sets(layout.subject));
        }
        keep_unown_letter(&mut pieces.subject);
        pieces
    }

    fn scan_with_sets(&self, words: &'a [Word]) -> impl Iterator<Item = Piece<'a>> {
        self.lexicon
            .scan(words, self.game, |phrase| self.may_be_set(phrase))
    }

    pub fn scan_without_sets(&self, words: &'a [Word]) -> impl Iterator<Item = Piece<'a>> {
        self.lexicon.scan(words, self.game, no_sets)
    }

    /// A name of one word, such as `Game`, `Go` or `Arceus`, is a set only in its own years.
    fn may_be_set(&self, phrase: &Phrase) -> bool {
        let is_distinct = phrase.is_code || phrase.words.len() > 1;
        phrase.sets(self.game).iter().any(|set| {
            set.language_rank(self.language).is_some() && (is_distinct || self.is_in_years(set))
        })
    }

    pub fn is_in_years(&self, set: &Set) -> bool {
        self.year.is_none_or(|year| year.abs_diff(set.year) <= 1)
    }

    /// Reads the last set as a name if that leaves the card none: `Detective Pikachu` is both.
    fn recover_name(&self, subject: &mut Vec<Piece<'a>>) {
        let is_name = |piece: &Piece<'_>| piece.is_species() && piece.sets.is_empty();
        let Some(last_set) = subject.iter().rposition(|piece| !piece.sets.is_empty()) else {
            return;
        };
        if subject.iter().any(is_name) || subject[last_set..].iter().any(Piece::is_unknown) {
            return;
        }
        let as_name: Vec<_> = self.scan_without_sets(subject[last_set].words).collect();
        if as_name.iter().any(Piece::is_species) {
            subject.splice(last_set..=last_set, as_name);
        }
    }

    pub fn choose(
        &self,
        pieces: &Pieces<'a>,
        marks: &Marks<'_>,
        number: Option<&CardNumber>,
    ) -> Option<Arc<Set>> {
        let named = self
            .best_named(pieces.in_title())
            .or_else(|| self.best_named(pieces.set_field.iter()));
        let chosen = match self.game {
            Game::Pokemon => self.promo_run(named, marks, number).or(named),
            Game::OnePiece if marks.is_promo => named,
            Game::OnePiece => named.or_else(|| self.set_of_number(pieces, number?)),
            Game::Other => None,
        };
        chosen.or_else(|| self.first_of_series(pieces)).cloned()
    }

    /// A promo's label also names the product that it came in, and a reprint's its first set.
    fn best_named<'p>(
        &self,
        pieces: impl Iterator<Item = &'p Piece<'a>> + Clone,
    ) -> Option<&'a Arc<Set>>
    where
        'a: 'p,
    {
        let naming = pieces.filter(|piece| names_set(piece));
        let mut best = None;
        for set in naming.clone().flat_map(|piece| piece.sets) {
            let Some(language_rank) = set.language_rank(self.language) else {
                continue;
            };
            let mentions = naming.clone().filter(|piece| names(piece, set)).count();
            let rank = (
                !set.is_promos(),
                Reverse(mentions),
                !self.is_in_years(set),
                language_rank,
                self.year.map(|year| year.abs_diff(set.year)),
            );
            if best.is_none_or(|(best_rank, _)| rank < best_rank) {
                best = Some((rank, set));
            }
        }
        best.map(|(_, set)| set)
    }

    /// The run of promos that a label points to without naming it.
    fn promo_run(
        &self,
        named: Option<&'a Arc<Set>>,
        marks: &Marks<'_>,
        number: Option<&CardNumber>,
    ) -> Option<&'a Arc<Set>> {
        let has_affix = number.is_some_and(|n| !n.prefix.is_empty() || !n.set_code.is_empty());
        if named.is_some_and(|set| set.is_promos()) || !(has_affix || marks.is_promo) {
            return None;
        }
        let runs = self.lexicon.sets.iter();
        let runs = runs.filter(|set| set.is_promos() && set.language_rank(self.language).is_some());
        if let Some(number) = number
            && let Some(run) = runs.clone().find(|run| is_number_of_run(number, run))
        {
            return Some(run);
        }
        if !marks.is_promo {
            return None;
        }
        let mut series = marks.series;
        if marks.is_black_star {
            series = series.or(named.and_then(|set| set.series.as_ref()));
        }
        if series.is_some() {
            let of_series = runs.filter(|run| run.series.as_ref() == series);
            return of_series.min_by_key(|run| run.language_rank(self.language));
        }
        if !marks.is_black_star {
            return None;
        }
        let english = runs.filter(|run| run.language == Some(Language::English));
        let begun = english.filter(|run| Some(run.year) <= self.year);
        begun.max_by_key(|run| run.year)
    }

    /// `EB02-028` is of EB02, unless the title has words for some other product.
    fn set_of_number(&self, pieces: &Pieces<'a>, number: &CardNumber) -> Option<&'a Arc<Set>> {
        if number.prefix.is_empty() || pieces.context.iter().any(Piece::is_unknown) {
            return None;
        }
        self.lexicon
            .sets
            .iter()
            .find(|set| set.number_prefix == number.prefix)
    }

    /// `Sword & Shield` is a set too, if the label names nothing else.
    fn first_of_series(&self, pieces: &Pieces<'a>) -> Option<&'a Arc<Set>> {
        let before_name = pieces
            .subject
            .iter()
            .take_while(|piece| !piece.is_species());
        let has_species = pieces.subject.iter().any(Piece::is_species);
        let subject_names_more =
            pieces.is_set_in_subject && has_species && before_name.clone().any(is_loose_word);
        let mut outside = pieces.context.iter().chain(&pieces.set_field);
        if subject_names_more || outside.any(is_loose_word) {
            return None;
        }
        let sets = pieces.all().flat_map(|piece| piece.sets);
        sets.filter(|set| self.is_in_years(set))
            .find(|set| set.language_rank(self.language).is_some())
    }
}

/// The letter after `Unown` is its name, whatever else a letter can mean.
fn keep_unown_letter(subject: &mut [Piece<'_>]) {
    if let Some(at) = subject
        .iter()
        .position(|piece| piece.words[0].text == "unown")
        && let Some(next) = subject.get_mut(at + 1)
        && let [letter] = next.words
        && letter.text.len() == 1
    {
        *next = Piece::unknown(next.words);
    }
}

/// A series names its first set only weakly.
pub fn names_set(piece: &Piece<'_>) -> bool {
    !piece.sets.is_empty() && !matches!(piece.sense, Some(Sense::Series(_)))
}

pub fn names(piece: &Piece<'_>, set: &Set) -> bool {
    piece.sets.iter().any(|named| named.id == set.id)
}

fn tells_set(piece: &Piece<'_>) -> bool {
    !piece.sets.is_empty()
        || matches!(
            piece.sense,
            Some(Sense::Promo | Sense::BlackStar | Sense::Series(_))
        )
}

fn is_loose_word(piece: &Piece<'_>) -> bool {
    let is_possessive = piece.words[0].form == Form::Possessive;
    (piece.is_unknown() && !is_possessive) || piece.sense == Some(&Sense::Promo)
}

/// `SWSH133` and `098/SV-P` say which run they are of.
fn is_number_of_run(number: &CardNumber, run: &Set) -> bool {
    if !number.prefix.is_empty() {
        return number.prefix == run.number_prefix;
    }
    run.code.contains('-') && number.set_code == text::key(&run.code)
}
