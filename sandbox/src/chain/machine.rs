//! Runs transactions on litesvm, over the ledger's accounts.

use litesvm::{LiteSVM, types::SimulatedTransactionInfo};
use serde_json::{Value, json};
use solana_account::ReadableAccount;
use solana_message::compiled_instruction::CompiledInstruction;
use solana_program_runtime::solana_sbpf::program::BuiltinFunctionDefinition;
use solana_pubkey::Pubkey;
use solana_transaction::versioned::VersionedTransaction;

use super::{
    Account, Call, Ledger, builder, natives,
    program::{ASSOCIATED_TOKEN, CORE, MARKETPLACE, SYSTEM, TOKEN},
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
    pub fn run(&mut self, ledger: &Ledger, transaction: &VersionedTransaction) -> Result<Executed, Value> {
        if !ledger.is_recent(&transaction.message.recent_blockhash().to_string()) {
            return Err("BlockhashNotFound".into());
        }
        let machine = self.0.get_or_insert_with(|| {
            let mut machine =
                LiteSVM::new().with_sigverify(false).with_blockhash_check(false).with_transaction_history(0);
            machine.add_builtin(MARKETPLACE, natives::Marketplace::register);
            machine.add_builtin(CORE, natives::Core::register);
            Box::new(machine)
        });
        let mut keys = transaction.message.static_account_keys().to_vec();
        let lookups = transaction.message.address_table_lookups().unwrap_or_default();
        for writable in [true, false] {
            for lookup in lookups {
                let table =
                    ledger.accounts.get(&lookup.account_key).map_or(&[][..], |table| table.data[56..].as_chunks().0);
                let indexes = if writable { &lookup.writable_indexes } else { &lookup.readonly_indexes };
                keys.extend(
                    indexes
                        .iter()
                        .filter_map(|index| table.get(usize::from(*index)))
                        .copied()
                        .map(Pubkey::new_from_array),
                );
            }
        }
        for key in keys.iter().chain(lookups.iter().map(|lookup| &lookup.account_key)) {
            if !machine.get_account(key).is_some_and(|account| account.executable)
                && !key.to_string().starts_with("Sysvar")
            {
                let account = ledger.accounts.get(key).cloned().map(|Account { owner, lamports, data }| {
                    solana_account::Account { owner, lamports, data, ..Default::default() }
                });
                machine.set_account(*key, account.unwrap_or_default()).map_err(|error| error.to_string())?;
            }
        }
        let SimulatedTransactionInfo { meta, post_accounts } =
            machine.simulate_transaction(transaction.clone()).map_err(|failed| failed.err.to_string())?;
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
            let accounts = instruction.accounts.iter().map(|index| keys[usize::from(*index)]).collect();
            let amount =
                instruction.data.get(8..).and_then(<[u8]>::first_chunk).map(|bytes| u64::from_le_bytes(*bytes));
            Some(Call { name: builder::identify(&instruction.data)?.0, accounts, amount })
        };
        Ok(Executed {
            accounts: accounts.collect(),
            inner: inner.collect(),
            calls: transaction.message.instructions().iter().filter_map(call).collect(),
        })
    }
}

/// A node parses the calls of the programs that it knows.
fn describe(call: &CompiledInstruction, keys: &[Pubkey]) -> Value {
    let program = keys[usize::from(call.program_id_index)];
    let accounts: Vec<_> = call.accounts.iter().map(|index| keys[usize::from(*index)].to_string()).collect();
    let (kind, roles) = match (program, call.data.first()) {
        (TOKEN, Some(3)) => ("transfer", "source destination authority"),
        (TOKEN, Some(4)) => ("approve", "source delegate owner"),
        (TOKEN, Some(5)) => ("revoke", "source owner"),
        (TOKEN, Some(18)) => ("initializeAccount3", "account mint"),
        (TOKEN, Some(21)) => ("getAccountDataSize", "mint"),
        (TOKEN, Some(22)) => ("initializeImmutableOwner", "account"),
        (SYSTEM, Some(0)) => ("createAccount", "source newAccount"),
        (SYSTEM, Some(1)) => ("assign", "account"),
        (SYSTEM, Some(2)) => ("transfer", "source destination"),
        (ASSOCIATED_TOKEN, _) => ("createIdempotent", "source account wallet mint"),
        _ => {
            return json!({"programId": program.to_string(), "accounts": accounts, "data": bs58::encode(&call.data).into_string()});
        }
    };
    json!({"programId": program.to_string(), "parsed": {"type": kind, "info": roles.split(' ').zip(accounts).collect::<Value>()}})
}

impl World {
    /// Makes the marketplace program misbehave in a purchase. From 1 to 5, it takes a little more USDC, has itself
    /// approved to spend USDC, takes SOL, takes over the wallet, or keeps the card.
    pub fn corrupt_program(&mut self, mischief: u8) {
        let market = super::program::pda("market", &[]).0;
        self.ledger.accounts.entry(market).and_modify(|market| market.data[natives::MISCHIEF_AT] = mischief);
    }
}
