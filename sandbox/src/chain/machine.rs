//! Runs transactions on litesvm, over the ledger's accounts.

use litesvm::{LiteSVM, types::SimulatedTransactionInfo};
use serde_json::{Value, json};
use solana_account::ReadableAccount;
use solana_message::compiled_instruction::CompiledInstruction;
use solana_program_runtime::solana_sbpf::program::BuiltinFunctionDefinition;
use solana_pubkey::Pubkey;
use solana_transaction::versioned::VersionedTransaction;

use super::{
    Account, Call, Ledger, Mischief, builder, natives,
    program::{ASSOCIATED_TOKEN, CORE, MARKETPLACE, NOOP, SYSTEM, TOKEN},
};
use crate::World;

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
        let machine = self.0.get_or_insert_with(|| {
            let mut machine = LiteSVM::new()
                .with_sigverify(false)
                .with_blockhash_check(false)
                .with_transaction_history(0);
            machine.add_builtin(MARKETPLACE, natives::Marketplace::register);
            machine.add_builtin(CORE, natives::Core::register);
            machine.add_builtin(ASSOCIATED_TOKEN, natives::AssociatedToken::register);
            machine.add_builtin(NOOP, natives::Noop::register);
            Box::new(machine)
        });
        let mut keys = transaction.message.static_account_keys().to_vec();
        let lookups = transaction
            .message
            .address_table_lookups()
            .unwrap_or_default();
        for writable in [true, false] {
            for lookup in lookups {
                let table = ledger
                    .accounts
                    .get(&lookup.account_key)
                    .map_or(&[][..], |table| table.data[56..].as_chunks().0);
                let indexes = if writable {
                    &lookup.writable_indexes
                } else {
                    &lookup.readonly_indexes
                };
                keys.extend(
                    indexes
                        .iter()
                        .filter_map(|index| table.get(usize::from(*index)))
                        .copied()
                        .map(Pubkey::new_from_array),
                );
            }
        }
        for key in keys
            .iter()
            .chain(lookups.iter().map(|lookup| &lookup.account_key))
        {
            if !machine
                .get_account(key)
                .is_some_and(|account| account.executable)
                && !key.to_string().starts_with("Sysvar")
            {
                let account = ledger.accounts.get(key).cloned().map(
                    |Account {
                         owner,
                         lamports,
                         data,
                     }| {
                        solana_account::Account {
                            owner,
                            lamports,
                            data,
                            ..Default::default()
                        }
                    },
                );
                machine
                    .set_account(*key, account.unwrap_or_default())
                    .map_err(|error| error.to_string())?;
            }
        }
        let SimulatedTransactionInfo {
            meta,
            post_accounts,
        } = machine
            .simulate_transaction(transaction.clone())
            .map_err(|failed| failed.err.to_string())?;
        let accounts = post_accounts.into_iter().map(|(key, account)| {
            (
                key,
                (account.lamports() > 0).then(|| Account {
                    owner: *account.owner(),
                    lamports: account.lamports(),
                    data: account.data().into(),
                }),
            )
        });
        let inner = meta.inner_instructions.iter().enumerate().map(|(index, calls)| {
            json!({"index": index, "instructions": calls.iter().map(|call| describe(&call.instruction, &keys)).collect::<Vec<_>>()})
        });
        let call = |instruction: &CompiledInstruction| {
            let accounts = instruction
                .accounts
                .iter()
                .map(|index| keys[usize::from(*index)])
                .collect();
            let amount = instruction
                .data
                .get(8..)
                .and_then(<[u8]>::first_chunk)
                .map(|bytes| u64::from_le_bytes(*bytes));
            Some(Call {
                name: builder::identify(&instruction.data)?.0.into(),
                accounts,
                amount,
            })
        };
        Ok(Executed {
            accounts: accounts.collect(),
            inner: inner.collect(),
            calls: transaction
                .message
                .instructions()
                .iter()
                .filter_map(call)
                .collect(),
        })
    }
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
            json!({"programId": program.to_string(), "accounts": accounts, "data": bs58::encode(&call.data).into_string()})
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
    Some(
        json!({"type": kind, "info": roles.split(' ').zip(accounts.iter().cloned()).collect::<Value>()}),
    )
}

fn parse_batch(mut accounts: &[String], mut data: &[u8]) -> Option<Value> {
    let mut calls = Vec::new();
    while let [account_count, length, rest @ ..] = data {
        let (call, rest) = rest.split_at_checked(usize::from(*length))?;
        calls.push(parse(
            TOKEN,
            accounts.split_off(..usize::from(*account_count))?,
            call,
        )?);
        data = rest;
    }
    Some(json!({"type": "batch", "info": {"instructions": calls}}))
}

impl World {
    /// Makes the marketplace program misbehave in a purchase, as after a hostile upgrade.
    pub fn corrupt_program(&mut self, mischief: Option<Mischief>) {
        let market = super::program::pda("market", &[]).0;
        let byte = mischief.map_or(0, |mischief| mischief as u8);
        self.ledger
            .accounts
            .entry(market)
            .and_modify(|market| market.data[natives::MISCHIEF_AT] = byte);
    }
}
