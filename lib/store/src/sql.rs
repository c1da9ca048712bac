//! Helpers that the query files share.

use crate::Result;
use crate::StoreError;
use jiff::Timestamp;
use market::Address;
use market::Usdc;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Any;
use sqlx::AnyConnection;
use sqlx::AnyPool;
use sqlx::AssertSqlSafe;
use sqlx::FromRow;
use sqlx::any::AnyArguments;
use sqlx::any::AnyRow;
use std::fmt::Display;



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
    while let Some(count) = [128, 32, 16, 8, 4, 2, 1]
        .into_iter()
        .find(|count| *count <= rows.len())
    {
        let (chunk, rest) = rows.split_at(count);
        let query = sqlx::query(with_rows(
            sql,
            count,
            width,
            is_sqlite(connection),
        ));
        chunk
            .iter()
            .fold(query, &bind)
            .execute(&mut *connection)
            .await?;
        rows = rest;
    }
    Ok(())
}

/// Runs a query whose `{rows}` is a list of addresses.
pub(crate) async fn select_for<R>(
    reader: &AnyPool,
    sql: &'static str,
    addresses: &[Address],
) -> Result<Vec<R>>
where
    R: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
{
    let mut connection = reader.acquire().await?;
    let is_sqlite = is_sqlite(&connection);
    let mut found = Vec::new();
    for chunk in addresses.chunks(64) {
        // Padded with repeats, so that there are two statements to prepare and not 64.
        let count = if chunk.len() == 1 { 1 } else { 64 };
        let query = sqlx::query_as(with_rows(sql, count, 1, is_sqlite));
        let query = chunk
            .iter()
            .cycle()
            .take(count)
            .fold(query, |query, address| query.bind(address.to_string()));
        found.extend(query.fetch_all(&mut *connection).await?);
    }
    Ok(found)
}

pub(crate) fn is_sqlite(connection: &AnyConnection) -> bool {
    connection.backend_name() == "SQLite"
}

pub(crate) fn with_rows(sql: &str, count: usize, width: usize, is_sqlite: bool) -> AssertSqlSafe<String> {
    let mut tuples = String::new();
    for place in 0..count * width {
        tuples += if place == 0 {
            "("
        } else if place % width == 0 {
            "),("
        } else {
            ","
        };
        // SQLite finds a numbered parameter by searching through all of them.
        if is_sqlite {
            tuples += "?"
        } else {
            tuples += &format!("${}", place + 1)
        }
    }
    AssertSqlSafe(sql.replace("{rows}", &(tuples + ")")))
}

/// Columns are signed, and no real amount comes near the difference.
pub(crate) fn micro(amount: Usdc) -> i64 {
    amount.micro().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn usdc(micro: i64) -> Usdc {
    Usdc::from_micro(micro.try_into().unwrap_or_default())
}

/// A row that is an address and a JSON value.
pub(crate) fn keyed<T: DeserializeOwned>((key, json): (String, String)) -> Result<(Address, T)> {
    let what = format_args!("entry for {key}");
    Ok((
        key.parse().map_err(|cause| corrupt(what, cause))?,
        from_json(&json, what)?,
    ))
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
    StoreError::Corrupt {
        what: what.to_string(),
        cause: cause.to_string(),
    }
}
