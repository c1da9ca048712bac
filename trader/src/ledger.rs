//! Positions and profit, from the trades that were made.

use std::collections::HashMap;

use compact_str::CompactString;
use market::{Address, Operation, Profit, Trade, TradeState, Usdc, time::Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

/// A card that was bought and has not been sold.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Position {
    pub mint: Address,
    pub name: Option<CompactString>,
    pub cost_usdc: Usdc,
    pub insured_value_usdc: Option<Usdc>,
    #[schemars(with = "market::time::Rfc3339")]
    pub bought_at: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub positions: Vec<Position>,
    pub spent_usdc: Usdc,
    /// After the market's fee.
    pub received_usdc: Usdc,
    /// On cards that were both bought and sold here. It can be negative.
    pub profit_usdc: Profit,
    pub lamports: i64,
}

/// `trades` are oldest first. Paper trades and real ones are counted apart.
pub fn positions(trades: &[Trade], state: TradeState) -> Totals {
    let mut totals = Totals::default();
    let mut held = HashMap::new();
    for trade in trades.iter().filter(|trade| trade.state == state) {
        let mint = trade.intent.mint;
        let moved = trade.moved_usdc.unwrap_or_default();
        totals.lamports += trade.lamports.unwrap_or_default();
        match trade.intent.operation {
            Operation::Buy => {
                totals.spent_usdc = totals.spent_usdc.saturating_add(moved);
                let position = Position {
                    mint,
                    name: trade.name.clone(),
                    cost_usdc: moved,
                    insured_value_usdc: trade.insured_value_usdc,
                    bought_at: trade.updated_at,
                };
                held.insert(mint, position);
            }
            Operation::AcceptBid => {
                totals.received_usdc = totals.received_usdc.saturating_add(moved);
                if let Some(position) = held.remove(&mint) {
                    totals.profit_usdc += Profit::between(position.cost_usdc, moved);
                }
            }
            Operation::Unlist => {}
        }
    }
    totals.positions = held.into_values().collect();
    totals
        .positions
        .sort_by_key(|position| (position.bought_at, position.mint));
    totals
}

#[cfg(test)]
mod tests {
    use market::Intent;

    use super::*;
    use crate::testing::{buy, by_hand, sale, usdc};

    fn made(intent: Intent) -> Trade {
        Trade {
            state: TradeState::Confirmed,
            moved_usdc: Some(intent.price_usdc),
            lamports: Some(5_000),
            ..by_hand(intent)
        }
    }

    fn confirmed(intents: &[Intent]) -> Totals {
        let trades: Vec<_> = intents.iter().copied().map(made).collect();
        positions(&trades, TradeState::Confirmed)
    }

    #[test]
    fn a_round_trip_gives_a_profit_or_a_loss() {
        let totals = confirmed(&[buy("70"), sale("88.2")]);
        assert!(totals.positions.is_empty());
        assert_eq!(totals.spent_usdc, usdc("70"));
        assert_eq!(totals.received_usdc, usdc("88.2"));
        assert_eq!(totals.profit_usdc.to_string(), "18.20");
        assert_eq!(totals.lamports, 10_000);
        assert_eq!(
            confirmed(&[buy("70"), sale("60")]).profit_usdc.to_string(),
            "-10.00"
        );
    }

    #[test]
    fn a_card_that_was_not_bought_here_brings_no_profit() {
        let totals = confirmed(&[sale("90")]);
        assert_eq!(totals.received_usdc, usdc("90"));
        assert_eq!(totals.profit_usdc, Profit::default());
    }

    #[test]
    fn a_card_that_is_bought_again_is_held_at_its_latest_cost() {
        let totals = confirmed(&[buy("70"), sale("80"), buy("50")]);
        assert_eq!(totals.positions.len(), 1);
        assert_eq!(totals.positions[0].cost_usdc, usdc("50"));
        assert_eq!(totals.profit_usdc.to_string(), "10.00");
    }

    #[test]
    fn paper_and_real_trades_are_counted_apart() {
        let on_paper = Trade {
            state: TradeState::Paper,
            ..made(sale("90"))
        };
        let trades = [made(buy("70")), on_paper];
        assert_eq!(positions(&trades, TradeState::Confirmed).positions.len(), 1);
        assert_eq!(positions(&trades, TradeState::Paper).spent_usdc, Usdc::ZERO);
    }
}
