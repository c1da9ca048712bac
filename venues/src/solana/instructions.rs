//! What the marketplace's transactions close. A node says nothing when an account goes, so this is how we learn of it.

use std::{collections::HashMap, sync::LazyLock};

use market::{Address, Sale, Usdc, time::Timestamp};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::addresses::MARKETPLACE;

/// More than a whole transaction holds, in base58.
const MAX_DATA_CHARS: usize = 6_000;

/// What an instruction does, with the positions of the accounts that it does it to.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It writes accounts and closes none, so notifications tell all.
    Writes,
    ClosesListing(usize),
    ClosesOffer(usize),
    /// The buyer comes first and the seller second.
    Buys {
        mint: usize,
        listing: usize,
    },
    /// The seller comes first and the buyer second.
    Accepts {
        mint: usize,
        listing: Option<usize>,
        offer: usize,
    },
}

/// This list is older than the live program. What it lacks becomes [`Effect::Unknown`].
const INSTRUCTIONS: &[(&[&str], Kind)] = &[
    (&["list_core", "list_pnft", "list_nft", "list_cnft", "update_listing"], Kind::Writes),
    (&["make_offer", "make_offer_n_deposit", "update_offer"], Kind::Writes),
    (&["deposit_to_user_escrow", "withdraw_from_user_escrow"], Kind::Writes),
    (&["cancel_core_listing", "admin_cancel_core_listing"], Kind::ClosesListing(3)),
    (&["cancel_pnft_listing", "cancel_nft_listing", "cancel_cnft_listing"], Kind::ClosesListing(2)),
    (&["admin_cancel_pnft_listing", "admin_cancel_nft_listing", "admin_cancel_cnft_listing"], Kind::ClosesListing(2)),
    (
        &["admin_force_close_core_listing", "admin_force_close_pnft_listing", "admin_force_close_nft_listing"],
        Kind::ClosesListing(2),
    ),
    (&["cancel_offer", "cancel_offer_n_withdraw"], Kind::ClosesOffer(4)),
    (&["admin_cancel_offer", "admin_cancel_offer_n_withdraw"], Kind::ClosesOffer(5)),
    (&["buy_core"], Kind::Buys { mint: 6, listing: 8 }),
    (&["buy_pnft", "buy_nft"], Kind::Buys { mint: 6, listing: 7 }),
    (&["accept_offer_for_core"], Kind::Accepts { mint: 5, listing: None, offer: 7 }),
    (&["accept_offer_for_pnft", "accept_offer_for_nft"], Kind::Accepts { mint: 5, listing: None, offer: 8 }),
    (&["accept_offer_for_cnft"], Kind::Accepts { mint: 6, listing: None, offer: 7 }),
    (&["accept_offer_for_listed_core"], Kind::Accepts { mint: 7, listing: Some(9), offer: 10 }),
    (&["accept_offer_for_listed_nft"], Kind::Accepts { mint: 7, listing: Some(8), offer: 9 }),
];

/// Anchor's first eight bytes for an instruction.
pub fn discriminator(name: &str) -> [u8; 8] {
    let digest = Sha256::digest(format!("global:{name}"));
    std::array::from_fn(|index| digest[index])
}

fn named() -> impl Iterator<Item = (&'static str, Kind)> {
    INSTRUCTIONS.iter().flat_map(|(names, kind)| names.iter().map(|name| (*name, *kind)))
}

static BY_DISCRIMINATOR: LazyLock<HashMap<[u8; 8], Kind>> =
    LazyLock::new(|| named().map(|(name, kind)| (discriminator(name), kind)).collect());
static BY_LOGGED_NAME: LazyLock<HashMap<String, Kind>> =
    LazyLock::new(|| named().map(|(name, kind)| (name.replace('_', ""), kind)).collect());
static INVOKED: LazyLock<String> = LazyLock::new(|| format!("Program {MARKETPLACE} invoke"));

/// Why a transaction is worth fetching, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    /// It needs no fetch, but a notification must follow.
    Writes,
    ClosesOffer,
    /// Also for an instruction that the logs do not name, or that is unknown.
    ClosesListing,
}

impl Interest {
    pub fn of_logs(logs: &[String]) -> Self {
        let names = logs.windows(2).filter(|pair| pair[0].starts_with(&*INVOKED)).map(|pair| &pair[1]);
        let interest = |line: &String| match line
            .strip_prefix("Program log: Instruction: ")
            .and_then(|name| BY_LOGGED_NAME.get(&name.to_lowercase()))
        {
            Some(Kind::Writes) => Self::Writes,
            Some(Kind::ClosesOffer(_)) => Self::ClosesOffer,
            _ => Self::ClosesListing,
        };
        names.chain(logs.last().filter(|line| *line == "Log truncated")).map(interest).max().unwrap_or(Self::None)
    }
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Closed(Address),
    Sold {
        mint: Address,
        sale: Sale,
        closed: Vec<Address>,
    },
    /// Any of these accounts may have been closed.
    Unknown(Vec<Address>),
}

/// A reply of `getTransaction`, in the `json` encoding.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    pub slot: u64,
    block_time: Option<i64>,
    transaction: Signed,
    meta: Meta,
}

#[derive(Deserialize)]
struct Signed {
    signatures: Vec<String>,
    message: Message,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    account_keys: Vec<Address>,
    instructions: Vec<Instruction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instruction {
    program_id_index: usize,
    accounts: Vec<usize>,
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    err: Option<serde::de::IgnoredAny>,
    inner_instructions: Option<Vec<Inner>>,
    loaded_addresses: Option<Loaded>,
}

#[derive(Deserialize)]
struct Inner {
    instructions: Vec<Instruction>,
}

#[derive(Deserialize)]
struct Loaded {
    writable: Vec<Address>,
    readonly: Vec<Address>,
}

impl Transaction {
    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.block_time?).ok()
    }

    pub fn effects(&self) -> Vec<Effect> {
        let (message, meta) = (&self.transaction.message, &self.meta);
        let loaded = meta.loaded_addresses.iter().flat_map(|loaded| loaded.writable.iter().chain(&loaded.readonly));
        let keys: Vec<_> = message.account_keys.iter().chain(loaded).copied().collect();
        let inner = meta.inner_instructions.iter().flatten().flat_map(|inner| &inner.instructions);
        let ours = |call: &&Instruction| meta.err.is_none() && keys.get(call.program_id_index) == Some(&MARKETPLACE);
        let effect = |call: &Instruction| {
            let accounts: Vec<_> = call.accounts.iter().map_while(|index| keys.get(*index).copied()).collect();
            // Decoding takes quadratic time, and what is too long stays an unknown instruction.
            let text = Some(&call.data).filter(|text| text.len() <= MAX_DATA_CHARS);
            let data = text.and_then(|text| bs58::decode(text).into_vec().ok()).unwrap_or_default();
            match data.first_chunk().and_then(|first| BY_DISCRIMINATOR.get(first)) {
                Some(Kind::Writes) => None,
                kind => kind.and_then(|kind| self.effect(*kind, &accounts, &data)).or(Some(Effect::Unknown(accounts))),
            }
        };
        message.instructions.iter().chain(inner).filter(ours).filter_map(effect).collect()
    }

    fn effect(&self, kind: Kind, accounts: &[Address], data: &[u8]) -> Option<Effect> {
        let at = |position: usize| accounts.get(position).copied();
        let (mint, seller, buyer, closed, by_bid) = match kind {
            Kind::Writes => return None,
            Kind::ClosesListing(position) | Kind::ClosesOffer(position) => return at(position).map(Effect::Closed),
            Kind::Buys { mint, listing } => (mint, 1, 0, [Some(listing), None], false),
            Kind::Accepts { mint, listing, offer } => (mint, 0, 1, [listing, Some(offer)], true),
        };
        // The program refuses a sale at any price but this expected one.
        let price = Usdc::from_micro(u64::from_le_bytes(*data.get(8..)?.first_chunk()?));
        let signature = self.transaction.signatures.first()?.clone();
        let sale = Sale { seller: Some(at(seller)?), buyer: Some(at(buyer)?), price, signature, by_bid };
        Some(Effect::Sold {
            mint: at(mint)?,
            sale,
            closed: closed.into_iter().flatten().map(at).collect::<Option<_>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key(number: u8) -> Address {
        Address([number; 32])
    }

    /// A call from another program, with its later accounts in a lookup table.
    fn inner_call(data: &str, failed: bool) -> Vec<Effect> {
        let data = bs58::encode(hex::decode(data).unwrap()).into_string();
        let call = json!({"programIdIndex": 9, "accounts": (0..9).collect::<Vec<_>>(), "data": data});
        let reply = json!({
            "slot": 5, "blockTime": null,
            "transaction": {"signatures": ["sig"], "message": {"accountKeys": (0..6).map(key).collect::<Vec<_>>(), "instructions": []}},
            "meta": {
                "err": failed.then_some("failed"), "innerInstructions": [{"index": 0, "instructions": [call]}],
                "loadedAddresses": {"writable": [key(6), key(7), key(8)], "readonly": [MARKETPLACE]},
            },
        });
        serde_json::from_value::<Transaction>(reply).unwrap().effects()
    }

    #[test]
    fn a_purchase_seen_on_mainnet_reads_as_a_sale() {
        let data = "a9e357ff4c56ff19e0a6e00100000000";
        let price = "31.5".parse().unwrap();
        let sale = Sale { seller: Some(key(1)), buyer: Some(key(0)), price, signature: "sig".into(), by_bid: false };
        assert_eq!(inner_call(data, false), [Effect::Sold { mint: key(6), sale, closed: vec![key(8)] }]);
        assert_eq!(inner_call(data, true), []);
    }

    #[test]
    fn an_unknown_or_cut_instruction_names_its_accounts() {
        for data in ["d74bc38db71984bc", "a9e357ff4c56ff19e0", ""] {
            assert_eq!(inner_call(data, false), [Effect::Unknown((0..9).map(key).collect())]);
        }
    }

    #[test]
    fn only_the_marketplaces_own_log_lines_count() {
        let interest = |names: &[&str]| {
            let ours = names
                .iter()
                .flat_map(|name| [format!("{} [1]", *INVOKED), format!("Program log: Instruction: {name}")]);
            Interest::of_logs(&ours.chain(["Program log: Instruction: Transfer".into()]).collect::<Vec<_>>())
        };
        assert_eq!((interest(&[]), interest(&["MakeOfferNDeposit"])), (Interest::None, Interest::Writes));
        assert_eq!(interest(&["UpdateOffer", "CancelOffer"]), Interest::ClosesOffer);
        assert_eq!(interest(&["AdminCancelListing"]), Interest::ClosesListing);
    }
}
