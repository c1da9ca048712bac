//! A set of cards, as `data/sets.csv` or the user describes it.

use compact_str::{CompactString, format_compact};
use market::{Language, text};
use serde::Deserialize;

use crate::{anchor::WordBits, game::Game, words};

#[derive(Debug, PartialEq, Deserialize)]
pub struct Set {
    pub franchise: CompactString,
    /// Nothing where every language has the same sets.
    pub language: Option<Language>,
    pub code: CompactString,
    pub name: CompactString,
    pub year: u16,
    /// The number after the slash in `4/102`.
    pub total: Option<u16>,
    pub series: Option<CompactString>,
    /// The `PAL` of PSA's `PAL EN-Paldea Evolved`.
    pub(crate) abbreviation: Option<CompactString>,
    /// What a label may drop from the front of a number, such as `SWSH`.
    pub(crate) number_prefix: CompactString,
    pub(crate) kind: Option<SetKind>,
    /// Its other names, with `|` between them.
    pub(crate) aliases: String,

    /// Tells it from every other set.
    #[serde(skip)]
    pub(crate) id: CompactString,
    /// The words of its name, any of which a search may use alone.
    #[serde(skip)]
    pub(crate) words: Vec<CompactString>,
    /// For those words and its id.
    #[serde(skip)]
    pub(crate) word_bits: WordBits,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SetKind {
    /// A series' numbered run of promos. It lasts for years, and labels add where each came from.
    Promos,
    /// It had a 1st Edition, so a card that names no edition is Unlimited.
    Editions,
}

impl Set {
    /// Works out the fields that a row does not have.
    pub(crate) fn finish(mut self) -> Self {
        let handle = if self.code.is_empty() {
            text::key(&self.name)
        } else {
            self.code.to_lowercase()
        };
        self.id = match self.language {
            Some(Language::English) | None => handle,
            Some(language) => format_compact!("{language:?}-{handle}").to_lowercase(),
        };
        self.number_prefix = self.number_prefix.to_lowercase();
        let name = words::split(&self.name);
        self.words = name.into_iter().map(|word| word.text).collect();
        self.word_bits = WordBits::of(self.words.iter().chain([&self.id]));
        self
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn game(&self) -> Game {
        Game::of_franchise(&self.franchise)
    }

    pub(crate) fn is_promos(&self) -> bool {
        self.kind == Some(SetKind::Promos)
    }

    /// The phrases that name it in words.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names = vec![self.name.to_string()];
        names.extend(self.aliases.split_terminator('|').map(String::from));
        if self.is_promos() {
            for name in names.clone() {
                let singular = name.replace("Promos", "Promo");
                names.push(singular.replace("Promo", "Promos"));
                names.push(singular);
            }
        }
        names
    }

    /// The phrases that name it by its code.
    pub(crate) fn codes(&self) -> Vec<String> {
        let mut codes = Vec::new();
        // A code of letters alone, such as `LL`, could be anything.
        if self.code.contains(|c: char| c.is_ascii_digit() || c == '-') {
            codes.push(self.code.to_string());
        }
        if let Some(abbreviation) = &self.abbreviation {
            for language in ["en", "de", "fr", "it", "es", "pt"] {
                codes.push(format!("{abbreviation} {language}"));
            }
        }
        if self.game() == Game::OnePiece && self.code.is_ascii() && self.code.len() > 2 {
            let (letters, digits) = self.code.split_at(self.code.len() - 2);
            codes.push(format!("{letters}-{digits}"));
        }
        codes
    }

    /// How well it suits a card in a language, with 0 the best. Nothing if it cannot be its set.
    /// European cards follow the English sets, and most Asian ones the Japanese.
    pub(crate) fn language_rank(&self, stated: StatedLanguage) -> Option<u8> {
        use Language::{Chinese, English, Indonesian, Japanese, Korean, Thai};
        let Some(own) = self.language else {
            return Some(0);
        };
        match (stated, own) {
            (StatedLanguage::Unstated, English) => Some(0),
            (StatedLanguage::Unstated, _) => Some(1),
            (StatedLanguage::SimplifiedChinese, Chinese) => Some(0),
            (StatedLanguage::SimplifiedChinese, _) => None,
            (StatedLanguage::Is(language), _) if language == own => Some(0),
            (StatedLanguage::Is(Chinese | Korean | Thai | Indonesian), Japanese) => Some(1),
            (StatedLanguage::Is(Japanese), _) => None,
            (StatedLanguage::Is(_), English) => Some(2),
            (StatedLanguage::Is(_), _) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StatedLanguage {
    Unstated,
    Is(Language),
    /// It has sets of its own, while Traditional Chinese follows the Japanese.
    SimplifiedChinese,
}
