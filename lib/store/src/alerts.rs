//! Reading the alerts that have been raised. A cursor is the time at which one was stored, in
//! microseconds.

use crate::Result;
use crate::Store;
use crate::sql::Query;
use crate::sql::from_json;
use futures::StreamExt;
use market::Alert;
use market::Gone;
use market::time::Timestamp;
use std::collections::HashMap;



impl Store {
    /// Newest first.
    pub async fn alerts_before(
        &self,
        cursor: i64,
        rule: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(i64, Alert)>> {
        let query = match rule {
            Some(rule) => sqlx::query(
                "SELECT stored_at, body FROM alerts WHERE rule = $1 AND stored_at < $2 ORDER BY \
                 stored_at DESC LIMIT $3",
            )
            .bind(market::text::printable(rule)),
            None => sqlx::query(
                "SELECT stored_at, body FROM alerts WHERE stored_at < $1 ORDER BY stored_at DESC \
                 LIMIT $2",
            ),
        };
        self.select_alerts(query.bind(cursor).bind(i64::from(limit)))
            .await
    }

    /// Oldest first.
    pub async fn alerts_after(&self, cursor: i64, limit: u32) -> Result<Vec<(i64, Alert)>> {
        let select =
            "SELECT stored_at, body FROM alerts WHERE stored_at > $1 ORDER BY stored_at LIMIT $2";
        self.select_alerts(sqlx::query(select).bind(cursor).bind(i64::from(limit)))
            .await
    }

    /// The page that follows one alert, oldest first. Two replicas can store alerts in the same
    /// microsecond, so the id counts too.
    pub async fn alerts_following(&self, stored_at: i64, id: &str, limit: u32) -> Result<Vec<(i64, Alert)>> {
        let select = "SELECT stored_at, body FROM alerts
            WHERE stored_at >= $1 AND (stored_at > $1 OR id > $2) ORDER BY stored_at, id LIMIT $3";
        self.select_alerts(sqlx::query(select).bind(stored_at).bind(id).bind(i64::from(limit))).await
    }

    /// The `|| ''` keeps the planner on the index by age, where it would otherwise read every alert
    /// by rule.
    pub async fn count_alerts_by_rule(&self, since: Timestamp) -> Result<Vec<(String, i64)>> {
        let count = sqlx::query_as(
            "SELECT rule || '', COUNT(*) FROM alerts WHERE created_at >= $1 GROUP BY rule || ''",
        );
        Ok(count
            .bind(since.as_microsecond())
            .fetch_all(&self.reader)
            .await?)
    }

    /// By id, those of `alerts` that can no longer be acted on, and why.
    pub async fn gone(&self, alerts: &[&Alert]) -> Result<HashMap<String, Gone>> {
        let mints: Vec<_> = alerts.iter().filter_map(|alert| alert.data.mint).collect();
        let book: HashMap<_, _> = self.card_states(&mints).await?.into_iter().collect();
        let mut gone = HashMap::new();
        for alert in alerts {
            if let Some(mint) = alert.data.mint
                && let Some(state) = book.get(&mint)
                && let Some(why) = alert.deal().gone(state)
            {
                gone.insert(alert.id.clone(), why);
            }
        }
        Ok(gone)
    }

    async fn select_alerts(&self, query: Query<'_>) -> Result<Vec<(i64, Alert)>> {
        let alert = |row| {
            let (cursor, body): (i64, String) = sqlx::FromRow::from_row(&row)?;
            Ok((cursor, from_json(&body, "alert")?))
        };
        query
            .fetch_all(&self.reader)
            .await?
            .into_iter()
            .map(alert)
            .collect()
    }
}
