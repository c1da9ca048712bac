//! Turns wanted cards into rules, from a collection app's export, a spreadsheet or a bare list.
//!
//! `sheet` finds the header and the rows, and `columns` says what each heading means. `row` reads a
//! row into an [`Entry`], with `amount`, `grading` and `wording` for its cells. Text with no header
//! goes to `list`. An entry is one rule.
//!
//! A limit that is misread costs money, so whatever is in doubt is refused or reported.

mod amount;
mod columns;
mod entry;
mod error;
mod grading;
mod list;
mod marks;
mod row;
mod set_cell;
mod sheet;
mod wording;

use std::sync::Arc;

use self::{entry::Outcome, row::RowReader, sheet::Sheet};
pub use self::{
    entry::{Entry, LeftOut, Reason},
    error::{Problem, WatchlistError},
};
use crate::{RuleSet, file::Document};

pub struct Options {
    /// Begins each rule's id.
    pub prefix: String,
    /// The percentage of each row's amount that becomes its limit.
    pub pct: u16,
}

pub struct Watchlist {
    pub rule_file: String,
    pub rules: Arc<RuleSet>,
    /// Each rule's id, and what it was made from.
    pub entries: Vec<(String, Entry)>,
    pub left_out: Vec<LeftOut>,
    pub unused_headings: Vec<String>,
}

/// Reads with the [lexicon in use](cards::Lexicon::in_use), so load the configuration first.
pub fn import(text: &str, options: &Options) -> Result<Watchlist, WatchlistError> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut unused_headings = Vec::new();
    let outcomes = match Sheet::find(&text)? {
        // With one column there is no separator, and a comma is part of the name.
        Some(sheet) if sheet.has_one_column() => list::read(&text, sheet.header.line)?,
        Some(sheet) => {
            unused_headings = sheet.columns.unused_headings(&sheet.header.cells);
            RowReader::new(&sheet).read_all()?
        }
        None => list::read(&text, 0)?,
    };

    let mut rule_file = String::new();
    let mut entries = Vec::new();
    let mut left_out = Vec::new();
    for outcome in outcomes {
        match outcome {
            Outcome::Wanted(mut entry) => {
                let id = format!("{}-{}", options.prefix, entries.len() + 1);
                entry.scale_limit(options.pct);
                rule_file += &entry.to_rule(&id);
                entries.push((id, entry));
            }
            Outcome::LeftOut(row) => left_out.push(row),
        }
    }
    if entries.is_empty() {
        return Err(match left_out.first() {
            Some(&first) => WatchlistError::AllLeftOut(first),
            None => WatchlistError::NoRows,
        });
    }
    let document = Document::new("the rules made from it", rule_file.as_str());
    let rules = RuleSet::from_document(&document)?;
    Ok(Watchlist {
        rule_file,
        rules,
        entries,
        left_out,
        unused_headings,
    })
}
