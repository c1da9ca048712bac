//! Claims, by which a teammate says that a card is theirs to chase.

use std::time::Duration;

use market::{Address, text, time, time::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use crate::{
    Result, Store,
    handle::Durability,
    sql::{Query, corrupt, timestamp},
};

const CLAIM_LIFE: Duration = Duration::from_hours(1);
/// Past it, the oldest ends early.
const MOST_CLAIMS: i64 = 1_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DealClaim {
    pub mint: Address,
    pub by: String,
    #[schemars(with = "time::Rfc3339")]
    pub at: Timestamp,
}

#[derive(FromRow)]
struct Row {
    mint: String,
    claimed_by: String,
    claimed_at: i64,
}

impl Row {
    fn into_claim(self) -> Result<DealClaim> {
        let mint = self.mint.parse().map_err(|cause| corrupt("claim", cause))?;
        Ok(DealClaim {
            mint,
            by: self.claimed_by,
            at: timestamp(self.claimed_at),
        })
    }
}

/// A claim from before this has ended.
fn oldest_in_force() -> i64 {
    time::before(Timestamp::now(), CLAIM_LIFE).as_microsecond()
}

/// An earlier claim on the card stays.
pub(crate) fn insert(claim: &DealClaim) -> Query<'static> {
    let insert = "INSERT INTO claims (mint, claimed_by, claimed_at) VALUES ($1, $2, $3)
        ON CONFLICT DO NOTHING";
    sqlx::query(insert)
        .bind(claim.mint.to_string())
        .bind(claim.by.as_str())
        .bind(claim.at.as_microsecond())
}

impl Store {
    pub async fn claims(&self) -> Result<Vec<DealClaim>> {
        let select = "SELECT mint, claimed_by, claimed_at FROM claims WHERE claimed_at > $1";
        let rows: Vec<Row> = sqlx::query_as(select)
            .bind(oldest_in_force())
            .fetch_all(&self.reader)
            .await?;
        rows.into_iter().map(Row::into_claim).collect()
    }

    /// The first to ask has the card for an hour. Returns the claim that holds, whoever's it is.
    pub async fn claim_deal(&self, mint: Address, by: &str) -> Result<DealClaim> {
        let mut transaction = self.begin(Durability::Synced).await?;
        let delete = "DELETE FROM claims WHERE claimed_at <= $1
            OR mint NOT IN (SELECT mint FROM claims ORDER BY claimed_at DESC LIMIT $2)";
        sqlx::query(delete)
            .bind(oldest_in_force())
            .bind(MOST_CLAIMS)
            .execute(&mut *transaction)
            .await?;

        let claim = DealClaim {
            mint,
            by: text::excerpt(by, 60),
            at: Timestamp::now(),
        };
        insert(&claim).execute(&mut *transaction).await?;
        let select =
            sqlx::query_as("SELECT mint, claimed_by, claimed_at FROM claims WHERE mint = $1");
        let holder: Row = select
            .bind(mint.to_string())
            .fetch_one(&mut *transaction)
            .await?;
        transaction.commit().await?;
        holder.into_claim()
    }
}
