//! The alerts on record.

use std::collections::HashMap;

use market::{Alert, Gone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::page_size;
use crate::{Control, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertQuery {
    /// The `next` of the page before.
    pub before: Option<i64>,
    /// Only the alerts of the rule with this id.
    pub rule: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct AlertPage {
    /// Newest first.
    pub alerts: Vec<Alert>,
    /// Pass it as `before` for the next page. Null on the last.
    pub next: Option<i64>,
    /// Why a deal is over, by its alert's id.
    pub gone: HashMap<String, Gone>,
    /// Who has claimed a card, by its mint.
    pub claims: HashMap<String, String>,
}

impl Control {
    pub async fn list_alerts(&self, query: AlertQuery) -> Result<AlertPage> {
        let limit = page_size(query.limit);
        let before = query.before.unwrap_or(i64::MAX);
        let page = self
            .store
            .alerts_before(before, query.rule.as_deref(), limit)
            .await?;
        let next = match page.last() {
            Some((stored_at, _)) if page.len() == limit as usize => Some(*stored_at),
            _ => None,
        };
        let alerts: Vec<Alert> = page.into_iter().map(|(_, alert)| alert).collect();
        let shown: Vec<&Alert> = alerts.iter().collect();
        let gone = self.store.gone(&shown).await?;

        let mut claims = HashMap::new();
        for claim in self.store.claims().await? {
            claims.insert(claim.mint.to_string(), claim.by);
        }
        Ok(AlertPage {
            alerts,
            next,
            gone,
            claims,
        })
    }

    /// The alerts that were stored after a time in microseconds, oldest first, each with its own.
    pub async fn alerts_after(&self, stored_at: i64, limit: u32) -> Result<Vec<(i64, Alert)>> {
        Ok(self.store.alerts_after(stored_at, limit).await?)
    }

    /// Changes whenever there may be new alerts.
    pub fn watch_alerts(&self) -> watch::Receiver<()> {
        self.store.watch_outbox()
    }
}
