//! The rows of each table, and their columns.

use std::fmt::Display;

use market::{Address, Alert, CardState, Offer, Sale, Trade, Usdc, time::Timestamp};

/// A column's type and name, and how to read it from a row.
pub(super) enum Column<Row> {
    Text(&'static str, fn(&Row) -> Option<String>),
    Amount(&'static str, fn(&Row) -> Option<Usdc>),
    Time(&'static str, fn(&Row) -> Option<Timestamp>),
    Flag(&'static str, fn(&Row) -> bool),
}

impl<Row> Column<Row> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Text(name, _)
            | Self::Amount(name, _)
            | Self::Time(name, _)
            | Self::Flag(name, _) => name,
        }
    }

    pub fn text_in(&self, row: &Row) -> Option<String> {
        match self {
            Self::Text(_, read) => read(row),
            Self::Amount(_, read) => text(read(row)),
            Self::Time(_, read) => text(read(row)),
            Self::Flag(_, read) => Some(read(row).to_string()),
        }
    }
}

fn text(value: Option<impl Display>) -> Option<String> {
    value.map(|value| value.to_string())
}

pub(super) struct ListingRow {
    pub mint: Address,
    pub state: CardState,
    pub best_bid: Option<Usdc>,
}

pub(super) const LISTINGS: &[Column<ListingRow>] = &[
    Column::Text("mint", |row| Some(row.mint.to_string())),
    Column::Text("name", |row| text(row.state.card.name.as_ref())),
    Column::Text("grader", |row| text(row.state.card.grader.as_ref())),
    Column::Text("grade", |row| text(row.state.card.grade.as_ref())),
    Column::Amount("price_usdc", |row| row.state.ask_price()),
    Column::Amount("insured_value_usdc", |row| row.state.card.value()),
    Column::Amount("bid_usdc", |row| row.best_bid),
    Column::Text("seller", |row| text(row.state.best_ask()?.seller)),
    Column::Time("listed_at", |row| Some(row.state.best_ask()?.changed_at)),
];

pub(super) struct BidRow {
    pub mint: Address,
    pub name: Option<String>,
    pub offer: Offer,
}

pub(super) const BIDS: &[Column<BidRow>] = &[
    Column::Text("mint", |row| Some(row.mint.to_string())),
    Column::Text("name", |row| row.name.clone()),
    Column::Text("bidder", |row| Some(row.offer.bidder.to_string())),
    Column::Amount("price_usdc", |row| Some(row.offer.price)),
    Column::Flag("funded", |row| row.offer.is_funded()),
    Column::Amount("escrow_usdc", |row| Some(row.offer.funding.available)),
    Column::Time("expires_at", |row| row.offer.expires_at),
];

pub(super) struct SaleRow {
    pub mint: Address,
    pub sold_at: Timestamp,
    pub sale: Sale,
}

pub(super) const SALES: &[Column<SaleRow>] = &[
    Column::Text("mint", |row| Some(row.mint.to_string())),
    Column::Time("sold_at", |row| Some(row.sold_at)),
    Column::Amount("price_usdc", |row| Some(row.sale.price)),
    Column::Text("seller", |row| text(row.sale.seller)),
    Column::Text("buyer", |row| text(row.sale.buyer)),
    Column::Flag("by_bid", |row| row.sale.by_bid),
    Column::Text("signature", |row| Some(row.sale.signature.clone())),
];

pub(super) const ALERTS: &[Column<Alert>] = &[
    Column::Text("id", |alert| Some(alert.id.clone())),
    Column::Text("type", |alert| published_type(alert.kind)),
    Column::Time("created_at", |alert| Some(alert.created_at)),
    Column::Text("rule", |alert| Some(alert.data.rule.to_string())),
    Column::Text("mint", |alert| text(alert.data.mint)),
    Column::Text("name", |alert| text(alert.data.name.as_ref())),
    Column::Amount("price_usdc", |alert| alert.data.price_usdc),
    Column::Amount("insured_value_usdc", |alert| alert.data.insured_value_usdc),
    Column::Amount("bid_usdc", |alert| Some(alert.data.bid.as_ref()?.bid_usdc)),
    Column::Amount("profit_usdc", |alert| alert.data.profit_usdc),
    Column::Flag("standing", |alert| alert.data.standing),
];

/// As in an alert's JSON, such as `alert.listing`.
fn published_type(kind: market::AlertKind) -> Option<String> {
    serde_json::json!(kind).as_str().map(String::from)
}

pub(super) const TRADES: &[Column<Trade>] = &[
    Column::Text("id", |trade| Some(trade.id.clone())),
    Column::Time("created_at", |trade| Some(trade.created_at)),
    Column::Text("state", |trade| Some(trade.state.name().into())),
    Column::Text("operation", |trade| {
        Some(trade.intent.operation.name().into())
    }),
    Column::Text("mint", |trade| Some(trade.intent.mint.to_string())),
    Column::Text("name", |trade| text(trade.name.as_ref())),
    Column::Text("rule", |trade| text(trade.rule.as_ref())),
    Column::Amount("price_usdc", |trade| Some(trade.intent.price_usdc)),
    Column::Amount("moved_usdc", |trade| trade.moved_usdc),
    Column::Text("signature", |trade| trade.signature.clone()),
    Column::Text("detail", |trade| trade.detail.clone()),
];
