//! Silences, each of which stops the alerts of one rule, card or seller for a while.

use std::{fmt, time::Duration};

use market::{Address, text, time, time::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::FromRow;

use crate::{
    Result, Store, StoreError,
    handle::Durability,
    sql::{Query, corrupt, timestamp},
};

const MOST_SILENCES: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Muted {
    Rule(String),
    Card(Address),
    Seller(Address),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Silence {
    pub id: String,
    #[serde(flatten)]
    pub target: Muted,
    #[schemars(with = "time::Rfc3339")]
    pub until: Timestamp,
    pub by: String,
}

impl Muted {
    /// Its kind, and the id or address that it names.
    fn parts(&self) -> (&'static str, String) {
        match self {
            Self::Rule(id) => ("rule", text::printable(id)),
            Self::Card(mint) => ("card", mint.to_string()),
            Self::Seller(wallet) => ("seller", wallet.to_string()),
        }
    }

    fn from_parts(kind: &str, target: String) -> Option<Self> {
        match kind {
            "rule" => Some(Self::Rule(target)),
            "card" => target.parse().ok().map(Self::Card),
            "seller" => target.parse().ok().map(Self::Seller),
            _ => None,
        }
    }
}

impl fmt::Display for Muted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, target) = self.parts();
        write!(f, "{kind} {target}")
    }
}

#[derive(FromRow)]
struct Row {
    id: String,
    kind: String,
    target: String,
    ends_at: i64,
    set_by: String,
}

impl Row {
    fn into_silence(self) -> Result<Silence> {
        let target = Muted::from_parts(&self.kind, self.target);
        let target =
            target.ok_or_else(|| corrupt("silence", "it names no rule, card or seller"))?;
        Ok(Silence {
            id: self.id,
            target,
            until: timestamp(self.ends_at),
            by: self.set_by,
        })
    }
}

pub(crate) fn upsert(silence: &Silence) -> Query<'static> {
    let upsert =
        "INSERT INTO silences (id, kind, target, ends_at, set_by) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, target = excluded.target,
            ends_at = excluded.ends_at, set_by = excluded.set_by";
    let (kind, target) = silence.target.parts();
    sqlx::query(upsert)
        .bind(silence.id.as_str())
        .bind(kind)
        .bind(target)
        .bind(silence.until.as_microsecond())
        .bind(silence.by.as_str())
}

impl Store {
    /// Those in force, the first to end first.
    pub async fn silences(&self) -> Result<Vec<Silence>> {
        let select = "SELECT id, kind, target, ends_at, set_by FROM silences
            WHERE ends_at > $1 ORDER BY ends_at, id";
        let select = sqlx::query_as(select).bind(Timestamp::now().as_microsecond());
        let rows: Vec<Row> = select.fetch_all(&self.reader).await?;
        rows.into_iter().map(Row::into_silence).collect()
    }

    /// It replaces any silence of the same thing.
    pub async fn silence(&self, target: Muted, span: Duration, by: &str) -> Result<Silence> {
        let now = Timestamp::now();
        let id = hex::encode(&Sha256::digest(target.to_string())[..4]);
        let silence = Silence {
            id,
            target,
            // As exact as it is stored, so that the reply equals what is listed later.
            until: timestamp(time::after(now, span).as_microsecond()),
            by: text::excerpt(by, 60),
        };

        let mut transaction = self.begin(Durability::Synced).await?;
        let delete = sqlx::query("DELETE FROM silences WHERE ends_at <= $1");
        delete
            .bind(now.as_microsecond())
            .execute(&mut *transaction)
            .await?;
        upsert(&silence).execute(&mut *transaction).await?;
        let count: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM silences")
            .fetch_one(&mut *transaction)
            .await?;
        if count > MOST_SILENCES as i64 {
            return Err(StoreError::TooMany("silences", MOST_SILENCES));
        }
        transaction.commit().await?;
        Ok(silence)
    }

    /// Says whether there was one.
    pub async fn end_silence(&self, id: &str) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM silences WHERE id = $1").bind(text::printable(id));
        Ok(self.write(Durability::Synced, delete).await? > 0)
    }
}
