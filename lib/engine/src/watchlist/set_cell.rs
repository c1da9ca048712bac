//! Finds the set in a cell that says more: `SV08: Surging Sparks`, `POKEMON JUNGLE 1ST EDITION`.

use cards::{Lexicon, SetName};
use market::{Language, text};

use super::marks;

pub struct SetCell {
    /// The words that name the set.
    pub name: String,
    /// The other words, which may name an edition or a language.
    pub rest: String,
    known: Option<SetName>,
}

impl SetCell {
    pub fn read(cell: &str) -> Self {
        let cell = without_code(cell);
        let words = marks::words_of(cell);
        // The longest name is surest: `Base Set 2` before `Base Set`.
        for length in (1..=words.len()).rev() {
            // A code or a series comes before the name.
            for start in (0..=words.len() - length).rev() {
                let name = words[start..start + length].join(" ");
                let Some(known) = SetName::find(&name, Lexicon::in_use()) else {
                    continue;
                };
                let rest = [&words[..start], &words[start + length..]]
                    .concat()
                    .join(" ");
                if !splits_a_pair(&words, start, start + length) && adds_nothing(&rest) {
                    return Self {
                        name,
                        rest,
                        known: Some(known),
                    };
                }
            }
        }
        Self::unknown(cell)
    }

    pub fn unknown(name: &str) -> Self {
        Self {
            name: name.into(),
            rest: String::new(),
            known: None,
        }
    }

    /// Nothing unless the set is a known one.
    pub fn franchise(&self) -> Option<&str> {
        let set = self.known.as_ref()?.sets().next()?;
        Some(set.franchise.as_str())
    }

    pub fn may_be_english(&self) -> bool {
        let Some(known) = &self.known else {
            return true;
        };
        known
            .sets()
            .any(|set| matches!(set.language, None | Some(Language::English)))
    }
}

/// `Shield` is a set, but not in `Sword & Shield`.
fn splits_a_pair(words: &[&str], start: usize, end: usize) -> bool {
    let joins = |word: &&str| *word == "&" || word.eq_ignore_ascii_case("and");
    let joins_at = |cut: usize| words[cut.saturating_sub(1)..].iter().take(2).any(joins);
    (start > 0 && joins_at(start)) || (end < words.len() && joins_at(end))
}

/// Whether the words around a known set's name leave it that set.
fn adds_nothing(rest: &str) -> bool {
    marks::is_understood(rest) && !text::fold(rest).contains("promo")
}

/// Without the `SV08: ` or `SM - ` that TCGplayer puts first, and that no label has.
fn without_code(cell: &str) -> &str {
    let Some((code, name)) = cell.split_once(": ").or_else(|| cell.split_once(" - ")) else {
        return cell;
    };
    let is_series = code.len() <= 4 && !code.contains(char::is_lowercase);
    let is_numbered = code.starts_with(char::is_alphabetic) && code.contains(char::is_numeric);
    if !code.contains(' ') && (is_series || is_numbered) {
        name
    } else {
        cell
    }
}
