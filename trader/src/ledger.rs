//! Positions and profit, from the trades that were made.

use std::collections::HashMap;

use compact_str::CompactString;
use market::{Address, Operation, Trade, TradeState, Usdc, time::Timestamp};
use serde::Serialize;

/// A card that was bought and has not been sold.
#[derive(Clone, Debug, Serialize)]
pub struct Position {
    pub mint: Address,
    pub name: Option<CompactString>,
    pub cost_usdc: Usdc,
    pub insured_value_usdc: Option<Usdc>,
    pub bought_at: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    pub positions: Vec<Position>,
    pub spent_usdc: Usdc,
    /// After the market's fee.
    pub received_usdc: Usdc,
    /// On cards that were both bought and sold here. It can be negative.
    pub profit_usdc: String,
    pub lamports: i64,
}

/// `trades` are oldest first. Paper trades and real ones are counted apart.
pub fn positions(trades: &[Trade], state: TradeState) -> Totals {
    let (mut totals, mut costs, mut proceeds) = (Totals::default(), Usdc::ZERO, Usdc::ZERO);
    let mut held = HashMap::new();
    for trade in trades.iter().filter(|trade| trade.state == state) {
        let (mint, moved) = (trade.intent.mint, trade.moved_usdc.unwrap_or_default());
        totals.lamports += trade.lamports.unwrap_or_default();
        match trade.intent.operation {
            Operation::Buy => {
                totals.spent_usdc = totals.spent_usdc.saturating_add(moved);
                let (name, insured_value_usdc) = (trade.name.clone(), trade.insured_value_usdc);
                held.insert(
                    mint,
                    Position {
                        mint,
                        name,
                        cost_usdc: moved,
                        insured_value_usdc,
                        bought_at: trade.updated_at,
                    },
                );
            }
            Operation::AcceptBid => {
                totals.received_usdc = totals.received_usdc.saturating_add(moved);
                if let Some(position) = held.remove(&mint) {
                    (costs, proceeds) = (
                        costs.saturating_add(position.cost_usdc),
                        proceeds.saturating_add(moved),
                    );
                }
            }
            Operation::Unlist => {}
        }
    }
    totals.positions = held.into_values().collect();
    totals
        .positions
        .sort_by_key(|position| (position.bought_at, position.mint));
    totals.profit_usdc = format!(
        "{}{}",
        if proceeds < costs { "-" } else { "" },
        proceeds.abs_diff(costs)
    );
    totals
}
