//! Reads a bare list, which has one card on each line.

use cards::Lexicon;
use market::{Usdc, text};

use super::{
    Entry, Problem, Reason, WatchlistError,
    amount::{self, Notation},
    entry::Outcome,
    grading, row, sheet,
};

const BULLETS: [char; 8] = ['-', '*', '+', '•', '·', '–', '—', '☐'];
/// What may stand between a card and its price.
const BEFORE_PRICE: [&str; 10] = [
    "under", "below", "max", "up", "to", "at", "for", "-", "@", "<",
];

/// Reads the lines after `header_line`, which is 0 if there is no header.
pub fn read(text: &str, header_line: usize) -> Result<Vec<Outcome>, WatchlistError> {
    let mut outcomes = Vec::new();
    for (index, written) in text.lines().enumerate().skip(header_line) {
        let line = index + 1;
        let written = sheet::single_spaced(written);
        if !written.contains(char::is_alphanumeric) || sheet::is_comment(&written) {
            continue;
        }
        let item = without_decoration(&written);
        outcomes.push(read_item(line, item).map_err(|problem| problem.at(line))?);
    }
    Ok(outcomes)
}

fn read_item(line: usize, item: &str) -> Result<Outcome, Problem> {
    if sheet::is_total(item) {
        return Ok(Outcome::left_out(line, Reason::Totals));
    }
    if is_heading(item) {
        return Ok(Outcome::left_out(line, Reason::Heading));
    }
    let mut entry = Entry {
        line,
        ..Entry::default()
    };
    let mut words: Vec<&str> = item.split(' ').collect();
    entry.limit = take_price(&mut words)?;
    let card = words.join(" ");
    match row::read_mint(&card) {
        Ok(mint) => entry.mint = Some(mint),
        Err(problem) if card.contains("://") => return Err(problem),
        Err(_) => entry.words = Some(grading::with_grade_as_minimum(&card)),
    }
    Ok(Outcome::Wanted(entry.checked()?))
}

/// As a rule, a game's name alone would match every card of the game.
fn is_heading(item: &str) -> bool {
    let key = text::key(item);
    let mut games = Lexicon::in_use().franchises().iter();
    item.ends_with(':') || games.any(|game| text::key(game) == key)
}

/// A line without its bullet, number, tick box, quotes and trailing separators.
fn without_decoration(line: &str) -> &str {
    let mut item = line.trim_matches(['"', ',', ';', '|', ' ']);
    item = item.trim_start_matches(BULLETS).trim_start();
    for tick_box in ["[ ]", "[]", "[x]", "[X]"] {
        item = item.strip_prefix(tick_box).unwrap_or(item).trim_start();
    }
    match item.split_once(' ') {
        Some((first, rest)) if is_numbering(first) => rest,
        _ => item,
    }
}

/// `1.`, `2)` and `3x`, but not the set `151` or the year `1999`.
fn is_numbering(word: &str) -> bool {
    let Some(digits) = word.strip_suffix(['.', ')', 'x']) else {
        return false;
    };
    digits.trim_start_matches('(').parse::<u16>().is_ok()
}

/// Takes the `under $400` off the end. A number with no currency may be the card's.
fn take_price(words: &mut Vec<&str>) -> Result<Option<Usdc>, Problem> {
    let is_currency = |word: &str| {
        word.chars().all(amount::is_currency_sign) || amount::is_currency_word(&text::fold(word))
    };
    let start = match words.as_slice() {
        [.., number, unit] if is_currency(unit) && amount::looks_like_amount(number) => {
            Some(words.len() - 2)
        }
        [.., before, number] if is_limit_word(before) && amount::looks_like_amount(number) => {
            Some(words.len() - 1)
        }
        _ => words
            .iter()
            .position(|word| word.contains(amount::is_currency_sign)),
    };
    let Some(start) = start else {
        return match words.last() {
            Some(&last) if is_too_high_for_a_card(last) => Err(Problem::BareAmount(last.into())),
            _ => Ok(None),
        };
    };
    let price = words.split_off(start).join(" ");
    while let Some(last) = words.last()
        && BEFORE_PRICE.contains(&text::fold(last).as_str())
    {
        words.pop();
    }
    let price = price.trim_matches(['(', ')', '<']);
    amount::read_dollars(price, Notation::CommaForThousands).map(Some)
}

fn is_limit_word(word: &str) -> bool {
    matches!(text::fold(word).as_str(), "under" | "below" | "max" | "<")
}

/// Whether it is a number that is neither a card's nor a year.
fn is_too_high_for_a_card(word: &str) -> bool {
    let number = word.replace(',', "").parse::<u32>();
    number.is_ok_and(|number| number >= 1_000 && !(1_850..2_100).contains(&number))
}
