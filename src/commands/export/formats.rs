//! Writes rows as they come, so that memory does not grow with the history.

use std::{io::Write, sync::Arc};

use anyhow::Context;
use clap::ValueEnum;
use market::{Usdc, time::Timestamp};
use parquet::{
    data_type::{ByteArray, ByteArrayType, Int64Type},
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use serde_json::Value;

const ROWS_PER_GROUP: usize = 50_000;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
    Parquet,
}

pub enum Writer<W: Write + Send> {
    Csv(Box<csv::Writer<W>>),
    Jsonl(W),
    Parquet(Box<SerializedFileWriter<W>>, Vec<Vec<Value>>),
}

impl<W: Write + Send> Writer<W> {
    pub fn new(format: Format, out: W, columns: &[&str]) -> anyhow::Result<Self> {
        Ok(match format {
            Format::Csv => {
                let mut table = csv::Writer::from_writer(out);
                table.write_record(columns)?;
                Self::Csv(table.into())
            }
            Format::Jsonl => Self::Jsonl(out),
            Format::Parquet => {
                let field = |name: &&str| match name.rsplit('_').next() {
                    Some("usdc") => format!("OPTIONAL INT64 {name} (DECIMAL(18,6));"),
                    Some("at") => format!("OPTIONAL INT64 {name} (TIMESTAMP(MICROS,true));"),
                    _ => format!("OPTIONAL BYTE_ARRAY {name} (UTF8);"),
                };
                let schema = parse_message_type(&format!(
                    "message export {{ {} }}",
                    columns.iter().map(field).collect::<String>()
                ))?;
                Self::Parquet(
                    SerializedFileWriter::new(out, Arc::new(schema), Default::default())?.into(),
                    Vec::new(),
                )
            }
        })
    }

    pub fn write(&mut self, columns: &[&str], row: Vec<Value>) -> anyhow::Result<()> {
        match self {
            Self::Csv(table) => table.write_record(row.iter().map(inert))?,
            Self::Jsonl(out) => {
                let object: Value = columns.iter().copied().zip(row).collect();
                writeln!(out, "{}", notifier::render::json_line(&object.to_string()))?;
            }
            Self::Parquet(file, rows) => {
                if rows.len() == ROWS_PER_GROUP {
                    write_group(file, columns, &std::mem::take(rows))?;
                }
                rows.push(row);
            }
        }
        Ok(())
    }

    pub fn finish(self, columns: &[&str]) -> anyhow::Result<()> {
        match self {
            Self::Csv(mut table) => table.flush()?,
            Self::Jsonl(mut out) => out.flush()?,
            Self::Parquet(mut file, rows) => {
                write_group(&mut file, columns, &rows)?;
                file.into_inner()?.flush()?;
            }
        }
        Ok(())
    }
}

fn text(cell: &Value) -> Option<String> {
    (!cell.is_null()).then(|| cell.as_str().map_or_else(|| cell.to_string(), String::from))
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn inert(cell: &Value) -> String {
    let text = market::text::printable(&text(cell).unwrap_or_default());
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

fn write_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    columns: &[&str],
    rows: &[Vec<Value>],
) -> anyhow::Result<()> {
    let mut group = file.next_row_group()?;
    for (index, name) in columns.iter().enumerate() {
        let mut column = group.next_column()?.context("a column is missing")?;
        let levels: Vec<_> = rows
            .iter()
            .map(|row| i16::from(!row[index].is_null()))
            .collect();
        let cells = rows.iter().filter_map(|row| text(&row[index]));
        if name.ends_with("_usdc") || name.ends_with("_at") {
            let number = |cell: String| {
                if name.ends_with("_at") {
                    anyhow::Ok(cell.parse::<Timestamp>()?.as_microsecond())
                } else {
                    Ok(cell.parse::<Usdc>()?.micro().try_into().unwrap_or(i64::MAX))
                }
            };
            column.typed::<Int64Type>().write_batch(
                &cells.map(number).collect::<Result<Vec<_>, _>>()?,
                Some(&levels),
                None,
            )?;
        } else {
            column.typed::<ByteArrayType>().write_batch(
                &cells
                    .map(|cell| ByteArray::from(cell.into_bytes()))
                    .collect::<Vec<_>>(),
                Some(&levels),
                None,
            )?;
        }
        column.close()?;
    }
    group.close()?;
    Ok(())
}
