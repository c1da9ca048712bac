//! The static checks: that the bytes are one instruction of the intent, and nothing that could do more.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use market::{Address, Intent, Operation, Usdc};
use solana_message::VersionedMessage;
use solana_transaction::versioned::VersionedTransaction;
use venues::solana::{
    Node, Urgency,
    accounts::Standard,
    addresses::{self, ASSOCIATED_TOKEN, MARKETPLACE, TOKEN, USDC, known},
    instructions::discriminator,
};

use crate::{
    Refusal, RefusalKind,
    layouts::{LAYOUTS, Parties, SYSTEM},
    protocol::require,
};

const COMPUTE_BUDGET: Address = known("ComputeBudget111111111111111111111111111111");
const MEMO: Address = known("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
const LOOKUP_TABLES: Address = known("AddressLookupTab1e1111111111111111111111111");
const CO_SIGNER: Address = known("cc3novbXuNSe292qKH2gGhxToaWjuBvJbA7zQf8NVxi");
const MAX_BYTES: usize = 1_232;
const MAX_SIGNERS: usize = 3;
const MAX_COMPUTE_UNITS: u64 = 1_400_000;
const LAMPORTS_PER_SIGNATURE: u64 = 5_000;
/// A lookup table's addresses begin here.
const TABLE_HEADER: usize = 56;

pub struct Limits {
    pub sponsors: Vec<Address>,
    /// For the priority fee, which is paid even if the transaction fails.
    pub max_fee_lamports: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { sponsors: vec![CO_SIGNER], max_fee_lamports: 1_000_000 }
    }
}

/// Lookup tables, as our own node shows them.
#[derive(Default)]
pub struct Tables(HashMap<Address, Vec<Address>>);

#[derive(Debug)]
pub struct Inspected {
    pub instruction: &'static str,
    pub standard: Standard,
    pub parties: Parties,
    /// The program refuses any other.
    pub price: Usdc,
    pub fee_payer: Address,
    pub fee_lamports: u64,
}

struct Call<'a> {
    program: Address,
    accounts: Vec<Address>,
    data: &'a [u8],
}

fn mismatch(why: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Mismatch, why)
}

/// Only the one encoding of a legacy or version 0 transaction passes, so what is checked is what is signed.
pub fn parse(base64: &str) -> Result<VersionedTransaction, Refusal> {
    require!(base64.len() <= MAX_BYTES * 2, "it is over {MAX_BYTES} bytes");
    let bytes = BASE64_STANDARD.decode(base64).map_err(|_| mismatch("it is not base64"))?;
    let transaction: VersionedTransaction =
        wincode::deserialize_exact(&bytes).map_err(|_| mismatch("it is not one whole transaction"))?;
    require!(
        matches!(transaction.message, VersionedMessage::Legacy(_) | VersionedMessage::V0(_)),
        "its version is neither legacy nor 0"
    );
    require!(
        bytes.len() <= MAX_BYTES && encode(&transaction) == base64,
        "it is too long, or not in its canonical encoding"
    );
    transaction.sanitize().map_err(|cause| mismatch(format!("it is malformed: {cause}")))?;
    Ok(transaction)
}

pub(crate) fn encode(transaction: &VersionedTransaction) -> String {
    BASE64_STANDARD.encode(wincode::serialize(transaction).unwrap_or_default())
}

impl Tables {
    /// A table only ever grows, so an entry that we read is the one that the chain will use.
    pub(crate) async fn read(node: &Node, transaction: &VersionedTransaction) -> Result<Self, Refusal> {
        let lookups = transaction.message.address_table_lookups().unwrap_or_default();
        let names: Vec<_> = lookups.iter().map(|lookup| Address(lookup.account_key.to_bytes())).collect();
        if names.is_empty() {
            return Ok(Self::default());
        }
        let accounts = node.accounts(&names, 0, Urgency::Now).await?.value;
        let tables = names.into_iter().zip(accounts).filter_map(|(name, account)| {
            let account = account.filter(|account| account.owner == LOOKUP_TABLES)?;
            Some((name, account.data.get(TABLE_HEADER..)?.as_chunks().0.iter().copied().map(Address).collect()))
        });
        Ok(Self(tables.collect()))
    }

    fn resolve(&self, message: &VersionedMessage) -> Option<Vec<Address>> {
        let mut keys: Vec<_> = message.static_account_keys().iter().map(|key| Address(key.to_bytes())).collect();
        for writable in [true, false] {
            for lookup in message.address_table_lookups().unwrap_or_default() {
                let table = self.0.get(&Address(lookup.account_key.to_bytes()))?;
                for index in if writable { &lookup.writable_indexes } else { &lookup.readonly_indexes } {
                    keys.push(*table.get(usize::from(*index))?);
                }
            }
        }
        Some(keys)
    }
}

pub fn inspect(
    transaction: &VersionedTransaction,
    tables: &Tables,
    wallet: Address,
    intent: &Intent,
    limits: &Limits,
) -> Result<Inspected, Refusal> {
    let keys = tables
        .resolve(&transaction.message)
        .ok_or_else(|| mismatch("it uses a lookup table that cannot be resolved here"))?;
    require!(keys.iter().collect::<HashSet<_>>().len() == keys.len(), "it names an account twice");
    let (signers, payers) = (
        keys.get(..transaction.signatures.len()).unwrap_or_default(),
        [&[wallet], limits.sponsors.as_slice()].concat(),
    );
    require!(
        signers.contains(&wallet) && signers.len() <= MAX_SIGNERS,
        "the wallet is not among its signers, or it has too many"
    );
    if let Some(stranger) = signers.iter().find(|signer| !payers.contains(signer)) {
        return Err(mismatch(format!("{stranger} also signs it, and is not among the mandate's `sponsors`")));
    }

    let (mut trade, mut seen, mut units, mut unit_price) = (None, HashSet::new(), MAX_COMPUTE_UNITS, 0);
    for instruction in transaction.message.instructions() {
        let key = |index: &u8| {
            keys.get(usize::from(*index)).copied().ok_or_else(|| mismatch("an account index is out of range"))
        };
        let accounts = instruction.accounts.iter().map(key).collect::<Result<_, _>>()?;
        let call = Call { program: key(&instruction.program_id_index)?, accounts, data: &instruction.data };
        let kind = (call.program, call.data.first().copied().filter(|_| call.program == COMPUTE_BUDGET));
        require!(seen.insert(kind), "it calls {} more than once", call.program);
        match (call.program, call.data) {
            (MARKETPLACE, _) => trade = Some(call),
            (COMPUTE_BUDGET, [1 | 4, _, _, _, _]) | (MEMO, _) => {}
            (COMPUTE_BUDGET, &[2, a, b, c, d]) => units = u32::from_le_bytes([a, b, c, d]).into(),
            (COMPUTE_BUDGET, &[3, a, b, c, d, e, f, g, h]) => unit_price = u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            (ASSOCIATED_TOKEN, [1]) => {
                let own = [addresses::token_account(wallet, USDC), wallet, USDC, SYSTEM, TOKEN];
                let is_own =
                    call.accounts.split_first().is_some_and(|(payer, rest)| payers.contains(payer) && rest == own);
                require!(is_own, "it creates a token account other than the wallet's own for USDC");
            }
            (program, _) => return Err(mismatch(format!("it holds an instruction of {program} that is not allowed"))),
        }
    }
    let priority_fee = (u128::from(units) * u128::from(unit_price)).div_ceil(1_000_000);
    require!(
        priority_fee <= limits.max_fee_lamports.into(),
        "its priority fee of {priority_fee} lamports is above {}",
        limits.max_fee_lamports
    );

    let call = trade.ok_or_else(|| mismatch("it does not call the marketplace"))?;
    let (name, arguments) = call.data.split_at_checked(8).unwrap_or_default();
    let layout =
        LAYOUTS.iter().find(|layout| layout.operation == intent.operation && discriminator(layout.name) == name);
    let layout =
        layout.ok_or_else(|| mismatch(format!("its marketplace instruction is no {}", intent.operation.name())))?;
    require!(
        call.accounts.len() == layout.roles.len(),
        "{} has {} accounts in place of {}",
        layout.name,
        call.accounts.len(),
        layout.roles.len()
    );
    let (mint, party) = (intent.mint, intent.party.unwrap_or(call.accounts[1]));
    let price = <[u8; 8]>::try_from(arguments).map(u64::from_le_bytes).map(Usdc::from_micro).ok();
    let (parties, price) = match (intent.operation, price) {
        (Operation::Buy, Some(price)) if price <= intent.price_usdc => {
            (Parties { mint, seller: party, buyer: wallet }, price)
        }
        (Operation::AcceptBid, Some(price)) if price >= intent.price_usdc => {
            (Parties { mint, seller: wallet, buyer: party }, price)
        }
        (Operation::Unlist, _) if arguments.is_empty() => (Parties { mint, seller: wallet, buyer: wallet }, Usdc::ZERO),
        (_, Some(price)) => {
            return Err(mismatch(format!("its price is ${price}, where the limit is ${}", intent.price_usdc)));
        }
        (_, None) => return Err(mismatch(format!("{} has arguments of an unknown form", layout.name))),
    };
    require!(intent.operation == Operation::Unlist || party != wallet, "the wallet would trade with itself");
    for (position, (role, address)) in layout.roles.iter().zip(&call.accounts).enumerate() {
        require!(
            parties.fits(*role, *address, &payers),
            "account {position} of {} is {address}, which does not fit {role:?}",
            layout.name
        );
    }
    let fee_lamports = priority_fee as u64 + LAMPORTS_PER_SIGNATURE * signers.len() as u64;
    Ok(Inspected {
        instruction: layout.name,
        standard: layout.standard,
        parties,
        price,
        fee_payer: signers[0],
        fee_lamports,
    })
}
