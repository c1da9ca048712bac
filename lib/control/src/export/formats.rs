//! Writes rows as they come, so that memory does not grow with the history.

use std::{
    io::{self, Write},
    sync::Arc,
};

use parquet::{
    data_type::{ByteArray, ByteArrayType, Int64Type},
    errors::ParquetError,
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use serde_json::Value;

use super::{ExportError, columns::Column};

const ROWS_PER_GROUP: usize = 50_000;

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    Jsonl,
    Parquet,
}

pub(super) struct Writer<'a, Row, W: Write + Send> {
    columns: &'a [Column<Row>],
    output: Output<W>,
}

enum Output<W: Write + Send> {
    Csv(Box<csv::Writer<W>>),
    Jsonl(W),
    Parquet(Box<ParquetFile<W>>),
}

impl<'a, Row, W: Write + Send> Writer<'a, Row, W> {
    pub fn new(format: Format, out: W, columns: &'a [Column<Row>]) -> Result<Self, ExportError> {
        let output = match format {
            Format::Csv => {
                let mut table = csv::Writer::from_writer(out);
                table
                    .write_record(columns.iter().map(Column::name))
                    .map_err(io_error)?;
                Output::Csv(Box::new(table))
            }
            Format::Jsonl => Output::Jsonl(out),
            Format::Parquet => Output::Parquet(Box::new(ParquetFile::new(out, columns)?)),
        };
        Ok(Self { columns, output })
    }

    pub fn write(&mut self, row: &Row) -> Result<(), ExportError> {
        match &mut self.output {
            Output::Csv(table) => {
                let cells = self.columns.iter().map(|column| csv_cell(column, row));
                table.write_record(cells).map_err(io_error)?;
            }
            Output::Jsonl(out) => {
                let fields = self
                    .columns
                    .iter()
                    .map(|column| (column.name(), json_cell(column, row)));
                let object: Value = fields.collect();
                writeln!(out, "{}", notifier::render::json_line(&object.to_string()))?;
            }
            Output::Parquet(file) => file.add_row(self.columns, row)?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), ExportError> {
        match self.output {
            Output::Csv(mut table) => table.flush()?,
            Output::Jsonl(mut out) => out.flush()?,
            Output::Parquet(mut parquet) => {
                parquet.write_group(self.columns)?;
                parquet.file.into_inner()?.flush()?;
            }
        }
        Ok(())
    }
}

/// The library's own conversion hides the kind, and with it a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    let kind = match error.kind() {
        csv::ErrorKind::Io(cause) => cause.kind(),
        _ => io::ErrorKind::Other,
    };
    io::Error::new(kind, error)
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn csv_cell<Row>(column: &Column<Row>, row: &Row) -> String {
    let text = market::text::printable(&column.text_in(row).unwrap_or_default());
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

fn json_cell<Row>(column: &Column<Row>, row: &Row) -> Value {
    match column {
        Column::Flag(_, read) => Value::Bool(read(row)),
        _ => column.text_in(row).map_or(Value::Null, Value::String),
    }
}

/// Parquet is written a column at a time, so rows wait here until they fill a group.
struct ParquetFile<W: Write + Send> {
    file: SerializedFileWriter<W>,
    pending: Vec<PendingColumn>,
    pending_rows: usize,
}

#[derive(Default)]
struct PendingColumn {
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    numbers: Vec<i64>,
    texts: Vec<ByteArray>,
}

impl PendingColumn {
    fn add_number(&mut self, number: Option<i64>) {
        self.levels.push(number.is_some().into());
        if let Some(number) = number {
            self.numbers.push(number);
        }
    }

    fn add_text(&mut self, text: Option<String>) {
        self.levels.push(text.is_some().into());
        if let Some(text) = text {
            self.texts.push(text.into_bytes().into());
        }
    }
}

impl<W: Write + Send> ParquetFile<W> {
    fn new<Row>(out: W, columns: &[Column<Row>]) -> Result<Self, ParquetError> {
        let fields: String = columns.iter().map(parquet_field).collect();
        let schema = parse_message_type(&format!("message export {{ {fields} }}"))?;
        Ok(Self {
            file: SerializedFileWriter::new(out, Arc::new(schema), Default::default())?,
            pending: columns.iter().map(|_| PendingColumn::default()).collect(),
            pending_rows: 0,
        })
    }

    fn add_row<Row>(&mut self, columns: &[Column<Row>], row: &Row) -> Result<(), ParquetError> {
        if self.pending_rows == ROWS_PER_GROUP {
            self.write_group(columns)?;
        }
        for (column, pending) in columns.iter().zip(&mut self.pending) {
            match column {
                Column::Amount(_, read) => pending.add_number(read(row).map(millionths)),
                Column::Time(_, read) => {
                    pending.add_number(read(row).map(|at| at.as_microsecond()))
                }
                Column::Text(..) | Column::Flag(..) => pending.add_text(column.text_in(row)),
            }
        }
        self.pending_rows += 1;
        Ok(())
    }

    fn write_group<Row>(&mut self, columns: &[Column<Row>]) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for (column, pending) in columns.iter().zip(&mut self.pending) {
            let Some(mut writer) = group.next_column()? else {
                return Err(ParquetError::General("a column is missing".into()));
            };
            let values = std::mem::take(pending);
            let levels = Some(values.levels.as_slice());
            match column {
                Column::Amount(..) | Column::Time(..) => {
                    writer
                        .typed::<Int64Type>()
                        .write_batch(&values.numbers, levels, None)?;
                }
                Column::Text(..) | Column::Flag(..) => {
                    writer
                        .typed::<ByteArrayType>()
                        .write_batch(&values.texts, levels, None)?;
                }
            }
            writer.close()?;
        }
        group.close()?;
        self.pending_rows = 0;
        Ok(())
    }
}

fn parquet_field<Row>(column: &Column<Row>) -> String {
    let name = column.name();
    match column {
        Column::Amount(..) => format!("OPTIONAL INT64 {name} (DECIMAL(18,6));"),
        Column::Time(..) => format!("OPTIONAL INT64 {name} (TIMESTAMP(MICROS,true));"),
        Column::Text(..) | Column::Flag(..) => format!("OPTIONAL BYTE_ARRAY {name} (UTF8);"),
    }
}

fn millionths(amount: market::Usdc) -> i64 {
    amount.micro().try_into().unwrap_or(i64::MAX)
}
