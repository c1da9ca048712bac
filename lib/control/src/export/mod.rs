//! Writes a stored table as CSV, JSON Lines or Parquet.

mod columns;
mod formats;

use std::io::{self, Write};

use columns::{BidRow, ListingRow, SaleRow};
pub use formats::Format;
use formats::Writer;
use market::time::Timestamp;
use parquet::errors::ParquetError;
use store::{Store, StoreError};

use crate::{ControlError, Setup};

/// No read stays open between pages. One that did while the output is paused would keep SQLite
/// from reusing its write-ahead log.
const ALERTS_PER_PAGE: u32 = 1_000;

#[derive(Clone, Copy)]
pub enum Table {
    Listings,
    Bids,
    Sales,
    Alerts,
    Trades,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// Apart from the others, so that a caller can tell a closed pipe.
    #[error(transparent)]
    Output(#[from] io::Error),
    #[error(transparent)]
    Parquet(#[from] ParquetError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Control(#[from] ControlError),
}

pub async fn write(
    setup: &Setup,
    store: &Store,
    table: Table,
    format: Format,
    out: impl Write + Send,
) -> Result<(), ExportError> {
    match table {
        Table::Listings => {
            let wallets = setup.stored_context(store).await?.wallets;
            listings(store, &wallets, format, out).await
        }
        Table::Bids => bids(store, format, out).await,
        Table::Sales => sales(store, format, out).await,
        Table::Alerts => alerts(store, format, out).await,
        Table::Trades => trades(store, format, out).await,
    }
}

async fn listings(
    store: &Store,
    wallets: &[market::Address],
    format: Format,
    out: impl Write + Send,
) -> Result<(), ExportError> {
    let mut writer = Writer::new(format, out, columns::LISTINGS)?;
    let now = Timestamp::now();
    for (mint, state) in store.listed_cards().await? {
        let best_bid = state.best_bid(wallets, now).map(|bid| bid.offer.price);
        writer.write(&ListingRow {
            mint,
            state,
            best_bid,
        })?;
    }
    writer.finish()
}

async fn bids(store: &Store, format: Format, out: impl Write + Send) -> Result<(), ExportError> {
    let mut writer = Writer::new(format, out, columns::BIDS)?;
    for partition in 0..bus::PARTITIONS {
        for (mint, state) in store.partition_book(partition).await? {
            for bid in state.bids.open() {
                writer.write(&BidRow {
                    mint,
                    name: state.card.name.as_deref().map(String::from),
                    offer: bid.offer.clone(),
                })?;
            }
        }
    }
    writer.finish()
}

async fn sales(store: &Store, format: Format, out: impl Write + Send) -> Result<(), ExportError> {
    let mut writer = Writer::new(format, out, columns::SALES)?;
    for (sold_at, mint, sale) in store.sales_since(Timestamp::MIN).await? {
        writer.write(&SaleRow {
            mint,
            sold_at,
            sale,
        })?;
    }
    writer.finish()
}

async fn alerts(store: &Store, format: Format, out: impl Write + Send) -> Result<(), ExportError> {
    let mut writer = Writer::new(format, out, columns::ALERTS)?;
    let mut page = store
        .alerts_following(i64::MIN, "", ALERTS_PER_PAGE)
        .await?;
    while let Some((stored_at, last)) = page.last() {
        for (_, alert) in &page {
            writer.write(alert)?;
        }
        let next_page = store
            .alerts_following(*stored_at, &last.id, ALERTS_PER_PAGE)
            .await?;
        page = next_page;
    }
    writer.finish()
}

async fn trades(store: &Store, format: Format, out: impl Write + Send) -> Result<(), ExportError> {
    let mut writer = Writer::new(format, out, columns::TRADES)?;
    let newest_first = store.trades(i64::MAX, u32::MAX).await?;
    for trade in newest_first.iter().rev() {
        writer.write(trade)?;
    }
    writer.finish()
}
