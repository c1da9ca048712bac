//! Records that could not be read, kept with the cause so that they can be tried again.

use std::fmt::Display;

use jiff::Timestamp;
use market::text;
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::AnyConnection;
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::{
    Result, Store,
    handle::Durability,
    sql::{corrupt, for_rows, timestamp},
};

/// Which decoder refused the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ParkedBy {
    GrailSwap,
    CollectorCrypt,
    Log,
}

impl ParkedBy {
    pub const ALL: [Self; Self::VARIANTS.len()] =
        *Self::VARIANTS.first_chunk().expect("the length is its own");

    pub fn name(self) -> &'static str {
        self.into()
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

#[derive(sqlx::FromRow)]
struct ParkedRow {
    id: String,
    origin: String,
    cause: String,
    parked_at: i64,
    payload: String,
}

impl ParkedRow {
    fn into_parked(self) -> Result<Parked> {
        let Ok(origin) = self.origin.parse() else {
            let what = format!("parked record {}", self.id);
            return Err(corrupt(what, "unknown origin"));
        };
        Ok(Parked {
            id: self.id,
            origin,
            cause: self.cause,
            parked_at: timestamp(self.parked_at),
            payload: self.payload,
        })
    }
}

pub(crate) async fn insert(connection: &mut AnyConnection, records: &[Parked]) -> Result<()> {
    let insert = "INSERT INTO parked (id, origin, cause, parked_at, retry, payload)
        VALUES {rows}
        ON CONFLICT DO NOTHING";
    for_rows(connection, insert, 6, records, |query, record| {
        query
            .bind(record.id.as_str())
            .bind(record.origin.name())
            .bind(record.cause.as_str())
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
        let select = "SELECT id, origin, cause, parked_at, payload FROM parked
            WHERE retry >= $1
            ORDER BY parked_at";
        let query = sqlx::query_as(select).bind(i64::from(only_retries));
        let rows: Vec<ParkedRow> = query.fetch_all(&self.reader).await?;
        rows.into_iter().map(ParkedRow::into_parked).collect()
    }

    pub async fn count_parked(&self) -> Result<i64> {
        let query = sqlx::query_scalar("SELECT COUNT(*) FROM parked");
        Ok(query.fetch_one(&self.reader).await?)
    }

    /// Asks the running pipeline to try one record again, or all of them. Returns how many.
    pub async fn request_replay(&self, id: Option<&str>) -> Result<u64> {
        let update = "UPDATE parked SET retry = 1 WHERE id = COALESCE($1, id)";
        let query = sqlx::query(update).bind(id.map(str::to_owned));
        self.write(Durability::Synced, query).await
    }

    /// Ends a replay: the record goes, or stays with the new cause.
    pub async fn finish_replay(&self, id: &str, failure: Option<&str>) -> Result<()> {
        let query = match failure {
            None => sqlx::query("DELETE FROM parked WHERE id = $1").bind(id),
            Some(cause) => sqlx::query("UPDATE parked SET retry = 0, cause = $1 WHERE id = $2")
                .bind(cause)
                .bind(id),
        };
        self.write(Durability::Derived, query).await?;
        Ok(())
    }
}
