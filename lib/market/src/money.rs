//! Amounts and percentages as integer millionths. No float arithmetic touches either.

use std::{fmt, str::FromStr};

use compact_str::ToCompactString;
use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const MILLION: u64 = 1_000_000;
const HUNDRED_PERCENT: u128 = 100 * MILLION as u128;

/// An amount of USDC, in millionths.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema,
)]
#[schemars(with = "String")]
pub struct Usdc(u64);

/// A percentage, in millionths of a percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct Percent(u64);

/// The market's cut of a sale, in basis points. The seller pays it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fee(pub u16);

impl Fee {
    /// For where the market's own is not at hand.
    pub const USUAL: Self = Self(200);

    /// What the seller keeps. The program is taken to round its cut down.
    pub fn net_of(self, gross: Usdc) -> Usdc {
        let cut = u128::from(gross.0) * u128::from(self.0) / 10_000;
        Usdc(gross.0.saturating_sub(cut.try_into().unwrap_or(u64::MAX)))
    }
}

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

const MAX_AMOUNT_CHARS: usize = 64;

fn decimal(text: &str) -> Result<Decimal, AmountError> {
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
    let number = decimal(text)?.normalize();
    if number.scale() > 6 {
        return Err(AmountError::new(text, "has more than six decimal places"));
    }
    to_millionths(number, text)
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

impl Usdc {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    pub const fn from_micro(micro: u64) -> Self {
        Self(micro)
    }

    pub const fn micro(self) -> u64 {
        self.0
    }

    /// Reads a venue's amount, which may carry the noise of its float arithmetic
    /// (`69.99000000000001`).
    pub fn rounded(text: &str) -> Result<Self, AmountError> {
        let number =
            decimal(text.trim())?.round_dp_with_strategy(6, RoundingStrategy::MidpointAwayFromZero);
        to_millionths(number, text).map(Self)
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn abs_diff(self, other: Self) -> Self {
        Self(self.0.abs_diff(other.0))
    }

    /// The smallest percentage that is not below `self / whole`, so `ratio <= bound` is exact for
    /// any bound.
    pub fn percent_of(self, whole: Self) -> Option<Percent> {
        let ratio = (whole.0 != 0)
            .then(|| (u128::from(self.0) * HUNDRED_PERCENT).div_ceil(whole.0.into()))?;
        Some(Percent(ratio.try_into().unwrap_or(u64::MAX)))
    }

    /// Whether `self` is at most `percent` of `whole`.
    pub fn is_at_most(self, percent: Percent, whole: Self) -> bool {
        u128::from(self.0) * HUNDRED_PERCENT <= u128::from(percent.0) * u128::from(whole.0)
    }

    /// Whether `self` is at least `percent` of `whole`.
    pub fn is_at_least(self, percent: Percent, whole: Self) -> bool {
        u128::from(self.0) * HUNDRED_PERCENT >= u128::from(percent.0) * u128::from(whole.0)
    }

    /// Whether `self` is lower than `before`, by at least `percent` of it.
    pub fn dropped_from(self, before: Self, percent: Percent) -> bool {
        self < before && Self(before.0 - self.0).is_at_least(percent, before)
    }

    /// Whether `self` is higher than `before`, by at least `percent` of it.
    pub fn rose_from(self, before: Self, percent: Percent) -> bool {
        self > before && Self(self.0 - before.0).is_at_least(percent, before)
    }
}

impl std::iter::Sum for Usdc {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::saturating_add)
    }
}

impl Percent {
    pub const MAX: Self = Self(u64::MAX);

    pub const fn whole(percent: u32) -> Self {
        Self(percent as u64 * MILLION)
    }

    pub fn abs_diff(self, other: Self) -> Self {
        Self(self.0.abs_diff(other.0))
    }

    /// The smallest whole percentage that is not below this one.
    pub fn ceil(self) -> u64 {
        self.0.div_ceil(MILLION)
    }

    /// Rounded to hundredths, for showing.
    pub fn rounded(self) -> Self {
        Self(self.0.saturating_add(5_000) / 10_000 * 10_000)
    }
}

impl FromStr for Usdc {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        exact_millionths(text.trim().trim_start_matches('$').trim_start()).map(Self)
    }
}

impl FromStr for Percent {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        exact_millionths(text.trim().trim_end_matches('%').trim_end()).map(Self)
    }
}

impl fmt::Display for Usdc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_millionths(f, self.0, 2)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_millionths(f, self.0, 0)
    }
}

/// Accepts decimal text or a number. A float goes through its shortest spelling, which is the one
/// that was typed.
pub(crate) struct DecimalVisitor<T>(pub std::marker::PhantomData<T>);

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

macro_rules! decimal_serde {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(DecimalVisitor(std::marker::PhantomData))
            }
        }
    )*};
}

decimal_serde!(Usdc, Percent, crate::Grade);

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn amounts_read_as_people_and_venues_write_them() {
        for (json, micro) in [
            ("0.1", 100_000),
            ("69", 69_000_000),
            (r#""$ 31.50""#, 31_500_000),
            ("1e-6", 1),
        ] {
            assert_eq!(
                serde_json::from_str::<Usdc>(json).unwrap().micro(),
                micro,
                "{json}"
            );
        }
        assert_eq!(
            Usdc::rounded("69.99000000000001").unwrap().to_string(),
            "69.99"
        );
        assert_eq!("80 %".parse::<Percent>().unwrap(), Percent::whole(80));
    }

    #[test]
    fn doubtful_amounts_are_refused_with_the_cause() {
        let cases = [
            ("-1", "negative"),
            ("1,250", "ambiguous"),
            ("0.0000001", "six"),
            ("1e20", "large"),
            ("", "not a"),
        ];
        for (text, cause) in cases {
            assert!(
                text.parse::<Usdc>()
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_round_trips(micro: u64) {
            prop_assert_eq!(Usdc(micro).to_string().parse::<Usdc>().unwrap(), Usdc(micro));
        }

        #[test]
        fn json_numbers_keep_every_digit(whole in 0..100_000_000u64, fraction in 0..MILLION) {
            let read: Usdc = serde_json::from_str(&format!("{whole}.{fraction:06}")).unwrap();
            prop_assert_eq!(read.0, whole * MILLION + fraction);
        }

        #[test]
        fn the_fee_is_rounded_in_the_sellers_favour(gross: u64, basis_points in 0..=10_000u16) {
            let cut = u128::from(gross - Fee(basis_points).net_of(Usdc(gross)).0) * 10_000;
            prop_assert!((cut..cut + 10_000).contains(&(u128::from(gross) * u128::from(basis_points))));
        }

        #[test]
        fn no_text_panics(text in "[-+0-9eE._, ]{0,40}") {
            if let Ok(exact) = text.parse::<Usdc>() {
                prop_assert_eq!(Usdc::rounded(&text).unwrap(), exact);
            }
        }

        #[test]
        fn the_ratio_agrees_with_cross_multiplication(part in 0..1u64 << 36, whole in 1..1u64 << 40) {
            let ratio = Usdc(part).percent_of(Usdc(whole)).unwrap();
            prop_assert!(Usdc(part).is_at_most(ratio, Usdc(whole)));
            prop_assert!(ratio.0 == 0 || !Usdc(part).is_at_most(Percent(ratio.0 - 1), Usdc(whole)));
        }
    }
}
