//! Picks the variants and languages out of text whose other words a card need not have.

use cards::{Aspect, Lexicon, Query};
use market::text;

/// Later words are not read, which bounds the work on any cell.
const MOST_WORDS: usize = 16;
const LONGEST_MARK: usize = 4;
/// What a language's column may hold, beyond the words that a search knows.
const LANGUAGES: [(&str, &str); 8] = [
    ("english", "englisch anglais ingles inglese engels"),
    (
        "japanese",
        "ja japan japanisch japonais japones giapponese japans",
    ),
    ("chinese", "cn zh chs cht"),
    ("korean", "ko kor"),
    ("german", "de deutsch allemand aleman tedesco duits"),
    ("french", "fr francais franzosisch frances francese frans"),
    ("spanish", "es espanol spanisch espagnol spagnolo spaans"),
    ("italian", "it italiano italienisch italien italiaans"),
];

/// The words of a cell. What may be inside a name or a code, as in `sv03.5`, does not split them.
pub fn words_of(cell: &str) -> Vec<&str> {
    cell.split(|c: char| !c.is_alphanumeric() && !"&'’.".contains(c))
        .filter(|word| !word.is_empty())
        .take(MOST_WORDS)
        .collect()
}

/// Whether a search knows each word as a name, a set or a mark.
pub fn is_understood(words: &str) -> bool {
    Query::parse(words, Lexicon::in_use())
        .loose_words()
        .is_empty()
}

pub fn names_a_pokemon(name: &str) -> bool {
    is_understood(name) && aspects(name).contains(&Aspect::Name)
}

/// The words of a remark that are no known name, set, mark or product, with any digits beside them.
/// They may name a variant: `Blue Back`, `Top 8`.
pub fn unknown_words_in(remark: &str) -> Vec<String> {
    let lexicon = Lexicon::in_use();
    let query = Query::parse(remark, lexicon);
    let mut unknown: Vec<String> = query.loose_words().into_iter().map(String::from).collect();
    unknown.retain(|word| !lexicon.is_product_word(word));
    if !unknown.is_empty() {
        let is_place = |word: &&str| word.parse::<u8>().is_ok_and(|place| place < 100);
        unknown.extend(
            words_of(remark)
                .into_iter()
                .filter(is_place)
                .map(String::from),
        );
    }
    unknown
}

/// What a cell about something else says of the printing: `Near Mint 1st Edition Holofoil`.
pub fn printing_in(cell: &str) -> String {
    let mut marks = variants_in(cell);
    if text::has_words(&text::fold(cell), "unlimited") {
        marks.push("unlimited".into());
    }
    marks.join(" ")
}

pub fn variants_in(words: &str) -> Vec<String> {
    phrases_in(words, Aspect::Variant)
}

pub fn languages_in(words: &str) -> Vec<String> {
    let key = text::key(words);
    for (language, spellings) in LANGUAGES {
        if spellings.split(' ').any(|spelling| key == spelling) {
            return vec![language.into()];
        }
    }
    phrases_in(words, Aspect::Language)
}

/// The phrases that a search reads as one term of a kind, in lower case.
fn phrases_in(words: &str, kind: Aspect) -> Vec<String> {
    let words = words_of(words);
    let mut phrases = Vec::new();
    let mut rest = words.as_slice();
    while !rest.is_empty() {
        // It begins with a word that says something, so not with the `Near Mint` before it.
        let is_phrase = |length: &usize| {
            let phrase = &rest[..*length];
            aspects(&phrase.join(" ")) == [kind] && aspects(&phrase[1..].join(" ")) != [kind]
        };
        let length = (1..=rest.len().min(LONGEST_MARK)).rev().find(is_phrase);
        if let Some(length) = length {
            phrases.push(rest[..length].join(" ").to_lowercase());
        }
        rest = &rest[length.unwrap_or(1)..];
    }
    phrases
}

fn aspects(words: &str) -> Vec<Aspect> {
    Query::parse(words, Lexicon::in_use()).aspects()
}
