//! Tolerant reading of a venue's fields: a number may come as text, and a field of the wrong shape
//! is just missing.

use std::{borrow::Cow, fmt};

use compact_str::CompactString;
use market::{Address, Usdc, time::Timestamp};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::PayloadError;

/// The longest fact that is kept, in bytes. Real titles stay under 200.
const MAX_FACT: usize = 512;

#[derive(Debug, Default)]
pub(crate) struct Loose<'a>(Option<Cow<'a, str>>);

impl Loose<'_> {
    pub fn text(&self) -> Option<&str> {
        self.0
            .as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty())
    }

    pub fn is(&self, expected: &str) -> bool {
        self.text()
            .is_some_and(|text| text.eq_ignore_ascii_case(expected))
    }

    /// The text in a form that can be stored.
    pub fn fact(&self) -> Option<CompactString> {
        let text = self.text()?;
        let text = &text[..text.floor_char_boundary(MAX_FACT)];
        // Postgres cannot take a NUL out of JSON.
        if text.contains('\0') {
            return Some(text.replace('\0', "").into());
        }
        Some(text.into())
    }

    pub fn parse<T: std::str::FromStr>(&self) -> Option<T> {
        self.text()?.parse().ok()
    }

    pub fn usdc(&self) -> Option<Usdc> {
        Usdc::rounded(self.text()?).ok()
    }

    pub fn micro_usdc(&self) -> Option<Usdc> {
        self.parse().map(Usdc::from_micro)
    }

    /// RFC 3339, the same without an offset (read as UTC), or Unix seconds or milliseconds.
    pub fn timestamp(&self) -> Option<Timestamp> {
        if let Some(timestamp) = self.parse::<Timestamp>() {
            return Some(timestamp);
        }
        match self.parse::<i64>() {
            Some(seconds @ ..100_000_000_000) => Timestamp::from_second(seconds).ok(),
            Some(millis) => Timestamp::from_millisecond(millis).ok(),
            None => jiff::tz::Offset::UTC.to_timestamp(self.parse()?).ok(),
        }
    }

    pub fn required_address(&self, field: &'static str) -> Result<Address, PayloadError> {
        self.required(field, str::parse)
    }

    /// The program refuses a price of zero, so one here is a fault and not a gift.
    pub fn required_price(&self, field: &'static str) -> Result<Usdc, PayloadError> {
        match self.required(field, Usdc::rounded)? {
            Usdc::ZERO => Err(PayloadError::Invalid {
                field,
                cause: "it is zero".into(),
            }),
            price => Ok(price),
        }
    }

    fn required<T, E: fmt::Display>(
        &self,
        field: &'static str,
        read: fn(&str) -> Result<T, E>,
    ) -> Result<T, PayloadError> {
        let text = self.text().ok_or(PayloadError::Missing(field))?;
        read(text).map_err(|cause| PayloadError::Invalid {
            field,
            cause: cause.to_string(),
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Loose<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Loose)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Option<Cow<'de, str>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Some(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.to_owned().into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string().into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string().into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string().into()))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| None)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| None)
    }
}

/// For `deserialize_with`: a number or a text that parses, and otherwise nothing.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: std::str::FromStr>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(Loose::deserialize(deserializer)?.parse())
}

/// For `deserialize_with`: an object that reads as a `T`, and otherwise nothing.
pub(crate) fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let json = <&RawValue>::deserialize(deserializer)?.get();
    if !json.starts_with('{') {
        return Ok(None);
    }
    Ok(serde_json::from_str(json).ok())
}

/// For `deserialize_with`: any value that reads as a `T`, and otherwise the default. This also gets
/// past half a surrogate pair, and a number that is out of range.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    let json = <&RawValue>::deserialize(deserializer)?.get();
    Ok(serde_json::from_str(json).unwrap_or_default())
}

pub(crate) fn loose(value: &serde_json::Value) -> Loose<'_> {
    Loose::deserialize(value).unwrap_or_default()
}
