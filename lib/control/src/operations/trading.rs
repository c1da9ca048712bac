//! The ledger, the halt and the approval queue.

use std::time::Duration;

use market::{
    Action, Address, Intent, Origin, Trade, TradeState, Usdc,
    time::{self, Timestamp},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::Halt;
use trader::{Caps, Mode, Totals, TradeRequest};

use super::{Done, page_size};
use crate::{Control, ControlError, Result};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A running trader has closed an expired trade by then.
const EXPIRY_GRACE: Duration = Duration::from_secs(3);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TradeQuery {
    /// The `next` of the page before.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct TradePage {
    /// Newest first. The first page also has every older trade that is still open.
    pub trades: Vec<Trade>,
    /// Pass it as `before` for the next page. Null on the last.
    pub next: Option<i64>,
    pub mode: Mode,
    /// Null unless trading is halted.
    pub halt: Option<Halt>,
    #[serde(flatten)]
    pub ledger: Ledger,
}

#[derive(Serialize, JsonSchema)]
pub struct Ledger {
    /// Of the trades that were confirmed on the chain.
    pub real: Totals,
    /// Of those that paper mode would have made.
    pub paper: Totals,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HaltRequest {
    pub reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct HaltReply {
    /// The one in force, which is the earlier if there already was one.
    pub halt: Halt,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// The trade's.
    pub id: String,
    /// False rejects it.
    pub approve: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TradeTerms {
    /// buy, accept_bid or flip.
    #[schemars(with = "String")]
    pub action: Action,
    pub mint: Address,
    /// The most to pay. For accept_bid, the least bid to take, before the fee.
    pub price_usdc: Usdc,
}

#[derive(Serialize, JsonSchema)]
pub struct TradeReply {
    pub trade: Trade,
}

impl From<TradeTerms> for TradeRequest {
    fn from(terms: TradeTerms) -> Self {
        Self {
            action: terms.action,
            mint: terms.mint,
            price: terms.price_usdc,
        }
    }
}

impl Control {
    pub async fn list_trades(&self, query: TradeQuery) -> Result<TradePage> {
        let limit = page_size(query.limit);
        let mut trades = self
            .store
            .trades(query.before.unwrap_or(i64::MAX), limit)
            .await?;
        let next = match trades.last() {
            Some(last) if trades.len() == limit as usize => Some(last.created_at.as_microsecond()),
            _ => None,
        };
        // One that waits for a person must not slip off the first page.
        if query.before.is_none() {
            for open in self.store.open_trades().await? {
                if trades.iter().all(|shown| shown.id != open.trade.id) {
                    trades.push(open.trade);
                }
            }
        }
        Ok(TradePage {
            trades,
            next,
            mode: self.trading_mode(),
            halt: self.halt_in_force().await?,
            ledger: self.ledger().await?,
        })
    }

    /// Newest first, and as many as are asked for.
    pub async fn latest_trades(&self, limit: u32) -> Result<Vec<Trade>> {
        Ok(self.store.trades(i64::MAX, limit).await?)
    }

    async fn ledger(&self) -> Result<Ledger> {
        let made = self.store.made_trades(None).await?;
        Ok(Ledger {
            real: trader::positions(&made, TradeState::Confirmed),
            paper: trader::positions(&made, TradeState::Paper),
        })
    }

    /// The totals of the trades that ended in one state, if there are any.
    pub async fn totals(&self, state: TradeState) -> Result<Option<Totals>> {
        let made = self.store.made_trades(None).await?;
        if made.iter().all(|trade| trade.state != state) {
            return Ok(None);
        }
        Ok(Some(trader::positions(&made, state)))
    }

    /// The start of an id is enough.
    pub async fn find_trade(&self, id: &str) -> Result<Trade> {
        Ok(self.trades.find(id).await?.trade)
    }

    /// An agent's trade, which waits for a person.
    pub async fn propose_trade(&self, terms: TradeTerms) -> Result<TradeReply> {
        let trade = self.trades.place(terms.into(), Origin::Agent).await?;
        Ok(TradeReply { trade })
    }

    /// A person's own trade.
    pub async fn place_trade(&self, request: TradeRequest) -> Result<Trade> {
        Ok(self.trades.place(request, Origin::Hand).await?)
    }

    pub async fn decide(&self, decision: Decision, who: &str) -> Result<TradeReply> {
        let trade = self
            .decide_trade(&decision.id, decision.approve, who)
            .await?;
        Ok(TradeReply { trade })
    }

    pub async fn decide_trade(&self, id: &str, approves: bool, who: &str) -> Result<Trade> {
        Ok(self.trades.decide(id, approves, who).await?)
    }

    /// The legs of a trade that are above the mandate's threshold.
    pub async fn legs_for_signer_admin(&self, trade: &Trade) -> Result<Vec<Intent>> {
        let caps = Caps::stored(&self.store).await?;
        let Some(mandate) = caps.signer.and_then(|status| status.mandate.ok()) else {
            return Ok(Vec::new());
        };
        let threshold = mandate.confirm_above_usdc;
        Ok(trade
            .intents()
            .filter(|leg| leg.price_usdc > threshold)
            .collect())
    }

    /// Waits for the running trader, until the trade has ended or needs a person.
    pub async fn wait_for_outcome(&self, mut trade: Trade) -> Result<Trade> {
        while trade.state.is_open() && trade.state != TradeState::Proposed {
            let is_overdue = trade.expires_at < time::before(Timestamp::now(), EXPIRY_GRACE);
            if trade.state == TradeState::Intent && is_overdue {
                let why = "no trader took it up in time: is `slabscout run` running?";
                return Err(ControlError::unavailable(why));
            }
            tokio::time::sleep(LOOK_EVERY).await;
            trade = self.find_trade(&trade.id).await?;
        }
        Ok(trade)
    }

    /// `default_reason` stands in for a missing or blank one.
    pub async fn halt(&self, request: HaltRequest, default_reason: &str) -> Result<HaltReply> {
        let reason = match request.reason.as_deref() {
            Some(reason) if !reason.trim().is_empty() => reason,
            _ => default_reason,
        };
        let halt = self.trades.halt(reason).await?;
        Ok(HaltReply { halt })
    }

    pub async fn halt_in_force(&self) -> Result<Option<Halt>> {
        Ok(self.trades.halted().await?)
    }

    pub async fn resume(&self) -> Result<Done> {
        self.trades.resume().await?;
        Ok(Done {})
    }
}
