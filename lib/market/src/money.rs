//! Amounts and percentages as integer millionths. No float arithmetic touches either.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::decimal::{
    AmountError, MILLION, decimal_serde, exact_millionths, rounded_millionths, write_millionths,
};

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
        rounded_millionths(text).map(Self)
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
        if whole == Self::ZERO {
            return None;
        }
        let ratio = (u128::from(self.0) * HUNDRED_PERCENT).div_ceil(whole.0.into());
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

decimal_serde!(Usdc);
decimal_serde!(Percent);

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
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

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
            let exact = u128::from(gross) * u128::from(basis_points);
            prop_assert!((cut..cut + 10_000).contains(&exact));
        }

        #[test]
        fn no_text_panics(text in "[-+0-9eE._, ]{0,40}") {
            if let Ok(exact) = text.parse::<Usdc>() {
                prop_assert_eq!(Usdc::rounded(&text).unwrap(), exact);
            }
        }

        #[test]
        fn the_ratio_agrees_with_cross_multiplication(
            part in 0..1u64 << 36,
            whole in 1..1u64 << 40,
        ) {
            let ratio = Usdc(part).percent_of(Usdc(whole)).unwrap();
            prop_assert!(Usdc(part).is_at_most(ratio, Usdc(whole)));
            prop_assert!(ratio.0 == 0 || !Usdc(part).is_at_most(Percent(ratio.0 - 1), Usdc(whole)));
        }
    }
}
