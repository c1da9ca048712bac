//! Reads and writes decimal text as integer millionths, for amounts, percentages and grades.

use std::{fmt, marker::PhantomData, str::FromStr};

use compact_str::ToCompactString;
use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use serde::de;

pub(crate) const MILLION: u64 = 1_000_000;
const MAX_AMOUNT_CHARS: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("{text:?} {problem}")]
pub struct AmountError {
    text: String,
    problem: &'static str,
}

impl AmountError {
    pub(crate) fn new(text: &str, problem: &'static str) -> Self {
        Self {
            text: crate::text::excerpt(text, 40),
            problem,
        }
    }
}

fn parse(text: &str) -> Result<Decimal, AmountError> {
    // The parser recurses once for each character.
    if text.len() > MAX_AMOUNT_CHARS {
        return Err(AmountError::new(
            text,
            "is longer than the limit of 64 characters",
        ));
    }
    let parsed = if text.contains(['e', 'E']) {
        Decimal::from_scientific(text)
    } else {
        Decimal::from_str(text)
    };
    match parsed {
        Ok(number) if number < Decimal::ZERO => Err(AmountError::new(text, "is negative")),
        Ok(number) => Ok(number),
        Err(_) if text.contains(',') => Err(AmountError::new(
            text,
            "is ambiguous: write it with no comma, as 1250.50",
        )),
        Err(_) => Err(AmountError::new(
            text,
            "is not a number: write it as 1250.50",
        )),
    }
}

fn to_millionths(number: Decimal, text: &str) -> Result<u64, AmountError> {
    let scaled = number
        .checked_mul(Decimal::from(MILLION))
        .and_then(|scaled| scaled.to_u64());
    scaled.ok_or_else(|| AmountError::new(text, "is too large"))
}

/// Reads decimal text exactly, refusing what would have to be rounded.
pub(crate) fn exact_millionths(text: &str) -> Result<u64, AmountError> {
    let number = parse(text)?.normalize();
    if number.scale() > 6 {
        return Err(AmountError::new(text, "has more than six decimal places"));
    }
    to_millionths(number, text)
}

/// Reads decimal text to the nearest millionth.
pub(crate) fn rounded_millionths(text: &str) -> Result<u64, AmountError> {
    let number = parse(text.trim())?;
    let rounded = number.round_dp_with_strategy(6, RoundingStrategy::MidpointAwayFromZero);
    to_millionths(rounded, text)
}

/// Writes millionths with at least `places` decimals, and more only where they are not zero.
pub(crate) fn write_millionths(
    f: &mut fmt::Formatter<'_>,
    millionths: u64,
    places: u32,
) -> fmt::Result {
    let mut number = Decimal::from_i128_with_scale(millionths.into(), 6).normalize();
    number.rescale(number.scale().max(places));
    f.pad(&number.to_compact_string())
}

/// Accepts decimal text or a number. A float goes through its shortest spelling, which is the one
/// that was typed.
pub(crate) struct DecimalVisitor<T>(pub PhantomData<T>);

impl<T: FromStr<Err = AmountError>> de::Visitor<'_> for DecimalVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_compact_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_compact_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_compact_string())
    }
}

/// Has a type serialize through its `Display`, and deserialize through its `FromStr`.
macro_rules! decimal_serde {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let visitor = $crate::decimal::DecimalVisitor(std::marker::PhantomData);
                deserializer.deserialize_any(visitor)
            }
        }
    };
}
pub(crate) use decimal_serde;
