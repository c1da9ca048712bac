//! A transaction that has landed, and how a node shows it.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;

use super::{
    Account,
    program::{CO_SIGNER, MARKETPLACE, NOOP, TREASURY, USDC},
};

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

impl Call {
    pub fn discriminator(name: &str) -> Vec<u8> {
        Sha256::digest(format!("global:{name}"))[..8].into()
    }

    pub fn data(&self) -> Vec<u8> {
        let mut data = Self::discriminator(&self.name);
        if let Some(amount) = self.amount {
            data.extend(amount.to_le_bytes());
        }
        data
    }

    /// The amount in an instruction's data, if it has one.
    pub fn amount_in(data: &[u8]) -> Option<u64> {
        let bytes = data.get(8..)?.first_chunk()?;
        Some(u64::from_le_bytes(*bytes))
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
        let payer = self.calls.first().and_then(|call| call.accounts.first());
        let mut keys = vec![payer.copied().unwrap_or_default()];
        let mut signatures = vec![self.signature.clone()];
        let is_purchase = self.calls.iter().any(|call| call.name.starts_with("buy"));
        if is_purchase {
            keys.push(CO_SIGNER);
            signatures.push(bs58::encode([7; 64]).into_string());
        }

        let mut instructions = Vec::new();
        for call in &self.calls {
            instructions.push(compile(
                &mut keys,
                MARKETPLACE,
                &call.accounts,
                &call.data(),
            ));
        }
        if is_purchase {
            instructions.push(compile(&mut keys, NOOP, &[CO_SIGNER], &[]));
        }

        let keys: Vec<_> = keys.iter().map(Pubkey::to_string).collect();
        json!({
            "slot": self.slot,
            "blockTime": self.time,
            "version": "legacy",
            "meta": {
                "err": null,
                "innerInstructions": [],
                "logMessages": self.logs(),
                "preTokenBalances": treasury_balance(0),
                "postTokenBalances": treasury_balance(self.fees),
            },
            "transaction": {
                "signatures": signatures,
                "message": {"accountKeys": keys, "instructions": instructions},
            },
        })
    }
}

/// An instruction that names its accounts by their places in `keys`.
fn compile(keys: &mut Vec<Pubkey>, program: Pubkey, accounts: &[Pubkey], data: &[u8]) -> Value {
    let mut indexes = Vec::new();
    for account in accounts {
        indexes.push(find_or_add(keys, *account));
    }
    let program_index = find_or_add(keys, program);
    let data = bs58::encode(data).into_string();
    json!({"programIdIndex": program_index, "accounts": indexes, "data": data})
}

fn find_or_add(keys: &mut Vec<Pubkey>, key: Pubkey) -> usize {
    if let Some(index) = keys.iter().position(|known| *known == key) {
        return index;
    }
    keys.push(key);
    keys.len() - 1
}

fn treasury_balance(amount: u64) -> Value {
    json!([{
        "owner": TREASURY.to_string(),
        "mint": USDC.to_string(),
        "uiTokenAmount": {"amount": amount.to_string()},
    }])
}
