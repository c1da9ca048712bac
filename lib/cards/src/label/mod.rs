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

use self::{
    franchise::Origin, layout::Layout, marks::Marks, naming::Naming, set_choice::SetFinder,
};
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

/// From this year on, a set that the table lacks is most likely one of the game's own.
const RECENT_YEAR: u16 = 2020;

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
    let numbering = Numbering::of(&layout, card);
    let mut number = numbering.number;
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
    add_unphrased_variants(&mut marks, title, &origin, set.as_deref(), year);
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
        rarity: marks.rarity,
        says_bare_number: numbering.is_bare,
        words: naming.search_words(),
        set,
    };
    if !numbering.is_disputed && !may_be_cut(title) && !may_be_reprint(&printing) {
        printing.key = key::of(&printing, &naming);
    }
    printing.variants.extend(naming.unlisted_variant());
    // `LOB-001` is typed as two words.
    if game == Game::Other
        && let Some(number) = &printing.number
        && !number.prefix.is_empty()
    {
        printing.words.push(number.prefix.clone());
    }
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

/// The number, as the title and the field give it between them.
struct Numbering {
    /// Its fullest form.
    number: Option<CardNumber>,
    /// Whether one of them gives it with no prefix.
    is_bare: bool,
    is_disputed: bool,
}

impl Numbering {
    fn of(layout: &Layout<'_>, card: &Card) -> Self {
        let stated = card.number.as_deref().and_then(CardNumber::parse);
        let is_bare = stated
            .iter()
            .chain(&layout.number)
            .any(|form| form.prefix.is_empty());
        let mut number = stated;
        let mut is_disputed = false;
        match (&mut number, layout.number.clone()) {
            (Some(stated), Some(titled)) if stated.digits != titled.digits => is_disputed = true,
            (Some(stated), Some(titled)) => stated.complete_from(titled),
            (None, titled) => number = titled,
            (Some(_), None) => {}
        }
        Self {
            number,
            is_bare,
            is_disputed,
        }
    }
}

/// The variants that no phrase names.
fn add_unphrased_variants(
    marks: &mut Marks<'_>,
    title: &str,
    origin: &Origin,
    set: Option<&Set>,
    year: Option<u16>,
) {
    // Several games mark a parallel with nothing but stars.
    let stars = title.matches(['*', '★', '☆']).count();
    if origin.game != Game::Pokemon && stars > 0 {
        marks.add_variant(&"★".repeat(stars.min(5)));
    }
    if set.is_none() && origin.language == StatedLanguage::SimplifiedChinese {
        marks.add_variant("Simplified");
    }
    // In the game's own sets and promos, a number has one finish. Elsewhere it often has both.
    let has_both_finishes = match set {
        Some(set) => set.name.starts_with("McDonald's"),
        None => !marks.is_promo && year < Some(RECENT_YEAR),
    };
    if marks.says_holo && has_both_finishes {
        marks.add_variant("Holo");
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
    let ends_whole = || title.to_ascii_lowercase().ends_with(" pokemon");
    (CUT_LENGTHS.contains(&title.len()) && !ends_whole())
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
