//! One account on the chain.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Account {
    pub owner: Pubkey,
    pub lamports: u64,
    pub data: Vec<u8>,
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
            "lamports": self.lamports, "owner": self.owner.to_string(), "executable": false,
            "rentEpoch": 0,
            "data": [BASE64_STANDARD.encode(&self.data), "base64"], "space": self.data.len(),
        })
    }
}
