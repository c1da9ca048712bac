//! Opens trades and takes people's decisions. It needs only the store, so the CLI, the API and chat
//! all use it.

mod gathering;
mod halt;
mod saving;

use std::sync::Arc;

use market::{
    Action, Address, CardState, Intent, Operation, Origin, Trade, TradeState, Usdc,
    time::{self, Timestamp},
};
use store::{ChannelRouting, Store, TradeRecord};

use crate::{
    error::{Result, TradeError},
    guards, opening,
    settings::Settings,
};

/// Each alerts at high priority, and keeps the rules from trading its card.
const MOST_AGENT_PROPOSALS: usize = 20;
const SHORTEST_ID_PREFIX: usize = 4;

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
    pub routing: ChannelRouting,
    pub settings: Arc<Settings>,
    /// The user's own, as configured. The stored context may not have them yet.
    pub wallets: Vec<Address>,
}

impl TradeService {
    /// The trade that a request would open. It is not stored.
    pub async fn draft(&self, request: TradeRequest, origin: Origin) -> Result<Trade> {
        let TradeRequest {
            action,
            mint,
            price,
        } = request;
        let state = self.store.known_card(mint).await?.unwrap_or_default();
        let purchase = Intent {
            operation: Operation::Buy,
            mint,
            party: state.best_ask().and_then(|ask| ask.seller),
            price_usdc: price,
        };
        let (intent, then) = match action {
            Action::Buy => (purchase, None),
            Action::Flip => (
                purchase,
                Some(self.best_sale(mint, &state, Usdc::ZERO).await?),
            ),
            Action::AcceptBid => (self.best_sale(mint, &state, price).await?, None),
        };
        let id = uuid::Uuid::new_v4().simple().to_string();
        Ok(Trade {
            then,
            insured_value_usdc: state.card.value(),
            name: state.card.name,
            origin,
            approved: origin == Origin::Hand,
            ..opening::new_trade(id, intent, Timestamp::now(), &self.settings)
        })
    }

    /// A sale into the best bid that can be taken, if that is at least `least`.
    async fn best_sale(&self, mint: Address, state: &CardState, least: Usdc) -> Result<Intent> {
        let context = self.context().await?;
        match state.best_bid(&context.wallets, Timestamp::now()) {
            Some(bid) if bid.offer.price >= least => Ok(Intent {
                operation: Operation::AcceptBid,
                mint,
                party: Some(bid.offer.bidder),
                price_usdc: bid.offer.price,
            }),
            _ => Err(TradeError::Refused(
                "the book has no funded bid on this card that is high enough".into(),
            )),
        }
    }

    /// An agent's request only ever enters the approval queue.
    pub async fn place(&self, request: TradeRequest, origin: Origin) -> Result<Trade> {
        if let Some(halt) = self.halted().await? {
            return Err(TradeError::Refused(guards::halt_message(&halt)));
        }
        let mut trade = self.draft(request, origin).await?;
        if !trade.approved {
            self.check_room_for_proposal().await?;
            self.propose(&mut trade, "an agent proposed it".into());
        }
        if !self.begin(&trade).await? {
            return Err(TradeError::Refused(
                "this card already has an open trade".into(),
            ));
        }
        Ok(trade)
    }

    async fn check_room_for_proposal(&self) -> Result<()> {
        let open = self.store.open_trades().await?;
        let by_agents = open
            .iter()
            .filter(|record| record.trade.origin == Origin::Agent);
        if by_agents.count() >= MOST_AGENT_PROPOSALS {
            return Err(TradeError::Refused(format!(
                "agents have {MOST_AGENT_PROPOSALS} open proposals, which is the limit"
            )));
        }
        Ok(())
    }

    pub(crate) fn propose(&self, trade: &mut Trade, why: String) {
        trade.state = TradeState::Proposed;
        trade.detail = Some(why);
        trade.approved = false;
        trade.expires_at = time::after(Timestamp::now(), self.settings.approval_expiry);
    }

    /// An id, or enough of its start.
    pub async fn find(&self, id: &str) -> Result<TradeRecord> {
        let prefix = id.trim();
        let mut found = self.store.find_trades(prefix).await?;
        // A trade's id is also the start of its follow-up's, which is no ambiguity.
        if let [first, second] = found.as_slice()
            && !second.trade.id.starts_with(&first.trade.id)
        {
            return Err(TradeError::Refused(format!(
                "several trades begin with {id}: give more of the id"
            )));
        }
        if found.is_empty() || prefix.len() < SHORTEST_ID_PREFIX {
            return Err(TradeError::NoSuchTrade(market::text::excerpt(id, 60)));
        }
        Ok(found.swap_remove(0))
    }

    /// Above the mandate's threshold this is not enough: the signer must also have it from its
    /// admin.
    pub async fn decide(&self, id: &str, approves: bool, who: &str) -> Result<Trade> {
        let mut record = self.find(id).await?;
        let now = Timestamp::now();
        let trade = &mut record.trade;
        let state = match trade.state {
            TradeState::Proposed if trade.has_expired(now) => TradeState::Expired,
            state => state,
        };
        if state != TradeState::Proposed {
            return Err(TradeError::Refused(format!(
                "trade {} is {}, and waits for no approval",
                trade.id,
                state.name()
            )));
        }

        if approves {
            trade.state = TradeState::Intent;
            trade.detail = Some(format!("approved by {who}"));
        } else {
            trade.state = TradeState::Skipped;
            trade.detail = Some(format!("rejected by {who}"));
        }
        trade.approved = approves;
        trade.expires_at = time::after(now, self.settings.max_event_age);
        if !self.save_new_state(&mut record).await? {
            return Err(TradeError::Refused(
                "someone else has just decided it".into(),
            ));
        }
        Ok(record.trade)
    }
}
