//! One card and its parties, for the unit tests.

use std::time::Duration;

use market::{
    Address, Card, Funding, Intent, Offer, Operation, Origin, Trade, Usdc,
    time::{self, Timestamp},
};
use signer::Mandate;
use venues::grailswap::KeyLimits;

use crate::{opening, settings::Settings};

pub const MINT: Address = Address([1; 32]);
pub const SELLER: Address = Address([2; 32]);
pub const BIDDER: Address = Address([3; 32]);
pub const USER: Address = Address([4; 32]);

pub fn usdc(amount: &str) -> Usdc {
    amount.parse().unwrap()
}

pub fn now() -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap()
}

pub fn later(seconds: u64) -> Timestamp {
    time::after(now(), Duration::from_secs(seconds))
}

/// It is insured at $100, as has just been checked.
pub fn card() -> Card {
    Card {
        insured_usdc: Some(usdc("100")),
        checked_at: Some(now()),
        ..Card::default()
    }
}

/// A bid that its escrow just covers.
pub fn offer(bidder: Address, price: Usdc) -> Offer {
    Offer {
        account: Address([9; 32]),
        bidder,
        price,
        expires_at: None,
        placed: 0,
        funding: Funding {
            available: price,
            other_bids: None,
            slot: 1,
        },
        standing: false,
    }
}

pub fn buy(price: &str) -> Intent {
    Intent {
        operation: Operation::Buy,
        mint: MINT,
        party: Some(SELLER),
        price_usdc: usdc(price),
    }
}

pub fn sale(price: &str) -> Intent {
    Intent {
        operation: Operation::AcceptBid,
        party: Some(BIDDER),
        ..buy(price)
    }
}

pub fn by_hand(intent: Intent) -> Trade {
    Trade {
        origin: Origin::Hand,
        approved: true,
        ..opening::new_trade("id".into(), intent, now(), &Settings::default())
    }
}

/// Its mandate allows $100 a trade and $300 a day for an hour, and wants its admin above $80.
pub fn signer_status(used: &str) -> signer::Status {
    let mut mandate = Mandate::starter(usdc("100"), usdc("300"), later(3_600));
    mandate.actions.push(Operation::AcceptBid);
    mandate.confirm_above_usdc = usdc("80");
    signer::Status {
        wallet: USER,
        mandate: Ok(mandate),
        used_usdc: usdc(used),
        used_trades: 0,
        node_outage: None,
    }
}

pub fn key_limits(per_trade: &str, remaining: &str) -> KeyLimits {
    KeyLimits {
        wallet: Some(USER),
        trading_enabled: true,
        per_trade_usdc: usdc(per_trade),
        daily_usdc: usdc(remaining),
        used_usdc: Usdc::ZERO,
        remaining_usdc: usdc(remaining),
    }
}
