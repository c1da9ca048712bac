//! The values of the keys that say which card a rule is about.
//!
//! What they mean depends on the lexicon in use, which the file that holds them may still add to.
//! So each is understood at its first use, not as it is read.

use std::sync::OnceLock;

use cards::{CardNumber, Lexicon, Printing, Query, SetName, VariantName};
use compact_str::CompactString;
use market::text;
use serde::{Deserialize, Serialize, Serializer};

use crate::values::{Phrase, Searched, check_text};

/// Text as it was typed, and what it is understood as.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "CompactString", into = "CompactString")]
#[serde(bound(serialize = "T: Clone", deserialize = ""))]
pub struct Understood<T> {
    typed: CompactString,
    meaning: OnceLock<T>,
}

impl<T> Understood<T> {
    pub fn typed(&self) -> &str {
        &self.typed
    }
}

impl<T> TryFrom<CompactString> for Understood<T> {
    type Error = String;

    fn try_from(typed: CompactString) -> Result<Self, String> {
        check_text(&typed, &text::key(&typed))?;
        Ok(Self {
            typed,
            meaning: OnceLock::new(),
        })
    }
}

impl<T> From<Understood<T>> for CompactString {
    fn from(value: Understood<T>) -> Self {
        value.typed
    }
}

impl<T> PartialEq for Understood<T> {
    fn eq(&self, other: &Self) -> bool {
        self.typed == other.typed
    }
}

impl Understood<Query> {
    pub fn query(&self) -> &Query {
        self.meaning
            .get_or_init(|| Query::parse(&self.typed, Lexicon::in_use()))
    }
}

impl Understood<VariantName> {
    pub fn fits(&self, printing: &Printing) -> bool {
        let read = || VariantName::new(&self.typed, Lexicon::in_use());
        self.meaning.get_or_init(read).fits(printing)
    }
}

/// A value of `set_contains`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SetPhrase {
    pub phrase: Phrase,
    #[serde(skip)]
    named: OnceLock<Option<SetName>>,
}

impl PartialEq for SetPhrase {
    fn eq(&self, other: &Self) -> bool {
        self.phrase == other.phrase
    }
}

impl SetPhrase {
    /// The known sets that it is a whole name of.
    pub fn named(&self) -> Option<&SetName> {
        let find = || SetName::find(self.phrase.folded(), Lexicon::in_use());
        self.named.get_or_init(find).as_ref()
    }

    pub fn fits(&self, set: &CardSet, printing: &Printing) -> bool {
        if set
            .stated
            .as_ref()
            .is_some_and(|stated| self.phrase.is_in(stated))
        {
            return true;
        }
        // `Team Rocket` is that set, and not Glory of Team Rocket.
        if let Some(named) = self.named()
            && printing.set.is_some()
        {
            return named.fits(printing);
        }
        set.read
            .as_ref()
            .is_some_and(|read| self.phrase.is_in(read))
    }
}

/// A card's set, as its source states it and as its title reads.
pub struct CardSet {
    pub stated: Option<Searched>,
    pub read: Option<Searched>,
}

impl CardSet {
    /// What the source states, if it does.
    pub fn name(&self) -> &str {
        let name = self.stated.as_ref().or(self.read.as_ref());
        name.map_or("", |name| &name.folded)
    }
}

impl Serialize for CardSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A value of `card_number`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "CompactString", into = "String")]
pub struct Number(pub CardNumber);

impl TryFrom<CompactString> for Number {
    type Error = String;

    fn try_from(typed: CompactString) -> Result<Self, String> {
        check_text(&typed, &typed)?;
        match CardNumber::parse(&typed) {
            Some(number) => Ok(Self(number.alone())),
            None => Err(format!(
                "{typed:?} has nothing to match: fix it or remove the key"
            )),
        }
    }
}

impl From<Number> for String {
    fn from(number: Number) -> Self {
        number.0.to_string()
    }
}
