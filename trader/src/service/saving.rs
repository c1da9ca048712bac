//! Writes a trade, together with the alert of its state and the trade that follows it.

use market::{Alert, AlertData, AlertId, AlertKind, Priority, Trade, TradeState, time::Timestamp};
use store::{RoutedAlert, TradeRecord};
use telemetry::METRICS;

use super::TradeService;
use crate::{error::Result, opening};

impl TradeService {
    /// False if the trade exists, or its card has an open one.
    pub(crate) async fn begin(&self, trade: &Trade) -> Result<bool> {
        let alert = self.alert_of(trade).await?;
        Ok(self.store.begin_trade(trade, alert.as_slice()).await?)
    }

    /// Writes a trade whose state has changed. False if someone else changed it first.
    pub(crate) async fn save_new_state(&self, record: &mut TradeRecord) -> Result<bool> {
        record.trade.updated_at = Timestamp::now();
        let alert = self.alert_of(&record.trade).await?;
        let next = opening::follow_up(&record.trade, &self.settings, Timestamp::now());
        let is_saved = self
            .store
            .save_trade(record, alert.as_slice(), next.as_ref())
            .await?;
        let state = record.trade.state;
        if is_saved && !state.is_open() {
            METRICS.trades.with_label_values(&[state.name()]).inc();
        }
        Ok(is_saved)
    }

    /// Writes an open trade whose state is as it was. False if someone else changed it first.
    pub(crate) async fn save_progress(&self, record: &mut TradeRecord) -> Result<bool> {
        record.trade.updated_at = Timestamp::now();
        Ok(self.store.save_trade(record, &[], None).await?)
    }

    async fn alert_of(&self, trade: &Trade) -> Result<Option<RoutedAlert>> {
        let Some(kind) = AlertKind::of_trade(trade.state) else {
            return Ok(None);
        };
        let rule = self.rule(trade.rule.as_deref()).await?;
        let mint = trade.intent.mint;
        let priority = match trade.state {
            TradeState::Proposed | TradeState::Unknown | TradeState::Failed => Priority::High,
            _ => Priority::Normal,
        };
        let data = AlertData {
            rule: trade.rule.clone().unwrap_or_default(),
            priority,
            owner: rule.as_ref().and_then(|rule| rule.owner.clone()),
            mint: Some(mint),
            name: trade.name.clone(),
            insured_value_usdc: trade.insured_value_usdc,
            trade: Some(Box::new(trade.clone())),
            url: mint.card_page(),
            ..AlertData::default()
        };
        let occasion = format!("{} {} {}", trade.id, trade.state.name(), trade.expires_at);
        let id = AlertId {
            detail: &occasion,
            ..AlertId::default()
        };
        let alert = Alert {
            id: id.hash(),
            kind,
            created_at: Timestamp::now(),
            data,
        };
        let channels = self
            .routing
            .to(rule.as_ref().and_then(|rule| rule.channels()));
        Ok(Some(RoutedAlert { alert, channels }))
    }
}
