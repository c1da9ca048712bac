//! Reading the alerts that have been raised. A cursor is the time at which one was stored, in
//! microseconds.

use std::collections::HashMap;

use market::{Alert, Gone, time::Timestamp};
use sqlx::FromRow;

use crate::{
    Result, Store,
    sql::{Query, from_json},
};

#[derive(FromRow)]
struct AlertRow {
    stored_at: i64,
    body: String,
}

impl Store {
    /// Newest first.
    pub async fn alerts_before(
        &self,
        cursor: i64,
        rule: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(i64, Alert)>> {
        let query = match rule {
            Some(rule) => {
                let select = "SELECT stored_at, body FROM alerts
                    WHERE rule = $1 AND stored_at < $2
                    ORDER BY stored_at DESC
                    LIMIT $3";
                sqlx::query(select).bind(market::text::printable(rule))
            }
            None => {
                let select = "SELECT stored_at, body FROM alerts
                    WHERE stored_at < $1
                    ORDER BY stored_at DESC
                    LIMIT $2";
                sqlx::query(select)
            }
        };
        let query = query.bind(cursor).bind(i64::from(limit));
        self.select_alerts(query).await
    }

    /// Oldest first.
    pub async fn alerts_after(&self, cursor: i64, limit: u32) -> Result<Vec<(i64, Alert)>> {
        let select = "SELECT stored_at, body FROM alerts
            WHERE stored_at > $1
            ORDER BY stored_at
            LIMIT $2";
        let query = sqlx::query(select).bind(cursor).bind(i64::from(limit));
        self.select_alerts(query).await
    }

    /// The page that follows one alert, oldest first. Two replicas can store alerts in the same
    /// microsecond, so the id counts too.
    pub async fn alerts_following(
        &self,
        stored_at: i64,
        id: &str,
        limit: u32,
    ) -> Result<Vec<(i64, Alert)>> {
        let select = "SELECT stored_at, body FROM alerts
            WHERE stored_at >= $1 AND (stored_at > $1 OR id > $2)
            ORDER BY stored_at, id
            LIMIT $3";
        let query = sqlx::query(select)
            .bind(stored_at)
            .bind(id)
            .bind(i64::from(limit));
        self.select_alerts(query).await
    }

    /// The `|| ''` keeps the planner on the index by age, where it would otherwise read every alert
    /// by rule.
    pub async fn count_alerts_by_rule(&self, since: Timestamp) -> Result<Vec<(String, i64)>> {
        let select = "SELECT rule || '', COUNT(*) FROM alerts
            WHERE created_at >= $1
            GROUP BY rule || ''";
        let query = sqlx::query_as(select).bind(since.as_microsecond());
        Ok(query.fetch_all(&self.reader).await?)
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
        let mut alerts = Vec::new();
        for row in query.fetch_all(&self.reader).await? {
            let row = AlertRow::from_row(&row)?;
            alerts.push((row.stored_at, from_json(&row.body, "alert")?));
        }
        Ok(alerts)
    }
}
