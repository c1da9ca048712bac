//! The calls about one transaction: what it would do, and whether it has landed.

use market::{Address, text};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use solana_account_decoder_client_types::UiAccount;

use super::{
    Node, Read, Urgency,
    accounts::Account,
    instructions::{Call, decode_data},
    limits::Method,
    node::read_accounts,
};
use crate::Result;

pub enum Simulation {
    /// The accounts that were asked for, as it would leave them, and every call that its programs
    /// would make.
    Succeeds {
        accounts: Vec<Option<Account>>,
        calls: Vec<InnerCall>,
    },
    UnknownBlockhash,
    Fails(String),
}

/// A node parses the calls of the programs that it knows, and gives the others' accounts and data.
#[derive(Debug, Deserialize)]
#[serde(from = "WireCall")]
pub enum InnerCall {
    /// `parsed` has a `type`, and an `info` that names each account.
    Parsed {
        program: Address,
        parsed: Value,
    },
    Raw(Call),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireCall {
    program_id: Address,
    parsed: Option<Value>,
    #[serde(default)]
    accounts: Vec<Address>,
    /// In base58.
    #[serde(default)]
    data: String,
}

impl From<WireCall> for InnerCall {
    fn from(call: WireCall) -> Self {
        let program = call.program_id;
        match call.parsed {
            Some(parsed) => Self::Parsed { program, parsed },
            None => Self::Raw(Call {
                program,
                accounts: call.accounts,
                data: decode_data(&call.data),
            }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landing {
    NotSeen,
    /// In a block that may yet be dropped.
    Processed,
    Succeeded,
    Failed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Simulated {
    err: Option<Value>,
    accounts: Option<Vec<Option<UiAccount>>>,
    inner_instructions: Option<Vec<Inner>>,
}

#[derive(Deserialize)]
struct Inner {
    instructions: Vec<InnerCall>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    err: Option<IgnoredAny>,
    confirmation_status: Option<String>,
}

impl Simulated {
    /// Nothing, if a success lacks its inner calls or any of the `watched` accounts.
    fn into_simulation(self, watched: usize) -> Option<Simulation> {
        if let Some(error) = self.err {
            if error == "BlockhashNotFound" {
                return Some(Simulation::UnknownBlockhash);
            }
            return Some(Simulation::Fails(text::excerpt(&error.to_string(), 200)));
        }
        let accounts = read_accounts(self.accounts?, watched)?;
        let mut calls = Vec::new();
        for group in self.inner_instructions? {
            calls.extend(group.instructions);
        }
        Some(Simulation::Succeeds { accounts, calls })
    }
}

impl Landing {
    fn of(status: Option<Status>) -> Self {
        let Some(status) = status else {
            return Self::NotSeen;
        };
        let is_confirmed = matches!(
            status.confirmation_status.as_deref(),
            Some("confirmed" | "finalized")
        );
        if !is_confirmed {
            Self::Processed
        } else if status.err.is_some() {
            Self::Failed
        } else {
            Self::Succeeded
        }
    }
}

impl Node {
    /// It runs with its own blockhash, so this also shows that the blockhash is recent.
    pub async fn simulate(&self, base64: &str, watched: &[Address]) -> Result<Read<Simulation>> {
        let config = json!({
            "encoding": "base64",
            "commitment": "confirmed",
            "sigVerify": false,
            "innerInstructions": true,
            "accounts": {"encoding": "base64", "addresses": watched},
        });
        let count = watched.len();
        let read = move |reply: Simulated| reply.into_simulation(count);
        let params = json!([base64, config]);
        self.call_at(Method::Simulate, params, Urgency::Now, 0, read)
            .await
    }

    pub async fn is_blockhash_valid(&self, blockhash: &str, min_slot: u64) -> Result<Read<bool>> {
        let params = json!([blockhash, {"commitment": "confirmed", "minContextSlot": min_slot}]);
        self.call_at(
            Method::BlockhashValidity,
            params,
            Urgency::Now,
            min_slot,
            Some,
        )
        .await
    }

    pub async fn landing(&self, signature: &str, min_slot: u64) -> Result<Landing> {
        let read = |[status]: [Option<Status>; 1]| Some(Landing::of(status));
        let params = json!([[signature], {"searchTransactionHistory": true}]);
        let landing = self
            .call_at(Method::Statuses, params, Urgency::Now, min_slot, read)
            .await?;
        Ok(landing.value)
    }
}
