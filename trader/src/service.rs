//! Opens trades and takes people's decisions. It needs only the store, so the CLI, the API and chat
//! all use it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use market::{
    Action, Address, Alert, AlertData, AlertId, AlertKind, Intent, Operation, Origin, Priority,
    Trade, TradeState, Usdc,
    time::{self, Timestamp},
};
use notifier::{Approver, Channel, SendError};
use rules::{RuleSetCache, ServiceError};
use store::{ChannelRouting, Delivery, RoutedAlert, Store, StoreError, TradeRecord};
use telemetry::METRICS;

use crate::Settings;

/// Each alerts at high priority, and keeps the rules from trading its card.
const MOST_AGENT_PROPOSALS: usize = 20;
/// How far a source's own time for an event may trail its arrival.
const SOURCE_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum TradeError {
    #[error("there is no trade {0}")]
    NoSuchTrade(String),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Rules(#[from] ServiceError),
}

pub(crate) type Result<T> = std::result::Result<T, TradeError>;

/// A trade that a person or an agent asks for.
#[derive(Clone, Copy)]
pub struct TradeRequest {
    pub action: Action,
    pub mint: Address,
    /// The most to pay, or in a sale the least bid to take.
    pub price: Usdc,
}

#[derive(Clone)]
pub struct TradeService {
    pub store: Store,
    pub library: RuleSetCache,
    pub routes: ChannelRouting,
    pub settings: Arc<Settings>,
}

impl TradeService {
    /// The trade that an order would open. It is not stored.
    pub async fn draft(&self, order: TradeRequest, origin: Origin) -> Result<Trade> {
        let TradeRequest {
            action,
            mint,
            price,
        } = order;
        let state = self.store.card_state(mint).await?.unwrap_or_default();
        let card = if state.card.name.is_some() {
            state.card.clone()
        } else {
            self.store
                .cards(&[mint])
                .await?
                .remove(&mint)
                .unwrap_or_default()
        };
        let sale = || {
            let bid = state
                .best_bid()
                .filter(|bid| action == Action::Flip || bid.offer.price >= price);
            let bid = bid.ok_or_else(|| {
                TradeError::Refused(
                    "the book has no funded bid on this card that is high enough".into(),
                )
            })?;
            Ok::<_, TradeError>(Intent {
                operation: Operation::AcceptBid,
                mint,
                party: Some(bid.offer.bidder),
                price_usdc: bid.offer.price,
            })
        };
        let buy = Intent {
            operation: Operation::Buy,
            mint,
            party: state.best_ask().and_then(|ask| ask.seller),
            price_usdc: price,
        };
        let (intent, then) = match action {
            Action::Buy => (buy, None),
            Action::Flip => (buy, Some(sale()?)),
            Action::AcceptBid => (sale()?, None),
        };
        let mut trade = self.blank(
            uuid::Uuid::new_v4().simple().to_string(),
            intent,
            Timestamp::now(),
        );
        (trade.then, trade.insured_value_usdc, trade.name) = (then, card.value(), card.name);
        (trade.origin, trade.approved) = (origin, origin == Origin::Hand);
        Ok(trade)
    }

    /// An agent's order only ever enters the approval queue.
    pub async fn place(&self, order: TradeRequest, origin: Origin) -> Result<Trade> {
        if let Some(halt) = self.halted().await? {
            return Err(TradeError::Refused(format!(
                "trading is halted: {}",
                halt.reason
            )));
        }
        let mut trade = self.draft(order, origin).await?;
        if !trade.approved {
            let open = self.store.open_trades().await?;
            if open
                .iter()
                .filter(|record| record.trade.origin == Origin::Agent)
                .count()
                >= MOST_AGENT_PROPOSALS
            {
                return Err(TradeError::Refused(format!(
                    "agents have {MOST_AGENT_PROPOSALS} open proposals, which is the limit"
                )));
            }
            self.propose(&mut trade, "an agent proposed it".into());
        }
        if !self
            .store
            .begin_trade(&trade, &self.alerts(&trade).await?)
            .await?
        {
            return Err(TradeError::Refused(
                "this card already has an open trade".into(),
            ));
        }
        Ok(trade)
    }

    fn blank(&self, id: String, intent: Intent, created_at: Timestamp) -> Trade {
        Trade {
            id,
            intent,
            created_at,
            state: TradeState::Intent,
            updated_at: created_at,
            expires_at: time::after(created_at, self.settings.max_event_age),
            origin: Origin::Rule,
            approved: false,
            standing: false,
            rests_on_bid: false,
            detail: None,
            then: None,
            name: None,
            insured_value_usdc: None,
            rule: None,
            signature: None,
            moved_usdc: None,
            lamports: None,
        }
    }

    /// The sale that follows a trade which has just been made.
    pub(crate) fn follow_up(&self, made: &Trade) -> Option<Trade> {
        let sale = self.blank(made.follow_up_id(), made.then?, Timestamp::now());
        // Its rule was about the first leg, and a person or the guards have already passed both.
        let Trade {
            name,
            insured_value_usdc,
            rule,
            origin,
            ..
        } = made.clone();
        Some(Trade {
            name,
            insured_value_usdc,
            rule,
            origin,
            approved: true,
            ..sale
        })
    }

    async fn open_for(
        &self,
        Alert {
            id,
            created_at,
            data,
            kind,
        }: Alert,
    ) -> Result<()> {
        let action = self
            .library
            .in_force()
            .await?
            .get(&data.rule)
            .and_then(|rule| rule.action);
        let Some((action, mint)) = action.zip(data.mint) else {
            return Ok(());
        };
        let buy = data.price_usdc.map(|price_usdc| Intent {
            operation: Operation::Buy,
            mint,
            party: data.seller,
            price_usdc,
        });
        let sale = data.bid.map(|bid| Intent {
            operation: Operation::AcceptBid,
            mint,
            party: Some(bid.bidder),
            price_usdc: bid.bid_usdc,
        });
        let (Some(intent), then) = (
            if action == Action::AcceptBid {
                sale
            } else {
                buy
            },
            sale.filter(|_| action == Action::Flip),
        ) else {
            return Ok(());
        };
        let mut trade = self.blank(id, intent, created_at);
        (trade.then, trade.name, trade.insured_value_usdc) =
            (then, data.name, data.insured_value_usdc);
        (trade.rule, trade.standing, trade.rests_on_bid) =
            (Some(data.rule), data.standing, kind == AlertKind::Arbitrage);
        // Bids and crossings rest on a fresh read. A listing may come out of a source's backlog.
        let is_backlog = kind == AlertKind::Listing
            && !data.standing
            && data
                .changed_at
                .is_some_and(|at| time::between(at, created_at) > SOURCE_DELAY);
        if is_backlog || trade.expires_at <= Timestamp::now() {
            (trade.state, trade.detail) = (
                TradeState::Skipped,
                Some("its event is too old to trade on".into()),
            );
        }
        let alerts = self.alerts(&trade).await?;
        if self.store.begin_trade(&trade, &alerts).await? || !trade.state.is_open() {
            return Ok(());
        }
        // A proposal that waits must not block better terms on its card.
        let is_outdone = |open: &Trade| {
            let (old, new) = (open.intent, trade.intent);
            (open.state, open.origin, old.mint, old.operation)
                == (TradeState::Proposed, Origin::Rule, new.mint, new.operation)
                && if new.operation == Operation::Buy {
                    new.price_usdc < old.price_usdc
                } else {
                    new.price_usdc > old.price_usdc
                }
        };
        if let Some(mut record) = self
            .store
            .open_trades()
            .await?
            .into_iter()
            .find(|record| is_outdone(&record.trade))
        {
            (record.trade.state, record.trade.detail) = (
                TradeState::Skipped,
                Some("better terms have replaced it".into()),
            );
            self.save(&mut record, true).await?;
            self.store.begin_trade(&trade, &alerts).await?;
        }
        Ok(())
    }

    pub(crate) fn propose(&self, trade: &mut Trade, why: String) {
        (trade.state, trade.detail, trade.approved) = (TradeState::Proposed, Some(why), false);
        trade.expires_at = time::after(Timestamp::now(), self.settings.approval_expiry);
    }

    /// An id, or enough of its start.
    pub async fn find(&self, id: &str) -> Result<TradeRecord> {
        let mut found = self.store.find_trades(id.trim()).await?;
        match found.as_slice() {
            [first, second] if !second.trade.id.starts_with(&first.trade.id) => {
                Err(TradeError::Refused(format!(
                    "several trades begin with {id}: give more of the id"
                )))
            }
            [_, ..] if id.trim().len() >= 4 => Ok(found.swap_remove(0)),
            _ => Err(TradeError::NoSuchTrade(market::text::excerpt(id, 60))),
        }
    }

    /// Above the mandate's threshold this is not enough: the signer must also have it from its
    /// admin.
    pub async fn decide(&self, id: &str, approves: bool, who: &str) -> Result<Trade> {
        let (mut record, now) = (self.find(id).await?, Timestamp::now());
        let trade = &mut record.trade;
        if trade.state != TradeState::Proposed || trade.has_expired(now) {
            let state = if trade.state == TradeState::Proposed {
                TradeState::Expired
            } else {
                trade.state
            };
            return Err(TradeError::Refused(format!(
                "trade {} is {}, and waits for no approval",
                trade.id,
                state.name()
            )));
        }
        (trade.state, trade.approved) = (
            if approves {
                TradeState::Intent
            } else {
                TradeState::Skipped
            },
            approves,
        );
        trade.detail = Some(format!(
            "{} by {who}",
            if approves { "approved" } else { "rejected" }
        ));
        trade.expires_at = time::after(now, self.settings.max_event_age);
        match self.save(&mut record, true).await? {
            true => Ok(record.trade),
            false => Err(TradeError::Refused(
                "someone else has just decided it".into(),
            )),
        }
    }

    /// Writes a trade, and if its state `is_new`, that state's alert. False if someone else changed
    /// it first.
    pub(crate) async fn save(&self, record: &mut TradeRecord, is_new: bool) -> Result<bool> {
        record.trade.updated_at = Timestamp::now();
        let state = record.trade.state;
        let alerts = if is_new {
            self.alerts(&record.trade).await?
        } else {
            Vec::new()
        };
        let next = self
            .follow_up(&record.trade)
            .filter(|_| matches!(state, TradeState::Confirmed | TradeState::Paper));
        let saved = self
            .store
            .save_trade(record, &alerts, next.as_ref())
            .await?;
        if saved && !state.is_open() {
            METRICS.trades.with_label_values(&[state.name()]).inc();
        }
        Ok(saved)
    }

    async fn alerts(&self, trade: &Trade) -> Result<Vec<RoutedAlert>> {
        let Some(kind) = trade.state.alert() else {
            return Ok(Vec::new());
        };
        let (mint, rules) = (trade.intent.mint, self.library.in_force().await?);
        let occasion = format!("{} {} {}", trade.id, trade.state.name(), trade.expires_at);
        let data = AlertData {
            rule: trade.rule.clone().unwrap_or_default(),
            priority: if [
                TradeState::Proposed,
                TradeState::Unknown,
                TradeState::Failed,
            ]
            .contains(&trade.state)
            {
                Priority::High
            } else {
                Priority::Normal
            },
            owner: trade
                .rule
                .as_ref()
                .and_then(|rule| rules.get(rule)?.owner.clone()),
            mint: Some(mint),
            name: trade.name.clone(),
            insured_value_usdc: trade.insured_value_usdc,
            trade: Some(Box::new(trade.clone())),
            url: mint.card_page(),
            ..AlertData::default()
        };
        let channels = self
            .routes
            .to(rules.get(&data.rule).and_then(|rule| rule.channels()));
        let id = AlertId {
            detail: &occasion,
            ..AlertId::default()
        }
        .hash();
        Ok(vec![RoutedAlert {
            alert: Alert {
                id,
                kind,
                created_at: Timestamp::now(),
                data,
            },
            channels,
        }])
    }
}

/// Alerts of rules with an action reach the desk through the outbox, like any other channel's.
#[async_trait]
impl Channel for TradeService {
    async fn send(&self, delivery: &Delivery) -> std::result::Result<(), SendError> {
        let alert = serde_json::from_str(&delivery.body).map_err(SendError::passing)?;
        self.open_for(alert).await.map_err(SendError::passing)
    }

    fn concurrency(&self) -> usize {
        4
    }
}

#[async_trait]
impl Approver for TradeService {
    async fn approve(&self, trade: &str, who: &str) -> std::result::Result<(), String> {
        self.decide(trade, true, who)
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    }
}
