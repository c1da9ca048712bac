//! What commands share for talking to a person. Results go to standard output, and all else to
//! standard error.

use std::io::Write;

use comfy_table::{Cell, CellAlignment, ContentArrangement, Table, presets};
use market::text;
use serde::Serialize;

/// Prints a table. A heading that starts with `>` aligns its column to the right.
pub fn print_table(
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> std::io::Result<()> {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(
        headings
            .iter()
            .map(|heading| Cell::new(heading.trim_start_matches('>').to_uppercase())),
    );
    table.add_rows(
        rows.into_iter()
            .map(|row| row.into_iter().map(|cell| text::printable(&cell))),
    );
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
        // A wrapped figure is hard to read, and a wrapped address cannot be copied.
        if heading.starts_with('>') || ["id", "mint"].contains(heading) {
            column.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
        }
    }
    writeln!(std::io::stdout(), "{}", table.trim_fmt())
}

pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> std::io::Result<()> {
    writeln!(
        out,
        "{}",
        notifier::render::json_line(&serde_json::to_string(value)?)
    )
}

/// `1 rule`, `2 rules`
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Like `println!`, but a closed pipe is an error and not a panic.
macro_rules! say {
    ($($arguments:tt)*) => {
        std::io::Write::write_fmt(
            &mut anstream::stdout(),
            format_args!("{}\n", format_args!($($arguments)*)),
        )
    };
}
pub(crate) use say;
