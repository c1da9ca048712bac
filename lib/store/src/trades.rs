//! The ledger of trades.

use crate::Result;
use crate::RoutedAlert;
use crate::Store;
use crate::handle::Durability;
use crate::outbox;
use crate::sql::Query;
use crate::sql::from_json;
use crate::sql::to_json;
use market::Address;
use market::Trade;
use market::TradeState;
use serde::Deserialize;
use serde::Serialize;
use sqlx::AnyConnection;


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

async fn insert(connection: &mut AnyConnection, trade: &Trade) -> Result<bool> {
    let insert = "INSERT INTO trades (id, mint, state, is_open, created_at, version, body, \
                  attempt)
                  VALUES ($1, $2, $3, $4, $5, 0, $6, '{}') ON CONFLICT DO NOTHING";
    let query = sqlx::query(insert)
        .bind(trade.id.as_str())
        .bind(trade.intent.mint.to_string())
        .bind(trade.state.name());
    let query = query
        .bind(i64::from(trade.state.is_open()))
        .bind(trade.created_at.as_microsecond())
        .bind(to_json(trade));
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
        self.commit_and_wake(transaction).await.map(|()| true)
    }

    /// Writes a trade with its alerts and the trade that follows it, unless it has changed since it
    /// was read.
    pub async fn save_trade(
        &self,
        record: &mut TradeRecord,
        alerts: &[RoutedAlert],
        next: Option<&Trade>,
    ) -> Result<bool> {
        let TradeRecord {
            trade,
            attempt,
            version,
        } = record;
        // Until signed bytes leave, a power cut only sends the trade back to a step that repeats
        // under the same key.
        let repeats = matches!(trade.state, TradeState::Built | TradeState::Signed)
            || (trade.state == TradeState::Intent && attempt.cleared);
        let mut transaction = self
            .begin(if repeats {
                Durability::Derived
            } else {
                Durability::Synced
            })
            .await?;
        let update = "UPDATE trades SET state = $1, is_open = $2, body = $3, attempt = $4, \
                      version = version + 1 WHERE id = $5 AND version = $6";
        let query = sqlx::query(update)
            .bind(trade.state.name())
            .bind(i64::from(trade.state.is_open()))
            .bind(to_json(trade));
        if query
            .bind(to_json(attempt))
            .bind(trade.id.as_str())
            .bind(*version)
            .execute(&mut *transaction)
            .await?
            .rows_affected()
            == 0
        {
            return Ok(false);
        }
        if let Some(next) = next {
            insert(&mut transaction, next).await?;
        }
        outbox::enqueue(&mut transaction, alerts).await?;
        if repeats || trade.state == TradeState::Submitted {
            transaction.commit().await?
        } else {
            self.commit_and_wake(transaction).await?
        }
        *version += 1;
        Ok(true)
    }

    pub async fn open_trades(&self) -> Result<Vec<TradeRecord>> {
        self.select_trades(sqlx::query(
            "SELECT body, attempt, version FROM trades WHERE is_open = 1",
        ))
        .await
    }

    /// At most two trades whose id begins with `prefix`, the shortest id first.
    pub async fn find_trades(&self, prefix: &str) -> Result<Vec<TradeRecord>> {
        let select = "SELECT body, attempt, version FROM trades WHERE SUBSTR(id, 1, LENGTH($1)) = \
                      $1 ORDER BY LENGTH(id) LIMIT 2";
        self.select_trades(sqlx::query(select).bind(market::text::printable(prefix)))
            .await
    }

    /// Newest first, from before `before` in microseconds.
    pub async fn trades(&self, before: i64, limit: u32) -> Result<Vec<Trade>> {
        let select = "SELECT body, attempt, version FROM trades WHERE created_at < $1 ORDER BY \
                      created_at DESC LIMIT $2";
        Ok(self
            .select_trades(sqlx::query(select).bind(before).bind(i64::from(limit)))
            .await?
            .into_iter()
            .map(|record| record.trade)
            .collect())
    }

    /// The confirmed and paper trades of one card or of all, oldest first.
    pub async fn made_trades(&self, mint: Option<Address>) -> Result<Vec<Trade>> {
        let query = match mint {
            Some(mint) => sqlx::query(
                "SELECT body, attempt, version FROM trades WHERE mint = $1 AND state IN \
                 ('confirmed', 'paper') ORDER BY created_at",
            )
            .bind(mint.to_string()),
            None => sqlx::query(
                "SELECT body, attempt, version FROM trades WHERE state IN ('confirmed', 'paper') \
                 ORDER BY created_at",
            ),
        };
        Ok(self
            .select_trades(query)
            .await?
            .into_iter()
            .map(|record| record.trade)
            .collect())
    }

    async fn select_trades(&self, query: Query<'_>) -> Result<Vec<TradeRecord>> {
        let record = |row| {
            let (body, attempt, version): (String, String, i64) = sqlx::FromRow::from_row(&row)?;
            Ok(TradeRecord {
                trade: from_json(&body, "trade")?,
                attempt: from_json(&attempt, "trade")?,
                version,
            })
        };
        query
            .fetch_all(&self.reader)
            .await?
            .into_iter()
            .map(record)
            .collect()
    }
}
