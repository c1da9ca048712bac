//! Cuts text into words, so that letter case, accents and punctuation do not matter.

use compact_str::CompactString;
use market::text;

/// Text past this many words is not read, which bounds the work on any input.
pub const MOST_WORDS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// In lower case, with no apostrophe: `Lance's` is `lances`.
    pub text: CompactString,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    /// It ended in `'s`.
    Possessive,
    /// A card number that is kept whole: `#4`, `4/102`, `OP05-060`.
    Number,
    /// The `|` that opens a label's remarks. No phrase runs across it.
    Bar,
}

impl Word {
    pub fn is_digits(&self) -> bool {
        self.form == Form::Plain && self.text.bytes().all(|byte| byte.is_ascii_digit())
    }

    pub fn as_year(&self) -> Option<u16> {
        if self.text.len() != 4 || !self.is_digits() {
            return None;
        }
        let year = self.text.parse().ok()?;
        (1850..2100).contains(&year).then_some(year)
    }
}

pub fn split(text: &str) -> Vec<Word> {
    let folded = text::fold(text);
    let mut words = Vec::with_capacity(16);
    for chunk in folded.split_ascii_whitespace() {
        if chunk.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            push_word(chunk, Form::Plain, &mut words);
        } else {
            split_chunk(chunk, &mut words);
        }
        if words.len() >= MOST_WORDS {
            words.truncate(MOST_WORDS);
            break;
        }
    }
    words
}

/// Splits text with no spaces at its punctuation.
fn split_chunk(chunk: &str, words: &mut Vec<Word>) {
    let bare = chunk.trim_matches(['(', ')', '[', ']', ',', ';', '"']);
    if is_card_number(bare) {
        return push_word(bare, Form::Number, words);
    }
    let mut start = 0;
    for (at, character) in chunk.char_indices() {
        if character.is_alphanumeric() || character == '\'' || is_part_of_grade(chunk, at) {
            continue;
        }
        push_without_apostrophes(&chunk[start..at], words);
        start = at + character.len_utf8();
        if character == '|' {
            push_word("|", Form::Bar, words);
        }
    }
    push_without_apostrophes(&chunk[start..], words);
}

/// Whether the mark at `at` is the point of `9.5` or the plus of `9+`.
fn is_part_of_grade(chunk: &str, at: usize) -> bool {
    let bytes = chunk.as_bytes();
    let follows_digit = at > 0 && bytes[at - 1].is_ascii_digit();
    match bytes[at] {
        b'+' => follows_digit,
        b'.' => follows_digit && bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        _ => false,
    }
}

fn push_without_apostrophes(typed: &str, words: &mut Vec<Word>) {
    if typed.ends_with("'s") {
        push_word(&typed.replace('\'', ""), Form::Possessive, words);
    } else if typed.contains('\'') {
        push_word(&typed.replace('\'', ""), Form::Plain, words);
    } else {
        push_word(typed, Form::Plain, words);
    }
}

fn push_word(text: &str, form: Form, words: &mut Vec<Word>) {
    // Labels write `&` for the one, and drop the other.
    if !matches!(text, "" | "and" | "the") {
        words.push(Word {
            text: text.into(),
            form,
        });
    }
}

fn is_card_number(chunk: &str) -> bool {
    if let Some(number) = chunk.strip_prefix('#') {
        return number.starts_with(char::is_alphanumeric);
    }
    if !chunk.bytes().any(|byte| byte.is_ascii_digit()) {
        return false;
    }
    if let Some((number, total)) = chunk.split_once('/') {
        let is_short = number.len() <= 8 && (1..=6).contains(&total.len());
        return is_short && number.ends_with(|character: char| character.is_ascii_digit());
    }
    match chunk.split_once('-') {
        // No set reaches 200 cards, and `OP07-500 Years in the Future` is a set's name.
        Some((code, number)) => is_one_piece_code(code) && has_digits(number, 3) && number < "200",
        None => false,
    }
}

/// `op05`, `st01`, `eb02`, `prb01`, or the `p` of a promo.
pub fn is_one_piece_code(code: &str) -> bool {
    let letters = code.trim_end_matches(|character: char| character.is_ascii_digit());
    match letters {
        "op" | "st" | "eb" | "prb" => has_digits(&code[letters.len()..], 2),
        _ => code == "p",
    }
}

fn has_digits(text: &str, count: usize) -> bool {
    text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the two words are a season, such as `1996-97`.
pub fn is_season(start: &Word, end: &Word) -> bool {
    let next_year = start.as_year().map(|year| (year + 1) % 100);
    end.text.len() == 2 && next_year.is_some() && end.text.parse().ok() == next_year
}

/// A season goes by its first year.
pub fn drop_season_end(words: &mut Vec<Word>) {
    if let Some(at) = words
        .windows(2)
        .position(|pair| is_season(&pair[0], &pair[1]))
    {
        words.remove(at + 1);
    }
}

/// The words of a name, run together: `Ho-Oh` is `hooh`.
pub fn joined(words: &[Word]) -> CompactString {
    words.iter().map(|word| word.text.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_splits_all_but_numbers_and_grades() {
        let words =
            split("Full Art/Lance’s Ho-Oh & Co. #020/M-P (OP05-060) BGS 9.5|psa 9+ Sv2a-151");
        let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
        assert_eq!(
            texts.join(" "),
            "full art lances ho oh co #020/m-p op05-060 bgs 9.5 | psa 9+ sv2a 151"
        );
    }
}
