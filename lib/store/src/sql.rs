//! Helpers that the query files share.

use std::fmt::Display;

use jiff::Timestamp;
use market::{Address, Usdc};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AnyConnection, AnyPool, AssertSqlSafe, FromRow,
    any::{AnyArguments, AnyRow},
};

use crate::{Result, StoreError};

pub(crate) type Query<'q> = sqlx::query::Query<'q, Any, AnyArguments>;

/// Few sizes, so that the prepared statements stay cached.
const ROWS_PER_STATEMENT: [usize; 7] = [128, 32, 16, 8, 4, 2, 1];
const ADDRESSES_PER_SELECT: usize = 64;

/// Runs `sql` over many rows in few round trips. Its `{rows}` becomes `($1, $2), ($3, $4), …`.
pub(crate) async fn for_rows<T>(
    connection: &mut AnyConnection,
    sql: &'static str,
    width: usize,
    mut rows: &[T],
    bind: impl for<'q> Fn(Query<'q>, &T) -> Query<'q>,
) -> Result<()> {
    let is_sqlite = is_sqlite(connection);
    for count in ROWS_PER_STATEMENT {
        while let Some((chunk, rest)) = rows.split_at_checked(count) {
            let mut query = sqlx::query(with_rows(sql, count, width, is_sqlite));
            for row in chunk {
                query = bind(query, row);
            }
            query.execute(&mut *connection).await?;
            rows = rest;
        }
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
    for chunk in addresses.chunks(ADDRESSES_PER_SELECT) {
        // Padded with repeats, so that there are two statements to prepare and not 64.
        let count = if chunk.len() == 1 {
            1
        } else {
            ADDRESSES_PER_SELECT
        };
        let mut query = sqlx::query_as(with_rows(sql, count, 1, is_sqlite));
        for address in chunk.iter().cycle().take(count) {
            query = query.bind(address.to_string());
        }
        found.extend(query.fetch_all(&mut *connection).await?);
    }
    Ok(found)
}

pub(crate) fn is_sqlite(connection: &AnyConnection) -> bool {
    connection.backend_name() == "SQLite"
}

/// Replaces `{rows}` with `count` tuples of `width` parameters each.
pub(crate) fn with_rows(
    sql: &str,
    count: usize,
    width: usize,
    is_sqlite: bool,
) -> AssertSqlSafe<String> {
    let mut tuples = String::new();
    for row in 0..count {
        if row > 0 {
            tuples.push(',');
        }
        tuples.push('(');
        for column in 0..width {
            if column > 0 {
                tuples.push(',');
            }
            // SQLite finds a numbered parameter by searching through all of them.
            if is_sqlite {
                tuples.push('?');
            } else {
                tuples += &format!("${}", row * width + column + 1);
            }
        }
        tuples.push(')');
    }
    AssertSqlSafe(sql.replace("{rows}", &tuples))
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
    let address = key.parse().map_err(|cause| corrupt(what, cause))?;
    let value = from_json(&json, what)?;
    Ok((address, value))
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
