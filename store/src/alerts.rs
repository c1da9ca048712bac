//! Reading the alerts that have been raised. A cursor is the time at which one was stored, in microseconds.

use market::{Alert, time::Timestamp};

use crate::{
    Result, Store,
    sql::{Query, from_json},
};

impl Store {
    /// Newest first.
    pub async fn alerts_before(&self, cursor: i64, rule: Option<&str>, limit: u32) -> Result<Vec<(i64, Alert)>> {
        let select = "SELECT stored_at, body FROM alerts WHERE stored_at < $1 AND ($2 = '' OR rule = $2) ORDER BY stored_at DESC LIMIT $3";
        self.select_alerts(
            sqlx::query(select)
                .bind(cursor)
                .bind(market::text::printable(rule.unwrap_or_default()))
                .bind(i64::from(limit)),
        )
        .await
    }

    /// Oldest first.
    pub async fn alerts_after(&self, cursor: i64, limit: u32) -> Result<Vec<(i64, Alert)>> {
        let select = "SELECT stored_at, body FROM alerts WHERE stored_at > $1 ORDER BY stored_at LIMIT $2";
        self.select_alerts(sqlx::query(select).bind(cursor).bind(i64::from(limit))).await
    }

    pub async fn count_alerts_by_rule(&self, since: Timestamp) -> Result<Vec<(String, i64)>> {
        let count = sqlx::query_as("SELECT rule, COUNT(*) FROM alerts WHERE created_at >= $1 GROUP BY rule");
        Ok(count.bind(since.as_microsecond()).fetch_all(&self.reader).await?)
    }

    async fn select_alerts(&self, query: Query<'_>) -> Result<Vec<(i64, Alert)>> {
        let alert = |row| {
            let (cursor, body): (i64, String) = sqlx::FromRow::from_row(&row)?;
            Ok((cursor, from_json(&body, "alert")?))
        };
        query.fetch_all(&self.reader).await?.into_iter().map(alert).collect()
    }
}
