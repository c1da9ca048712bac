//! Price history: sales, which are few and kept for good, and asks.

use market::{Address, Sale, Usdc, time::Timestamp};
use sqlx::AnyConnection;

use crate::{
    Result, Store,
    sql::{for_rows, micro, timestamp, usdc},
};

pub(crate) async fn insert(
    connection: &mut AnyConnection,
    sales: &[(Address, Timestamp, Sale)],
) -> Result<()> {
    let insert = "INSERT INTO sales (signature, mint, sold_at, price, seller, buyer, by_bid, \
                  position) VALUES {rows}
                  ON CONFLICT DO NOTHING";
    for_rows(
        connection,
        insert,
        8,
        sales,
        |query, (mint, sold_at, sale)| {
            let [seller, buyer] =
                [sale.seller, sale.buyer].map(|wallet| wallet.map(|wallet| wallet.to_string()));
            let query = query
                .bind(market::text::printable(&sale.signature))
                .bind(mint.to_string())
                .bind(sold_at.as_microsecond());
            query
                .bind(micro(sale.price))
                .bind(seller)
                .bind(buyer)
                .bind(i64::from(sale.by_bid))
                .bind(i64::from(sale.position))
        },
    )
    .await
}

impl Store {
    /// A card's latest sales, newest first.
    pub async fn sales_of(&self, mint: Address) -> Result<Vec<(Timestamp, Sale)>> {
        let select = "SELECT mint, signature, sold_at, price, seller, buyer, by_bid, position \
                      FROM sales
                      WHERE mint = $1 ORDER BY sold_at DESC, position DESC LIMIT 20";
        let rows = sqlx::query_as(select)
            .bind(mint.to_string())
            .fetch_all(&self.reader)
            .await?;
        Ok(rows
            .into_iter()
            .filter_map(sale)
            .map(|(at, _, sale)| (at, sale))
            .collect())
    }

    /// Oldest first.
    pub async fn sales_since(&self, since: Timestamp) -> Result<Vec<(Timestamp, Address, Sale)>> {
        let select = "SELECT mint, signature, sold_at, price, seller, buyer, by_bid, position \
                      FROM sales
                      WHERE sold_at >= $1 ORDER BY sold_at, position";
        Ok(sqlx::query_as(select)
            .bind(since.as_microsecond())
            .fetch_all(&self.reader)
            .await?
            .into_iter()
            .filter_map(sale)
            .collect())
    }

    /// A card's latest asks, newest first.
    pub async fn prices_of(&self, mint: Address) -> Result<Vec<(Timestamp, Usdc)>> {
        let select = sqlx::query_as(
            "SELECT priced_at, price FROM prices WHERE mint = $1 ORDER BY priced_at DESC LIMIT 200",
        );
        let rows: Vec<(i64, i64)> = select
            .bind(mint.to_string())
            .fetch_all(&self.reader)
            .await?;
        Ok(rows
            .into_iter()
            .map(|(at, price)| (timestamp(at), usdc(price)))
            .collect())
    }
}

type Row = (
    String,
    String,
    i64,
    i64,
    Option<String>,
    Option<String>,
    i64,
    i64,
);

fn sale(
    (mint, signature, sold_at, price, seller, buyer, by_bid, position): Row,
) -> Option<(Timestamp, Address, Sale)> {
    let [seller, buyer] = [seller, buyer].map(|wallet| wallet?.parse().ok());
    Some((
        timestamp(sold_at),
        mint.parse().ok()?,
        Sale {
            seller,
            buyer,
            price: usdc(price),
            signature,
            by_bid: by_bid == 1,
            position: position.try_into().ok()?,
        },
    ))
}

pub(crate) async fn insert_prices(
    connection: &mut AnyConnection,
    prices: &[(Address, Timestamp, Usdc)],
) -> Result<()> {
    let insert = "INSERT INTO prices (mint, priced_at, price) VALUES {rows} ON CONFLICT DO NOTHING";
    for_rows(connection, insert, 3, prices, |query, (mint, at, price)| {
        query
            .bind(mint.to_string())
            .bind(at.as_microsecond())
            .bind(micro(*price))
    })
    .await
}
