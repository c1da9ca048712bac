//! What the marketplace's transactions close. A node says nothing when an account goes, so this is
//! how we learn of it.

use std::{collections::HashMap, sync::LazyLock};

use market::{Address, Sale, Usdc, time::Timestamp};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::addresses::{MARKETPLACE, USDC};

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
    (
        &[
            "list_core",
            "list_pnft",
            "list_nft",
            "list_cnft",
            "update_listing",
        ],
        Kind::Writes,
    ),
    (
        &["make_offer", "make_offer_n_deposit", "update_offer"],
        Kind::Writes,
    ),
    (
        &["deposit_to_user_escrow", "withdraw_from_user_escrow"],
        Kind::Writes,
    ),
    (
        &["cancel_core_listing", "admin_cancel_core_listing"],
        Kind::ClosesListing(3),
    ),
    (
        &[
            "cancel_pnft_listing",
            "cancel_nft_listing",
            "cancel_cnft_listing",
        ],
        Kind::ClosesListing(2),
    ),
    (
        &[
            "admin_cancel_pnft_listing",
            "admin_cancel_nft_listing",
            "admin_cancel_cnft_listing",
        ],
        Kind::ClosesListing(2),
    ),
    (
        &[
            "admin_force_close_core_listing",
            "admin_force_close_pnft_listing",
            "admin_force_close_nft_listing",
        ],
        Kind::ClosesListing(2),
    ),
    (
        &["cancel_offer", "cancel_offer_n_withdraw"],
        Kind::ClosesOffer(4),
    ),
    (
        &["admin_cancel_offer", "admin_cancel_offer_n_withdraw"],
        Kind::ClosesOffer(5),
    ),
    (
        &["buy_core"],
        Kind::Buys {
            mint: 6,
            listing: 8,
        },
    ),
    (
        &["buy_pnft", "buy_nft", "buy_cnft"],
        Kind::Buys {
            mint: 6,
            listing: 7,
        },
    ),
    (
        &["accept_offer_for_core"],
        Kind::Accepts {
            mint: 5,
            listing: None,
            offer: 7,
        },
    ),
    (
        &["accept_offer_for_pnft", "accept_offer_for_nft"],
        Kind::Accepts {
            mint: 5,
            listing: None,
            offer: 8,
        },
    ),
    (
        &["accept_offer_for_cnft"],
        Kind::Accepts {
            mint: 6,
            listing: None,
            offer: 7,
        },
    ),
    (
        &["accept_offer_for_listed_core"],
        Kind::Accepts {
            mint: 7,
            listing: Some(9),
            offer: 10,
        },
    ),
    (
        &[
            "accept_offer_for_listed_nft",
            "accept_offer_for_listed_cnft",
        ],
        Kind::Accepts {
            mint: 7,
            listing: Some(8),
            offer: 9,
        },
    ),
];

/// Anchor's first eight bytes for an instruction.
pub fn discriminator(name: &str) -> [u8; 8] {
    let digest = Sha256::digest(format!("global:{name}"));
    std::array::from_fn(|index| digest[index])
}

fn named() -> impl Iterator<Item = (&'static str, Kind)> {
    INSTRUCTIONS
        .iter()
        .flat_map(|(names, kind)| names.iter().map(|name| (*name, *kind)))
}

static BY_DISCRIMINATOR: LazyLock<HashMap<[u8; 8], Kind>> = LazyLock::new(|| {
    named()
        .map(|(name, kind)| (discriminator(name), kind))
        .collect()
});
static BY_LOGGED_NAME: LazyLock<HashMap<String, Kind>> = LazyLock::new(|| {
    named()
        .map(|(name, kind)| (name.replace('_', ""), kind))
        .collect()
});
static INVOKED: LazyLock<String> = LazyLock::new(|| format!("Program {MARKETPLACE} invoke"));

/// Why a transaction is worth fetching, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    /// It needs no fetch, but a notification must follow.
    Writes,
    ClosesOffer,
    /// The logs do not name its instruction, or name one that we do not know.
    Unknown,
    ClosesListing,
    Sells,
}

impl Interest {
    pub fn of_logs(logs: &[String]) -> Self {
        let names = logs
            .windows(2)
            .filter(|pair| pair[0].starts_with(&*INVOKED))
            .map(|pair| &pair[1]);
        let interest = |line: &String| match line
            .strip_prefix("Program log: Instruction: ")
            .and_then(|name| BY_LOGGED_NAME.get(&name.to_lowercase()))
        {
            Some(Kind::Writes) => Self::Writes,
            Some(Kind::ClosesOffer(_)) => Self::ClosesOffer,
            Some(Kind::ClosesListing(_)) => Self::ClosesListing,
            Some(Kind::Buys { .. } | Kind::Accepts { .. }) => Self::Sells,
            None => Self::Unknown,
        };
        names
            .chain(logs.last().filter(|line| *line == "Log truncated"))
            .map(interest)
            .max()
            .unwrap_or(Self::None)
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
    /// Only `doctor` reads these, so they are left in whatever shape they come.
    #[serde(default)]
    pre_token_balances: Value,
    #[serde(default)]
    post_token_balances: Value,
}

/// An instruction, with its program and its accounts looked up.
#[derive(Clone, Debug)]
pub struct Call {
    pub program: Address,
    pub accounts: Vec<Address>,
    pub data: Vec<u8>,
}

impl Call {
    /// Whether it is one of the marketplace's instructions that sell a card.
    pub fn is_sale(&self) -> bool {
        matches!(self.kind(), Some(Kind::Buys { .. } | Kind::Accepts { .. }))
    }

    fn kind(&self) -> Option<Kind> {
        let kind = BY_DISCRIMINATOR.get(self.data.first_chunk()?)?;
        (self.program == MARKETPLACE).then_some(*kind)
    }
}

/// Decoding takes quadratic time, so text that is longer than any instruction counts as no data.
pub(super) fn decode_data(base58: &str) -> Vec<u8> {
    if base58.len() > MAX_DATA_CHARS {
        return Vec::new();
    }
    bs58::decode(base58).into_vec().unwrap_or_default()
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

    /// Those who signed it, the fee's payer first.
    pub fn signers(&self) -> &[Address] {
        let signed = &self.transaction;
        signed
            .message
            .account_keys
            .get(..signed.signatures.len())
            .unwrap_or_default()
    }

    /// The instructions that its signers wrote.
    pub fn calls(&self) -> Vec<Call> {
        self.resolve(self.transaction.message.instructions.iter())
    }

    /// The calls that its programs made.
    pub fn inner_calls(&self) -> Vec<Call> {
        self.resolve(
            self.meta
                .inner_instructions
                .iter()
                .flatten()
                .flat_map(|inner| &inner.instructions),
        )
    }

    fn resolve<'a>(&self, instructions: impl Iterator<Item = &'a Instruction>) -> Vec<Call> {
        let mut keys = self.transaction.message.account_keys.clone();
        if let Some(loaded) = &self.meta.loaded_addresses {
            keys.extend(&loaded.writable);
            keys.extend(&loaded.readonly);
        }
        let resolve = |instruction: &Instruction| {
            Some(Call {
                program: *keys.get(instruction.program_id_index)?,
                accounts: instruction
                    .accounts
                    .iter()
                    .map_while(|index| keys.get(*index).copied())
                    .collect(),
                data: decode_data(&instruction.data),
            })
        };
        instructions.filter_map(resolve).collect()
    }

    /// How much USDC `owner` gained by it, if the node says.
    pub fn usdc_gained_by(&self, owner: Address) -> Option<Usdc> {
        let held = |balances: &Value| {
            let is_theirs = |balance: &&Value| {
                balance["owner"] == owner.to_string() && balance["mint"] == USDC.to_string()
            };
            let balance = balances.as_array()?.iter().find(is_theirs)?;
            balance["uiTokenAmount"]["amount"]
                .as_str()?
                .parse::<u64>()
                .ok()
        };
        let before = held(&self.meta.pre_token_balances)?;
        let after = held(&self.meta.post_token_balances)?;
        after.checked_sub(before).map(Usdc::from_micro)
    }

    pub fn effects(&self) -> Vec<Effect> {
        let mut effects = Vec::new();
        if self.meta.err.is_some() {
            return effects;
        }
        for call in self.calls().into_iter().chain(self.inner_calls()) {
            if call.program != MARKETPLACE || call.kind() == Some(Kind::Writes) {
                continue;
            }
            let known = call
                .kind()
                .and_then(|kind| self.effect(kind, &call.accounts, &call.data));
            let mut effect = known.unwrap_or(Effect::Unknown(call.accounts));
            if let Effect::Sold { mint, sale, .. } = &mut effect {
                let is_same_card = |earlier: &&Effect| matches!(earlier, Effect::Sold { mint: sold, .. } if sold == mint);
                sale.position = effects.iter().filter(is_same_card).count() as u32;
            }
            effects.push(effect);
        }
        effects
    }

    fn effect(&self, kind: Kind, accounts: &[Address], data: &[u8]) -> Option<Effect> {
        let at = |position: usize| accounts.get(position).copied();
        let (mint, seller, buyer, closed, by_bid) = match kind {
            Kind::Writes => return None,
            Kind::ClosesListing(position) | Kind::ClosesOffer(position) => {
                return at(position).map(Effect::Closed);
            }
            Kind::Buys { mint, listing } => (mint, 1, 0, [Some(listing), None], false),
            Kind::Accepts {
                mint,
                listing,
                offer,
            } => (mint, 0, 1, [listing, Some(offer)], true),
        };
        // The program refuses a sale at any price but this expected one.
        let price = Usdc::from_micro(u64::from_le_bytes(*data.get(8..)?.first_chunk()?));
        let signature = self.transaction.signatures.first()?.clone();
        let sale = Sale {
            seller: Some(at(seller)?),
            buyer: Some(at(buyer)?),
            price,
            signature,
            by_bid,
            position: 0,
        };
        Some(Effect::Sold {
            mint: at(mint)?,
            sale,
            closed: closed
                .into_iter()
                .flatten()
                .map(at)
                .collect::<Option<_>>()?,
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
        let call =
            json!({"programIdIndex": 9, "accounts": (0..9).collect::<Vec<_>>(), "data": data});
        let reply = json!({
            "slot": 5, "blockTime": null,
            "transaction": {"signatures": ["sig"], "message": {"accountKeys": (0..6).map(key).collect::<Vec<_>>(), "instructions": []}},
            "meta": {
                "err": failed.then_some("failed"), "innerInstructions": [{"index": 0, "instructions": [call]}],
                "loadedAddresses": {"writable": [key(6), key(7), key(8)], "readonly": [MARKETPLACE]},
            },
        });
        serde_json::from_value::<Transaction>(reply)
            .unwrap()
            .effects()
    }

    #[test]
    fn a_purchase_seen_on_mainnet_reads_as_a_sale() {
        let data = "a9e357ff4c56ff19e0a6e00100000000";
        let price = "31.5".parse().unwrap();
        let sale = Sale {
            seller: Some(key(1)),
            buyer: Some(key(0)),
            price,
            signature: "sig".into(),
            by_bid: false,
            position: 0,
        };
        assert_eq!(
            inner_call(data, false),
            [Effect::Sold {
                mint: key(6),
                sale,
                closed: vec![key(8)]
            }]
        );
        assert_eq!(inner_call(data, true), []);
    }

    #[test]
    fn an_unknown_or_cut_instruction_names_its_accounts() {
        for data in ["d74bc38db71984bc", "a9e357ff4c56ff19e0", ""] {
            assert_eq!(
                inner_call(data, false),
                [Effect::Unknown((0..9).map(key).collect())]
            );
        }
    }

    #[test]
    fn only_the_marketplaces_own_log_lines_count() {
        let interest = |names: &[&str]| {
            let ours = names.iter().flat_map(|name| {
                [
                    format!("{} [1]", *INVOKED),
                    format!("Program log: Instruction: {name}"),
                ]
            });
            Interest::of_logs(
                &ours
                    .chain(["Program log: Instruction: Transfer".into()])
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            (interest(&[]), interest(&["MakeOfferNDeposit"])),
            (Interest::None, Interest::Writes)
        );
        assert_eq!(
            interest(&["UpdateOffer", "CancelOffer"]),
            Interest::ClosesOffer
        );
        assert_eq!(interest(&["AdminCancelListing"]), Interest::Unknown);
        assert_eq!(
            interest(&["AdminCancelListing", "BuyNft", "CancelCoreListing"]),
            Interest::Sells
        );
    }
}
