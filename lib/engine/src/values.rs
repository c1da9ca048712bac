//! The values of a rule's keys. Each is put in its comparing form as it is read.

use std::{fmt, marker::PhantomData, ops::Deref};

use compact_str::CompactString;
use market::{AlertKind, Card, text};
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
fn check_text(typed: &str, value: &str) -> Result<(), String> {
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

macro_rules! text_values {
    ($($(#[$doc:meta])* $name:ident = $normalise:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(try_from = "CompactString")]
        pub struct $name(CompactString);

        impl TryFrom<CompactString> for $name {
            type Error = String;

            fn try_from(text: CompactString) -> Result<Self, String> {
                let value = CompactString::from($normalise(text.as_str()));
                check_text(&text, &value)?;
                Ok(Self(value))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }
    )*};
}

text_values! {
    /// Looked for inside a title.
    Phrase = text::fold;
    /// Compared whole, such as a grader.
    Name = text::key;
    CardNumber = |number| Card::number_key(number).unwrap_or_default();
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
