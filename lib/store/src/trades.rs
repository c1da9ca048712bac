//! The ledger of trades.

use market::{Address, Trade, TradeState};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, FromRow};

use crate::{
    Result, RoutedAlert, Store,
    handle::Durability,
    outbox,
    sql::{Query, from_json, to_json},
};

/// What the trader needs to resume a trade. It holds signed bytes, so no interface shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// Ends the idempotency key. It rises only after GrailSwap has said that it built nothing.
    pub builds: u32,
    /// The guards have passed, and a build may have been asked for.
    pub cleared: bool,
    pub id: Option<String>,
    /// Unsigned while the trade is built, and signed from then on.
    pub transaction: Option<String>,
    pub refreshes: u32,
    pub blockhash: Option<String>,
    /// A slot in which the blockhash was valid.
    pub valid_slot: u64,
    /// The last block that can hold the transaction, by GrailSwap's word.
    pub stated_last_height: Option<u64>,
    /// No later block can hold it, by our own node's count.
    pub latest_possible_height: Option<u64>,
    pub waiting_for: Option<Wait>,
}

/// What a trade waits for, where that decides what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    AnotherPurchase,
    /// The signer's node did not know the transaction's blockhash.
    KnownBlockhash,
}

#[derive(Clone, Debug)]
pub struct TradeRecord {
    pub trade: Trade,
    pub attempt: Attempt,
    version: i64,
}

#[derive(FromRow)]
struct TradeRow {
    body: String,
    attempt: String,
    version: i64,
}

impl TradeRecord {
    /// Until signed bytes leave, a power cut only sends the trade back to a step that repeats
    /// under the same key.
    fn is_safe_to_repeat(&self) -> bool {
        match self.trade.state {
            TradeState::Built | TradeState::Signed => true,
            TradeState::Intent => self.attempt.cleared,
            _ => false,
        }
    }
}

/// Says whether the trade was added.
async fn insert(connection: &mut AnyConnection, trade: &Trade) -> Result<bool> {
    let insert = "INSERT INTO trades (id, mint, state, is_open, created_at, version, body, attempt)
        VALUES ($1, $2, $3, $4, $5, 0, $6, '{}')
        ON CONFLICT DO NOTHING";
    let query = sqlx::query(insert)
        .bind(trade.id.as_str())
        .bind(trade.intent.mint.to_string())
        .bind(trade.state.name())
        .bind(i64::from(trade.state.is_open()))
        .bind(trade.created_at.as_microsecond())
        .bind(to_json(trade));
    Ok(query.execute(connection).await?.rows_affected() == 1)
}

/// Says whether the trade was written. It is not if it has changed since it was read.
async fn update(connection: &mut AnyConnection, record: &TradeRecord) -> Result<bool> {
    let trade = &record.trade;
    let update = "UPDATE trades
        SET state = $1, is_open = $2, body = $3, attempt = $4, version = version + 1
        WHERE id = $5 AND version = $6";
    let query = sqlx::query(update)
        .bind(trade.state.name())
        .bind(i64::from(trade.state.is_open()))
        .bind(to_json(trade))
        .bind(to_json(&record.attempt))
        .bind(trade.id.as_str())
        .bind(record.version);
    Ok(query.execute(connection).await?.rows_affected() == 1)
}

impl Store {
    /// Does nothing, and says so, if this trade exists or its card has an open one.
    pub async fn begin_trade(&self, trade: &Trade, alerts: &[RoutedAlert]) -> Result<bool> {
        let mut transaction = self.begin(Durability::Derived).await?;
        if !insert(&mut transaction, trade).await? {
            return Ok(false);
        }
        outbox::enqueue(&mut transaction, alerts).await?;
        self.commit_and_wake(transaction).await?;
        Ok(true)
    }

    /// Writes a trade with its alerts and the trade that follows it, unless it has changed since it
    /// was read.
    pub async fn save_trade(
        &self,
        record: &mut TradeRecord,
        alerts: &[RoutedAlert],
        next: Option<&Trade>,
    ) -> Result<bool> {
        let is_safe_to_repeat = record.is_safe_to_repeat();
        let durability = if is_safe_to_repeat {
            Durability::Derived
        } else {
            Durability::Synced
        };
        let mut transaction = self.begin(durability).await?;
        if !update(&mut transaction, record).await? {
            return Ok(false);
        }
        if let Some(next) = next {
            insert(&mut transaction, next).await?;
        }
        outbox::enqueue(&mut transaction, alerts).await?;
        // These steps raise no alert, so there is nobody to wake.
        if is_safe_to_repeat || record.trade.state == TradeState::Submitted {
            transaction.commit().await?;
        } else {
            self.commit_and_wake(transaction).await?;
        }
        record.version += 1;
        Ok(true)
    }

    pub async fn open_trades(&self) -> Result<Vec<TradeRecord>> {
        let select = "SELECT body, attempt, version FROM trades WHERE is_open = 1";
        self.select_records(sqlx::query(select)).await
    }

    /// At most two trades whose id begins with `prefix`, the shortest id first.
    pub async fn find_trades(&self, prefix: &str) -> Result<Vec<TradeRecord>> {
        let select = "SELECT body, attempt, version FROM trades
            WHERE SUBSTR(id, 1, LENGTH($1)) = $1
            ORDER BY LENGTH(id)
            LIMIT 2";
        let query = sqlx::query(select).bind(market::text::printable(prefix));
        self.select_records(query).await
    }

    /// Newest first, from before `before` in microseconds.
    pub async fn trades(&self, before: i64, limit: u32) -> Result<Vec<Trade>> {
        let select = "SELECT body, attempt, version FROM trades
            WHERE created_at < $1
            ORDER BY created_at DESC
            LIMIT $2";
        let query = sqlx::query(select).bind(before).bind(i64::from(limit));
        self.select_trades(query).await
    }

    /// The confirmed and paper trades of one card or of all, oldest first.
    pub async fn made_trades(&self, mint: Option<Address>) -> Result<Vec<Trade>> {
        let query = match mint {
            Some(mint) => {
                let select = "SELECT body, attempt, version FROM trades
                    WHERE mint = $1 AND state IN ('confirmed', 'paper')
                    ORDER BY created_at";
                sqlx::query(select).bind(mint.to_string())
            }
            None => {
                let select = "SELECT body, attempt, version FROM trades
                    WHERE state IN ('confirmed', 'paper')
                    ORDER BY created_at";
                sqlx::query(select)
            }
        };
        self.select_trades(query).await
    }

    async fn select_trades(&self, query: Query<'_>) -> Result<Vec<Trade>> {
        let records = self.select_records(query).await?;
        Ok(records.into_iter().map(|record| record.trade).collect())
    }

    async fn select_records(&self, query: Query<'_>) -> Result<Vec<TradeRecord>> {
        let mut records = Vec::new();
        for row in query.fetch_all(&self.reader).await? {
            let row = TradeRow::from_row(&row)?;
            records.push(TradeRecord {
                trade: from_json(&row.body, "trade")?,
                attempt: from_json(&row.attempt, "trade")?,
                version: row.version,
            });
        }
        Ok(records)
    }
}
