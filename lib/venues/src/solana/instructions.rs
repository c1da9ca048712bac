//! What the marketplace's transactions close. A node says nothing when an account goes, so this is
//! how we learn of it.

use std::{collections::HashMap, sync::LazyLock};

use market::{Address, Operation, Sale, Usdc, time::Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::{
    addresses::{MARKETPLACE, USDC},
    layouts::{LAYOUTS, Layout, Role, discriminator},
};

/// More than a whole transaction holds, in base58.
const MAX_DATA_CHARS: usize = 6_000;

/// What an instruction does, with the positions of the accounts that it does it to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// It writes accounts and closes none, so notifications tell all.
    Writes,
    ClosesListing(usize),
    ClosesOffer(usize),
    Sells(SalePositions),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct SalePositions {
    seller: usize,
    buyer: usize,
    mint: usize,
    listing: Option<usize>,
    /// Only a sale to a bid has one.
    offer: Option<usize>,
}

impl Kind {
    fn of_layout(layout: &Layout) -> Option<Self> {
        let listing = layout.position(Role::Listing);
        match layout.operation {
            Operation::Unlist => listing.map(Self::ClosesListing),
            Operation::Buy | Operation::AcceptBid => Some(Self::Sells(SalePositions {
                seller: layout.position(Role::Seller)?,
                buyer: layout.position(Role::Buyer)?,
                mint: layout.position(Role::Card)?,
                listing,
                offer: layout.position(Role::Offer),
            })),
        }
    }

    const fn buys(mint: usize, listing: usize) -> Self {
        Self::Sells(SalePositions {
            buyer: 0,
            seller: 1,
            mint,
            listing: Some(listing),
            offer: None,
        })
    }

    const fn accepts(mint: usize, listing: Option<usize>, offer: usize) -> Self {
        Self::Sells(SalePositions {
            seller: 0,
            buyer: 1,
            mint,
            listing,
            offer: Some(offer),
        })
    }
}

/// The instructions that we read and never sign. The others are in [`LAYOUTS`].
///
/// This list is older than the live program. What it lacks becomes [`Effect::Unknown`].
const READ_ONLY: &[(&str, Kind)] = &[
    ("list_core", Kind::Writes),
    ("list_pnft", Kind::Writes),
    ("list_nft", Kind::Writes),
    ("list_cnft", Kind::Writes),
    ("update_listing", Kind::Writes),
    ("make_offer", Kind::Writes),
    ("make_offer_n_deposit", Kind::Writes),
    ("update_offer", Kind::Writes),
    ("deposit_to_user_escrow", Kind::Writes),
    ("withdraw_from_user_escrow", Kind::Writes),
    ("cancel_core_listing", Kind::ClosesListing(3)),
    ("admin_cancel_core_listing", Kind::ClosesListing(3)),
    ("cancel_cnft_listing", Kind::ClosesListing(2)),
    ("admin_cancel_pnft_listing", Kind::ClosesListing(2)),
    ("admin_cancel_nft_listing", Kind::ClosesListing(2)),
    ("admin_cancel_cnft_listing", Kind::ClosesListing(2)),
    ("admin_force_close_core_listing", Kind::ClosesListing(2)),
    ("admin_force_close_pnft_listing", Kind::ClosesListing(2)),
    ("admin_force_close_nft_listing", Kind::ClosesListing(2)),
    ("cancel_offer", Kind::ClosesOffer(4)),
    ("cancel_offer_n_withdraw", Kind::ClosesOffer(4)),
    ("admin_cancel_offer", Kind::ClosesOffer(5)),
    ("admin_cancel_offer_n_withdraw", Kind::ClosesOffer(5)),
    ("buy_cnft", Kind::buys(6, 7)),
    ("accept_offer_for_cnft", Kind::accepts(6, None, 7)),
    ("accept_offer_for_listed_nft", Kind::accepts(7, Some(8), 9)),
    ("accept_offer_for_listed_cnft", Kind::accepts(7, Some(8), 9)),
];

fn known_instructions() -> Vec<(&'static str, Kind)> {
    let mut known = READ_ONLY.to_vec();
    for layout in &LAYOUTS {
        if let Some(kind) = Kind::of_layout(layout) {
            known.push((layout.name, kind));
        }
    }
    known
}

static BY_DISCRIMINATOR: LazyLock<HashMap<[u8; 8], Kind>> = LazyLock::new(|| {
    known_instructions()
        .into_iter()
        .map(|(name, kind)| (discriminator(name), kind))
        .collect()
});
static BY_LOGGED_NAME: LazyLock<HashMap<String, Kind>> = LazyLock::new(|| {
    known_instructions()
        .into_iter()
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
        let mut interest = Self::None;
        // An instruction logs its name on the line after its program's invocation.
        for pair in logs.windows(2) {
            if pair[0].starts_with(&*INVOKED) {
                interest = interest.max(Self::of_line(&pair[1]));
            }
        }
        if logs.last().is_some_and(|line| line == "Log truncated") {
            interest = interest.max(Self::Unknown);
        }
        interest
    }

    fn of_line(line: &str) -> Self {
        let Some(name) = line.strip_prefix("Program log: Instruction: ") else {
            return Self::Unknown;
        };
        match BY_LOGGED_NAME.get(&name.to_lowercase()) {
            Some(Kind::Writes) => Self::Writes,
            Some(Kind::ClosesOffer(_)) => Self::ClosesOffer,
            Some(Kind::ClosesListing(_)) => Self::ClosesListing,
            Some(Kind::Sells(_)) => Self::Sells,
            None => Self::Unknown,
        }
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
        matches!(self.kind(), Some(Kind::Sells(_)))
    }

    /// Its layout, if it is one of the marketplace's instructions that we trade with.
    pub fn layout(&self) -> Option<&'static Layout> {
        if self.program != MARKETPLACE {
            return None;
        }
        LAYOUTS
            .iter()
            .find(|layout| self.data.starts_with(&discriminator(layout.name)))
    }

    fn kind(&self) -> Option<Kind> {
        if self.program != MARKETPLACE {
            return None;
        }
        BY_DISCRIMINATOR.get(self.data.first_chunk::<8>()?).copied()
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
        let groups = self.meta.inner_instructions.as_deref().unwrap_or_default();
        self.resolve(groups.iter().flat_map(|group| &group.instructions))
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
            let mut effect = self.effect(&call).unwrap_or(Effect::Unknown(call.accounts));
            if let Effect::Sold { mint, sale, .. } = &mut effect {
                sale.position = count_sales(&effects, *mint);
            }
            effects.push(effect);
        }
        effects
    }

    /// Nothing, if the call is unknown or cut short.
    fn effect(&self, call: &Call) -> Option<Effect> {
        match call.kind()? {
            Kind::Writes => None,
            Kind::ClosesListing(position) | Kind::ClosesOffer(position) => {
                call.accounts.get(position).copied().map(Effect::Closed)
            }
            Kind::Sells(positions) => self.sale(call, positions),
        }
    }

    fn sale(&self, call: &Call, positions: SalePositions) -> Option<Effect> {
        let at = |position: usize| call.accounts.get(position).copied();
        // The program refuses a sale at any price but this expected one.
        let micro = u64::from_le_bytes(*call.data.get(8..)?.first_chunk()?);
        let sale = Sale {
            seller: Some(at(positions.seller)?),
            buyer: Some(at(positions.buyer)?),
            price: Usdc::from_micro(micro),
            signature: self.transaction.signatures.first()?.clone(),
            by_bid: positions.offer.is_some(),
            position: 0,
        };
        let mut closed = Vec::new();
        if let Some(listing) = positions.listing {
            closed.push(at(listing)?);
        }
        if let Some(offer) = positions.offer {
            closed.push(at(offer)?);
        }
        Some(Effect::Sold {
            mint: at(positions.mint)?,
            sale,
            closed,
        })
    }
}

fn count_sales(effects: &[Effect], card: Address) -> u32 {
    let sales = effects
        .iter()
        .filter(|effect| matches!(effect, Effect::Sold { mint, .. } if *mint == card));
    sales.count() as u32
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
        let keys: Vec<_> = (0..6).map(key).collect();
        let reply = json!({
            "slot": 5,
            "blockTime": null,
            "transaction": {
                "signatures": ["sig"],
                "message": {"accountKeys": keys, "instructions": []},
            },
            "meta": {
                "err": failed.then_some("failed"),
                "innerInstructions": [{"index": 0, "instructions": [call]}],
                "loadedAddresses": {
                    "writable": [key(6), key(7), key(8)],
                    "readonly": [MARKETPLACE],
                },
            },
        });
        serde_json::from_value::<Transaction>(reply)
            .unwrap()
            .effects()
    }

    #[test]
    fn the_layouts_give_the_programs_account_positions() {
        let expected = [
            ("buy_core", Kind::buys(6, 8)),
            ("buy_pnft", Kind::buys(6, 7)),
            ("buy_nft", Kind::buys(6, 7)),
            ("accept_offer_for_core", Kind::accepts(5, None, 7)),
            (
                "accept_offer_for_listed_core",
                Kind::accepts(7, Some(9), 10),
            ),
            ("accept_offer_for_pnft", Kind::accepts(5, None, 8)),
            ("accept_offer_for_nft", Kind::accepts(5, None, 8)),
            ("cancel_nft_listing", Kind::ClosesListing(2)),
            ("cancel_pnft_listing", Kind::ClosesListing(2)),
        ];
        for (name, kind) in expected {
            assert_eq!(BY_DISCRIMINATOR[&discriminator(name)], kind, "{name}");
        }
        let listed = LAYOUTS.len() + READ_ONLY.len();
        assert_eq!(BY_DISCRIMINATOR.len(), listed, "each is listed once");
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
            let mut logs = Vec::new();
            for name in names {
                logs.push(format!("{} [1]", *INVOKED));
                logs.push(format!("Program log: Instruction: {name}"));
            }
            logs.push("Program log: Instruction: Transfer".into());
            Interest::of_logs(&logs)
        };
        assert_eq!(interest(&[]), Interest::None);
        assert_eq!(interest(&["MakeOfferNDeposit"]), Interest::Writes);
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
