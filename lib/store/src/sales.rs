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
    let insert = "INSERT INTO sales
        (signature, mint, sold_at, price, seller, buyer, by_bid, position)
        VALUES {rows}
        ON CONFLICT DO NOTHING";
    for_rows(connection, insert, 8, sales, |query, (mint, at, sale)| {
        query
            .bind(market::text::printable(&sale.signature))
            .bind(mint.to_string())
            .bind(at.as_microsecond())
            .bind(micro(sale.price))
            .bind(sale.seller.map(|wallet| wallet.to_string()))
            .bind(sale.buyer.map(|wallet| wallet.to_string()))
            .bind(i64::from(sale.by_bid))
            .bind(i64::from(sale.position))
    })
    .await
}

pub(crate) async fn insert_prices(
    connection: &mut AnyConnection,
    prices: &[(Address, Timestamp, Usdc)],
) -> Result<()> {
    let insert = "INSERT INTO prices (mint, priced_at, price)
        VALUES {rows}
        ON CONFLICT DO NOTHING";
    for_rows(connection, insert, 3, prices, |query, (mint, at, price)| {
        query
            .bind(mint.to_string())
            .bind(at.as_microsecond())
            .bind(micro(*price))
    })
    .await
}

#[derive(sqlx::FromRow)]
struct SaleRow {
    mint: String,
    signature: String,
    sold_at: i64,
    price: i64,
    seller: Option<String>,
    buyer: Option<String>,
    by_bid: i64,
    position: i64,
}

impl SaleRow {
    fn into_sale(self) -> Option<Sale> {
        Some(Sale {
            seller: self.seller.and_then(|wallet| wallet.parse().ok()),
            buyer: self.buyer.and_then(|wallet| wallet.parse().ok()),
            price: usdc(self.price),
            signature: self.signature,
            by_bid: self.by_bid == 1,
            position: self.position.try_into().ok()?,
        })
    }
}

impl Store {
    /// A card's latest sales, newest first.
    pub async fn sales_of(&self, mint: Address) -> Result<Vec<(Timestamp, Sale)>> {
        let select = "SELECT mint, signature, sold_at, price, seller, buyer, by_bid, position
            FROM sales
            WHERE mint = $1
            ORDER BY sold_at DESC, position DESC
            LIMIT 20";
        let query = sqlx::query_as(select).bind(mint.to_string());
        let rows: Vec<SaleRow> = query.fetch_all(&self.reader).await?;
        let mut sales = Vec::new();
        for row in rows {
            let sold_at = timestamp(row.sold_at);
            if let Some(sale) = row.into_sale() {
                sales.push((sold_at, sale));
            }
        }
        Ok(sales)
    }

    /// Oldest first.
    pub async fn sales_since(&self, since: Timestamp) -> Result<Vec<(Timestamp, Address, Sale)>> {
        let select = "SELECT mint, signature, sold_at, price, seller, buyer, by_bid, position
            FROM sales
            WHERE sold_at >= $1
            ORDER BY sold_at, position";
        let query = sqlx::query_as(select).bind(since.as_microsecond());
        let rows: Vec<SaleRow> = query.fetch_all(&self.reader).await?;
        let mut sales = Vec::new();
        for row in rows {
            let sold_at = timestamp(row.sold_at);
            if let Ok(mint) = row.mint.parse()
                && let Some(sale) = row.into_sale()
            {
                sales.push((sold_at, mint, sale));
            }
        }
        Ok(sales)
    }

    /// A card's latest asks, newest first.
    pub async fn prices_of(&self, mint: Address) -> Result<Vec<(Timestamp, Usdc)>> {
        let select = "SELECT priced_at, price FROM prices
            WHERE mint = $1
            ORDER BY priced_at DESC
            LIMIT 200";
        let query = sqlx::query_as(select).bind(mint.to_string());
        let rows: Vec<(i64, i64)> = query.fetch_all(&self.reader).await?;
        let prices = rows
            .into_iter()
            .map(|(at, price)| (timestamp(at), usdc(price)));
        Ok(prices.collect())
    }
}
