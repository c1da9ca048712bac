//! Grades, read from the labels that graders print.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    decimal::{AmountError, decimal_serde, exact_millionths, write_millionths},
    text,
};

/// A numeric grade from 0 to 10, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Grade(u32);

/// The kinds of 10 that sell above a plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub enum GradeTier {
    BlackLabel,
    Perfect,
    Pristine,
}

impl Grade {
    pub const TEN: Self = Self(10_000_000);

    /// Finds the number in a label. Beckett puts it first (`9.5-GEM MINT`) and the others last
    /// (`MINT 9`). Digits inside a word are no grade: `GEM-2MT 10` is 10.
    pub fn from_label(label: &str) -> Option<Self> {
        let words = label.split(|c: char| !c.is_alphanumeric() && c != '.' && c != ',');
        let mut numbers = words
            .map(|word| word.trim_matches(['.', ',']))
            .filter(|word| {
                word.starts_with(|c: char| c.is_ascii_digit())
                    && !word.contains(char::is_alphabetic)
            });
        numbers.next()?.parse().ok()
    }
}

impl FromStr for Grade {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        match u32::try_from(exact_millionths(text.trim())?) {
            Ok(millionths) if millionths <= Self::TEN.0 => Ok(Self(millionths)),
            _ => Err(AmountError::new(
                text,
                "is not a grade: grades run from 0 to 10",
            )),
        }
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_millionths(f, self.0.into(), 0)
    }
}

decimal_serde!(Grade);

impl GradeTier {
    /// Best first, since a Black Label's label also says Pristine.
    const PHRASES: [(Self, &str); 3] = [
        (Self::BlackLabel, "black label"),
        (Self::Perfect, "perfect"),
        (Self::Pristine, "pristine"),
    ];

    pub fn named_in(label: &str) -> Option<Self> {
        // Most 10s are Gem Mint, which has none of the tiers' first letters.
        if !label.contains(['b', 'B', 'p', 'P']) {
            return None;
        }
        let label = text::fold(label);
        let mut tiers = Self::PHRASES.into_iter();
        let (tier, _) = tiers.find(|(_, phrase)| text::has_words(&label, phrase))?;
        Some(tier)
    }
}

impl TryFrom<String> for GradeTier {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose(&name, &Self::PHRASES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_graders_spelling_gives_its_number() {
        let cases = [
            ("GEM-MT 10", "10"),
            ("GEM-2MT 10", "10"),
            ("NM-MT+ 8.5", "8.5"),
            ("PR 1", "1"),
            ("PSA 1", "1"),
            ("NM/MINT+ 8.5", "8.5"),
            ("VERY GOOD+ 3.5", "3.5"),
            ("10-Pristine Black Label", "10"),
            ("9.5-GEM MINT", "9.5"),
            ("8.5-NM-MT +", "8.5"),
            ("8.5-Near Mint-Mint +", "8.5"),
            ("EX MT 6", "6"),
            ("10", "10"),
            ("9.0", "9"),
            ("MINT 9 (OC)", "9"),
        ];
        for (label, number) in cases {
            assert_eq!(
                Grade::from_label(label)
                    .map(|grade| grade.to_string())
                    .as_deref(),
                Some(number),
                "{label}"
            );
        }
    }

    #[test]
    fn labels_without_a_grade_have_no_number() {
        for label in [
            "AUTHENTIC",
            "Not graded",
            "",
            "GEM-2MT",
            "SGC 96",
            "1e1",
            "9,5",
        ] {
            assert_eq!(Grade::from_label(label), None, "{label}");
        }
    }
}
