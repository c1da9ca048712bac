//! Reads a card's title and fields as a grader's label.
//!
//! Titles come in many word orders:
//!
//! ```text
//! 1999 #4 Charizard-Holo 1st Edition PSA 9 Game Pokemon
//! 1999 #4 CHARIZARD-HOLO PSA 9 POKEMON GAME | 1ST EDITION
//! 1999 #4 BASE SET 1ST EDITION HOLO CHARIZARD PSA 9 POKEMON
//! 1999 Charizard #4 PSA 9 Pokemon Base Set 1st Edition
//! ```
//!
//! [`read`] takes each through the same steps, a file to a step.

mod franchise;
mod key;
mod layout;
mod marks;
mod naming;
mod set_choice;

use market::{Card, Grade, GradeTier, Language};

use self::{layout::Layout, marks::Marks, naming::Naming, set_choice::SetFinder};
use crate::{
    CardNumber, Lexicon, Printing, Set,
    game::Game,
    lexicon::no_sets,
    sense::AUTOGRAPH,
    set::StatedLanguage,
    words::{self, Word},
};

/// The chain cuts a name at 32 characters, and then a space at its end is dropped.
const CUT_LENGTHS: [usize; 2] = [31, 32];
/// A card that is dated this many years after its set is probably a reprint of it.
const REPRINT_AFTER_YEARS: u16 = 3;

pub struct Label {
    pub printing: Printing,
    /// What the title says of the grade.
    pub grader: Option<&'static str>,
    pub grade: Option<Grade>,
    pub tier: Option<GradeTier>,
}

pub fn read(card: &Card, lexicon: &Lexicon) -> Label {
    let title = card.name.as_deref().unwrap_or_default();
    let title_words = words::split(title);
    let set_field = split_field(card.set.as_deref());
    let parallel = split_field(card.parallel.as_deref());

    let layout = Layout::of(&title_words);
    let year = layout.year.or(card.year);
    let (mut number, numbers_agree) = number_of(&layout, card);
    let origin = franchise::find(card, [&title_words, &set_field], number.as_ref(), lexicon);
    let game = origin.game;

    let finder = SetFinder {
        lexicon,
        game,
        language: origin.language,
        year,
    };
    let mut pieces = finder.scan(&layout, &set_field);
    pieces.remarks.extend(
        lexicon
            .scan(&parallel, game, no_sets)
            .filter(says_something),
    );
    let mut marks = Marks::of(&pieces);
    let set = finder.choose(&pieces, &marks, number.as_ref());
    let language = language_of(origin.language, set.as_deref());
    if card.autographed == Some(true) {
        marks.add_variant(AUTOGRAPH);
    }
    if let Some(number) = &mut number {
        restore_prefix(number, set.as_deref(), &marks);
    }

    let naming = Naming::of(&pieces, &finder, set.as_deref(), &mut marks);
    let mut printing = Printing {
        key: None,
        franchise: origin.franchise,
        year,
        unlisted_set: naming.unlisted_set(),
        number,
        name: naming.name(),
        language,
        variants: marks.variants,
        is_rookie: marks.is_rookie,
        game,
        series: set
            .as_ref()
            .and_then(|set| set.series.clone())
            .or(marks.series.cloned()),
        is_promo: marks.is_promo || set.as_ref().is_some_and(|set| set.is_promos()),
        says_unlimited: marks.says_unlimited,
        says_special_art: marks.says_special_art,
        words: naming.search_words(),
        set,
    };
    if numbers_agree && !may_be_cut(title) && !may_be_reprint(&printing) {
        printing.key = key::of(&printing, &naming);
    }
    printing.variants.extend(naming.unlisted_variant());
    Label {
        printing,
        grader: layout.grader,
        grade: layout.grade,
        tier: marks.tier,
    }
}

fn split_field(field: Option<&str>) -> Vec<Word> {
    field.map(words::split).unwrap_or_default()
}

/// A source gives `Base` as the parallel of a plain card.
fn says_something(piece: &crate::lexicon::Piece<'_>) -> bool {
    !matches!(piece.words[0].text.as_str(), "base" | "none" | "normal")
}

/// The fullest form of the number, and whether the title and the field agree on it.
fn number_of(layout: &Layout<'_>, card: &Card) -> (Option<CardNumber>, bool) {
    let stated = card.number.as_deref().and_then(CardNumber::parse);
    let Some(mut number) = layout.number.clone() else {
        return (stated, true);
    };
    match stated {
        Some(stated) if stated.digits != number.digits => (Some(stated), false),
        Some(stated) => {
            number.complete_from(stated);
            (Some(number), true)
        }
        None => (Some(number), true),
    }
}

/// Labels drop the `SWSH` of `SWSH133`, and the `TG` of `TG05`.
fn restore_prefix(number: &mut CardNumber, set: Option<&Set>, marks: &Marks<'_>) {
    if !number.prefix.is_empty() {
        return;
    }
    if let Some(gallery) = marks.gallery {
        number.prefix = gallery.clone();
    } else if let Some(set) = set {
        number.prefix = set.number_prefix.clone();
    }
}

/// A label names every language but its set's own.
fn language_of(stated: StatedLanguage, set: Option<&Set>) -> Option<Language> {
    match stated {
        StatedLanguage::Is(language) => Some(language),
        StatedLanguage::SimplifiedChinese => Some(Language::Chinese),
        StatedLanguage::Unstated => Some(set?.language.unwrap_or(Language::English)),
    }
}

/// What has been cut off could be a variant.
fn may_be_cut(title: &str) -> bool {
    let title = title.trim();
    let ends_whole = title.to_ascii_lowercase().ends_with(" pokemon");
    (CUT_LENGTHS.contains(&title.len()) && !ends_whole)
        || title.ends_with(['…', '|'])
        || title.ends_with("...")
}

fn may_be_reprint(printing: &Printing) -> bool {
    let Some(set) = &printing.set else {
        return false;
    };
    let is_late = printing.year >= Some(set.year + REPRINT_AFTER_YEARS);
    is_late && !set.is_promos() && printing.game != Game::Other
}
