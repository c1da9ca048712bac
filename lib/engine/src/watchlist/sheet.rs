//! Finds a table in a file's text: its separator, its header and its rows.

use super::{
    WatchlistError, amount,
    columns::{self, Column, Columns},
};

/// Of two that fit equally well, the earlier is taken.
const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows from the top the header may be.
const HEADER_WITHIN: usize = 20;
const TOTAL_WORDS: &str = "total totals subtotal grandtotal totalvalue totalcards sum summe \
                           gesamt gesamtsumme somme suma totale totaal";

pub struct Sheet {
    pub delimiter: u8,
    pub header: Row,
    pub columns: Columns,
    /// Those under the header that say something.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub line: usize,
    /// Each with single spaces, and none at its ends.
    pub cells: Vec<String>,
}

/// Where a header might be.
struct Candidate {
    delimiter: u8,
    header: Row,
}

impl Sheet {
    /// Nothing for text that is no table, and so is a bare list.
    pub fn find(text: &str) -> Result<Option<Self>, WatchlistError> {
        let text = without_spaces_before_quotes(text);
        let Some(Candidate { delimiter, header }) = find_header(&text) else {
            if DELIMITERS.iter().any(|&each| is_table(&text, each)) {
                return Err(WatchlistError::NoHeader);
            }
            return Ok(None);
        };
        let columns = Columns::new(&header.cells)?;
        // Files that were pasted together repeat their header.
        let rows = split(&text, delimiter)
            .filter(|row| row.line > header.line && row.cells != header.cells)
            .filter(|row| !row.is_comment())
            .collect();
        Ok(Some(Self {
            delimiter,
            header,
            columns,
            rows,
        }))
    }

    pub fn has_one_column(&self) -> bool {
        self.header.cells.len() == 1 && self.columns.place(Column::Name).is_some()
    }
}

impl Row {
    pub fn filled_cells(&self) -> impl Iterator<Item = &str> {
        let cells = self.cells.iter().map(String::as_str);
        cells.filter(|cell| !cell.is_empty())
    }

    fn is_comment(&self) -> bool {
        matches!(self.cells.as_slice(), [only] if is_comment(only))
    }

    fn known_headings(&self) -> Vec<Column> {
        self.filled_cells().filter_map(columns::column_of).collect()
    }

    /// How many of its cells are headings that we know. Zero unless one of them names the card.
    fn header_score(&self) -> usize {
        let known = self.known_headings();
        if known.contains(&Column::Name) || known.contains(&Column::Mint) {
            known.len()
        } else {
            0
        }
    }
}

/// `#4 Charizard` is a card, and `# Vintage` is not.
pub fn is_comment(line: &str) -> bool {
    let openings = ["# ", "##", "//", "```", "sep="];
    openings.iter().any(|opening| line.starts_with(opening))
}

/// Whether a cell labels a row of totals: `Total`, `Summe:`, `Total (6 cards)`.
pub fn is_total(cell: &str) -> bool {
    let mut letters = market::text::fold(cell);
    letters.retain(char::is_alphabetic);
    TOTAL_WORDS.split(' ').any(|word| word == letters)
}

/// A quote opens a cell only if it comes straight after the separator.
fn without_spaces_before_quotes(text: &str) -> String {
    text.replace(", \"", ",\"").replace("; \"", ";\"")
}

/// The rows that hold a letter or a digit.
fn split(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let records = reader.into_records().flatten();
    records
        .filter(|record| record.as_slice().contains(char::is_alphanumeric))
        .map(move |record| Row {
            line: record.position().map_or(0, |start| line_of(text, start)),
            cells: record.iter().map(single_spaced).collect(),
        })
}

/// The reader's position is before any blank lines that it skipped.
fn line_of(text: &str, start: &csv::Position) -> usize {
    let rest = text.bytes().skip(start.byte() as usize);
    start.line() as usize + rest.take_while(|byte| *byte == b'\n').count()
}

pub fn single_spaced(cell: &str) -> String {
    cell.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first of the rows with the best score.
fn find_header(text: &str) -> Option<Candidate> {
    let mut best = None;
    let mut best_score = 0;
    for delimiter in DELIMITERS {
        for header in split(text, delimiter).take(HEADER_WITHIN) {
            let score = header.header_score();
            if score > best_score {
                best = Some(Candidate { delimiter, header });
                best_score = score;
            }
        }
    }
    best
}

/// Whether text with no header that we know has columns all the same. As a bare list, its prices
/// would be taken for card numbers.
fn is_table(text: &str, delimiter: u8) -> bool {
    let rows: Vec<Row> = split(text, delimiter).take(HEADER_WITHIN).collect();
    if rows.iter().any(|row| row.known_headings().len() > 1) {
        return true;
    }
    let has_amount = |row: &&Row| row.filled_cells().skip(1).any(amount::looks_like_amount);
    let with_amounts = rows.iter().filter(has_amount).count();
    let all_have_columns = rows.iter().all(|row| row.cells.len() > 1);
    rows.len() > 1 && all_have_columns && with_amounts * 2 >= rows.len()
}
