//! The marketplace's instructions that we trade with, and what stands at each of their accounts.
//!
//! The decoder takes its account positions from this table. The signer signs no instruction that is
//! missing here, so **a new row is a new thing that can be signed**. An instruction that only has
//! to be read belongs in the decoder's own list, in `instructions.rs`.

use market::{Address, Operation, Usdc};
use sha2::{Digest, Sha256};

use super::{
    accounts::Standard,
    addresses::{
        ASSOCIATED_TOKEN, CORE, CORE_COLLECTION, MARKET, METADATA, SYSTEM, TOKEN, TREASURY, USDC,
        known,
    },
};

pub const AUTH_RULES: Address = known("auth9SigNpDKz4sJJ1DfCTuZrZNSAgh9sFD3rboVmgg");
const INSTRUCTIONS: Address = known("Sysvar1nstructions1111111111111111111111111");
const TREASURY_USDC: Address = known("8YgmKPVmnnf4emLHVTbbyJKDXBLHWnf6NoajF6ELQRZK");
const CORE_WHITELIST: Address = known("FxxbFmprwQKegXCwYkyRw9TC1VmHWxUrKft1n5PsgTqX");
const PNFT_WHITELIST: Address = known("DXiWV3HdZzSNKFAD82YvH4LpxSmY2K18SgaU8WPe15ke");

/// What an account is for. The signer decides whether an address fits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Is(Address),
    Seller,
    Buyer,
    /// The wallet or a sponsor.
    Payer,
    /// It only receives rent, or is only read. The program checks it.
    Unpinned,
    /// The rules program, or Token Metadata in its place when a card has no rules.
    RulesProgram,
    /// The permission to trade plain NFTs of one of the mandate's collections.
    PlainNftWhitelist,
    Card,
    Listing,
    Offer,
    Escrow,
    EscrowUsdc,
    SellerUsdc,
    BuyerUsdc,
    /// The seller may keep the card in any token account. The simulation shows that it is theirs.
    SellerToken,
    BuyerToken,
    Metadata,
    Edition,
    SellerRecord,
    BuyerRecord,
}

pub struct Layout {
    pub name: &'static str,
    pub operation: Operation,
    pub standard: Standard,
    /// One for each account, in order.
    pub roles: &'static [Role],
}

#[rustfmt::skip]
pub(super) static LAYOUTS: [Layout; 9] = {
    use Role::*;
    [
        Layout {
            name: "buy_core",
            operation: Operation::Buy,
            standard: Standard::Core,
            roles: &[
                Buyer, Seller, Unpinned, Payer, Is(MARKET), Is(CORE_WHITELIST), Card,
                Is(CORE_COLLECTION), Listing, Is(USDC), BuyerUsdc, SellerUsdc, Is(TREASURY),
                Is(TREASURY_USDC), Is(CORE), Is(ASSOCIATED_TOKEN), Is(TOKEN), Is(SYSTEM),
            ],
        },
        Layout {
            name: "buy_pnft",
            operation: Operation::Buy,
            standard: Standard::Pnft,
            roles: &[
                Buyer, Seller, Unpinned, Payer, Is(MARKET), Is(PNFT_WHITELIST), Card, Listing,
                SellerToken, BuyerToken, Is(USDC), BuyerUsdc, SellerUsdc, Is(TREASURY),
                Is(TREASURY_USDC), Metadata, Edition, SellerRecord, BuyerRecord, Unpinned,
                RulesProgram, Is(METADATA), Is(INSTRUCTIONS), Is(ASSOCIATED_TOKEN), Is(TOKEN),
                Is(SYSTEM),
            ],
        },
        Layout {
            name: "buy_nft",
            operation: Operation::Buy,
            standard: Standard::PlainNft,
            roles: &[
                Buyer, Seller, Unpinned, Payer, Is(MARKET), PlainNftWhitelist, Card, Listing,
                SellerToken, BuyerToken, Is(USDC), BuyerUsdc, SellerUsdc, Is(TREASURY),
                Is(TREASURY_USDC), Metadata, Is(ASSOCIATED_TOKEN), Is(TOKEN), Is(SYSTEM),
            ],
        },
        Layout {
            name: "accept_offer_for_core",
            operation: Operation::AcceptBid,
            standard: Standard::Core,
            roles: &[
                Seller, Buyer, Unpinned, Payer, Is(MARKET), Card, Is(CORE_COLLECTION), Offer,
                Is(USDC), Escrow, EscrowUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Is(CORE),
                Is(TOKEN), Is(ASSOCIATED_TOKEN), Is(SYSTEM),
            ],
        },
        Layout {
            name: "accept_offer_for_listed_core",
            operation: Operation::AcceptBid,
            standard: Standard::Core,
            roles: &[
                Seller, Buyer, Unpinned, Unpinned, Payer, Is(MARKET), Is(CORE_WHITELIST), Card,
                Is(CORE_COLLECTION), Listing, Offer, Is(USDC), Escrow, EscrowUsdc, SellerUsdc,
                Is(TREASURY), Is(TREASURY_USDC), Is(CORE), Is(TOKEN), Is(ASSOCIATED_TOKEN),
                Is(SYSTEM),
            ],
        },
        Layout {
            name: "accept_offer_for_pnft",
            operation: Operation::AcceptBid,
            standard: Standard::Pnft,
            roles: &[
                Seller, Buyer, Unpinned, Payer, Is(MARKET), Card, SellerToken, BuyerToken, Offer,
                Is(USDC), Escrow, EscrowUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Metadata,
                Edition, SellerRecord, BuyerRecord, Unpinned, RulesProgram, Is(METADATA),
                Is(INSTRUCTIONS), Is(TOKEN), Is(ASSOCIATED_TOKEN), Is(SYSTEM),
            ],
        },
        Layout {
            name: "accept_offer_for_nft",
            operation: Operation::AcceptBid,
            standard: Standard::PlainNft,
            roles: &[
                Seller, Buyer, Unpinned, Payer, Is(MARKET), Card, SellerToken, BuyerToken, Offer,
                Is(USDC), Escrow, EscrowUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Metadata,
                Is(TOKEN), Is(ASSOCIATED_TOKEN), Is(SYSTEM),
            ],
        },
        Layout {
            name: "cancel_nft_listing",
            operation: Operation::Unlist,
            standard: Standard::PlainNft,
            roles: &[
                Seller, Unpinned, Listing, Card, SellerToken, Is(MARKET), Is(TOKEN), Is(SYSTEM),
            ],
        },
        Layout {
            name: "cancel_pnft_listing",
            operation: Operation::Unlist,
            standard: Standard::Pnft,
            roles: &[
                Seller, Unpinned, Listing, Card, SellerToken, Is(MARKET), Metadata, Edition,
                SellerRecord, Unpinned, RulesProgram, Is(METADATA), Is(INSTRUCTIONS), Is(TOKEN),
                Is(SYSTEM),
            ],
        },
    ]
};

/// Anchor's first eight bytes for an instruction.
pub(super) fn discriminator(name: &str) -> [u8; 8] {
    let digest = Sha256::digest(format!("global:{name}"));
    std::array::from_fn(|index| digest[index])
}

impl Layout {
    /// The position of the first account with this role.
    pub fn position(&self, role: Role) -> Option<usize> {
        self.roles.iter().position(|known| *known == role)
    }

    /// Which of a call's `accounts` has this role.
    pub fn account(&self, accounts: &[Address], role: Role) -> Option<Address> {
        accounts.get(self.position(role)?).copied()
    }

    /// The price in a call's `data`. Nothing, if the arguments are not exactly those of this
    /// instruction.
    pub fn price_in(&self, data: &[u8]) -> Option<Usdc> {
        let arguments = data.get(8..)?;
        if self.operation == Operation::Unlist {
            return arguments.is_empty().then_some(Usdc::ZERO);
        }
        let micro = u64::from_le_bytes(arguments.try_into().ok()?);
        Some(Usdc::from_micro(micro))
    }
}
