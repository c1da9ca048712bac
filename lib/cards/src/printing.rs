//! What a card is, whoever graded it and however its title is worded.

use std::{fmt, sync::Arc};

use compact_str::CompactString;
use market::{Edition, Language};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::{
    CardNumber, Set,
    game::Game,
    sense::{AUTOGRAPH, FIRST_EDITION, Rarity, SHADOWLESS},
    set::SetKind,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Printing {
    /// The same for two cards of one printing. Nothing when the title leaves that unsure. Its form
    /// may change with the version, so it is not to be stored.
    pub key: Option<String>,
    pub franchise: Option<CompactString>,
    pub year: Option<u16>,
    pub set: Option<Arc<Set>>,
    /// The words that name a set that the table lacks.
    pub unlisted_set: Option<CompactString>,
    pub number: Option<CardNumber>,
    pub name: CompactString,
    pub language: Option<Language>,
    /// What tells it from the plain card with this number.
    pub variants: Vec<CompactString>,
    pub is_rookie: bool,

    pub(crate) game: Game,
    pub(crate) series: Option<CompactString>,
    pub(crate) is_promo: bool,
    pub(crate) says_unlimited: bool,
    pub(crate) rarity: Option<Rarity>,
    /// Whether the title or the field gave the number with no prefix.
    pub(crate) says_bare_number: bool,
    /// The words by which a search finds it. Those of a known set are the set's.
    pub(crate) words: Vec<CompactString>,
}

/// A printing, as it is shown and published.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PrintingView {
    /// An opaque key that two cards of one printing share. Null when the title leaves that unsure.
    pub card: Option<String>,
    pub franchise: Option<CompactString>,
    pub year: Option<u16>,
    pub set: Option<CompactString>,
    pub number: Option<String>,
    pub name: Option<CompactString>,
    pub language: Option<Language>,
    /// What tells it from the plain card with this number.
    pub variant: Vec<CompactString>,
}

impl Printing {
    pub fn view(&self) -> PrintingView {
        PrintingView {
            card: self.key.clone(),
            franchise: self.franchise.clone(),
            year: self.year,
            set: self.set_name().map(CompactString::from),
            number: self.number.as_ref().map(CardNumber::to_string),
            name: Some(self.name.clone()).filter(|name| !name.is_empty()),
            language: self.language,
            variant: self.variants.clone(),
        }
    }

    pub fn set_name(&self) -> Option<&str> {
        match &self.set {
            Some(set) => Some(&set.name),
            None => self.unlisted_set.as_deref(),
        }
    }

    /// Its set's name, after that of its series.
    pub fn series_and_set(&self) -> Option<String> {
        let set = self.set_name()?;
        match &self.series {
            Some(series) => Some(format!("{series} {set}")),
            None => Some(set.to_owned()),
        }
    }

    pub fn is_autographed(&self) -> bool {
        self.has_variant(AUTOGRAPH)
    }

    /// A card can be both a 1st Edition and Shadowless.
    pub fn editions(&self) -> Vec<Edition> {
        let mut editions = Vec::new();
        if self.has_variant(FIRST_EDITION) {
            editions.push(Edition::First);
        }
        if self.has_variant(SHADOWLESS) {
            editions.push(Edition::Shadowless);
        }
        let had_editions = self.set.as_ref().and_then(|set| set.kind) == Some(SetKind::Editions);
        if self.says_unlimited || (had_editions && editions.is_empty()) {
            editions.push(Edition::Unlimited);
        }
        editions
    }

    /// `SWSH133` and `133` are one number among the Sword & Shield promos, but `TG30` is not `30`.
    pub fn has_number(&self, wanted: &CardNumber) -> bool {
        let Some(own) = &self.number else {
            return false;
        };
        let is_sets_own = self
            .set
            .as_ref()
            .is_some_and(|set| set.number_prefix == own.prefix);
        let prefix_fits = wanted.prefix == own.prefix
            || (wanted.prefix.is_empty() && (is_sets_own || self.says_bare_number));
        wanted.digits == own.digits && prefix_fits
    }

    pub(crate) fn has_variant(&self, name: &str) -> bool {
        self.variants.iter().any(|variant| variant == name)
    }

    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    pub(crate) fn set_words(&self) -> &[CompactString] {
        self.set.as_ref().map_or(&[], |set| &set.words)
    }

    /// The number after the slash in `4/102`.
    pub(crate) fn total(&self) -> Option<u16> {
        let stated = self.number.as_ref()?.total;
        stated.or(self.set.as_ref()?.total)
    }

    /// Whether it is a full-art or secret card, and may be of this kind. Many labels leave both to
    /// the number.
    pub(crate) fn has_special_art(&self, wanted: Rarity) -> bool {
        match self.rarity {
            Some(Rarity::Any) => self.year >= wanted.first_year(),
            Some(own) => wanted == Rarity::Any || wanted == own,
            None => self.has_special_number() && self.year >= wanted.first_year(),
        }
    }

    fn has_special_number(&self) -> bool {
        let Some(number) = &self.number else {
            return false;
        };
        let is_in_gallery = matches!(number.prefix.as_str(), "tg" | "gg");
        let position: Option<u16> = number.digits.parse().ok();
        let is_past_total = self.total().is_some() && position > self.total();
        is_in_gallery || is_past_total
    }
}

/// As one line: `1999 Base Set #4 Charizard (English; 1st Edition)`.
impl fmt::Display for Printing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        parts.extend(self.year.map(|year| year.to_string()));
        parts.extend(self.set_name().map(String::from));
        parts.extend(self.number.as_ref().map(|number| format!("#{number}")));
        parts.push(self.name.to_string());
        let mut marks = Vec::from_iter(self.language.map(|language| format!("{language:?}")));
        marks.extend(self.variants.iter().map(|variant| variant.to_string()));
        if !marks.is_empty() {
            parts.push(format!("({})", marks.join("; ")));
        }
        f.write_str(&parts.join(" "))
    }
}

impl Serialize for Printing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
