//! Sorts the words that are no known set or mark into the card's name, and the rest.

use compact_str::CompactString;
use market::Language;

use super::{
    marks::Marks,
    set_choice::{Pieces, SetFinder, names, names_set},
};
use crate::{
    Set,
    game::Game,
    lexicon::Piece,
    sense::{POKEMON_CENTER, Sense},
    words::{self, Form, Word, is_one_piece_code},
};

#[derive(Default)]
pub struct Naming<'a> {
    pub name: Vec<Piece<'a>>,
    /// The words that name a set that the table lacks.
    pub set: Vec<Piece<'a>>,
    /// Other words that may tell printings apart.
    pub variant: Vec<Piece<'a>>,
    /// Words that only help a search: a set's code, or the product that a promo came in.
    pub asides: Vec<Piece<'a>>,
}

impl<'a> Naming<'a> {
    pub fn of(
        pieces: &Pieces<'a>,
        finder: &SetFinder<'a>,
        set: Option<&Set>,
        marks: &mut Marks<'_>,
    ) -> Self {
        let mut naming = Self::default();
        let sorter = Sorter { finder, set };
        let name_at = name_start(pieces, set);
        let (before_name, from_name) = pieces.subject.split_at(name_at);
        let mut rest = Vec::new();
        sorter.collect(before_name, &mut rest, &mut naming.asides);
        sorter.collect(from_name, &mut naming.name, &mut naming.asides);
        sorter.collect(&pieces.context, &mut rest, &mut naming.asides);
        sorter.collect(&pieces.remarks, &mut naming.variant, &mut naming.asides);
        if rest.is_empty() && !pieces.in_title().any(names_set) {
            sorter.collect(&pieces.set_field, &mut rest, &mut naming.asides);
        }
        // PSA may say `Promo` again as the variety. But the `Prizm` of Panini Prizm is a parallel.
        if finder.game == Game::Pokemon {
            naming
                .variant
                .retain(|piece| !rest.iter().any(|other| other.words == piece.words));
        }
        if naming.name.is_empty() {
            naming.take_variant_as_name(&pieces.subject, marks);
        }

        match set {
            None if rest.is_empty() => naming.set = std::mem::take(&mut naming.variant),
            None => naming.set = rest,
            // Each Japanese promo has a number of its own, so all else only says where it was given
            // out.
            Some(set) if set.is_promos() && set.language == Some(Language::Japanese) => {
                naming.asides.append(&mut naming.variant);
                naming.asides.append(&mut rest);
                naming.take_shop_as_aside(pieces, marks);
            }
            Some(set) if set.is_promos() => {
                naming.variant.append(&mut rest);
                naming.take_words_after_species_as_variant();
                let is_of_product = |piece: &mut Piece<'_>| {
                    piece.is_product()
                        || !piece.is_unknown()
                        || piece.words[0].form == Form::Possessive
                };
                naming
                    .asides
                    .extend(naming.variant.extract_if(.., is_of_product));
            }
            Some(_) => {
                naming.variant.append(&mut rest);
                naming.take_name_parts_from_variant();
            }
        }
        naming
    }

    /// `Pikachu-Inverted` is not the promo `Pikachu`.
    fn take_words_after_species_as_variant(&mut self) {
        if let Some(last) = self.name.iter().rposition(Piece::is_species) {
            let is_loose = |piece: &mut Piece<'_>| piece.is_unknown();
            self.variant
                .extend(self.name.extract_if(last + 1.., is_loose));
        }
    }

    /// `| GOLD STAR` finishes the name. But the `EX` of `EX Deoxys` is an era, and the `ex` of
    /// `Charizard ex Box` is another card's.
    fn take_name_parts_from_variant(&mut self) {
        let is_name_part = |piece: &mut Piece<'_>| matches!(piece.sense, Some(Sense::NamePart(_)));
        let parts: Vec<_> = self.variant.extract_if(.., is_name_part).collect();
        if self.variant.is_empty() {
            self.name
                .extend(parts.into_iter().filter(|part| part.words[0].text != "ex"));
        }
    }

    /// There are trainer cards called Master Ball and Poke Ball.
    fn take_variant_as_name(&mut self, subject: &[Piece<'a>], marks: &mut Marks<'_>) {
        for piece in subject {
            if let Some(Sense::Variant(name)) = piece.sense
                && crate::sense::BALL_PATTERNS.contains(&name.as_str())
            {
                marks.remove_variant(name);
                self.name.push(Piece::unknown(piece.words));
                return;
            }
        }
    }

    /// In Japan a Pokemon Center is where a promo was given out. Elsewhere it is a stamp on it.
    fn take_shop_as_aside(&mut self, pieces: &Pieces<'a>, marks: &mut Marks<'_>) {
        marks.remove_variant(POKEMON_CENTER);
        for piece in pieces.all() {
            if matches!(piece.sense, Some(Sense::Variant(name)) if name == POKEMON_CENTER) {
                self.asides.push(Piece::unknown(piece.words));
            }
        }
    }

    pub fn name(&self) -> CompactString {
        spell(&self.name)
    }

    pub fn unlisted_set(&self) -> Option<CompactString> {
        Some(spell(&self.set)).filter(|set| !set.is_empty())
    }

    pub fn unlisted_variant(&self) -> Option<CompactString> {
        Some(spell(&self.variant)).filter(|variant| !variant.is_empty())
    }

    /// A Pokemon that only a product's name holds, as in `Charizard ex Box`, is not among them,
    /// unless it is the costume that the card's Pokemon wears.
    pub fn search_words(&self) -> Vec<CompactString> {
        let mut found = Vec::with_capacity(self.name.len() + 2);
        for piece in &self.name {
            add_search_words(piece, &mut found);
        }
        let is_team = self.name.iter().filter(|piece| piece.is_species()).count() > 1;
        if is_team && found.iter().any(|word| word == "gx") {
            found.push("tagteam".into());
        }
        let is_costume = |piece: &Piece<'_>| piece.words[0].text == "poncho";
        let wears_costume = self.name.iter().chain(&self.asides).any(is_costume);
        let name_has_species = self.name.iter().any(Piece::is_species);
        for piece in self.set.iter().chain(&self.variant).chain(&self.asides) {
            let is_of_a_name = match piece.sense {
                Some(Sense::Species(_)) => name_has_species && !wears_costume,
                Some(Sense::NamePart(_)) => true,
                _ => false,
            };
            if !is_of_a_name {
                add_search_words(piece, &mut found);
            }
        }
        found
    }
}

/// Where in the subject the name starts. Any words before it are of the set.
fn name_start(pieces: &Pieces<'_>, set: Option<&Set>) -> usize {
    let subject = &pieces.subject;
    if !pieces.is_set_in_subject {
        return 0;
    }
    let is_named = |piece: &Piece<'_>| piece.is_species() && piece.sets.is_empty();
    let Some(last) = subject.iter().rposition(is_named) else {
        let Some(last) = subject.iter().rposition(Piece::is_unknown) else {
            return 0;
        };
        let other = subject[..last].iter().rposition(|piece| !is_wording(piece));
        return other.map_or(0, |at| at + 1);
    };
    // In a numbered set, nothing but the name is left to stand before a Pokemon.
    let takes_any_word = set.is_some_and(|set| !set.is_promos());
    let belongs = |piece: &Piece<'_>| {
        let is_possessive = piece.words[0].form == Form::Possessive;
        is_wording(piece) && (takes_any_word || is_possessive || !piece.is_unknown())
    };
    let other = subject[..last].iter().rposition(|piece| !belongs(piece));
    other.map_or(0, |at| at + 1)
}

/// Whether a piece can be part of a name.
fn is_wording(piece: &Piece<'_>) -> bool {
    let is_of_a_name = matches!(
        piece.sense,
        Some(Sense::Species(_) | Sense::NamePart(_) | Sense::Qualifier | Sense::Brand)
    );
    piece.is_unknown() || (is_of_a_name && piece.sets.is_empty())
}

struct Sorter<'f, 'a> {
    finder: &'f SetFinder<'a>,
    set: Option<&'f Set>,
}

impl<'a> Sorter<'_, 'a> {
    /// Adds the pieces that are still to be accounted for to `kept`.
    fn collect(&self, run: &[Piece<'a>], kept: &mut Vec<Piece<'a>>, asides: &mut Vec<Piece<'a>>) {
        for (index, piece) in run.iter().enumerate() {
            if names_set(piece) {
                if self.is_other_product(piece) {
                    let words = self
                        .finder
                        .scan_without_sets(piece.words)
                        .filter(is_wording);
                    if self.set.is_some_and(Set::is_promos) {
                        asides.extend(words);
                    } else {
                        kept.extend(words);
                    }
                }
            } else if piece.sense == Some(&Sense::Promo) {
                if !self.set.is_some_and(Set::is_promos) {
                    kept.push(Piece::unknown(piece.words));
                }
            } else if piece.is_unknown() && self.is_code(&piece.words[0], run.get(index + 1)) {
                asides.push(*piece);
            } else if is_wording(piece) && !self.is_noise(&piece.words[0], index + 1 == run.len()) {
                kept.push(*piece);
            }
        }
    }

    /// A set of other years is where a reprint first appeared, which labels mention only at times.
    fn is_other_product(&self, piece: &Piece<'_>) -> bool {
        let Some(set) = self.set else {
            return true;
        };
        !names(piece, set)
            && piece
                .sets
                .iter()
                .any(|other| self.finder.is_in_years(other))
    }

    /// A set's code, such as `sv2a` or the `pal` of `PAL EN`. Labels of one set give or omit it.
    fn is_code(&self, word: &Word, next: Option<&Piece<'_>>) -> bool {
        match self.finder.game {
            Game::Pokemon => {
                let precedes_language = next.is_some_and(|next| next.words[0].text == "en");
                (precedes_language && word.text.len() == 3) || is_pokemon_code(&word.text)
            }
            Game::OnePiece => word.text != "p" && is_one_piece_code(&word.text),
            Game::Other => false,
        }
    }

    /// The year a second time, or the stump of a closing `Pokemon`.
    fn is_noise(&self, word: &Word, is_last: bool) -> bool {
        let repeats_year = word.as_year().is_some() && word.as_year() == self.finder.year;
        repeats_year || (is_last && word.text.len() >= 3 && "pokemon".starts_with(&*word.text))
    }
}

/// An era's letters, one or two digits, and perhaps a letter: `m7`, `sv11w`, `cs4a`.
fn is_pokemon_code(word: &str) -> bool {
    let Some(digits_at) = word.find(|character: char| character.is_ascii_digit()) else {
        return false;
    };
    let (era, rest) = word.split_at(digits_at);
    let is_era = matches!(
        era,
        "m" | "me" | "s" | "sv" | "sm" | "swsh" | "xy" | "cs" | "csm" | "csv" | "bw" | "dp"
    );
    is_era && rest.len() <= 4
}

fn add_search_words(piece: &Piece<'_>, found: &mut Vec<CompactString>) {
    match piece.sense {
        Some(Sense::NamePart(name)) => found.push(market::text::key(name)),
        Some(Sense::Spelling(word)) => {
            found.push(market::text::key(word));
            found.extend(piece.words.iter().map(|word| word.text.clone()));
        }
        // `Porygon-Z` must not be found as `porygon`, but `Iron Valiant` is as `valiant`.
        Some(Sense::Species(_)) if piece.words.len() > 1 => {
            found.push(words::joined(piece.words));
            let parts = piece.words.iter().filter(|word| word.text != "porygon");
            found.extend(parts.map(|word| word.text.clone()));
        }
        _ => {
            for word in piece.words {
                found.push(word.text.clone());
                if word.form == Form::Possessive {
                    found.extend(word.text.strip_suffix('s').map(CompactString::from));
                }
            }
        }
    }
}

/// The pieces as a person would write them.
fn spell(pieces: &[Piece<'_>]) -> CompactString {
    let mut spelt = CompactString::default();
    for piece in pieces {
        if let Some(Sense::Species(name) | Sense::NamePart(name) | Sense::Spelling(name)) =
            piece.sense
        {
            spelt.push_str(name);
            spelt.push(' ');
            continue;
        }
        for word in piece.words {
            let mut characters = word.text.chars();
            spelt.extend(characters.next().into_iter().flat_map(char::to_uppercase));
            spelt.push_str(characters.as_str());
            if word.form == Form::Possessive {
                spelt.pop();
                spelt.push_str("'s");
            }
            spelt.push(' ');
        }
    }
    spelt.pop();
    spelt
}
