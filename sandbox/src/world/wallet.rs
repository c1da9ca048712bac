//! The key's wallet, and what any wallet holds.

use serde_json::json;
use solana_pubkey::Pubkey;
use solana_signer::Signer;

use super::World;
use crate::{
    chain::{
        Account,
        program::{self, CO_SIGNER, CORE_OWNER, TOKEN_AMOUNT_AT, USDC},
    },
    grailswap::AttemptStatus,
};

impl World {
    /// GrailSwap's caps on the key, for one trade and for a day.
    pub fn set_caps(&mut self, per_trade: u64, daily: u64) {
        self.attempts.per_trade_cap = per_trade;
        self.attempts.daily_cap = daily;
    }

    /// Gives the key's wallet this much USDC and ten SOL, and returns its keypair as a file holds
    /// it.
    pub fn fund_wallet(&mut self, usdc: u64) -> String {
        for wallet in [self.wallet, self.sponsor.pubkey(), CO_SIGNER] {
            self.set_lamports(wallet, 10_000_000_000);
        }
        self.put(program::token_account(self.wallet, USDC, usdc));
        self.ledger.commit(Vec::new(), None);
        json!(self.keypair.to_bytes().as_slice()).to_string()
    }

    /// A wallet with none has no account.
    pub fn set_lamports(&mut self, wallet: Pubkey, lamports: u64) {
        let account = Account {
            owner: program::SYSTEM,
            lamports,
            data: Vec::new(),
        };
        self.ledger.write(wallet, (lamports > 0).then_some(account));
        self.ledger.commit(Vec::new(), None);
    }

    pub fn cards_of_wallet(&self) -> Vec<Pubkey> {
        self.cards
            .iter()
            .filter(|(_, card)| card.owner == self.wallet)
            .map(|(mint, _)| *mint)
            .collect()
    }

    pub fn sponsor(&self) -> Pubkey {
        self.sponsor.pubkey()
    }

    pub fn lamports_of(&self, wallet: Pubkey) -> u64 {
        self.ledger
            .accounts
            .get(&wallet)
            .map_or(0, |account| account.lamports)
    }

    /// Whether the chain shows that `wallet` owns the card.
    pub fn owns(&self, wallet: Pubkey, mint: Pubkey) -> bool {
        let is_core_owner = self.ledger.accounts.get(&mint).is_some_and(|asset| {
            asset.owner == program::CORE && asset.data[CORE_OWNER] == *wallet.as_ref()
        });
        is_core_owner
            || self.amount_at(program::token_address(wallet, mint), TOKEN_AMOUNT_AT) == Some(1)
    }

    /// How many attempts have been built, and how many of them have landed.
    pub fn attempts(&self) -> (usize, usize) {
        let built = &self.attempts.all;
        let landed = built
            .iter()
            .filter(|attempt| attempt.status == AttemptStatus::Confirmed);
        (built.len(), landed.count())
    }

    pub fn usdc_of(&self, owner: Pubkey) -> u64 {
        self.amount_at(program::token_address(owner, USDC), TOKEN_AMOUNT_AT)
            .unwrap_or_default()
    }

    pub(crate) fn amount_at(&self, address: Pubkey, offset: usize) -> Option<u64> {
        let account = self.ledger.accounts.get(&address)?;
        let bytes = account.data.get(offset..)?.first_chunk()?;
        Some(u64::from_le_bytes(*bytes))
    }
}
