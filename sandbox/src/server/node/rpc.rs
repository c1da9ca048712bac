//! The node's JSON-RPC calls.

use std::collections::HashMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;

use crate::{
    Faults, World,
    chain::{
        Account, Ledger, Transaction, decode_transaction,
        program::{MARKETPLACE, TOKEN},
    },
};

/// About 13 seconds.
const FINALITY_SLOTS: u64 = 32;
const MAINNET: &str = "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d";
const DEVNET: &str = "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG";
/// Listings and offers are longer than escrows, and shorter than the market's own account.
const ORDER_BYTES: std::ops::RangeInclusive<usize> = 161..=169;

/// A JSON-RPC code and message.
pub(super) type Error = (i64, &'static str);
const INVALID: Error = (-32_602, "Invalid params");

pub(super) enum Answer {
    Json(Value),
    /// With their slot, if it was asked for.
    Accounts(Option<u64>, Vec<(Pubkey, Account)>),
}

impl Answer {
    pub fn into_json(self) -> Value {
        let (slot, accounts) = match self {
            Self::Json(value) => return value,
            Self::Accounts(slot, accounts) => (slot, accounts),
        };
        let keyed = |(address, account): (Pubkey, Account)| {
            Value::from_iter([
                ("pubkey", address.to_string().into()),
                ("account", account.to_json()),
            ])
        };
        let list = accounts.into_iter().map(keyed).collect();
        match slot {
            Some(slot) => in_slot(slot, list),
            None => list,
        }
    }
}

fn in_slot(slot: u64, value: Value) -> Value {
    let mut reply = json!({"context": {"slot": slot}});
    reply["value"] = value;
    reply
}

fn key(text: &Value) -> Result<Pubkey, Error> {
    text.as_str()
        .and_then(|text| text.parse().ok())
        .ok_or(INVALID)
}

/// A list that is left out is empty.
fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The ledger as one call sees it.
struct View<'a> {
    ledger: &'a Ledger,
    faults: &'a Faults,
    slot: u64,
    /// The accounts that have changed since.
    earlier: HashMap<Pubkey, Option<&'a Account>>,
    params: &'a Value,
    config: &'a Value,
}

pub(super) fn result(world: &mut World, method: &str, params: &Value) -> Result<Answer, Error> {
    let ledger = &world.ledger;
    let config = params
        .as_array()
        .and_then(|params| params.last())
        .unwrap_or(&Value::Null);
    let is_final = method != "getSignatureStatuses"
        && !matches!(
            config["commitment"].as_str(),
            Some("confirmed" | "processed")
        );
    let slot = ledger.slot - world.faults.node_lag - if is_final { FINALITY_SLOTS } else { 0 };
    if config["minContextSlot"].as_u64() > Some(slot) {
        return Err((-32_016, "Minimum context slot has not been reached"));
    }
    let view = View {
        ledger,
        faults: &world.faults,
        slot,
        earlier: ledger.as_of(slot),
        params,
        config,
    };
    let value = match method {
        "getProgramAccounts"
        | "getMultipleAccounts"
        | "getTokenAccountsByOwner"
        | "simulateTransaction"
            if config["encoding"] != "base64" =>
        {
            return Err(INVALID);
        }
        "getProgramAccounts" => return view.program_accounts(),
        "getTokenAccountsByOwner" => return view.token_accounts(),
        "getMultipleAccounts" => view.multiple_accounts()?,
        "getTransaction" => view.transaction()?,
        "getSignaturesForAddress" => view.signatures()?,
        "getSignatureStatuses" => view.signature_statuses(),
        "isBlockhashValid" => {
            let is_recent = ledger.is_recent(params[0].as_str().unwrap_or_default());
            in_slot(
                slot,
                (is_recent && !world.faults.node_denies_blockhashes).into(),
            )
        }
        "getEpochInfo" => {
            let height = ledger.height_at(slot);
            json!({"absoluteSlot": slot, "blockHeight": height, "epoch": slot / 432_000})
        }
        "getGenesisHash" if world.faults.node_is_devnet => DEVNET.into(),
        "getGenesisHash" => MAINNET.into(),
        "simulateTransaction" => in_slot(slot, simulate(world, &params[0], config)?),
        _ => return Err((-32_601, "Method not found")),
    };
    Ok(Answer::Json(value))
}

impl View<'_> {
    fn account(&self, address: &Pubkey) -> Option<&Account> {
        self.earlier
            .get(address)
            .copied()
            .unwrap_or_else(|| self.ledger.accounts.get(address))
    }

    fn accounts_where(
        &self,
        is_wanted: impl Fn(&Pubkey, &Account) -> bool,
    ) -> Vec<(Pubkey, Account)> {
        let unchanged = self
            .ledger
            .accounts
            .iter()
            .filter(|(address, _)| !self.earlier.contains_key(address));
        let changed = self
            .earlier
            .iter()
            .filter_map(|(address, account)| Some((address, (*account)?)));
        let wanted = unchanged
            .chain(changed)
            .filter(|(address, account)| is_wanted(address, account));
        wanted
            .map(|(address, account)| (*address, account.clone()))
            .collect()
    }

    /// Newest first.
    fn history(&self) -> impl Iterator<Item = &Transaction> {
        let all = self
            .ledger
            .transactions
            .iter()
            .rev()
            .map(|transaction| &**transaction);
        all.filter(|transaction| transaction.slot <= self.slot)
    }

    fn program_accounts(&self) -> Result<Answer, Error> {
        let program = key(&self.params[0])?;
        let mut filters = Vec::new();
        for filter in items(&self.config["filters"]) {
            let offset = filter["memcmp"]["offset"].as_u64().ok_or(INVALID)? as usize;
            let bytes = filter["memcmp"]["bytes"]
                .as_str()
                .and_then(|bytes| bs58::decode(bytes).into_vec().ok());
            filters.push((offset, bytes.ok_or(INVALID)?));
        }
        let escrow_tag = &Sha256::digest("account:UserEscrow")[..8];
        let is_indexed = |address: &Pubkey, account: &Account| {
            let place_pct = u32::from(address.as_ref()[0]) * 100 / 256;
            self.faults.node_snapshot_pct.is_none_or(|pct| {
                !ORDER_BYTES.contains(&account.data.len()) || place_pct < pct.into()
            })
        };
        let found = self.accounts_where(|address, account| {
            let has = |(offset, bytes): &(usize, Vec<u8>)| {
                account
                    .data
                    .get(*offset..)
                    .is_some_and(|data| data.starts_with(bytes))
            };
            let is_omitted = self.faults.node_omits_escrows && account.data.starts_with(escrow_tag);
            account.owner == program
                && filters.iter().all(has)
                && is_indexed(address, account)
                && !is_omitted
        });
        Ok(Answer::Accounts(
            (self.config["withContext"] == true).then_some(self.slot),
            found,
        ))
    }

    fn token_accounts(&self) -> Result<Answer, Error> {
        let owner = key(&self.params[0])?;
        let mint = key(&self.params[1]["mint"])?;
        let start = [mint.to_bytes(), owner.to_bytes()].concat();
        let found = self.accounts_where(|_, account| {
            account.owner == TOKEN && account.data.starts_with(&start)
        });
        Ok(Answer::Accounts(Some(self.slot), found))
    }

    fn multiple_accounts(&self) -> Result<Value, Error> {
        let keys = self.params[0]
            .as_array()
            .filter(|keys| keys.len() <= 100)
            .ok_or(INVALID)?;
        let mut accounts = Vec::new();
        for text in keys {
            let account = self.account(&key(text)?);
            accounts.push(account.map_or(Value::Null, Account::to_json));
        }
        Ok(in_slot(self.slot, Value::Array(accounts)))
    }

    fn signature_statuses(&self) -> Value {
        let signature = &self.params[0][0];
        let status = match self.history().find(|found| *signature == found.signature) {
            Some(found) => {
                json!({"slot": found.slot, "err": null, "confirmationStatus": "confirmed"})
            }
            None => Value::Null,
        };
        in_slot(self.slot, json!([status]))
    }

    fn transaction(&self) -> Result<Value, Error> {
        if self.faults.node_lacks_transactions {
            return Ok(Value::Null);
        }
        let found = self
            .history()
            .find(|found| self.params[0] == found.signature);
        let Some(found) = found else {
            return Ok(Value::Null);
        };
        let mut reply = found.to_json();
        if self.faults.version_one_sales && found.calls.iter().any(|call| call.is_sale()) {
            if self.config["maxSupportedTransactionVersion"].as_u64() < Some(1) {
                return Err((
                    -32_015,
                    "Transaction version (1) is not supported by the requesting client",
                ));
            }
            reply["version"] = 1.into();
            reply["transaction"]["message"]["transactionConfig"] =
                json!({"computeUnitLimit": 200_000, "priorityFee": 10});
        }
        Ok(reply)
    }

    fn signatures(&self) -> Result<Value, Error> {
        let address = key(&self.params[0])?;
        let names_it = |found: &&Transaction| {
            address == MARKETPLACE
                || found
                    .calls
                    .iter()
                    .any(|call| call.accounts.contains(&address))
        };
        let mut named = self.history().filter(names_it);
        if let Some(before) = self.config["before"].as_str() {
            // Skips all up to that one.
            named.find(|found| found.signature == before);
        }
        let limit = self.config["limit"].as_u64().unwrap_or(1_000) as usize;
        let mut entries = Vec::new();
        for found in named.take(limit) {
            entries.push(json!({
                "signature": found.signature,
                "slot": found.slot,
                "err": null,
                "memo": null,
                "blockTime": found.time,
            }));
        }
        Ok(Value::Array(entries))
    }
}

fn simulate(world: &mut World, base64: &Value, config: &Value) -> Result<Value, Error> {
    let transaction = base64
        .as_str()
        .and_then(decode_transaction)
        .ok_or(INVALID)?;
    let executed = match world.machine.run(&world.ledger, &transaction) {
        Ok(executed) => executed,
        Err(error) => return Ok(json!({"err": error, "accounts": null})),
    };
    let mut accounts = Vec::new();
    for text in items(&config["accounts"]["addresses"]) {
        let address = key(text)?;
        let account = match executed.accounts.iter().find(|(key, _)| *key == address) {
            Some((_, written)) => written.as_ref(),
            None => world.ledger.accounts.get(&address),
        };
        accounts.push(account.map(Account::to_json));
    }
    let inner = (config["innerInstructions"] == true).then_some(executed.inner);
    Ok(json!({"err": null, "accounts": accounts, "innerInstructions": inner}))
}
