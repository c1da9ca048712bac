//! The rules: each by itself as it was typed, and whole sets by their id. The log carries only that
//! id, since a set can run to megabytes.

use std::collections::HashMap;

use market::{MatchQuery, time::Timestamp};
use sqlx::AnyConnection;

use crate::{
    Result, Store,
    handle::Durability,
    instance,
    sql::{for_rows, from_json, to_json},
};

/// One rule from a file.
pub struct WrittenRule<'a> {
    pub id: &'a str,
    /// What its `on` says.
    pub kind: &'a str,
    pub text: &'a str,
}

/// Makes the rows whose origin is a file equal to `rules`. A rule that is as before keeps its row.
pub(crate) async fn replace_file_rules(
    connection: &mut AnyConnection,
    rules: &[WrittenRule<'_>],
    version: i64,
) -> Result<()> {
    let select = sqlx::query_as("SELECT id, text FROM rules WHERE origin = 'file'");
    let mut stored: HashMap<String, String> = select
        .fetch_all(&mut *connection)
        .await?
        .into_iter()
        .collect();
    let mut changed = Vec::new();
    for rule in rules {
        if stored.remove(rule.id).as_deref() != Some(rule.text) {
            changed.push(rule);
        }
    }
    let removed: Vec<String> = stored.into_keys().collect();

    let delete = "DELETE FROM rules WHERE id IN ({rows})";
    for_rows(connection, delete, 1, &removed, |query, id| {
        query.bind(id.as_str())
    })
    .await?;
    let upsert = "INSERT INTO rules (id, kind, text, origin, enabled, version, since) VALUES {rows}
        ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, text = excluded.text,
            version = excluded.version, since = excluded.since
        WHERE rules.origin = excluded.origin";
    let now = Timestamp::now().as_microsecond();
    for_rows(connection, upsert, 7, &changed, |query, rule| {
        query
            .bind(rule.id)
            .bind(rule.kind)
            .bind(rule.text)
            .bind("file")
            .bind(1_i64)
            .bind(version)
            .bind(now)
    })
    .await
}

pub(crate) async fn replace_match_targets(
    connection: &mut AnyConnection,
    queries: &[MatchQuery],
) -> Result<()> {
    sqlx::query("DELETE FROM match_targets")
        .execute(&mut *connection)
        .await?;
    let insert = "INSERT INTO match_targets (position, query) VALUES {rows}";
    let rows: Vec<(i64, _)> = (0..).zip(queries).collect();
    for_rows(connection, insert, 2, &rows, |query, (position, target)| {
        query.bind(*position).bind(to_json(target))
    })
    .await
}

impl Store {
    /// Puts the rules of the files in force, as the set `id`. Returns its version, which is above
    /// every earlier one.
    pub async fn save_file_rules(
        &self,
        id: &str,
        body: &str,
        rules: &[WrittenRule<'_>],
    ) -> Result<i64> {
        let mut transaction = self.begin(Durability::Synced).await?;
        instance::probe().execute(&mut *transaction).await?;
        let highest = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM rule_sets");
        let highest: i64 = highest.fetch_one(&mut *transaction).await?;
        // The time keeps versions rising after a backup is restored beside a log that has gone on.
        let now = Timestamp::now().as_microsecond();
        let version = now.max(highest + 1);

        let upsert = "INSERT INTO rule_sets (id, saved_at, body, version) VALUES ($1, $2, $3, $4)
            ON CONFLICT (id)
            DO UPDATE SET saved_at = excluded.saved_at, version = excluded.version";
        sqlx::query(upsert)
            .bind(id)
            .bind(now)
            .bind(body)
            .bind(version)
            .execute(&mut *transaction)
            .await?;
        replace_file_rules(&mut transaction, rules, version).await?;
        transaction.commit().await?;
        Ok(version)
    }

    /// The id and the version of the set that was saved last, by any replica.
    pub async fn rule_set_in_force(&self) -> Result<Option<(String, i64)>> {
        let select = "SELECT id, version FROM rule_sets WHERE version > 0
            ORDER BY version DESC LIMIT 1";
        Ok(sqlx::query_as(select).fetch_optional(&self.reader).await?)
    }

    pub async fn rule_set(&self, id: &str) -> Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT body FROM rule_sets WHERE id = $1").bind(id);
        Ok(select.fetch_optional(&self.reader).await?)
    }

    /// The keys of one rule in force, as they were typed.
    pub async fn rule_text(&self, id: &str) -> Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT text FROM rules WHERE id = $1 AND enabled = 1");
        Ok(select.bind(id).fetch_optional(&self.reader).await?)
    }

    pub async fn has_proposal_rules(&self) -> Result<bool> {
        let select =
            sqlx::query("SELECT 1 FROM rules WHERE kind = 'proposal' AND enabled = 1 LIMIT 1");
        Ok(select.fetch_optional(&self.reader).await?.is_some())
    }

    /// What the `trade_match` rules want ingest to find out.
    pub async fn match_targets(&self) -> Result<Vec<MatchQuery>> {
        let select = sqlx::query_scalar("SELECT query FROM match_targets ORDER BY position");
        let rows: Vec<String> = select.fetch_all(&self.reader).await?;
        rows.iter()
            .map(|json| from_json(json, "match target"))
            .collect()
    }

    pub async fn save_match_targets(&self, queries: &[MatchQuery]) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        replace_match_targets(&mut transaction, queries).await?;
        Ok(transaction.commit().await?)
    }
}
