//! Comparing and showing text that comes from outside.

use compact_str::CompactString;
use strum::VariantArray;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// The form in which text is compared: lower case, no accents, and plain quotes and dashes.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let plain = |c| match c {
        '\u{2018}' | '\u{2019}' => '\'',
        '\u{201C}' | '\u{201D}' => '"',
        '\u{2010}'..='\u{2014}' => '-',
        other => other,
    };
    text.nfkd()
        .filter(|c| !is_combining_mark(*c))
        .flat_map(char::to_lowercase)
        .map(plain)
        .collect()
}

/// The form in which names of things are compared: folded, without punctuation or spaces, and one
/// spelling of each.
pub fn key(name: &str) -> CompactString {
    let key: CompactString = if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        let mut key = CompactString::new(name);
        key.make_ascii_lowercase();
        key
    } else if name.is_ascii() {
        name.chars()
            .filter(char::is_ascii_alphanumeric)
            .map(|c| c.to_ascii_lowercase())
            .collect()
    } else {
        fold(name).chars().filter(|c| c.is_alphanumeric()).collect()
    };
    match key.as_str() {
        "bgs" | "beckettbgs" | "bgsbeckett" => "beckett".into(),
        "mtg" => "magicthegathering".into(),
        "ungraded" | "raw" => "notgraded".into(),
        _ => key,
    }
}

/// Folded text with no apostrophes, and one space for each run of the marks that part words:
/// `monkey.d.luffy` and `monkey d. luffy` are the same. `#4` and `/99` keep their meaning.
pub fn unpunctuated(folded: &str) -> String {
    let mut plain = String::with_capacity(folded.len());
    for (at, character) in folded.char_indices() {
        let parts_words = match character {
            '\'' => continue,
            ' ' | '-' | '.' | ',' | ':' | '_' => true,
            '/' => !folded[at + 1..].starts_with(|next: char| next.is_ascii_digit()),
            _ => false,
        };
        if !parts_words {
            plain.push(character);
        } else if !plain.ends_with(' ') {
            plain.push(' ');
        }
    }
    plain
}

/// Whether folded `text` holds folded `phrase` as whole words: `mew` is in `mew ex` but not in
/// `mewtwo`.
pub fn has_words(text: &str, phrase: &str) -> bool {
    let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    text.match_indices(phrase).any(|(at, _)| {
        !is_word(text[..at].chars().next_back())
            && !is_word(text[at + phrase.len()..].chars().next())
    })
}

/// Picks the option that a person named, in any case and punctuation, or says which there are.
pub fn choose<T: Copy>(name: &str, options: &[(T, &str)]) -> Result<T, String> {
    let wanted = key(name);
    for (option, known) in options {
        if key(known) == wanted {
            return Ok(*option);
        }
    }
    let known: Vec<_> = options.iter().map(|(_, known)| *known).collect();
    Err(format!(
        "{} is not known: use one of {}",
        quote_unless_secret(name),
        known.join(", ")
    ))
}

/// [`choose`], among all the variants of an enum.
pub(crate) fn choose_variant<T>(name: &str) -> Result<T, String>
where
    T: Copy + VariantArray + Into<&'static str>,
{
    let mut options: Vec<(T, &'static str)> = Vec::new();
    for &variant in T::VARIANTS {
        options.push((variant, variant.into()));
    }
    choose(name, &options)
}

/// A wrong value for an error's message. One that could be a token or a URL, pasted in the wrong
/// place, is left out.
pub fn quote_unless_secret(text: &str) -> String {
    let is_token = |word: &str| {
        word.len() >= 20 || (word.len() >= 12 && word.contains(|c: char| c.is_ascii_digit()))
    };
    if text.contains("://") || text.split_whitespace().any(is_token) {
        return format!("a text of {} characters", text.chars().count());
    }
    format!("{:?}", excerpt(text, 40))
}

/// Whether a character moves the cursor or reorders what follows it.
pub fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Text that is safe on a terminal and in a log line.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if steers(c) { ' ' } else { c })
        .collect()
}

/// The printable start of `text`, at most `limit` characters long.
pub fn excerpt(text: &str, limit: usize) -> String {
    let fits = text.chars().nth(limit).is_none();
    if fits {
        return printable(text);
    }
    let start: String = text.chars().take(limit.saturating_sub(1)).collect();
    printable(&start) + "…"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_thing_are_equal() {
        let pairs = [
            ("BGS", "Beckett"),
            ("Yu-Gi-Oh!", "yu-gi-oh"),
            ("POKÉMON", "Pokemon"),
            ("Multi-Sport", "Multisport"),
        ];
        for (left, right) in pairs {
            assert_eq!(key(left), key(right));
        }
        assert_ne!(key("PSA"), key("PSA/DNA"));
        assert_eq!(fold("Rocket’s Flabébé"), "rocket's flabebe");
    }

    #[test]
    fn words_are_whole() {
        assert!(has_words("mewtwo & mew-holo", "mew"));
        assert!(!has_words("mewtwo", "mew"));
    }

    #[test]
    fn outside_text_cannot_steer_a_terminal() {
        assert_eq!(printable("a\x1b[2J\r\n\u{202E}b\u{9b}"), "a [2J   b ");
        assert_eq!(excerpt("ééééé", 3), "éé…");
    }
}
