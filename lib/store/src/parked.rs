//! Records that could not be read, kept with the cause so that they can be tried again.

use crate::Result;
use crate::Store;
use crate::handle::Durability;
use crate::sql::corrupt;
use crate::sql::for_rows;
use crate::sql::timestamp;
use jiff::Timestamp;
use market::text;
use serde::Serialize;
use sha2::Digest;
use sha2::Sha256;
use sqlx::AnyConnection;
use std::fmt::Display;



/// Which decoder refused the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ParkedBy {
    GrailSwap,
    CollectorCrypt,
    Log,
}

impl ParkedBy {
    pub const ALL: [Self; 3] = [Self::GrailSwap, Self::CollectorCrypt, Self::Log];

    pub fn name(self) -> &'static str {
        match self {
            Self::GrailSwap => "grailswap",
            Self::CollectorCrypt => "collectorcrypt",
            Self::Log => "log",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Parked {
    /// A hash of the payload, so a record that arrives again is parked once.
    pub id: String,
    pub origin: ParkedBy,
    pub cause: String,
    pub parked_at: Timestamp,
    pub payload: String,
}

impl Parked {
    pub fn new(origin: ParkedBy, payload: &[u8], cause: &dyn Display) -> Self {
        Self {
            id: hex::encode(&Sha256::digest(payload)[..8]),
            origin,
            cause: text::excerpt(&cause.to_string(), 500),
            parked_at: Timestamp::now(),
            // Postgres holds no NUL in text.
            payload: String::from_utf8_lossy(payload).replace('\0', "\u{FFFD}"),
        }
    }

    /// Counts and logs a record that has been parked.
    pub fn report(&self) {
        let origin = self.origin.name();
        telemetry::METRICS.parked.with_label_values(&[origin]).inc();
        tracing::warn!(
            "parked a {origin} record as {}: {}. See `slabscout parked list`",
            self.id,
            self.cause
        );
    }
}

pub(crate) async fn insert(connection: &mut AnyConnection, records: &[Parked]) -> Result<()> {
    let insert = "INSERT INTO parked (id, origin, cause, parked_at, retry, payload) VALUES {rows} \
                  ON CONFLICT DO NOTHING";
    for_rows(connection, insert, 6, records, |query, record| {
        let query = query
            .bind(record.id.as_str())
            .bind(record.origin.name())
            .bind(record.cause.as_str());
        query
            .bind(record.parked_at.as_microsecond())
            .bind(0_i64)
            .bind(record.payload.as_str())
    })
    .await
}

impl Store {
    /// Returns once the records are on disk.
    pub async fn park(&self, records: &[Parked]) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        insert(&mut transaction, records).await?;
        Ok(transaction.commit().await?)
    }

    /// Oldest first. With `only_retries`, those that a person asked to have tried again.
    pub async fn parked(&self, only_retries: bool) -> Result<Vec<Parked>> {
        let rows: Vec<(String, String, String, i64, String)> = sqlx::query_as(
            "SELECT id, origin, cause, parked_at, payload FROM parked WHERE retry >= $1 ORDER BY \
             parked_at",
        )
        .bind(i64::from(only_retries))
        .fetch_all(&self.reader)
        .await?;
        let parked =
            |(id, origin, cause, parked_at, payload): (String, String, String, i64, String)| {
                let known = ParkedBy::ALL
                    .into_iter()
                    .find(|known| known.name() == origin);
                let origin = known
                    .ok_or_else(|| corrupt(format_args!("parked record {id}"), "unknown origin"))?;
                Ok(Parked {
                    id,
                    origin,
                    cause,
                    parked_at: timestamp(parked_at),
                    payload,
                })
            };
        rows.into_iter().map(parked).collect()
    }

    pub async fn count_parked(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT COUNT(*) FROM parked")
            .fetch_one(&self.reader)
            .await?)
    }

    /// Asks the running pipeline to try one record again, or all of them. Returns how many.
    pub async fn request_replay(&self, id: Option<&str>) -> Result<u64> {
        let mut transaction = self.begin(Durability::Synced).await?;
        let update = sqlx::query("UPDATE parked SET retry = 1 WHERE id = COALESCE($1, id)")
            .bind(id.map(str::to_owned));
        let count = update.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(count)
    }

    /// Ends a replay: the record goes, or stays with the new cause.
    pub async fn finish_replay(&self, id: &str, failure: Option<&str>) -> Result<()> {
        let query = match failure {
            None => sqlx::query("DELETE FROM parked WHERE id = $1").bind(id),
            Some(cause) => sqlx::query("UPDATE parked SET retry = 0, cause = $1 WHERE id = $2")
                .bind(cause)
                .bind(id),
        };
        let mut transaction = self.begin(Durability::Derived).await?;
        query.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
