//! Helpers that the query files share.

use std::fmt::Display;

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyConnection, AssertSqlSafe, any::AnyArguments};

use crate::{Result, StoreError};

pub(crate) type Query<'q> = sqlx::query::Query<'q, Any, AnyArguments>;

/// Runs `sql` over many rows in few round trips. Its `{rows}` becomes `($1, $2), ($3, $4), …`.
pub(crate) async fn for_rows<T>(
    connection: &mut AnyConnection,
    sql: &'static str,
    width: usize,
    mut rows: &[T],
    bind: impl for<'q> Fn(Query<'q>, &T) -> Query<'q>,
) -> Result<()> {
    // Few sizes, so that the prepared statements stay cached.
    while let Some(count) = [64, 16, 4, 1].into_iter().find(|count| *count <= rows.len()) {
        let (chunk, rest) = rows.split_at(count);
        let tuple = |row| (1..=width).map(|column| format!("${}", row * width + column)).collect::<Vec<_>>().join(",");
        let tuples = (0..count).map(|row| format!("({})", tuple(row))).collect::<Vec<_>>().join(",");
        let query = sqlx::query(AssertSqlSafe(sql.replace("{rows}", &tuples)));
        chunk.iter().fold(query, &bind).execute(&mut *connection).await?;
        rows = rest;
    }
    Ok(())
}

pub(crate) fn timestamp(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or_default()
}

/// For our own types, whose keys are all text and which therefore always serialise.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a value with text keys")
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str, what: impl Display) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| corrupt(what, cause))
}

pub(crate) fn corrupt(what: impl Display, cause: impl Display) -> StoreError {
    StoreError::Corrupt { what: what.to_string(), cause: cause.to_string() }
}
