//! Runs transactions on litesvm, over the ledger's accounts.

use base64::{Engine, prelude::BASE64_STANDARD};
use litesvm::{LiteSVM, types::SimulatedTransactionInfo};
use serde_json::{Value, json};
use solana_account::ReadableAccount;
use solana_message::compiled_instruction::CompiledInstruction;
use solana_program_runtime::solana_sbpf::program::BuiltinFunctionDefinition;
use solana_pubkey::Pubkey;
use solana_transaction::versioned::VersionedTransaction;

use super::{
    Account, Call, Ledger, builder, natives,
    program::{ASSOCIATED_TOKEN, CORE, MARKETPLACE, NOOP, SYSTEM, TOKEN},
};

const LOOKUP_TABLE_HEADER_BYTES: usize = 56;

/// Started on first use, since most sandboxes never trade.
#[derive(Default)]
pub(crate) struct Machine(Option<Box<LiteSVM>>);

pub(crate) struct Executed {
    pub accounts: Vec<(Pubkey, Option<Account>)>,
    /// As a node's `innerInstructions`.
    pub inner: Value,
    pub calls: Vec<Call>,
}

impl Machine {
    /// Changes nothing in the ledger. The error is as a node gives it.
    pub fn run(
        &mut self,
        ledger: &Ledger,
        transaction: &VersionedTransaction,
    ) -> Result<Executed, Value> {
        if !ledger.is_recent(&transaction.message.recent_blockhash().to_string()) {
            return Err("BlockhashNotFound".into());
        }
        let machine = self.0.get_or_insert_with(start);
        let message = &transaction.message;
        let keys = account_keys(ledger, transaction);
        for key in &keys {
            load_account(machine, ledger, key)?;
        }
        for lookup in message.address_table_lookups().unwrap_or_default() {
            load_account(machine, ledger, &lookup.account_key)?;
        }

        let SimulatedTransactionInfo {
            meta,
            post_accounts,
        } = machine
            .simulate_transaction(transaction.clone())
            .map_err(|failed| failed.err.to_string())?;

        let mut accounts = Vec::new();
        for (key, account) in post_accounts {
            accounts.push((key, unless_closed(&account)));
        }
        let mut inner = Vec::new();
        for (index, calls) in meta.inner_instructions.iter().enumerate() {
            let instructions: Vec<_> = calls
                .iter()
                .map(|call| describe(&call.instruction, &keys))
                .collect();
            inner.push(json!({"index": index, "instructions": instructions}));
        }
        let calls = message
            .instructions()
            .iter()
            .filter_map(|instruction| marketplace_call(instruction, &keys))
            .collect();
        Ok(Executed {
            accounts,
            inner: Value::Array(inner),
            calls,
        })
    }
}

pub(crate) fn decode_transaction(base64: &str) -> Option<VersionedTransaction> {
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    wincode::deserialize_exact(&bytes).ok()
}

fn start() -> Box<LiteSVM> {
    let mut machine = LiteSVM::new()
        .with_sigverify(false)
        .with_blockhash_check(false)
        .with_transaction_history(0);
    machine.add_builtin(MARKETPLACE, natives::Marketplace::register);
    machine.add_builtin(CORE, natives::Core::register);
    machine.add_builtin(ASSOCIATED_TOKEN, natives::AssociatedToken::register);
    machine.add_builtin(NOOP, natives::Noop::register);
    Box::new(machine)
}

/// The message's own keys, then the writable ones of its lookup tables, then the read-only ones.
fn account_keys(ledger: &Ledger, transaction: &VersionedTransaction) -> Vec<Pubkey> {
    let mut keys = transaction.message.static_account_keys().to_vec();
    let lookups = transaction
        .message
        .address_table_lookups()
        .unwrap_or_default();
    for lookup in lookups {
        keys.extend(look_up(
            ledger,
            &lookup.account_key,
            &lookup.writable_indexes,
        ));
    }
    for lookup in lookups {
        keys.extend(look_up(
            ledger,
            &lookup.account_key,
            &lookup.readonly_indexes,
        ));
    }
    keys
}

fn look_up(ledger: &Ledger, table: &Pubkey, indexes: &[u8]) -> Vec<Pubkey> {
    let Some(table) = ledger.accounts.get(table) else {
        return Vec::new();
    };
    let (entries, _) = table.data[LOOKUP_TABLE_HEADER_BYTES..].as_chunks::<32>();
    indexes
        .iter()
        .filter_map(|index| entries.get(usize::from(*index)))
        .copied()
        .map(Pubkey::new_from_array)
        .collect()
}

/// Copies an account from the ledger. Programs and sysvars stay the machine's own.
fn load_account(machine: &mut LiteSVM, ledger: &Ledger, key: &Pubkey) -> Result<(), String> {
    let is_program = machine
        .get_account(key)
        .is_some_and(|account| account.executable);
    if is_program || key.to_string().starts_with("Sysvar") {
        return Ok(());
    }
    let account = match ledger.accounts.get(key) {
        Some(account) => solana_account::Account {
            owner: account.owner,
            lamports: account.lamports,
            data: account.data.clone(),
            ..Default::default()
        },
        None => solana_account::Account::default(),
    };
    machine
        .set_account(*key, account)
        .map_err(|error| error.to_string())
}

fn unless_closed(account: &impl ReadableAccount) -> Option<Account> {
    if account.lamports() == 0 {
        return None;
    }
    Some(Account {
        owner: *account.owner(),
        lamports: account.lamports(),
        data: account.data().into(),
    })
}

fn marketplace_call(instruction: &CompiledInstruction, keys: &[Pubkey]) -> Option<Call> {
    let (name, _) = builder::identify(&instruction.data)?;
    let accounts = instruction
        .accounts
        .iter()
        .map(|index| keys[usize::from(*index)])
        .collect();
    Some(Call {
        name: name.into(),
        accounts,
        amount: Call::amount_in(&instruction.data),
    })
}

/// A node parses the calls of the programs that it knows.
fn describe(call: &CompiledInstruction, keys: &[Pubkey]) -> Value {
    let program = keys[usize::from(call.program_id_index)];
    let accounts: Vec<_> = call
        .accounts
        .iter()
        .map(|index| keys[usize::from(*index)].to_string())
        .collect();
    match parse(program, &accounts, &call.data) {
        Some(parsed) => json!({"programId": program.to_string(), "parsed": parsed}),
        None => {
            let data = bs58::encode(&call.data).into_string();
            json!({"programId": program.to_string(), "accounts": accounts, "data": data})
        }
    }
}

fn parse(program: Pubkey, accounts: &[String], data: &[u8]) -> Option<Value> {
    let (kind, roles) = match (program, data.first()?) {
        (TOKEN, 3) => ("transfer", "source destination authority"),
        (TOKEN, 4) => ("approve", "source delegate owner"),
        (TOKEN, 5) => ("revoke", "source owner"),
        (TOKEN, 18) => ("initializeAccount3", "account mint"),
        (TOKEN, 22) => ("initializeImmutableOwner", "account"),
        (TOKEN, 255) => return parse_batch(accounts, &data[1..]),
        (SYSTEM, 1) => ("assign", "account"),
        (SYSTEM, 2) => ("transfer", "source destination"),
        (SYSTEM, 13) => ("createAccountAllowPrefund", "newAccount source"),
        (ASSOCIATED_TOKEN, _) => ("createIdempotent", "source account wallet mint"),
        _ => return None,
    };
    let info: Value = roles.split(' ').zip(accounts.iter().cloned()).collect();
    Some(json!({"type": kind, "info": info}))
}

fn parse_batch(mut accounts: &[String], mut data: &[u8]) -> Option<Value> {
    let mut calls = Vec::new();
    while let [account_count, length, rest @ ..] = data {
        let (call, rest) = rest.split_at_checked(usize::from(*length))?;
        let call_accounts = accounts.split_off(..usize::from(*account_count))?;
        calls.push(parse(TOKEN, call_accounts, call)?);
        data = rest;
    }
    Some(json!({"type": "batch", "info": {"instructions": calls}}))
}
