//! A card's number in its set, in any of the forms in which it is written.

use std::fmt;

use compact_str::CompactString;
use market::text;
use serde::{Serialize, Serializer};

use crate::words::is_one_piece_code;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CardNumber {
    /// `tg` in `TG05`, `op05` in `OP05-060`.
    pub(crate) prefix: CompactString,
    /// With no leading zeros, and with any letters that follow: `55a`.
    pub(crate) digits: CompactString,
    /// `102` in `4/102`.
    pub(crate) total: Option<u16>,
    /// `svp` in `098/SV-P`.
    pub(crate) set_code: CompactString,
}

impl CardNumber {
    /// Nothing for a blank, or for the `NA` of a card with no number.
    pub fn parse(written: &str) -> Option<Self> {
        let (own, after_slash) = written.split_once('/').unwrap_or((written, ""));
        let code_length = code_length(own);
        let own = letters_and_digits(own);
        if matches!(own.as_str(), "" | "na" | "n") {
            return None;
        }
        let (prefix, digits) = own.split_at(code_length.unwrap_or_else(|| prefix_length(&own)));
        let mut number = Self {
            prefix: prefix.into(),
            digits: without_leading_zeros(digits).into(),
            ..Self::default()
        };
        let after_slash = letters_and_digits(after_slash);
        match after_slash.parse() {
            Ok(total) => number.total = Some(total),
            // The second half of `TG23/TG30` says nothing more.
            Err(_) if number.prefix.is_empty() => number.set_code = after_slash,
            Err(_) => {}
        }
        Some(number)
    }

    /// The number without its prefix. Two numbers that can be the same card's agree in this.
    pub fn digits(&self) -> &str {
        &self.digits
    }

    /// Without what follows its slash.
    pub fn alone(self) -> Self {
        Self {
            prefix: self.prefix,
            digits: self.digits,
            ..Self::default()
        }
    }

    /// Fills in what this form of a number has dropped, from a fuller one.
    pub(crate) fn complete_from(&mut self, other: Self) {
        if self.prefix.is_empty() {
            self.prefix = other.prefix;
        }
        if self.set_code.is_empty() {
            self.set_code = other.set_code;
        }
        self.total = self.total.or(other.total);
    }
}

fn letters_and_digits(written: &str) -> CompactString {
    if written.is_ascii() {
        let kept = written.chars().filter(char::is_ascii_alphanumeric);
        return kept
            .map(|character| character.to_ascii_lowercase())
            .collect();
    }
    let folded = text::fold(written);
    folded.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The length of a set's code before a dash, as in `FB01-139`.
fn code_length(written: &str) -> Option<usize> {
    let (code, digits) = written.trim_start_matches('#').split_once('-')?;
    let is_code = code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && code.starts_with(|character: char| character.is_ascii_alphabetic());
    let is_digits = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    (is_code && is_digits).then_some(code.len())
}

fn prefix_length(number: &str) -> usize {
    let Some(letters) = number.find(|character: char| character.is_ascii_digit()) else {
        return 0;
    };
    // `eb02028` is card 28 of EB02.
    let code_length = letters + 2;
    let has_code = number.get(..code_length).is_some_and(is_one_piece_code);
    if has_code && number.len() > code_length {
        code_length
    } else {
        letters
    }
}

fn without_leading_zeros(mut digits: &str) -> &str {
    while let Some(rest) = digits.strip_prefix('0')
        && rest.starts_with(|character: char| character.is_ascii_digit())
    {
        digits = rest;
    }
    digits
}

impl fmt::Display for CardNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.prefix.to_uppercase();
        if self.prefix == "p" || self.prefix.ends_with(|last: char| last.is_ascii_digit()) {
            write!(f, "{prefix}-{:0>3}", self.digits)
        } else {
            write!(f, "{prefix}{}", self.digits)
        }
    }
}

impl Serialize for CardNumber {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_number_reads_the_same() {
        let forms = [
            ("4", &["4", "#004", "4/102", "04/102", "004/SV-P"][..]),
            ("TG1", &["TG01", "tg1", "#TG01/TG30"]),
            ("SWSH50", &["SWSH050", "swsh 050"]),
            ("OP01-001", &["OP01-001", "#OP01001", "op01-1"]),
            ("55a", &["55a", "055A/111"]),
            ("0", &["000"]),
        ];
        for (read, written) in forms {
            for form in written {
                assert_eq!(CardNumber::parse(form).unwrap().to_string(), read);
            }
        }
        assert_eq!(CardNumber::parse("#NA"), None);
    }
}
