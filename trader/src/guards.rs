//! What must hold before a trade is built, and whether a person must say yes.

use std::time::Duration;

use engine::Subject;
use market::{
    Card, CardState, Context, Intent, Listing, Operation, Origin, Trade, TradeState, Usdc, time,
    time::Timestamp,
};
use serde::Serialize;

use crate::{Mode, TradeService, positions, service::Result};

/// A flip takes two transactions, and the bid must outlast both.
pub(crate) const FLIP_VALIDITY: Duration = Duration::from_mins(5);

#[derive(Debug, Default, Serialize)]
pub struct Assessment {
    /// Why it cannot be made.
    pub obstacle: Option<String>,
    /// Why it waits for a person.
    pub needs_approval: Option<String>,
}

/// What the guards go by.
pub(crate) struct Facts {
    pub state: CardState,
    pub context: Context,
    /// What we paid, if we hold the card from a trade of our own.
    pub cost: Option<Usdc>,
}

impl TradeService {
    pub(crate) async fn facts(&self, trade: &Trade) -> Result<Facts> {
        let mint = trade.intent.mint;
        let (state, context, made) = tokio::join!(
            self.store.card_state(mint),
            self.store.context(),
            self.store.made_trades(Some(mint))
        );
        let mut state = state?.unwrap_or_default();
        if state.card.checked_at.is_none() {
            state.card.merge(
                self.store
                    .cards(&[mint])
                    .await?
                    .remove(&mint)
                    .unwrap_or_default(),
            );
        }
        state.card.rewind(Timestamp::now());
        let ledger = if self.settings.mode == Mode::Paper {
            TradeState::Paper
        } else {
            TradeState::Confirmed
        };
        Ok(Facts {
            state,
            context: context?,
            cost: positions(&made?, ledger)
                .positions
                .pop()
                .map(|position| position.cost_usdc),
        })
    }

    /// The guards' verdict on the stored book. The trader adds the chain's, the signer's and
    /// GrailSwap's.
    pub async fn assess(&self, trade: &Trade) -> Result<Assessment> {
        self.assess_on(trade, &self.facts(trade).await?).await
    }

    pub(crate) async fn assess_on(&self, trade: &Trade, facts: &Facts) -> Result<Assessment> {
        let halt = self
            .halted()
            .await?
            .map(|halt| format!("trading is halted: {}", halt.reason));
        let off_rule = self
            .breaks_rule(trade, facts, &facts.state.card, trade.intent.price_usdc)
            .await?;
        let obstacle = halt.or_else(|| self.obstacle(trade, facts)).or(off_rule);
        Ok(Assessment {
            obstacle,
            needs_approval: self
                .doubt(trade, facts.state.card.value())
                .filter(|_| !trade.approved),
        })
    }

    fn obstacle(&self, trade: &Trade, facts: &Facts) -> Option<String> {
        if facts.context.market_paused {
            return Some("Collector Crypt has paused its market".into());
        }
        let is_buy = trade.intent.operation == Operation::Buy;
        if is_buy
            && facts.cost.is_some()
            && (self.settings.mode == Mode::Paper || trade.origin == Origin::Rule)
        {
            return Some("we have already bought this card".into());
        }
        // A new owner's listing is another deal, whose transaction the signer would take for a
        // forgery.
        let is_ours = |ask: &Listing| {
            ask.seller
                .zip(trade.intent.party)
                .is_none_or(|(seller, party)| seller == party)
        };
        if is_buy
            && !facts.state.best_ask().is_some_and(is_ours)
            && !facts.state.listings.is_empty()
        {
            return Some("the listing is gone".into());
        }
        let sale = trade
            .intents()
            .find(|intent| intent.operation == Operation::AcceptBid)?;
        let cost = if is_buy {
            Some(trade.intent.price_usdc)
        } else {
            facts.cost
        };
        if cost.is_none() && !self.settings.sellable.contains(&sale.mint) {
            return Some(
                "we did not buy this card, and it is not in `sellable` under [trading]".into(),
            );
        }
        self.below_floor(&sale, facts, cost)
    }

    /// Caps count a sale's bid and not its card, so only this stops a good card going for little.
    fn below_floor(&self, sale: &Intent, facts: &Facts, cost: Option<Usdc>) -> Option<String> {
        let Some(value) = facts.state.card.value() else {
            return Some("the card's insured value is unknown".into());
        };
        let Some(fee) = facts.context.fee else {
            return Some("the market's fee is unknown: enable [solana]".into());
        };
        let (net, settings) = (fee.net_of(sale.price_usdc), &self.settings);
        let floors = [
            (
                Some(value),
                settings.min_sale_pct_of_insured,
                "insured value",
            ),
            (cost, settings.min_sale_pct_of_cost, "cost"),
        ];
        floors.into_iter().find_map(|(whole, share, what)| {
            let whole = whole.filter(|whole| !net.is_at_least(share, *whole))?;
            Some(format!(
                "${net} after the fee is below {share}% of the card's {what}, ${whole}"
            ))
        })
    }

    /// Why a trade that nobody has approved must wait, at this insured value.
    pub(crate) fn doubt(&self, trade: &Trade, value: Option<Usdc>) -> Option<String> {
        let (settings, price, is_buy) = (
            &self.settings,
            trade.intent.price_usdc,
            trade.intent.operation == Operation::Buy,
        );
        Some(match value {
            _ if trade.origin == Origin::Agent => "an agent proposed it".into(),
            _ if settings.mode == Mode::Approve => {
                "every trade waits for approval in this mode".into()
            }
            _ if trade.standing => "it was already on the market when its rule met it".into(),
            None if is_buy => "the card's insured value is unknown".into(),
            Some(value) if is_buy && !price.is_at_least(settings.approve_below_pct, value) => {
                format!(
                    "an ask under {}% of the insured value may mean that the value is wrong",
                    settings.approve_below_pct
                )
            }
            Some(value)
                if is_buy
                    && trade.rests_on_bid
                    && !price.is_at_most(settings.keep_at_pct, value) =>
            {
                format!(
                    "if the bid goes, we keep a card at over {}% of its insured value",
                    settings.keep_at_pct
                )
            }
            _ => return None,
        })
    }

    /// Runs the trade's rule again, on this card and price.
    pub(crate) async fn breaks_rule(
        &self,
        trade: &Trade,
        facts: &Facts,
        card: &Card,
        price: Usdc,
    ) -> Result<Option<String>> {
        // The second leg of a trade answers to the floor, and not to the rule of the first.
        let Some(id) = trade.rule.as_ref().filter(|_| !trade.is_follow_up()) else {
            return Ok(None);
        };
        let (rules, mint) = (self.library.in_force().await?, trade.intent.mint);
        let Some(rule) = rules.get(id).filter(|rule| rule.action.is_some()) else {
            return Ok(Some(format!("rule {id} no longer trades")));
        };
        let mut state = CardState {
            card: card.clone(),
            ..facts.state.clone()
        };
        if trade.intent.operation == Operation::Buy {
            state
                .listings
                .iter_mut()
                .filter(|listing| listing.is_open())
                .for_each(|listing| listing.price = Some(price));
        }
        let bidder = trade
            .intents()
            .find(|intent| intent.operation == Operation::AcceptBid)
            .and_then(|sale| sale.party);
        let bid = match bidder {
            Some(bidder) => state
                .bids
                .iter()
                .find(|bid| bid.offer.bidder == bidder && bid.is_live()),
            None => state.best_bid(),
        };
        let subject = bid
            .into_iter()
            .fold(Subject::of_card(mint, &state), |subject, bid| {
                subject.with_bid(&bid.offer, facts.context.fee)
            });
        let broken = rule
            .explain(&subject)
            .into_iter()
            .find(|finding| !finding.holds);
        Ok(broken.map(|finding| {
            format!(
                "rule {id} no longer matches: {} is {}, found {}",
                finding.key, finding.wanted, finding.found
            )
        }))
    }
}

pub(crate) fn is_old(card: &Card, limit: Duration) -> bool {
    card.checked_at
        .is_none_or(|at| time::between(at, Timestamp::now()) > limit)
}
