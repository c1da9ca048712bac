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

use super::program::MARKETPLACE;

/// How far back a lagging view can look.
const UNDO_SLOTS: u64 = 1_000;
const BLOCKHASH_SLOTS: u64 = 150;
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
    pub name: &'static str,
    pub accounts: Vec<Pubkey>,
    pub amount: Option<u64>,
}

pub(crate) struct Transaction {
    pub signature: String,
    pub slot: u64,
    pub time: i64,
    pub calls: Vec<Call>,
    /// The program's accounts that exist after it. One that it closed is not among them, as on a real node.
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
    /// When each blockhash was handed out.
    pub blockhashes: HashMap<String, u64>,
    /// Written since the last transaction ended.
    dirty: Vec<Pubkey>,
}

impl Account {
    pub fn new(owner: Pubkey, data: Vec<u8>) -> Self {
        Self { owner, lamports: (128 + data.len() as u64) * 6_960, data }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "lamports": self.lamports, "owner": self.owner.to_string(), "executable": false, "rentEpoch": 0,
            "data": [BASE64_STANDARD.encode(&self.data), "base64"], "space": self.data.len(),
        })
    }
}

impl Call {
    pub fn data(&self) -> Vec<u8> {
        let name = Sha256::digest(format!("global:{}", self.name));
        name[..8].iter().copied().chain(self.amount.into_iter().flat_map(u64::to_le_bytes)).collect()
    }
}

impl Transaction {
    pub fn logs(&self) -> Vec<String> {
        let lines = |call: &Call| {
            let name: String = call.name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
            [
                format!("Program {MARKETPLACE} invoke [1]"),
                format!("Program log: Instruction: {name}"),
                format!("Program {MARKETPLACE} success"),
            ]
        };
        self.calls.iter().flat_map(lines).collect()
    }

    pub fn to_json(&self) -> Value {
        let (mut keys, mut instructions) = (vec![MARKETPLACE], Vec::new());
        for call in &self.calls {
            let accounts: Vec<_> = (keys.len()..).take(call.accounts.len()).collect();
            keys.extend(&call.accounts);
            instructions.push(
                json!({"programIdIndex": 0, "accounts": accounts, "data": bs58::encode(call.data()).into_string()}),
            );
        }
        let keys: Vec<_> = keys.iter().map(Pubkey::to_string).collect();
        json!({
            "slot": self.slot, "blockTime": self.time, "meta": {"err": null, "innerInstructions": [], "logMessages": self.logs()},
            "transaction": {"signatures": [self.signature], "message": {"accountKeys": keys, "instructions": instructions}},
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
            dirty: Vec::new(),
        }
    }

    pub fn tick(&mut self) {
        self.slot += 1;
        while self.undo.pop_front_if(|(slot, ..)| slot.saturating_add(UNDO_SLOTS) < self.slot).is_some() {}
        let _ = self.happenings.send(Happening::Slot(self.slot));
    }

    pub fn new_blockhash(&mut self) -> [u8; 32] {
        self.tick();
        let (slot, hash) = (self.slot, Sha256::digest(self.slot.to_be_bytes()));
        self.blockhashes.retain(|_, made| *made + BLOCKHASH_SLOTS > slot);
        self.blockhashes.insert(bs58::encode(hash).into_string(), slot);
        hash.into()
    }

    pub fn is_recent(&self, blockhash: &str) -> bool {
        self.blockhashes.get(blockhash).is_some_and(|made| made + BLOCKHASH_SLOTS > self.slot)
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
        let signature =
            signature.unwrap_or_else(|| bs58::encode(Sha512::digest(self.slot.to_le_bytes())).into_string());
        let found = self.dirty.drain(..).filter_map(|address| Some((address, self.accounts.get(&address)?.clone())));
        let written: Vec<_> = found.filter(|(_, account)| account.owner == MARKETPLACE).collect();
        if !calls.is_empty() || !written.is_empty() {
            let time = Timestamp::now().as_second();
            let transaction =
                Arc::new(Transaction { signature: signature.clone(), slot: self.slot, time, calls, written });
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
        let later = self.undo.iter().rev().take_while(|(written, ..)| *written > slot);
        later.map(|(_, address, before)| (*address, before.as_ref())).collect()
    }
}
