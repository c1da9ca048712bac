//! The values of a rule's keys. Each is put in its comparing form as it is read.

use std::{fmt, marker::PhantomData, ops::Deref};

use compact_str::CompactString;
use market::{AlertKind, text};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IntoDeserializer},
};

const MAX_TEXT: usize = 200;

/// One value or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct List<T>(Box<[T]>);

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMany(PhantomData))
    }
}

struct OneOrMany<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMany<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes, or a list of them")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<List<T>, E> {
        Ok(List([T::deserialize(text.into_deserializer())?].into()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<List<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
        let mut values = Vec::new();
        while let Some(List(item)) = items.next_element()? {
            values.extend(item);
        }
        // Read as "none of these" or as "no condition", an empty list would surprise half its
        // writers.
        if values.is_empty() {
            return Err(de::Error::custom(
                "the list is empty: add a value or remove the key",
            ));
        }
        Ok(List(values.into()))
    }
}

/// `value` is the comparing form of `typed`.
pub fn check_text(typed: &str, value: &str) -> Result<(), String> {
    if value.chars().count() > MAX_TEXT {
        return Err(format!("it is longer than {MAX_TEXT} characters"));
    }
    if value.trim().is_empty() {
        return Err(format!(
            "{typed:?} has nothing to match: fix it or remove the key"
        ));
    }
    Ok(())
}

/// A title, or a set's name, in the two forms in which phrases are looked for in it.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Searched {
    pub folded: String,
    #[serde(skip)]
    pub unpunctuated: String,
}

impl Searched {
    pub fn new(written: &str) -> Self {
        let folded = text::fold(written);
        Self {
            unpunctuated: text::unpunctuated(&folded),
            folded,
        }
    }
}

/// Looked for inside a title, as it is or with the punctuation of both ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "CompactString", into = "CompactString")]
pub struct Phrase {
    folded: CompactString,
    unpunctuated: CompactString,
}

impl Phrase {
    fn of_folded(folded: &str) -> Self {
        Self {
            folded: folded.into(),
            unpunctuated: text::unpunctuated(folded).into(),
        }
    }

    pub fn folded(&self) -> &str {
        &self.folded
    }

    /// What the unpunctuated form of any text with this phrase holds. It is empty for a phrase that
    /// is all punctuation.
    pub fn core(&self) -> &str {
        self.unpunctuated.trim()
    }

    pub fn is_in(&self, text: &Searched) -> bool {
        text.folded.contains(self.folded())
            || (!self.core().is_empty() && text.unpunctuated.contains(self.unpunctuated.as_str()))
    }

    /// `sabrina` is a word of `Sabrina's Gengar`, and so is `sabrinas`.
    fn is_word_of(&self, text: &Searched) -> bool {
        text::has_words(&text.folded, &self.folded)
            || (!self.core().is_empty() && text::has_words(&text.unpunctuated, self.core()))
    }
}

impl TryFrom<CompactString> for Phrase {
    type Error = String;

    fn try_from(typed: CompactString) -> Result<Self, String> {
        let folded = text::fold(&typed);
        check_text(&typed, &folded)?;
        Ok(Self::of_folded(&folded))
    }
}

impl From<Phrase> for CompactString {
    fn from(phrase: Phrase) -> Self {
        phrase.folded
    }
}

/// Words that a title must all have, in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Phrase", into = "String")]
pub struct Words(pub Box<[Phrase]>);

impl Words {
    pub fn are_in(&self, text: &Searched) -> bool {
        self.0.iter().all(|word| word.is_word_of(text))
    }
}

impl From<Phrase> for Words {
    fn from(phrase: Phrase) -> Self {
        Self(
            phrase
                .folded
                .split_whitespace()
                .map(Phrase::of_folded)
                .collect(),
        )
    }
}

impl From<Words> for String {
    fn from(words: Words) -> Self {
        let words: Vec<_> = words.0.iter().map(Phrase::folded).collect();
        words.join(" ")
    }
}

/// Compared whole, such as a grader. It derefs to the form of [`text::key`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "CompactString", into = "CompactString")]
pub struct Name {
    key: CompactString,
    typed: CompactString,
}

impl Name {
    pub fn typed(&self) -> &str {
        &self.typed
    }
}

impl TryFrom<CompactString> for Name {
    type Error = String;

    fn try_from(typed: CompactString) -> Result<Self, String> {
        let key = text::key(&typed);
        check_text(&typed, &key)?;
        Ok(Self { key, typed })
    }
}

impl From<Name> for CompactString {
    fn from(name: Name) -> Self {
        name.key
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.key
    }
}

/// What a rule's `on` says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub struct Trigger(pub AlertKind);

impl Default for Trigger {
    fn default() -> Self {
        Self(AlertKind::Listing)
    }
}

impl TryFrom<String> for Trigger {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose(&name, &AlertKind::ALL.map(|kind| (Self(kind), kind.name())))
    }
}

impl From<Trigger> for &'static str {
    fn from(trigger: Trigger) -> Self {
        trigger.0.name()
    }
}
