//! Each card's state, as the rules last committed it.

use market::{Address, CardState, Usdc, time::Timestamp};
use sqlx::AnyConnection;

use crate::{
    Result, Store,
    sql::{for_rows, keyed, micro, select_for, to_json, usdc},
};

/// In micro-USDC. It keeps the sum over all cards from overflowing.
const MOST_FUNDED_ON_A_CARD: i64 = 1 << 44;

pub(crate) struct BookRow {
    mint: Address,
    partition: u32,
    ask: Option<i64>,
    bid: Option<i64>,
    open_bids: i64,
    funded_bids: i64,
    held: bool,
    state: String,
}

pub struct BookTotals {
    pub listings: i64,
    pub open_bids: i64,
    pub funded_depth: Usdc,
}

impl BookRow {
    pub fn new(mint: Address, partition: u32, state: &CardState, wallets: &[Address]) -> Self {
        let best_ask = state.best_ask().and_then(|listing| listing.price);
        let best_bid = state.best_bid(wallets, Timestamp::now());
        let open_bids = state.bids.iter().filter(|bid| !bid.closed).count();
        let funded: Usdc = state.bids.live().map(|bid| bid.offer.price).sum();
        Self {
            mint,
            partition,
            ask: best_ask.map(micro),
            bid: best_bid.map(|bid| micro(bid.offer.price)),
            open_bids: open_bids as i64,
            funded_bids: micro(funded).min(MOST_FUNDED_ON_A_CARD),
            held: state.is_held(),
            state: to_json(state),
        }
    }
}

pub(crate) async fn write(
    connection: &mut AnyConnection,
    changed: &[BookRow],
    forgotten: &[Address],
) -> Result<()> {
    let upsert = "INSERT INTO book (mint, part, ask, bid, open_bids, funded_bids, held, state)
        VALUES {rows}
        ON CONFLICT (mint) DO UPDATE
        SET ask = excluded.ask,
            bid = excluded.bid,
            open_bids = excluded.open_bids,
            funded_bids = excluded.funded_bids,
            held = excluded.held,
            state = excluded.state";
    for_rows(connection, upsert, 8, changed, |query, row| {
        query
            .bind(row.mint.to_string())
            .bind(i64::from(row.partition))
            .bind(row.ask)
            .bind(row.bid)
            .bind(row.open_bids)
            .bind(row.funded_bids)
            .bind(i64::from(row.held))
            .bind(row.state.as_str())
    })
    .await?;
    let delete = "DELETE FROM book WHERE mint IN ({rows})";
    for_rows(connection, delete, 1, forgotten, |query, mint| {
        query.bind(mint.to_string())
    })
    .await
}

impl Store {
    pub async fn card_state(&self, mint: Address) -> Result<Option<CardState>> {
        let mut states = self.card_states(&[mint]).await?;
        Ok(states.pop().map(|(_, state)| state))
    }

    /// A card from the book, with the catalogue's facts where it has none. Else the catalogue's
    /// card, unlisted.
    pub async fn known_card(&self, mint: Address) -> Result<Option<CardState>> {
        let state = self.card_state(mint).await?;
        let has_facts =
            |state: &CardState| state.card.name.is_some() && state.card.checked_at.is_some();
        if state.as_ref().is_some_and(has_facts) {
            return Ok(state);
        }
        let Some(card) = self.cards(&[mint]).await?.remove(&mint) else {
            return Ok(state);
        };
        let mut state = state.unwrap_or_default();
        state.card.merge(card);
        Ok(Some(state))
    }

    /// The cards that are listed, bid on or held.
    pub async fn cards_on_market(&self) -> Result<Vec<(Address, CardState)>> {
        let select = "SELECT mint, state FROM book
            WHERE ask IS NOT NULL OR open_bids > 0 OR held = 1";
        self.select_cards(select).await
    }

    pub async fn card_states(&self, mints: &[Address]) -> Result<Vec<(Address, CardState)>> {
        let select = "SELECT mint, state FROM book WHERE mint IN ({rows})";
        let rows = select_for(&self.reader, select, mints).await?;
        rows.into_iter().map(keyed).collect()
    }

    pub async fn partition_book(&self, partition: u32) -> Result<Vec<(Address, CardState)>> {
        let select = "SELECT mint, state FROM book WHERE part = $1";
        let query = sqlx::query_as(select).bind(i64::from(partition));
        let rows = query.fetch_all(&self.reader).await?;
        rows.into_iter().map(keyed).collect()
    }

    pub async fn listed_cards(&self) -> Result<Vec<(Address, CardState)>> {
        self.select_cards("SELECT mint, state FROM book WHERE ask IS NOT NULL")
            .await
    }

    pub async fn held_cards(&self) -> Result<Vec<(Address, CardState)>> {
        self.select_cards("SELECT mint, state FROM book WHERE held = 1")
            .await
    }

    pub async fn listed_or_held_cards(&self) -> Result<Vec<(Address, CardState)>> {
        self.select_cards("SELECT mint, state FROM book WHERE ask IS NOT NULL OR held = 1")
            .await
    }

    async fn select_cards(&self, sql: &'static str) -> Result<Vec<(Address, CardState)>> {
        let rows = sqlx::query_as(sql).fetch_all(&self.reader).await?;
        rows.into_iter().map(keyed).collect()
    }

    pub async fn book_totals(&self) -> Result<BookTotals> {
        let totals = "SELECT COUNT(ask),
                CAST(COALESCE(SUM(open_bids), 0) AS BIGINT),
                CAST(COALESCE(SUM(funded_bids), 0) AS BIGINT)
            FROM book";
        let (listings, open_bids, funded) = sqlx::query_as(totals).fetch_one(&self.reader).await?;
        Ok(BookTotals {
            listings,
            open_bids,
            funded_depth: usdc(funded),
        })
    }
}
