//! The sales that we have seen. They are few, and are kept for good.

use market::{Address, Sale, time::Timestamp};
use sqlx::AnyConnection;

use crate::{
    Result, Store,
    sql::{for_rows, micro, timestamp, usdc},
};

pub(crate) async fn insert(connection: &mut AnyConnection, sales: &[(Address, Timestamp, Sale)]) -> Result<()> {
    let insert = "INSERT INTO sales (signature, mint, sold_at, price, seller, buyer, by_bid) VALUES {rows}
                  ON CONFLICT DO NOTHING";
    for_rows(connection, insert, 7, sales, |query, (mint, sold_at, sale)| {
        let [seller, buyer] = [sale.seller, sale.buyer].map(|wallet| wallet.map(|wallet| wallet.to_string()));
        let query =
            query.bind(market::text::printable(&sale.signature)).bind(mint.to_string()).bind(sold_at.as_microsecond());
        query.bind(micro(sale.price)).bind(seller).bind(buyer).bind(i64::from(sale.by_bid))
    })
    .await
}

impl Store {
    /// A card's latest sales, newest first.
    pub async fn sales_of(&self, mint: Address) -> Result<Vec<(Timestamp, Sale)>> {
        type Row = (String, i64, i64, Option<String>, Option<String>, i64);
        let select = "SELECT signature, sold_at, price, seller, buyer, by_bid FROM sales WHERE mint = $1
                      ORDER BY sold_at DESC LIMIT 20";
        let rows: Vec<Row> = sqlx::query_as(select).bind(mint.to_string()).fetch_all(&self.reader).await?;
        let sale = |(signature, sold_at, price, seller, buyer, by_bid): Row| {
            let [seller, buyer] = [seller, buyer].map(|wallet| wallet?.parse().ok());
            (timestamp(sold_at), Sale { seller, buyer, price: usdc(price), signature, by_bid: by_bid == 1 })
        };
        Ok(rows.into_iter().map(sale).collect())
    }
}
