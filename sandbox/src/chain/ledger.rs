//! Accounts by slot, and the transactions that changed them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use sha2::{Digest, Sha256, Sha512};
use solana_pubkey::Pubkey;
use tokio::sync::broadcast;

use super::{
    Account, Call, Transaction,
    program::{self, MARKET_FEE_AT, MARKETPLACE},
};

/// How far back a lagging view can look.
const UNDO_SLOTS: u64 = 1_000;
const BLOCKHASH_BLOCKS: u64 = 150;
/// Some slots have no block, so the height trails the slot.
const SKIPPED_SLOTS: u64 = 20_000_000;
const KEPT_TRANSACTIONS: usize = 10_000;

#[derive(Clone)]
pub(crate) enum Happening {
    Slot(u64),
    Transaction(Arc<Transaction>),
}

/// What one write replaced.
struct Undo {
    slot: u64,
    address: Pubkey,
    before: Option<Account>,
}

pub(crate) struct Ledger {
    pub slot: u64,
    pub accounts: HashMap<Pubkey, Account>,
    undo: VecDeque<Undo>,
    pub transactions: VecDeque<Arc<Transaction>>,
    pub happenings: broadcast::Sender<Happening>,
    /// The last block that each blockhash is good for.
    blockhashes: HashMap<String, u64>,
    /// Blocks that were added with no slot, to age the blockhashes.
    extra_blocks: u64,
    /// Written since the last transaction ended.
    dirty: Vec<Pubkey>,
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            slot: 400_000_000,
            accounts: HashMap::new(),
            undo: VecDeque::new(),
            transactions: VecDeque::new(),
            happenings: broadcast::Sender::new(4_096),
            blockhashes: HashMap::new(),
            extra_blocks: 0,
            dirty: Vec::new(),
        }
    }

    pub fn tick(&mut self) {
        self.slot += 1;
        while let Some(oldest) = self.undo.front()
            && oldest.slot.saturating_add(UNDO_SLOTS) < self.slot
        {
            self.undo.pop_front();
        }
        let _ = self.happenings.send(Happening::Slot(self.slot));
    }

    pub fn height_at(&self, slot: u64) -> u64 {
        slot - SKIPPED_SLOTS + self.extra_blocks
    }

    pub fn new_blockhash(&mut self) -> [u8; 32] {
        self.tick();
        let height = self.height_at(self.slot);
        let hash = Sha256::digest(self.slot.to_be_bytes());
        self.blockhashes
            .retain(|_, last_valid| *last_valid >= height);
        self.blockhashes
            .insert(bs58::encode(hash).into_string(), height + BLOCKHASH_BLOCKS);
        hash.into()
    }

    pub fn is_recent(&self, blockhash: &str) -> bool {
        self.blockhashes
            .get(blockhash)
            .is_some_and(|last_valid| *last_valid >= self.height_at(self.slot))
    }

    /// That of the newest blockhash.
    pub fn last_valid_height(&self) -> u64 {
        self.height_at(self.slot) + BLOCKHASH_BLOCKS
    }

    pub fn outlive_blockhashes(&mut self) {
        self.extra_blocks += BLOCKHASH_BLOCKS;
        self.tick();
    }

    /// Makes all that has happened so far this many seconds older.
    pub fn age(&mut self, seconds: u32) {
        for transaction in &mut self.transactions {
            Arc::make_mut(transaction).time -= i64::from(seconds);
        }
        self.slot += u64::from(seconds) * 5 / 2;
        self.tick();
    }

    fn fees_of(&self, calls: &[Call]) -> u64 {
        let fee_of = |call: &Call| {
            let market = self.accounts.get(&program::market_address())?;
            let basis_points = u16::from_le_bytes(*market.data[MARKET_FEE_AT..].first_chunk()?);
            Some(call.amount? * u64::from(basis_points) / 10_000)
        };
        calls
            .iter()
            .filter(|call| call.is_sale())
            .filter_map(fee_of)
            .sum()
    }

    /// Sets or closes an account, in the slot that [`Self::commit`] is about to end.
    pub fn write(&mut self, address: Pubkey, account: Option<Account>) {
        let before = match account {
            Some(account) => self.accounts.insert(address, account),
            None => self.accounts.remove(&address),
        };
        self.undo.push_back(Undo {
            slot: self.slot + 1,
            address,
            before,
        });
        self.dirty.push(address);
    }

    /// Ends a transaction, in a slot of its own, and returns its signature.
    pub fn commit(&mut self, calls: Vec<Call>, signature: Option<String>) -> String {
        self.tick();
        let signature = signature
            .unwrap_or_else(|| bs58::encode(Sha512::digest(self.slot.to_le_bytes())).into_string());
        let mut written = Vec::new();
        for address in self.dirty.drain(..) {
            if let Some(account) = self.accounts.get(&address)
                && account.owner == MARKETPLACE
            {
                written.push((address, account.clone()));
            }
        }
        if !calls.is_empty() || !written.is_empty() {
            let time = Timestamp::now().as_second();
            let fees = self.fees_of(&calls);
            let transaction = Arc::new(Transaction {
                signature: signature.clone(),
                slot: self.slot,
                time,
                calls,
                fees,
                written,
            });
            self.transactions.push_back(transaction.clone());
            if self.transactions.len() > KEPT_TRANSACTIONS {
                self.transactions.pop_front();
            }
            let _ = self.happenings.send(Happening::Transaction(transaction));
        }
        signature
    }

    /// The accounts that have changed since `slot`, as they stood then.
    pub fn as_of(&self, slot: u64) -> HashMap<Pubkey, Option<&Account>> {
        let later = self.undo.iter().rev().take_while(|undo| undo.slot > slot);
        later
            .map(|undo| (undo.address, undo.before.as_ref()))
            .collect()
    }
}
