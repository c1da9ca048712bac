//! What holds for all trading: the halt, the run of failures, and the caps that others keep.

use market::{time, time::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::AnyConnection;
use strum::IntoStaticStr;

use crate::{
    Result, RoutedAlert, Store,
    handle::Durability,
    outbox,
    sql::{Query, from_json, timestamp, to_json},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Halt {
    pub reason: String,
    #[schemars(with = "time::Rfc3339")]
    pub at: Timestamp,
}

/// Who keeps a cap on trading.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum LimitHolder {
    Signer,
    GrailSwap,
}

pub struct Reported<T> {
    pub report: T,
    pub at: Timestamp,
}

/// Changes no row if there is a halt already.
pub(crate) fn insert_halt(halt: &Halt) -> Query<'static> {
    let upsert = "INSERT INTO trading_state (id, halt_reason, halted_at) VALUES (1, $1, $2)
        ON CONFLICT (id) DO UPDATE
        SET halt_reason = excluded.halt_reason, halted_at = excluded.halted_at
        WHERE trading_state.halt_reason IS NULL";
    sqlx::query(upsert)
        .bind(halt.reason.as_str())
        .bind(halt.at.as_microsecond())
}

pub(crate) fn upsert_failures(count: u32) -> Query<'static> {
    let upsert = "INSERT INTO trading_state (id, failures_in_a_row) VALUES (1, $1)
        ON CONFLICT (id) DO UPDATE SET failures_in_a_row = excluded.failures_in_a_row";
    sqlx::query(upsert).bind(i64::from(count))
}

pub(crate) fn upsert_limits(
    holder: LimitHolder,
    report: &impl Serialize,
    at: Timestamp,
) -> Query<'static> {
    let upsert = "INSERT INTO trading_limits (holder, report, reported_at) VALUES ($1, $2, $3)
        ON CONFLICT (holder) DO UPDATE
        SET report = excluded.report, reported_at = excluded.reported_at";
    sqlx::query(upsert)
        .bind(<&str>::from(holder))
        .bind(to_json(report))
        .bind(at.as_microsecond())
}

async fn read_halt(connection: &mut AnyConnection) -> Result<Option<Halt>> {
    let select = "SELECT halt_reason, halted_at FROM trading_state WHERE halt_reason IS NOT NULL";
    let row: Option<(String, i64)> = sqlx::query_as(select).fetch_optional(connection).await?;
    Ok(row.map(|(reason, at)| Halt {
        reason,
        at: timestamp(at),
    }))
}

impl Store {
    pub async fn halt(&self) -> Result<Option<Halt>> {
        read_halt(&mut *self.reader.acquire().await?).await
    }

    /// Returns the halt in force. An earlier one stays, and the alerts are then not raised.
    pub async fn begin_halt(&self, halt: &Halt, alerts: &[RoutedAlert]) -> Result<Halt> {
        let mut transaction = self.begin(Durability::Synced).await?;
        let is_new = insert_halt(halt)
            .execute(&mut *transaction)
            .await?
            .rows_affected()
            == 1;
        if is_new {
            outbox::enqueue(&mut transaction, alerts).await?;
        }
        let in_force = read_halt(&mut transaction).await?;
        self.commit_and_wake(transaction).await?;
        Ok(in_force.unwrap_or_else(|| halt.clone()))
    }

    /// Ends the halt, and the run of failures.
    pub async fn resume(&self) -> Result<()> {
        let update =
            "UPDATE trading_state SET halt_reason = NULL, halted_at = NULL, failures_in_a_row = 0";
        self.write(Durability::Synced, sqlx::query(update)).await?;
        Ok(())
    }

    /// Returns how many have now failed in a row.
    pub async fn count_failed_trade(&self) -> Result<u32> {
        let upsert = "INSERT INTO trading_state (id, failures_in_a_row) VALUES (1, 1)
            ON CONFLICT (id) DO UPDATE SET failures_in_a_row = trading_state.failures_in_a_row + 1
            RETURNING failures_in_a_row";
        let mut transaction = self.begin(Durability::Derived).await?;
        let count: i64 = sqlx::query_scalar(upsert)
            .fetch_one(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(count.try_into().unwrap_or(u32::MAX))
    }

    pub async fn reset_failed_trades(&self) -> Result<()> {
        self.write(Durability::Derived, upsert_failures(0)).await?;
        Ok(())
    }

    /// What the holder last said, unless it has since failed to answer.
    pub async fn trading_limits<T: DeserializeOwned>(
        &self,
        holder: LimitHolder,
    ) -> Result<Option<Reported<T>>> {
        let select = "SELECT report, reported_at FROM trading_limits WHERE holder = $1";
        let select = sqlx::query_as(select).bind(<&str>::from(holder));
        let row: Option<(String, i64)> = select.fetch_optional(&self.reader).await?;
        let Some((json, at)) = row else {
            return Ok(None);
        };
        let report: Option<T> = from_json(&json, "trading limits")?;
        Ok(report.map(|report| Reported {
            report,
            at: timestamp(at),
        }))
    }

    /// `report` is nothing if the holder did not answer.
    pub async fn save_trading_limits<T: Serialize>(
        &self,
        holder: LimitHolder,
        report: Option<&T>,
    ) -> Result<()> {
        self.write(
            Durability::Derived,
            upsert_limits(holder, &report, Timestamp::now()),
        )
        .await?;
        Ok(())
    }
}
