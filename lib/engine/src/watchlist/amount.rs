//! Reads amounts as people write them: `$1,250.50`, `1.250,50`, `2 400,00 USD`, `1'250.50`.

use market::{Percent, Usdc, text};

use super::Problem;

const MARKS: [char; 2] = ['.', ','];
/// These only ever mark thousands.
const SPACERS: [char; 2] = [' ', '\''];
const DOLLAR_WORDS: [&str; 5] = ["us", "usd", "usdc", "dollar", "dollars"];
const OTHER_SIGNS: [char; 7] = ['€', '£', '¥', '₩', '₹', '₱', '円'];
const OTHER_CODES: &str = "eur euro euros gbp chf jpy yen cad aud nzd sgd hkd cny krw inr brl \
                           mxn sek nok dkk kr pln czk sol eth btc";

/// What a column's clear amounts say of one such as `2.400`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notation {
    /// This is the decimal mark, and the other marks thousands.
    Decimal(char),
    /// Nothing shows the decimal mark, but a file like this one marks thousands with a comma.
    CommaForThousands,
    Unknown,
}

impl Notation {
    /// `unshown` holds where no cell shows its decimal mark.
    pub fn of_column<'a>(cells: impl Iterator<Item = &'a str>, unshown: Self) -> Self {
        let mut shown = None;
        for cell in cells {
            let Some(mark) = shown_decimal_mark(&Written::split(cell).number) else {
                continue;
            };
            if shown.is_some_and(|earlier| earlier != mark) {
                return Self::Unknown;
            }
            shown = Some(mark);
        }
        shown.map_or(unshown, Self::Decimal)
    }
}

pub fn read_dollars(cell: &str, notation: Notation) -> Result<Usdc, Problem> {
    let written = Written::split(cell);
    if names_other_currency(&written.unit) {
        return Err(Problem::OtherCurrency(cell.into()));
    }
    if !is_dollars(&written.unit) {
        return Err(Problem::NotAnAmount(cell.into()));
    }
    let plain = plain_number(&written.number, notation, cell)?;
    // An app's figure may carry the noise of its float arithmetic.
    Usdc::rounded(&plain).map_err(|_| Problem::NotAnAmount(cell.into()))
}

pub fn read_percent(cell: &str, notation: Notation) -> Result<Percent, Problem> {
    let written = Written::split(cell);
    if !matches!(written.unit.trim(), "" | "%") {
        return Err(Problem::NotAnAmount(cell.into()));
    }
    let plain = plain_number(&written.number, notation, cell)?;
    plain.parse().map_err(|_| Problem::NotAnAmount(cell.into()))
}

/// Whether it is a number, in any currency or none.
pub fn looks_like_amount(cell: &str) -> bool {
    let result = read_dollars(cell, Notation::Unknown);
    cell.contains(|c: char| c.is_ascii_digit()) && !matches!(result, Err(Problem::NotAnAmount(_)))
}

pub fn is_currency_sign(character: char) -> bool {
    character == '$' || OTHER_SIGNS.contains(&character)
}

/// For a word in lower case.
pub fn is_currency_word(word: &str) -> bool {
    DOLLAR_WORDS.contains(&word) || is_other_code(word)
}

/// For a heading, a currency's cell, or what stands around a number.
pub fn names_other_currency(written: &str) -> bool {
    let folded = text::fold(written);
    // `C$` and `AU$` are other countries' dollars.
    let other_dollars = ["a$", "au$", "c$", "ca$", "hk$", "nz$", "r$", "s$"];
    folded.contains(OTHER_SIGNS)
        || folded
            .split(|c: char| !c.is_alphabetic())
            .any(is_other_code)
        || other_dollars
            .iter()
            .any(|sign| text::has_words(&folded, sign))
}

fn is_other_code(word: &str) -> bool {
    OTHER_CODES.split(' ').any(|code| code == word)
}

/// For a unit in lower case.
pub fn is_dollars(unit: &str) -> bool {
    unit.split([' ', '$'])
        .all(|word| word.is_empty() || DOLLAR_WORDS.contains(&word))
}

/// A cell, cut into its number and whatever stands around that.
struct Written {
    number: String,
    unit: String,
}

impl Written {
    fn split(cell: &str) -> Self {
        // `75,-` is 75 exactly.
        let folded = text::fold(cell).replace(",-", "").replace(".-", "");
        let start = folded
            .find(|c: char| c.is_ascii_digit() || MARKS.contains(&c))
            .unwrap_or(folded.len());
        let (before, rest) = folded.split_at(start);
        let length = rest
            .rfind(|c: char| c.is_ascii_digit())
            .map_or(0, |last| last + 1);
        let (number, after) = rest.split_at(length);
        Self {
            number: number.into(),
            unit: format!("{before} {}", after.trim_end_matches('.')),
        }
    }
}

/// The decimal mark, if the number alone settles it.
fn shown_decimal_mark(number: &str) -> Option<char> {
    let (whole, last_part) = number.rsplit_once(MARKS)?;
    let last_mark = number[whole.len()..].chars().next()?;
    if whole.contains(last_mark) {
        return Some(other_mark(last_mark));
    }
    let may_be_thousands =
        last_part.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    if may_be_thousands {
        None
    } else {
        Some(last_mark)
    }
}

fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// The number with a decimal point and no other mark.
fn plain_number(number: &str, notation: Notation, cell: &str) -> Result<String, Problem> {
    let decimal_mark = match (shown_decimal_mark(number), notation) {
        (Some(mark), _) | (None, Notation::Decimal(mark)) => mark,
        (None, _) if !number.contains(MARKS) => '.',
        (None, Notation::CommaForThousands) if number.contains(',') => '.',
        (None, _) => return Err(Problem::AmbiguousAmount(cell.into())),
    };
    let (whole, fraction) = number.split_once(decimal_mark).unwrap_or((number, "0"));
    let is_spacer = |c: char| c == other_mark(decimal_mark) || SPACERS.contains(&c);
    let groups: Vec<&str> = whole.split(is_spacer).collect();
    // `12 50` and `1,25,0` are slips, and no thousands.
    let is_well_grouped = match groups.as_slice() {
        [] | [_] => true,
        [first, rest @ ..] => {
            (1..=3).contains(&first.len()) && rest.iter().all(|group| group.len() == 3)
        }
    };
    let whole = groups.concat();
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    if number.is_empty() || !is_well_grouped || !is_digits(&whole) || !is_digits(fraction) {
        return Err(Problem::NotAnAmount(cell.into()));
    }
    Ok(format!("{whole:0>1}.{fraction}"))
}
