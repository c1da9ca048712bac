//! Accounts by slot, and the transactions that changed them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};
use solana_pubkey::Pubkey;
use tokio::sync::broadcast;

use super::program::{self, CO_SIGNER, MARKET_FEE_AT, MARKETPLACE, NOOP, TREASURY, USDC};

/// How far back a lagging view can look.
const UNDO_SLOTS: u64 = 1_000;
const BLOCKHASH_BLOCKS: u64 = 150;
/// Some slots have no block, so the height trails the slot.
const SKIPPED_SLOTS: u64 = 20_000_000;
const KEPT_TRANSACTIONS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Account {
    pub owner: Pubkey,
    pub lamports: u64,
    pub data: Vec<u8>,
}

/// One instruction of the marketplace.
#[derive(Clone)]
pub(crate) struct Call {
    pub name: String,
    pub accounts: Vec<Pubkey>,
    pub amount: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Transaction {
    pub signature: String,
    pub slot: u64,
    pub time: i64,
    pub calls: Vec<Call>,
    /// What its sales paid the treasury.
    pub fees: u64,
    /// The program's accounts that exist after it. One that it closed is not among them, as on a
    /// real node.
    pub written: Vec<(Pubkey, Account)>,
}

#[derive(Clone)]
pub(crate) enum Happening {
    Slot(u64),
    Transaction(Arc<Transaction>),
}

pub(crate) struct Ledger {
    pub slot: u64,
    pub accounts: HashMap<Pubkey, Account>,
    /// What each write replaced.
    undo: VecDeque<(u64, Pubkey, Option<Account>)>,
    pub transactions: VecDeque<Arc<Transaction>>,
    pub happenings: broadcast::Sender<Happening>,
    /// The last block that each blockhash is good for.
    blockhashes: HashMap<String, u64>,
    /// Blocks that were added with no slot, to age the blockhashes.
    extra_blocks: u64,
    /// Written since the last transaction ended.
    dirty: Vec<Pubkey>,
}

impl Account {
    pub fn new(owner: Pubkey, data: Vec<u8>) -> Self {
        Self {
            owner,
            lamports: (128 + data.len() as u64) * 6_960,
            data,
        }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "lamports": self.lamports, "owner": self.owner.to_string(), "executable": false, "rentEpoch": 0,
            "data": [BASE64_STANDARD.encode(&self.data), "base64"], "space": self.data.len(),
        })
    }
}

impl Call {
    pub fn discriminator(name: &str) -> Vec<u8> {
        Sha256::digest(format!("global:{name}"))[..8].into()
    }

    pub fn data(&self) -> Vec<u8> {
        let mut data = Self::discriminator(&self.name);
        data.extend(self.amount.into_iter().flat_map(u64::to_le_bytes));
        data
    }

    pub fn is_sale(&self) -> bool {
        self.name.starts_with("buy") || self.name.starts_with("accept")
    }
}

impl Transaction {
    pub fn logs(&self) -> Vec<String> {
        let lines = |call: &Call| {
            let name: String = call
                .name
                .split('_')
                .map(|word| word[..1].to_uppercase() + &word[1..])
                .collect();
            [
                format!("Program {MARKETPLACE} invoke [1]"),
                format!("Program log: Instruction: {name}"),
                format!("Program {MARKETPLACE} success"),
            ]
        };
        self.calls.iter().flat_map(lines).collect()
    }

    /// With its signers' keys first. A purchase has the co-signer and its noop.
    pub fn to_json(&self) -> Value {
        let mut instructions: Vec<_> = self
            .calls
            .iter()
            .map(|call| (MARKETPLACE, call.accounts.clone(), call.data()))
            .collect();
        let mut keys = vec![
            self.calls
                .first()
                .and_then(|call| call.accounts.first())
                .copied()
                .unwrap_or_default(),
        ];
        let mut signatures = vec![self.signature.clone()];
        if self.calls.iter().any(|call| call.name.starts_with("buy")) {
            instructions.push((NOOP, vec![CO_SIGNER], Vec::new()));
            keys.push(CO_SIGNER);
            signatures.push(bs58::encode([7; 64]).into_string());
        }
        let mut index_of = |key: Pubkey| {
            keys.iter()
                .position(|known| *known == key)
                .unwrap_or_else(|| {
                    keys.push(key);
                    keys.len() - 1
                })
        };
        let mut compiled = Vec::new();
        for (program, accounts, data) in instructions {
            let accounts: Vec<_> = accounts.into_iter().map(&mut index_of).collect();
            let data = bs58::encode(data).into_string();
            compiled.push(
                json!({"programIdIndex": index_of(program), "accounts": accounts, "data": data}),
            );
        }
        let keys: Vec<_> = keys.iter().map(Pubkey::to_string).collect();
        let treasury = |amount: u64| json!([{"owner": TREASURY.to_string(), "mint": USDC.to_string(), "uiTokenAmount": {"amount": amount.to_string()}}]);
        json!({
            "slot": self.slot, "blockTime": self.time, "version": "legacy",
            "meta": {
                "err": null, "innerInstructions": [], "logMessages": self.logs(),
                "preTokenBalances": treasury(0), "postTokenBalances": treasury(self.fees),
            },
            "transaction": {"signatures": signatures, "message": {"accountKeys": keys, "instructions": compiled}},
        })
    }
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
        while self
            .undo
            .pop_front_if(|(slot, ..)| slot.saturating_add(UNDO_SLOTS) < self.slot)
            .is_some()
        {}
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
            let market = self.accounts.get(&program::pda("market", &[]).0)?;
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
        self.undo.push_back((self.slot + 1, address, before));
        self.dirty.push(address);
    }

    /// Ends a transaction, in a slot of its own, and returns its signature.
    pub fn commit(&mut self, calls: Vec<Call>, signature: Option<String>) -> String {
        self.tick();
        let signature = signature
            .unwrap_or_else(|| bs58::encode(Sha512::digest(self.slot.to_le_bytes())).into_string());
        let found = self
            .dirty
            .drain(..)
            .filter_map(|address| Some((address, self.accounts.get(&address)?.clone())));
        let written: Vec<_> = found
            .filter(|(_, account)| account.owner == MARKETPLACE)
            .collect();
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
        let later = self
            .undo
            .iter()
            .rev()
            .take_while(|(written, ..)| *written > slot);
        later
            .map(|(_, address, before)| (*address, before.as_ref()))
            .collect()
    }
}
