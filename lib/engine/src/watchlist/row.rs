//! Reads a table's rows into entries.

use std::num::NonZeroU64;

use market::{Address, Usdc, text};

use super::{
    Entry, Problem, Reason, WatchlistError,
    amount::{self, Notation},
    columns::Column,
    entry::Outcome,
    grading::Grading,
    sheet::{self, Row, Sheet},
    wording::CardCells,
};

pub struct RowReader<'a> {
    sheet: &'a Sheet,
    /// Each column that a limit may come from, and how it writes amounts.
    limits: Vec<(Column, Notation)>,
    pct_notation: Notation,
}

impl<'a> RowReader<'a> {
    pub fn new(sheet: &'a Sheet) -> Self {
        let mut limits = Vec::new();
        for &column in &sheet.columns.limits {
            limits.push((column, notation_of(sheet, column)));
        }
        Self {
            sheet,
            limits,
            pct_notation: notation_of(sheet, Column::MaxPct),
        }
    }

    pub fn read_all(&self) -> Result<Vec<Outcome>, WatchlistError> {
        let header = &self.sheet.header;
        for &(column, _) in &self.limits {
            let heading = self.cell(header, column);
            check_currency(heading).map_err(|problem| problem.at(header.line))?;
        }
        let mut outcomes = Vec::new();
        for row in &self.sheet.rows {
            outcomes.push(self.read(row).map_err(|problem| problem.at(row.line))?);
        }
        Ok(outcomes)
    }

    fn read(&self, row: &Row) -> Result<Outcome, Problem> {
        if self.is_totals(row) {
            return Ok(Outcome::left_out(row.line, Reason::Totals));
        }
        let mut beyond_header = row.cells.iter().skip(self.sheet.header.cells.len());
        if beyond_header.any(|cell| !cell.is_empty()) {
            return Err(Problem::TooManyCells);
        }
        let grading = self.grading(row)?;
        let mut entry = Entry {
            line: row.line,
            words: self.words(row, &grading),
            graders: grading.graders,
            min_grade: grading.grade,
            limit: self.limit(row)?,
            ..Entry::default()
        };
        if let Some(mint) = self.filled(row, Column::Mint) {
            entry.mint = Some(read_mint(mint)?);
        }
        if let Some(pct) = self.filled(row, Column::MaxPct) {
            entry.max_insured_pct = Some(amount::read_percent(pct, self.pct_notation)?);
        }
        let entry = entry.checked()?;

        let needs_limit = self.sheet.columns.source.is_export() && !self.limits.is_empty();
        if needs_limit && !entry.has_limit() {
            return Ok(Outcome::left_out(row.line, Reason::NoWorth));
        }
        Ok(Outcome::Wanted(entry))
    }

    fn is_totals(&self, row: &Row) -> bool {
        match self.filled(row, Column::Name) {
            Some(name) => sheet::is_total(name),
            None => row.filled_cells().any(sheet::is_total),
        }
    }

    fn words(&self, row: &Row, grading: &Grading) -> Option<String> {
        let variants = [Column::Edition, Column::Finish, Column::Variety];
        let cells = CardCells {
            is_export: self.sheet.columns.source.is_export(),
            name: self.filled(row, Column::Name)?,
            set: self.cell(row, Column::Set),
            number: self.cell(row, Column::Number),
            year: self.cell(row, Column::Year),
            game: self.cell(row, Column::Game),
            language: self.cell(row, Column::Language),
            variants: variants.map(|column| self.cell(row, column)),
            condition: self.cell(row, Column::Condition),
            is_autographed: self.filled(row, Column::AutographGrade).is_some(),
            tier: grading.tier_words(),
        };
        Some(cells.words())
    }

    fn grading(&self, row: &Row) -> Result<Grading, Problem> {
        let mut grading = Grading::of_grade_cell(self.cell(row, Column::Grade))?;
        grading.add_grader_cell(self.cell(row, Column::Grader));
        grading.add_condition_cell(self.cell(row, Column::Condition));
        Ok(grading)
    }

    fn limit(&self, row: &Row) -> Result<Option<Usdc>, Problem> {
        let mut amounts = Vec::new();
        for &(column, notation) in &self.limits {
            let Some(cell) = self.filled(row, column) else {
                continue;
            };
            let currency = self.cell(row, Column::Currency);
            if !amount::is_dollars(&text::fold(currency)) {
                return Err(Problem::OtherCurrency(currency.into()));
            }
            let amount = amount::read_dollars(cell, notation)?;
            // An app writes 0 where it has no figure.
            if amount == Usdc::ZERO && self.sheet.columns.source.is_export() {
                continue;
            }
            let divisor = match column {
                Column::EstimateInCents => 100,
                _ => self.copies_priced(row)?,
            };
            amounts.push(Usdc::from_micro(amount.micro() / divisor));
            if column != Column::Price {
                break;
            }
        }
        // A price beside a worth may be what was paid.
        Ok(amounts.into_iter().min())
    }

    fn copies_priced(&self, row: &Row) -> Result<u64, Problem> {
        // The column is in use only where an amount is for the whole quantity.
        let Some(cell) = self.filled(row, Column::Quantity) else {
            return Ok(1);
        };
        match cell.parse::<NonZeroU64>() {
            Ok(copies) => Ok(copies.get()),
            Err(_) => Err(Problem::NotAQuantity(cell.into())),
        }
    }

    fn filled<'r>(&self, row: &'r Row, column: Column) -> Option<&'r str> {
        Some(self.cell(row, column)).filter(|cell| !cell.is_empty())
    }

    fn cell<'r>(&self, row: &'r Row, column: Column) -> &'r str {
        cell_of(self.sheet, row, column)
    }
}

/// Empty where the file has no such column, or the cell says that it has no value.
fn cell_of<'r>(sheet: &Sheet, row: &'r Row, column: Column) -> &'r str {
    let place = sheet.columns.place(column);
    let Some(cell) = place.and_then(|place| row.cells.get(place)) else {
        return "";
    };
    match text::fold(cell).as_str() {
        "-" | "--" | "n/a" | "#n/a" | "na" | "null" | "none" | "any" => "",
        _ => cell,
    }
}

fn notation_of(sheet: &Sheet, column: Column) -> Notation {
    // Spreadsheets separate with semicolons where a comma is the decimal mark.
    let unshown = match sheet.delimiter {
        b';' => Notation::Unknown,
        _ => Notation::CommaForThousands,
    };
    let cells = sheet.rows.iter().map(|row| cell_of(sheet, row, column));
    Notation::of_column(cells, unshown)
}

fn check_currency(written: &str) -> Result<(), Problem> {
    if amount::names_other_currency(written) {
        return Err(Problem::OtherCurrency(written.into()));
    }
    Ok(())
}

/// An address, or a link whose path ends in one.
pub fn read_mint(cell: &str) -> Result<Address, Problem> {
    let path = cell.split(['?', '#']).next().unwrap_or(cell);
    let last_part = path.trim_end_matches('/').rsplit('/').next();
    Ok(last_part.unwrap_or(path).parse::<Address>()?)
}
