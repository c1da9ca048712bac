//! Finds a card's franchise and language, which decide how the rest of its label is read.

use compact_str::CompactString;
use market::{Card, Language};

use crate::{
    CardNumber, Lexicon,
    game::Game,
    lexicon::no_sets,
    sense::Sense,
    set::StatedLanguage,
    words::{Word, is_one_piece_code},
};

pub struct Origin {
    pub franchise: Option<CompactString>,
    pub game: Game,
    pub language: StatedLanguage,
}

/// What the words say, before any field is heard.
#[derive(Default)]
struct Signs<'a> {
    says_pokemon: bool,
    other_franchise: Option<&'a CompactString>,
    sport: Option<&'a CompactString>,
    has_sports_brand: bool,
    language: Option<StatedLanguage>,
}

/// `texts` are the title and the set field.
pub fn find(
    card: &Card,
    texts: [&[Word]; 2],
    number: Option<&CardNumber>,
    lexicon: &Lexicon,
) -> Origin {
    let signs = Signs::of(texts, lexicon);
    let has_species = || {
        let mut pieces = lexicon.scan(texts[0], Game::Pokemon, no_sets);
        pieces.any(|piece| piece.is_species())
    };
    let stated = card.franchise.clone();
    let stated_game = stated.as_deref().map(Game::of_franchise);
    let has_one_piece_number =
        number.is_some_and(|number| number.prefix != "p" && is_one_piece_code(&number.prefix));

    let is_pokemon = || {
        if signs.says_pokemon {
            stated_game != Some(Game::OnePiece) || has_species()
        } else {
            card.franchise.as_deref().is_none_or(is_vague) && has_species()
        }
    };

    // Collector Crypt files much else under Pokemon, and then ends its title with that word too.
    let franchise = if let Some(named) = signs.other_franchise {
        Some(named.clone())
    } else if has_one_piece_number {
        Some("One Piece".into())
    } else if (signs.has_sports_brand || signs.sport.is_some()) && !has_species() {
        let stated = stated.filter(|name| Game::of_franchise(name) == Game::Other);
        stated.or(signs.sport.cloned())
    } else if is_pokemon() {
        Some("Pokemon".into())
    } else {
        stated
    };

    let language = match (card.language, signs.language) {
        (Some(Language::Chinese), Some(simplified @ StatedLanguage::SimplifiedChinese)) => {
            simplified
        }
        (Some(language), _) => StatedLanguage::Is(language),
        (None, named) => named.unwrap_or(StatedLanguage::Unstated),
    };
    Origin {
        game: franchise.as_deref().map_or(Game::Other, Game::of_franchise),
        franchise,
        language,
    }
}

/// Whether a category could hold any game.
fn is_vague(category: &str) -> bool {
    let key = market::text::key(category);
    matches!(
        key.as_str(),
        "collectiblecardgames" | "tcg" | "tcgcards" | "other"
    )
}

impl<'a> Signs<'a> {
    fn of(texts: [&'a [Word]; 2], lexicon: &'a Lexicon) -> Self {
        let mut signs = Self::default();
        for text in texts {
            for piece in lexicon.scan(text, Game::Other, no_sets) {
                match piece.sense {
                    Some(Sense::Franchise(name)) if name == "Pokemon" => signs.says_pokemon = true,
                    Some(Sense::Franchise(name)) => {
                        signs.other_franchise.get_or_insert(name);
                    }
                    Some(Sense::Sport(name)) => signs.sport = Some(name),
                    Some(Sense::Brand) => signs.has_sports_brand = true,
                    Some(Sense::Language(language)) => signs.hear(StatedLanguage::Is(*language)),
                    Some(Sense::SimplifiedChinese) => signs.hear(StatedLanguage::SimplifiedChinese),
                    _ => {}
                }
            }
        }
        signs
    }

    /// Any other language outranks English, since `EN` is also part of sets' codes.
    fn hear(&mut self, language: StatedLanguage) {
        if matches!(
            self.language,
            None | Some(StatedLanguage::Is(Language::English))
        ) {
            self.language = Some(language);
        }
    }
}
