//! Brings a database of any earlier release up to date.
//!
//! The migrations do most of it. The first release kept many small values as JSON in one table,
//! `checkpoints`, and those are carried over here, since the two engines read JSON differently.

use market::{MatchQuery, Trade, time::Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value};
use sqlx::{AnyConnection, Connection, migrate::MigrateError};
use telemetry::Statuses;

use crate::{
    Cursor, CursorName, LimitHolder, Result, StoreError, WrittenRule, budgets, channels, claims,
    cursors, health, instance, rules, silences, sql,
    sql::{from_json, to_json},
    trading,
};

/// After this migration, both `checkpoints` and the tables that replace it exist.
const NEW_TABLES: i64 = 3;

#[derive(Debug, thiserror::Error)]
pub(crate) enum UpgradeError {
    #[error(transparent)]
    Schema(#[from] MigrateError),
    #[error(transparent)]
    Data(#[from] StoreError),
}

/// Whether an earlier release wrote the database. A new one has no table of migrations to ask.
pub(crate) async fn is_behind(connection: &mut AnyConnection) -> bool {
    let latest = sqlx::migrate!()
        .iter()
        .map(|migration| migration.version)
        .max();
    let applied = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations");
    let applied: Option<i64> = applied.fetch_one(connection).await.unwrap_or_default();
    applied.is_some() && applied < latest
}

pub(crate) async fn migrate(
    connection: &mut AnyConnection,
) -> std::result::Result<(), UpgradeError> {
    let migrator = sqlx::migrate!();

    migrator
        .run_direct(Some(NEW_TABLES), connection, false)
        .await?;
    if has_checkpoints(connection).await? {
        carry_over(connection).await?;
    }
    migrator.run_direct(None, connection, false).await?;

    Ok(())
}

async fn has_checkpoints(connection: &mut AnyConnection) -> Result<bool> {
    let later = sqlx::query("SELECT 1 FROM _sqlx_migrations WHERE version > $1").bind(NEW_TABLES);
    Ok(later.fetch_optional(connection).await?.is_none())
}

/// All or nothing. It empties the old table, so it does no harm to run it again.
async fn carry_over(connection: &mut AnyConnection) -> Result<()> {
    let begin = if sql::is_sqlite(connection) {
        "BEGIN IMMEDIATE"
    } else {
        "BEGIN"
    };
    let mut transaction = connection.begin_with(begin).await?;
    let take =
        sqlx::query_as("DELETE FROM checkpoints WHERE value <> 'null' RETURNING name, value");
    let checkpoints: Vec<(String, String)> = take.fetch_all(&mut *transaction).await?;
    for (name, json) in checkpoints {
        carry_checkpoint(&mut transaction, &name, &json).await?;
    }
    name_parents_of_sales(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

/// The market feed kept a time with its position, and the wallet feed did not.
#[derive(Deserialize)]
#[serde(untagged)]
enum FeedCursor {
    Dated {
        position: String,
        read_at: Timestamp,
    },
    Bare(String),
}

#[derive(Deserialize)]
struct CatalogueCursor {
    cursor: Option<String>,
    finished_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct SourceReport {
    at: Timestamp,
    sources: Statuses,
}

#[derive(Deserialize)]
struct Caps {
    signer: Option<Value>,
    grailswap: Option<Value>,
    checked_at: Option<Timestamp>,
}

async fn carry_checkpoint(connection: &mut AnyConnection, name: &str, json: &str) -> Result<()> {
    let mut writes = Vec::new();
    match name.split_once(':').unwrap_or_default() {
        ("cursor", _) => {
            let cursor = match from_json(json, name)? {
                FeedCursor::Dated { position, read_at } => Cursor {
                    position: Some(position),
                    at: Some(read_at),
                },
                FeedCursor::Bare(position) => Cursor {
                    position: Some(position),
                    at: None,
                },
            };
            writes.push(cursors::upsert_cursor(
                &CursorName::Feed(name.into()),
                &cursor,
            ));
        }
        ("collectorcrypt", "catalogue") => {
            let CatalogueCursor {
                cursor,
                finished_at,
            } = from_json(json, name)?;
            let cursor = Cursor {
                position: cursor,
                at: finished_at,
            };
            writes.push(cursors::upsert_cursor(&CursorName::Catalogue, &cursor));
        }
        ("collectorcrypt", "rebuild") => {
            writes.push(instance::upsert_recrawl_wanted(from_json(json, name)?))
        }
        ("chain", "pulse") => writes.push(cursors::upsert_chain_progress(from_json(json, name)?)),
        ("clock", "latest") => writes.push(instance::upsert_latest_time(from_json(json, name)?)),
        ("budget", budget) => budgets::write(connection, budget, &from_json(json, name)?).await?,
        ("channel", id) => writes.push(channels::upsert(id, &from_json(json, name)?)),
        ("health", "sources") => {
            let SourceReport { at, sources } = from_json(json, name)?;
            health::replace_sources(connection, &sources, at).await?;
        }
        ("health", "reported_down") => {
            let names: Vec<String> = from_json(json, name)?;
            writes.extend(names.iter().map(|name| health::insert_outage(name)));
        }
        ("team", "silences") => writes.extend(
            from_json::<Vec<_>>(json, name)?
                .iter()
                .map(silences::upsert),
        ),
        ("team", "claims") => {
            writes.extend(from_json::<Vec<_>>(json, name)?.iter().map(claims::insert))
        }
        ("trading", "halt") => writes.push(trading::insert_halt(&from_json(json, name)?)),
        ("trading", "failures") => writes.push(trading::upsert_failures(from_json(json, name)?)),
        ("trading", "caps") => {
            let caps: Caps = from_json(json, name)?;
            let at = caps.checked_at.unwrap_or_default();
            writes.push(trading::upsert_limits(
                LimitHolder::Signer,
                &caps.signer,
                at,
            ));
            writes.push(trading::upsert_limits(
                LimitHolder::GrailSwap,
                &caps.grailswap,
                at,
            ));
        }
        ("trade_match", "queries") => {
            let queries: Vec<MatchQuery> = from_json(json, name)?;
            rules::replace_match_targets(connection, &queries).await?;
        }
        ("rules", "in_force") => carry_rules(connection, &from_json::<String>(json, name)?).await?,
        // Whether proposals are wanted now follows from the rules.
        _ => {}
    }
    for write in writes {
        write.execute(&mut *connection).await?;
    }
    Ok(())
}

/// The text that was typed is lost, so each rule has its comparing form until the files are read.
async fn carry_rules(connection: &mut AnyConnection, set_id: &str) -> Result<()> {
    let update =
        sqlx::query_scalar("UPDATE rule_sets SET version = 1 WHERE id = $1 RETURNING body");
    let body: Option<String> = update.bind(set_id).fetch_optional(&mut *connection).await?;
    let Some(body) = body else { return Ok(()) };
    let tables: Vec<Map<String, Value>> = from_json(&body, "rule set")?;

    // Their values are text, numbers and lists, which TOML writes as JSON does.
    let to_text = |table: &Map<String, Value>| {
        table
            .iter()
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect()
    };
    let texts: Vec<String> = tables.iter().map(to_text).collect();
    let mut written = Vec::new();
    for (table, text) in tables.iter().zip(&texts) {
        let field = |key: &str| table.get(key).and_then(Value::as_str).unwrap_or_default();
        written.push(WrittenRule {
            id: field("id"),
            kind: field("on"),
            text,
        });
    }
    rules::replace_file_rules(connection, &written, 1).await
}

/// Only the end of its id said that a sale followed another trade.
async fn name_parents_of_sales(connection: &mut AnyConnection) -> Result<()> {
    let select = sqlx::query_scalar("SELECT body FROM trades WHERE id LIKE '%-sale'");
    let bodies: Vec<String> = select.fetch_all(&mut *connection).await?;
    for body in bodies {
        let mut sale: Trade = from_json(&body, "trade")?;
        sale.parent_id = sale.id.strip_suffix("-sale").map(String::from);
        let update = sqlx::query("UPDATE trades SET body = $1 WHERE id = $2");
        update
            .bind(to_json(&sale))
            .bind(sale.id.as_str())
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}
