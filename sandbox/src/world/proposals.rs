//! Offers of cards for cards.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use super::{World, decimal};
use crate::{address, grailswap::Proposal};

impl World {
    /// Someone offers the key's wallet `offered` and cash for `requested`.
    pub fn propose(&mut self, offered: &[Pubkey], cash: u64, requested: &[Pubkey]) {
        let id = format!(
            "00000000-0000-4000-9000-{:012}",
            self.grailswap.proposals.len()
        );
        let cards = |mints: &[Pubkey]| {
            mints
                .iter()
                .filter_map(|mint| self.describe(*mint))
                .collect::<Vec<_>>()
        };
        let usdc = |micro: u64| json!({"micro_usdc": micro.to_string(), "usd": decimal(micro)});
        let proposal = json!({
            "id": id,
            "direction": "received",
            "status": "pending",
            "expires_at": null,
            "counterparty": {
                "username": "simulated-trader",
                "wallet": address("proposer").to_string(),
                "is_bot": true,
            },
            "offered": cards(offered),
            "offered_usdc": usdc(cash),
            "requested": cards(requested),
            "requested_usdc": usdc(0),
        });
        self.grailswap.proposals.push(Proposal {
            made: Instant::now(),
            row: proposal,
        });
        self.publish(json!({
            "type": "trade_proposal.received",
            "created_at": Timestamp::now(),
            "data": {"proposal_id": id},
        }));
    }

    /// A card as GrailSwap shows it.
    pub(crate) fn describe(&self, mint: Pubkey) -> Option<Value> {
        let spec = &self.cards.get(&mint)?.spec;
        Some(json!({
            "mint": mint.to_string(),
            "name": spec.name,
            "franchise": spec.franchise,
            "grade": spec.grade,
            "grader": spec.grader,
            "insured_value_micro_usdc": spec.insured.map(|micro| micro.to_string()),
            "insured_value_usd": spec.insured.map(decimal),
            "market_value_micro_usdc": null,
            "market_value_usd": null,
        }))
    }
}
