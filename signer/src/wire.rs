//! From a transaction's bytes to its signers and its calls.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use market::Address;
use solana_message::VersionedMessage;
use solana_transaction::versioned::VersionedTransaction;
use venues::solana::{Node, Urgency, addresses::known, instructions::Call};

use crate::{
    Refusal,
    refusal::{mismatch, require},
};

const LOOKUP_TABLES: Address = known("AddressLookupTab1e1111111111111111111111111");
const MAX_BYTES: usize = 1_232;
/// A lookup table's addresses begin here.
const TABLE_HEADER: usize = 56;

/// Lookup tables, as our own node shows them.
#[derive(Default)]
pub struct Tables(HashMap<Address, Vec<Address>>);

/// All that the static checks go by.
pub(crate) struct Outline {
    /// The fee's payer comes first.
    pub signers: Vec<Address>,
    pub calls: Vec<Call>,
}

/// Only the one encoding of a legacy or version 0 transaction passes, so what is checked is what is
/// signed.
pub fn parse(base64: &str) -> Result<VersionedTransaction, Refusal> {
    require!(
        base64.len() <= MAX_BYTES * 2,
        "it is over {MAX_BYTES} bytes"
    );
    let bytes = BASE64_STANDARD
        .decode(base64)
        .map_err(|_| mismatch("it is not base64"))?;
    let transaction: VersionedTransaction = wincode::deserialize_exact(&bytes)
        .map_err(|_| mismatch("it is not one whole transaction"))?;
    require!(
        matches!(
            transaction.message,
            VersionedMessage::Legacy(_) | VersionedMessage::V0(_)
        ),
        "its version is neither legacy nor 0"
    );
    require!(
        bytes.len() <= MAX_BYTES && encode(&transaction) == base64,
        "it is too long, or not in its canonical encoding"
    );
    transaction
        .sanitize()
        .map_err(|cause| mismatch(format!("it is malformed: {cause}")))?;
    Ok(transaction)
}

pub(crate) fn encode(transaction: &VersionedTransaction) -> String {
    BASE64_STANDARD.encode(wincode::serialize(transaction).unwrap_or_default())
}

impl Tables {
    /// A table only ever grows, so an entry that we read is the one that the chain will use.
    pub(crate) async fn read(
        node: &Node,
        transaction: &VersionedTransaction,
    ) -> Result<Self, Refusal> {
        let lookups = transaction
            .message
            .address_table_lookups()
            .unwrap_or_default();
        let names: Vec<_> = lookups
            .iter()
            .map(|lookup| Address(lookup.account_key.to_bytes()))
            .collect();
        if names.is_empty() {
            return Ok(Self::default());
        }
        let accounts = node.accounts(&names, 0, Urgency::Now).await?.value;
        let mut tables = HashMap::new();
        for (name, account) in names.into_iter().zip(accounts) {
            if let Some(account) = account
                && account.owner == LOOKUP_TABLES
                && let Some(body) = account.data.get(TABLE_HEADER..)
            {
                let (entries, _) = body.as_chunks::<32>();
                tables.insert(name, entries.iter().copied().map(Address).collect());
            }
        }
        Ok(Self(tables))
    }

    fn resolve(&self, message: &VersionedMessage) -> Option<Vec<Address>> {
        let mut keys: Vec<_> = message
            .static_account_keys()
            .iter()
            .map(|key| Address(key.to_bytes()))
            .collect();
        // The writable entries of all tables come before the read-only ones.
        for writable in [true, false] {
            for lookup in message.address_table_lookups().unwrap_or_default() {
                let table = self.0.get(&Address(lookup.account_key.to_bytes()))?;
                let indexes = if writable {
                    &lookup.writable_indexes
                } else {
                    &lookup.readonly_indexes
                };
                for index in indexes {
                    keys.push(*table.get(usize::from(*index))?);
                }
            }
        }
        Some(keys)
    }
}

impl Outline {
    pub fn of(transaction: &VersionedTransaction, tables: &Tables) -> Result<Self, Refusal> {
        let Some(keys) = tables.resolve(&transaction.message) else {
            return Err(mismatch(
                "it uses a lookup table that cannot be resolved here",
            ));
        };
        require!(
            keys.iter().collect::<HashSet<_>>().len() == keys.len(),
            "it names an account twice"
        );
        let key = |index: &u8| {
            keys.get(usize::from(*index))
                .copied()
                .ok_or_else(|| mismatch("an account index is out of range"))
        };
        let mut calls = Vec::new();
        for instruction in transaction.message.instructions() {
            calls.push(Call {
                program: key(&instruction.program_id_index)?,
                accounts: instruction
                    .accounts
                    .iter()
                    .map(key)
                    .collect::<Result<_, _>>()?,
                data: instruction.data.clone(),
            });
        }
        let signers = keys
            .get(..transaction.signatures.len())
            .unwrap_or_default()
            .to_vec();
        Ok(Self { signers, calls })
    }
}
