//! Turns a spreadsheet's watchlist into a rule file.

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
const HEADER_WITHIN: usize = 20;

fn column(heading: &str) -> Option<&'static str> {
    COLUMNS
        .iter()
        .find(|(_, names)| names.contains(&text::key(heading).as_str()))
        .map(|(key, _)| *key)
}

/// `$1,250.50`, `1.250,50` and `12,5` are clear. `1,250` is not, where a comma may be the decimal
/// point.
fn number(cell: &str, comma_may_be_decimal: bool) -> Result<String, String> {
    let digits: String = cell
        .to_lowercase()
        .replace("usdc", "")
        .replace("usd", "")
        .chars()
        .filter(|c| !c.is_whitespace() && !"$%".contains(*c))
        .collect();
    let last = digits
        .rfind([',', '.'])
        .map(|at| (&digits[at..=at], digits.len() - at - 1));
    let plain = match last {
        Some((_, 3)) if comma_may_be_decimal && digits.matches([',', '.']).count() == 1 => {
            return Err(format!(
                "{cell:?} may be thousands or a fraction: write it without the separator"
            ));
        }
        Some((",", 1 | 2)) => digits.replace('.', "").replace(',', "."),
        _ => digits.replace(',', ""),
    };
    plain
        .parse::<Usdc>()
        .map(|_| plain)
        .map_err(|_| format!("{cell:?} is not a number, such as 9.5 or $1,250.50"))
}

/// Returns the rule file, and the headings that were not used.
pub fn import(csv: &str, prefix: &str) -> Result<(String, Vec<String>), String> {
    let read = |delimiter| {
        let rows = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(csv.as_bytes())
            .into_records();
        let rows: Vec<_> = rows.flatten().collect();
        let known = |row: &csv::StringRecord| {
            row.iter().filter_map(column).count()
                * usize::from(
                    row.iter()
                        .any(|cell| matches!(column(cell), Some("name_words" | "mint"))),
                )
        };
        let (score, header) = rows
            .iter()
            .take(HEADER_WITHIN)
            .enumerate()
            .map(|(at, row)| (known(row), std::cmp::Reverse(at)))
            .max()?;
        (score > 0).then_some((score, delimiter, header.0, rows))
    };
    let found = [b'|', b'\t', b';', b',']
        .into_iter()
        .filter_map(read)
        .max_by_key(|(score, ..)| *score);
    let (_, delimiter, header, rows) =
        found.ok_or("no row is a header: it needs a `name` or a `mint` column")?;
    let keys: Vec<_> = rows[header].iter().map(column).collect();
    if let Some(twice) = keys
        .iter()
        .flatten()
        .find(|key| keys.iter().filter(|other| **other == Some(**key)).count() > 1)
    {
        return Err(format!(
            "two columns both mean {twice}: remove or rename one"
        ));
    }
    let mut file = String::new();
    for (count, row) in rows[header + 1..]
        .iter()
        .filter(|row| row.iter().any(|cell| !cell.is_empty() && cell != "```"))
        .enumerate()
    {
        let at_line = |why: String| {
            format!(
                "line {}: {why}",
                row.position().map_or(0, csv::Position::line)
            )
        };
        if row.iter().skip(keys.len()).any(|cell| !cell.is_empty()) {
            return Err(at_line(
                "it has more cells than the header. Quote a cell that holds the separator".into(),
            ));
        }
        let cells: Vec<_> = keys
            .iter()
            .zip(row)
            .filter_map(|(key, cell)| Some(((*key)?, cell)))
            .filter(|(_, cell)| !cell.is_empty())
            .collect();
        if !cells
            .iter()
            .any(|(key, _)| ["name_words", "mint"].contains(key))
        {
            return Err(at_line("it names no card".into()));
        }
        let mut rule = format!(
            "[[rule]]\nid = {}\n",
            toml::Value::from(format!("{prefix}-{}", count + 1))
        );
        for (key, cell) in COLUMNS
            .iter()
            .filter_map(|(key, _)| cells.iter().find(|(given, _)| given == key))
        {
            let value = match *key {
                "mint" => cell
                    .trim_end_matches('/')
                    .rsplit('/')
                    .next()
                    .unwrap_or(cell)
                    .parse::<Address>()
                    .map(|mint| mint.to_string())
                    .map_err(|cause| cause.to_string()),
                "max_price_usdc" | "max_price_to_insured_pct" | "min_grade" => {
                    number(cell, delimiter == b';').and_then(|plain| {
                        Ok(plain
                            .parse::<Usdc>()
                            .map_err(|cause| cause.to_string())?
                            .to_string())
                    })
                }
                _ if cell.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
                    Err(format!("{cell:?} holds a control character"))
                }
                "name_words" if text::key(cell) == "total" => {
                    Err("it is a row of totals: remove it".into())
                }
                _ => Ok(cell.split_whitespace().collect::<Vec<_>>().join(" ")),
            };
            rule += &format!("{key} = {}\n", toml::Value::from(value.map_err(at_line)?));
        }
        RuleSet::from_document(&Document::new("its rule", rule.as_str()))
            .map_err(|error| at_line(error.to_string()))?;
        file += &(rule + "\n");
    }
    let unused = rows[header]
        .iter()
        .filter(|heading| !heading.is_empty() && column(heading).is_none())
        .map(text::printable)
        .collect();
    if file.is_empty() {
        Err("it has no rows under its header".into())
    } else {
        Ok((file, unused))
    }
}
