//! Each card's state, as the rules last committed it.

use crate::Result;
use crate::Store;
use crate::sql::for_rows;
use crate::sql::keyed;
use crate::sql::micro;
use crate::sql::select_for;
use crate::sql::to_json;
use crate::sql::usdc;
use market::Address;
use market::CardState;
use market::Usdc;
use market::time::Timestamp;
use sqlx::AnyConnection;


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
        // Bounded, so that the sum over all cards cannot overflow.
        let funded: Usdc = state.bids.live()
            .map(|bid| bid.offer.price)
            .sum();
        Self {
            mint,
            partition,
            ask: state
                .best_ask()
                .and_then(|listing| listing.price)
                .map(micro),
            bid: state.best_bid(wallets, Timestamp::now()).map(|bid| micro(bid.offer.price)),
            open_bids: state.bids.iter().filter(|bid| !bid.closed).count() as i64,
            funded_bids: micro(funded).min(1 << 44),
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
    let upsert = "INSERT INTO book (mint, part, ask, bid, open_bids, funded_bids, held, state) \
                  VALUES {rows}
                  ON CONFLICT (mint) DO UPDATE SET ask = excluded.ask, bid = excluded.bid, \
                  open_bids = excluded.open_bids,
                      funded_bids = excluded.funded_bids, held = excluded.held, state = \
                  excluded.state";
    for_rows(connection, upsert, 8, changed, |query, row| {
        let query = query
            .bind(row.mint.to_string())
            .bind(i64::from(row.partition))
            .bind(row.ask)
            .bind(row.bid);
        query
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
        Ok(self
            .card_states(&[mint])
            .await?
            .pop()
            .map(|(_, state)| state))
    }

    /// A card from the book, with the catalogue's facts where it has none. Else the catalogue's card,
    /// unlisted.
    pub async fn known_card(&self, mint: Address) -> Result<Option<CardState>> {
        let state = self.card_state(mint).await?;
        let has_facts = |state: &CardState| state.card.name.is_some() && state.card.checked_at.is_some();
        if state.as_ref().is_some_and(has_facts) {
            return Ok(state);
        }
        let Some(card) = self.cards(&[mint]).await?.remove(&mint) else { return Ok(state) };
        let mut state = state.unwrap_or_default();
        state.card.merge(card);
        Ok(Some(state))
    }

    /// The cards that are listed, bid on or held.
    pub async fn cards_on_market(&self) -> Result<Vec<(Address, CardState)>> {
        let select = "SELECT mint, state FROM book WHERE ask IS NOT NULL OR open_bids > 0 OR held = 1";
        self.select_cards(select).await
    }

    pub async fn card_states(&self, mints: &[Address]) -> Result<Vec<(Address, CardState)>> {
        let rows = select_for(&self.reader,
            "SELECT mint, state FROM book WHERE mint IN ({rows})",
            mints,
        )
        .await?;
        rows.into_iter().map(keyed).collect()
    }

    pub async fn partition_book(&self, partition: u32) -> Result<Vec<(Address, CardState)>> {
        let rows = sqlx::query_as("SELECT mint, state FROM book WHERE part = $1")
            .bind(i64::from(partition));
        rows.fetch_all(&self.reader)
            .await?
            .into_iter()
            .map(keyed)
            .collect()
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
        sqlx::query_as(sql)
            .fetch_all(&self.reader)
            .await?
            .into_iter()
            .map(keyed)
            .collect()
    }

    pub async fn book_totals(&self) -> Result<BookTotals> {
        let totals = "SELECT COUNT(ask), CAST(COALESCE(SUM(open_bids), 0) AS BIGINT),
                             CAST(COALESCE(SUM(funded_bids), 0) AS BIGINT) FROM book";
        let (listings, open_bids, funded) = sqlx::query_as(totals).fetch_one(&self.reader).await?;
        Ok(BookTotals {
            listings,
            open_bids,
            funded_depth: usdc(funded),
        })
    }
}
