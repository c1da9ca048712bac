//! `export` and `import`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use clap::{Args, ValueEnum};
use market::{Usdc, time::Timestamp};
use parquet::{
    data_type::{ByteArray, ByteArrayType, Int64Type},
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use serde_json::{Value, json};
use store::Store;

use crate::{
    config::Config,
    terminal::{count, say},
};

#[derive(Args)]
pub struct Export {
    what: Table,
    #[arg(long, default_value = "csv", ignore_case = true)]
    format: Format,
    /// [default: standard output]
    #[arg(long, value_name = "FILE", required_if_eq("format", "parquet"))]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    Listings,
    Bids,
    Sales,
    Alerts,
    Trades,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Parquet,
}

impl Table {
    /// A name that ends in `_usdc` is an amount, and one that ends in `_at` a time.
    fn columns(self) -> Vec<&'static str> {
        let names = match self {
            Self::Listings => "mint name grader grade price_usdc insured_value_usdc bid_usdc seller listed_at",
            Self::Bids => "mint name bidder price_usdc funded escrow_usdc expires_at",
            Self::Sales => "mint sold_at price_usdc seller buyer by_bid signature",
            Self::Alerts => {
                "id type created_at rule mint name price_usdc insured_value_usdc bid_usdc profit_usdc standing"
            }
            Self::Trades => "id created_at state operation mint name rule price_usdc moved_usdc signature detail",
        };
        names.split(' ').collect()
    }

    async fn rows(self, store: &Store) -> anyhow::Result<Vec<Vec<Value>>> {
        let (columns, mut rows) = (self.columns(), Vec::new());
        let mut add = |parts: &[&Value]| {
            rows.push(
                columns
                    .iter()
                    .map(|column| parts.iter().find_map(|part| part.get(column)).cloned().unwrap_or_default())
                    .collect(),
            )
        };
        match self {
            Self::Listings => {
                store.listed_cards().await?.iter().for_each(|(mint, state)| add(&[&api::listing(*mint, state)]))
            }
            Self::Bids => {
                for partition in 0..bus::PARTITIONS {
                    for (mint, state) in store.partition_book(partition).await? {
                        api::bids(&state, None)
                            .iter()
                            .for_each(|bid| add(&[bid, &json!({"mint": mint, "name": state.card.name})]));
                    }
                }
            }
            Self::Sales => store.sales_since(Timestamp::MIN).await?.iter().for_each(|(at, mint, sale)| {
                add(&[&json!({"mint": mint, "sold_at": at, "price_usdc": sale.price}), &json!(sale)])
            }),
            Self::Alerts => store
                .alerts_after(0, u32::MAX)
                .await?
                .iter()
                .for_each(|(_, alert)| add(&[&json!(alert), &json!(alert.data)])),
            Self::Trades => store
                .trades(i64::MAX, u32::MAX)
                .await?
                .iter()
                .rev()
                .for_each(|trade| add(&[&json!(trade), &json!(trade.intent)])),
        }
        Ok(rows)
    }
}

fn text(cell: &Value) -> Option<String> {
    (!cell.is_null()).then(|| cell.as_str().map_or_else(|| cell.to_string(), String::from))
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn inert(cell: &Value) -> String {
    let text = market::text::printable(&text(cell).unwrap_or_default());
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn write_parquet(out: impl Write + Send, columns: &[&str], rows: &[Vec<Value>]) -> anyhow::Result<()> {
    let field = |name: &&str| match name.rsplit('_').next() {
        Some("usdc") => format!("OPTIONAL INT64 {name} (DECIMAL(18,6));"),
        Some("at") => format!("OPTIONAL INT64 {name} (TIMESTAMP(MICROS,true));"),
        _ => format!("OPTIONAL BYTE_ARRAY {name} (UTF8);"),
    };
    let schema =
        parse_message_type(&format!("message export {{ {} }}", columns.iter().map(field).collect::<String>()))?;
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Default::default())?;
    let mut group = file.next_row_group()?;
    for (index, name) in columns.iter().enumerate() {
        let mut column = group.next_column()?.context("a column is missing")?;
        let levels: Vec<_> = rows.iter().map(|row| i16::from(!row[index].is_null())).collect();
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
                &cells.map(|cell| ByteArray::from(cell.into_bytes())).collect::<Vec<_>>(),
                Some(&levels),
                None,
            )?;
        }
        column.close()?;
    }
    group.close()?;
    Ok(file.close().map(drop)?)
}

impl Export {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let (columns, rows) = (self.what.columns(), self.what.rows(&config.required_store().await?).await?);
        let mut out = std::io::BufWriter::<Box<dyn Write + Send>>::new(match &self.out {
            Some(path) => {
                Box::new(std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?)
            }
            None => Box::new(std::io::stdout()),
        });
        match self.format {
            Format::Parquet => write_parquet(&mut out, &columns, &rows)?,
            Format::Jsonl => {
                for row in rows {
                    writeln!(
                        out,
                        "{}",
                        notifier::render::json_line(&columns.iter().copied().zip(row).collect::<Value>().to_string())
                    )?;
                }
            }
            Format::Csv => {
                let mut table = csv::Writer::from_writer(&mut out);
                table.write_record(&columns)?;
                rows.iter().try_for_each(|row| table.write_record(row.iter().map(inert)))?;
                table.flush()?;
            }
        }
        Ok(out.flush()?)
    }
}

pub fn import(file: &Path, prefix: &str) -> anyhow::Result<()> {
    let (rules, unused) = rules::watchlist::import(&rules::file::read_text(file)?, prefix)
        .map_err(|why| anyhow!("{}: {why}", file.display()))?;
    if !unused.is_empty() {
        anstream::eprintln!("{} not used: {}", count(unused.len(), "column"), unused.join(", "));
    }
    Ok(say!("{}", rules.trim_end())?)
}
