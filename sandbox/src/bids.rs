//! Escrows and offers.

use jiff::Timestamp;
use serde_json::json;
use solana_pubkey::Pubkey;

use crate::{
    World,
    chain::{
        builder::Deal,
        program::{self, MARKET_FEE_AT, MARKET_PAUSED_AT, USDC},
    },
};

const MARKET_CURRENCY_AT: usize = 154;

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
        if owner == self.wallet && self.usdc_of(program::pda("user_escrow", &[bidder]).0) >= price {
            let data = json!({
                "offer_account": offer.to_string(), "mint": mint.to_string(), "bidder_wallet": bidder.to_string(),
                "price_micro_usdc": price.to_string(), "expires_at": expiry,
            });
            self.publish(json!({"type": "offer.cc_bid_received", "created_at": now, "data": data}));
        }
    }

    pub fn cancel_bid(&mut self, mint: Pubkey, bidder: Pubkey) {
        let offer = program::pda("offer", &[mint, bidder]).0;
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
        let offer = program::pda("offer", &[mint, bidder]).0;
        let price = self.amount_at(offer, 105)?;
        let deal = self
            .cards
            .get(&mint)?
            .deal("accept_offer_for_{}", mint, bidder, Some(price));
        let left = self
            .usdc_of(program::pda("user_escrow", &[bidder]).0)
            .saturating_sub(price);
        self.set_escrow(bidder, left, left);
        self.ledger.write(offer, None);
        self.move_card(mint, bidder);
        Some(deal)
    }

    pub fn set_fee(&mut self, basis_points: u16) {
        self.change_market(MARKET_FEE_AT, &basis_points.to_le_bytes());
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.change_market(MARKET_PAUSED_AT, &[is_paused.into()]);
    }

    /// Makes this the market of devnet, which prices in a token of its own.
    pub fn become_devnet(&mut self) {
        self.faults.node_is_devnet = true;
        self.change_market(MARKET_CURRENCY_AT, crate::address("devnet's USDC").as_ref());
    }

    fn change_market(&mut self, at: usize, bytes: &[u8]) {
        let address = program::pda("market", &[]).0;
        let Some(mut market) = self.ledger.accounts.get(&address).cloned() else {
            return;
        };
        market.data[at..at + bytes.len()].copy_from_slice(bytes);
        self.put((address, market));
        self.ledger.commit(Vec::new(), None);
    }

    pub fn usdc_of(&self, owner: Pubkey) -> u64 {
        self.amount_at(program::token_address(owner, USDC), 64)
            .unwrap_or_default()
    }

    pub(crate) fn amount_at(&self, address: Pubkey, offset: usize) -> Option<u64> {
        Some(u64::from_le_bytes(
            *self
                .ledger
                .accounts
                .get(&address)?
                .data
                .get(offset..)?
                .first_chunk()?,
        ))
    }
}
