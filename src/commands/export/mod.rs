mod formats;

use std::{io::Write, path::PathBuf};

use anyhow::Context;
use clap::{Args, ValueEnum};
use formats::{Format, Writer};
use futures::TryStreamExt;
use market::time::Timestamp;
use serde_json::{Value, json};
use store::Store;

use crate::config::Config;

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

impl Table {
    /// A name that ends in `_usdc` is an amount, and one that ends in `_at` a time.
    fn columns(self) -> Vec<&'static str> {
        let names = match self {
            Self::Listings => {
                "mint name grader grade price_usdc insured_value_usdc bid_usdc seller listed_at"
            }
            Self::Bids => "mint name bidder price_usdc funded escrow_usdc expires_at",
            Self::Sales => "mint sold_at price_usdc seller buyer by_bid signature",
            Self::Alerts => {
                "id type created_at rule mint name price_usdc insured_value_usdc bid_usdc \
                 profit_usdc standing"
            }
            Self::Trades => {
                "id created_at state operation mint name rule price_usdc moved_usdc signature \
                 detail"
            }
        };
        names.split(' ').collect()
    }

    /// Gives `add` each row as objects, of which the first that has a column's name holds its
    /// value.
    async fn read(
        self,
        store: &Store,
        mut add: impl FnMut(&[&Value]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        match self {
            Self::Listings => store
                .listed_cards()
                .await?
                .iter()
                .try_for_each(|(mint, state)| add(&[&api::listing(*mint, state)]))?,
            Self::Bids => {
                for partition in 0..bus::PARTITIONS {
                    for (mint, state) in store.partition_book(partition).await? {
                        let card = json!({"mint": mint, "name": state.card.name});
                        api::bids(&state, None)
                            .iter()
                            .try_for_each(|bid| add(&[bid, &card]))?;
                    }
                }
            }
            Self::Sales => store
                .sales_since(Timestamp::MIN)
                .await?
                .iter()
                .try_for_each(|(at, mint, sale)| {
                    add(&[
                        &json!({"mint": mint, "sold_at": at, "price_usdc": sale.price}),
                        &json!(sale),
                    ])
                })?,
            Self::Alerts => {
                let mut alerts = store.all_alerts();
                while let Some(alert) = alerts.try_next().await? {
                    let alert = json!(alert);
                    add(&[&alert, &alert["data"]])?;
                }
            }
            Self::Trades => store
                .trades(i64::MAX, u32::MAX)
                .await?
                .iter()
                .rev()
                .try_for_each(|trade| add(&[&json!(trade), &json!(trade.intent)]))?,
        }
        Ok(())
    }
}

impl Export {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let (columns, store) = (self.what.columns(), config.required_store().await?);
        let out: Box<dyn Write + Send> = match &self.out {
            Some(path) => Box::new(
                std::fs::File::create(path)
                    .with_context(|| format!("cannot write {}", path.display()))?,
            ),
            None => Box::new(std::io::stdout()),
        };
        let mut writer = Writer::new(self.format, std::io::BufWriter::new(out), &columns)?;
        let add = |parts: &[&Value]| {
            let cell = |column: &&str| {
                parts
                    .iter()
                    .find_map(|part| part.get(column))
                    .cloned()
                    .unwrap_or_default()
            };
            writer.write(&columns, columns.iter().map(cell).collect())
        };
        self.what.read(&store, add).await?;
        writer.finish(&columns)
    }
}
