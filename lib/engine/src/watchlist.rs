//! Turns a spreadsheet's watchlist into a rule file.

use csv::StringRecord;
use market::{Address, Usdc, text};

use crate::{RuleSet, file::Document};

/// Each rule key, and the headings that stand for it once case and punctuation are gone.
const COLUMNS: [(&str, &[&str]); 8] = [
    ("name_words", &["name", "card", "cardname", "title"]),
    ("mint", &["mint", "address", "link", "url"]),
    (
        "max_price_usdc",
        &[
            "maxprice",
            "price",
            "max",
            "maxpriceusdc",
            "maxpriceusd",
            "targetprice",
            "limit",
        ],
    ),
    (
        "max_price_to_insured_pct",
        &["maxpricetoinsuredpct", "maxpct"],
    ),
    ("set_contains", &["set", "setname"]),
    ("grader", &["grader", "gradingcompany"]),
    ("min_grade", &["grade", "mingrade"]),
    ("card_number", &["number", "cardnumber", "no"]),
];
/// A row needs one of these to name a card.
const CARD_KEYS: [&str; 2] = ["name_words", "mint"];
/// Of two that fit equally well, the later is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// How many rows from the top the header may be.
const HEADER_WITHIN: usize = 20;

/// Returns the rule file, and the headings that were not used.
pub fn import(csv: &str, prefix: &str) -> Result<(String, Vec<String>), String> {
    let sheet = DELIMITERS
        .into_iter()
        .filter_map(|delimiter| Sheet::read(csv, delimiter))
        .max_by_key(|sheet| header_score(&sheet.header))
        .ok_or("no row is a header: it needs a `name` or a `mint` column")?;
    if let Some(key) = sheet.repeated_key() {
        return Err(format!("two columns both mean {key}: remove or rename one"));
    }
    if sheet.rows.is_empty() {
        return Err("it has no rows under its header".into());
    }

    let mut file = String::new();
    for (index, row) in sheet.rows.iter().enumerate() {
        let id = format!("{prefix}-{}", index + 1);
        let line = row.position().map_or(0, csv::Position::line);
        let rule = sheet
            .rule(id, row)
            .map_err(|why| format!("line {line}: {why}"))?;
        file += &rule;
        file += "\n";
    }
    Ok((file, sheet.unused_headings()))
}

/// The text, as one delimiter splits it.
struct Sheet {
    delimiter: u8,
    header: StringRecord,
    /// The rule key that each column stands for.
    keys: Vec<Option<&'static str>>,
    /// Those under the header that are not blank.
    rows: Vec<StringRecord>,
}

impl Sheet {
    /// Nothing if no row looks like a header.
    fn read(csv: &str, delimiter: u8) -> Option<Self> {
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(csv.as_bytes());
        let mut rows: Vec<_> = reader.into_records().flatten().collect();

        let header_at = find_header(&rows)?;
        let header = rows[header_at].clone();
        let keys = header.iter().map(key_of).collect();
        rows.drain(..=header_at);
        rows.retain(|row| row.iter().any(|cell| !cell.is_empty() && cell != "```"));
        Some(Self {
            delimiter,
            header,
            keys,
            rows,
        })
    }

    fn repeated_key(&self) -> Option<&'static str> {
        for &key in self.keys.iter().flatten() {
            let columns = self.keys.iter().filter(|other| **other == Some(key));
            if columns.count() > 1 {
                return Some(key);
            }
        }
        None
    }

    fn unused_headings(&self) -> Vec<String> {
        self.header
            .iter()
            .filter(|heading| !heading.is_empty() && key_of(heading).is_none())
            .map(text::printable)
            .collect()
    }

    /// What a row says for a key, unless that is nothing.
    fn cell<'r>(&self, row: &'r StringRecord, key: &str) -> Option<&'r str> {
        let column = self.keys.iter().position(|known| *known == Some(key))?;
        row.get(column).filter(|cell| !cell.is_empty())
    }

    /// One row as a `[[rule]]` table.
    fn rule(&self, id: String, row: &StringRecord) -> Result<String, String> {
        if row
            .iter()
            .skip(self.keys.len())
            .any(|cell| !cell.is_empty())
        {
            return Err(
                "it has more cells than the header. Quote a cell that holds the separator".into(),
            );
        }
        if CARD_KEYS.iter().all(|key| self.cell(row, key).is_none()) {
            return Err("it names no card".into());
        }
        let mut rule = format!("[[rule]]\nid = {}\n", toml::Value::from(id));
        for (key, _) in COLUMNS {
            if let Some(cell) = self.cell(row, key) {
                let value = toml::Value::from(self.value(key, cell)?);
                rule += &format!("{key} = {value}\n");
            }
        }
        RuleSet::from_document(&Document::new("its rule", rule.as_str()))
            .map_err(|error| error.to_string())?;
        Ok(rule)
    }

    fn value(&self, key: &str, cell: &str) -> Result<String, String> {
        match key {
            "mint" => Ok(read_mint(cell)?.to_string()),
            "max_price_usdc" | "max_price_to_insured_pct" | "min_grade" => {
                // Spreadsheets separate with semicolons where a comma is the decimal point.
                let comma_may_be_decimal = self.delimiter == b';';
                Ok(read_number(cell, comma_may_be_decimal)?.to_string())
            }
            _ if cell.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
                Err(format!("{cell:?} holds a control character"))
            }
            "name_words" if text::key(cell) == "total" => {
                Err("it is a row of totals: remove it".into())
            }
            _ => Ok(cell.split_whitespace().collect::<Vec<_>>().join(" ")),
        }
    }
}

fn key_of(heading: &str) -> Option<&'static str> {
    let heading = text::key(heading);
    let (key, _) = COLUMNS
        .into_iter()
        .find(|(_, names)| names.contains(&heading.as_str()))?;
    Some(key)
}

/// How many of a row's cells are headings that we know. Zero unless one of them names the card.
fn header_score(row: &StringRecord) -> usize {
    let keys: Vec<_> = row.iter().filter_map(key_of).collect();
    if keys.iter().any(|key| CARD_KEYS.contains(key)) {
        keys.len()
    } else {
        0
    }
}

/// The first of the rows with the best score.
fn find_header(rows: &[StringRecord]) -> Option<usize> {
    let mut best = None;
    let mut best_score = 0;
    for (index, row) in rows.iter().take(HEADER_WITHIN).enumerate() {
        let score = header_score(row);
        if score > best_score {
            best = Some(index);
            best_score = score;
        }
    }
    best
}

/// An address, or a link that ends in one.
fn read_mint(cell: &str) -> Result<Address, String> {
    let last_part = cell
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(cell);
    last_part
        .parse::<Address>()
        .map_err(|cause| cause.to_string())
}

/// `$1,250.50`, `1.250,50` and `12,5` are clear. `1,250` is not, where a comma may be the decimal
/// point.
fn read_number(cell: &str, comma_may_be_decimal: bool) -> Result<Usdc, String> {
    const SEPARATORS: [char; 2] = [',', '.'];
    let mut digits = cell.to_lowercase().replace("usdc", "").replace("usd", "");
    digits.retain(|c| !c.is_whitespace() && !"$%".contains(c));

    let mut has_decimal_comma = false;
    if let Some(last_at) = digits.rfind(SEPARATORS) {
        let places = digits.len() - last_at - 1;
        if places == 3 && comma_may_be_decimal && digits.matches(SEPARATORS).count() == 1 {
            return Err(format!(
                "{cell:?} may be thousands or a fraction: write it without the separator"
            ));
        }
        has_decimal_comma = digits[last_at..].starts_with(',') && matches!(places, 1 | 2);
    }
    let plain = if has_decimal_comma {
        digits.replace('.', "").replace(',', ".")
    } else {
        digits.replace(',', "")
    };
    plain
        .parse()
        .map_err(|_| format!("{cell:?} is not a number, such as 9.5 or $1,250.50"))
}
