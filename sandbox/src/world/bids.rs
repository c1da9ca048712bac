//! Escrows and offers.

use jiff::Timestamp;
use serde_json::json;
use solana_pubkey::Pubkey;

use super::World;
use crate::chain::{
    builder::Deal,
    program::{self, PRICE_AT, USDC},
};

impl World {
    /// Deposits or withdraws, so that a wallet's escrow holds `balance`.
    pub fn fund(&mut self, wallet: Pubkey, balance: u64) {
        self.fund_unevenly(wallet, balance, balance);
    }

    /// An escrow whose own count differs from what its USDC account holds.
    pub fn fund_unevenly(&mut self, wallet: Pubkey, tracked: u64, held: u64) {
        let escrow = self.set_escrow(wallet, tracked, held);
        self.transact(
            "deposit_to_user_escrow",
            &[(0, wallet), (4, escrow)],
            Some(tracked),
        );
    }

    fn set_escrow(&mut self, wallet: Pubkey, tracked: u64, held: u64) -> Pubkey {
        let escrow = self.put(program::escrow(wallet, tracked));
        self.put(program::token_account(escrow, USDC, held));
        escrow
    }

    /// Makes or changes an offer. It leaves the bidder's escrow as it is.
    pub fn bid(&mut self, mint: Pubkey, bidder: Pubkey, price: u64, lasts_seconds: Option<i64>) {
        let Some(card) = self.cards.get(&mint) else {
            return;
        };
        let owner = card.owner;
        let now = Timestamp::now();
        let expiry = lasts_seconds.map(|seconds| now.as_second() + seconds);
        let offer = self.put(program::offer(
            mint,
            bidder,
            &card.spec,
            price,
            now.as_second(),
            expiry,
        ));
        self.transact("make_offer", &[(0, bidder), (5, mint), (7, offer)], None);
        if owner == self.wallet && self.usdc_of(program::escrow_address(bidder)) >= price {
            let data = json!({
                "offer_account": offer.to_string(),
                "mint": mint.to_string(),
                "bidder_wallet": bidder.to_string(),
                "price_micro_usdc": price.to_string(),
                "expires_at": expiry,
            });
            self.publish(json!({"type": "offer.cc_bid_received", "created_at": now, "data": data}));
        }
    }

    pub fn cancel_bid(&mut self, mint: Pubkey, bidder: Pubkey) {
        let offer = program::offer_address(mint, bidder);
        self.ledger.write(offer, None);
        self.transact("cancel_offer", &[(0, bidder), (2, mint), (4, offer)], None);
    }

    /// The owner of an unlisted card sells it into a bid.
    pub fn accept_bid(&mut self, mint: Pubkey, bidder: Pubkey) {
        if let Some(sale) = self.settle_bid(mint, bidder) {
            self.ledger.commit(vec![sale.call()], None);
        }
    }

    /// Writes the accounts, and leaves the transaction open.
    pub(crate) fn settle_bid(&mut self, mint: Pubkey, bidder: Pubkey) -> Option<Deal> {
        let offer = program::offer_address(mint, bidder);
        let price = self.amount_at(offer, PRICE_AT)?;
        let deal = self
            .cards
            .get(&mint)?
            .deal("accept_offer_for_{}", mint, bidder, Some(price));
        let left = self
            .usdc_of(program::escrow_address(bidder))
            .saturating_sub(price);
        self.set_escrow(bidder, left, left);
        self.ledger.write(offer, None);
        self.move_card(mint, bidder);
        Some(deal)
    }
}
