//! The instructions that may be signed, with what must stand at each of their accounts.

use market::{Address, Operation};
use venues::solana::{
    accounts::Standard,
    addresses::{self, ASSOCIATED_TOKEN, CORE, CORE_COLLECTION, MARKET, PNFT_COLLECTION, TOKEN, TREASURY, USDC, known},
};

pub(crate) const SYSTEM: Address = Address([0; 32]);
pub(crate) const METADATA: Address = known("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s");
pub(crate) const AUTH_RULES: Address = known("auth9SigNpDKz4sJJ1DfCTuZrZNSAgh9sFD3rboVmgg");
const INSTRUCTIONS: Address = known("Sysvar1nstructions1111111111111111111111111");
const TREASURY_USDC: Address = known("8YgmKPVmnnf4emLHVTbbyJKDXBLHWnf6NoajF6ELQRZK");
const CORE_WHITELIST: Address = known("FxxbFmprwQKegXCwYkyRw9TC1VmHWxUrKft1n5PsgTqX");
const PNFT_WHITELIST: Address = known("DXiWV3HdZzSNKFAD82YvH4LpxSmY2K18SgaU8WPe15ke");

#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    Is(Address),
    Seller,
    Buyer,
    /// The wallet or a sponsor.
    Payer,
    /// It only receives rent, or is only read. The program checks it.
    Unpinned,
    /// The rules program, or Token Metadata in its place when a card has no rules.
    RulesProgram,
    Card,
    Listing,
    Offer,
    Escrow,
    EscrowUsdc,
    SellerUsdc,
    BuyerUsdc,
    SellerToken,
    BuyerToken,
    Metadata,
    Edition,
    SellerRecord,
    BuyerRecord,
}

pub(crate) struct Layout {
    pub name: &'static str,
    pub operation: Operation,
    pub standard: Standard,
    pub roles: &'static [Role],
}

#[rustfmt::skip]
pub(crate) const LAYOUTS: [Layout; 6] = {
    use Role::*;
    [
        Layout { name: "buy_core", operation: Operation::Buy, standard: Standard::Core, roles: &[
            Buyer, Seller, Unpinned, Payer, Is(MARKET), Is(CORE_WHITELIST), Card, Is(CORE_COLLECTION), Listing, Is(USDC),
            BuyerUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Is(CORE), Is(ASSOCIATED_TOKEN), Is(TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "buy_pnft", operation: Operation::Buy, standard: Standard::Pnft, roles: &[
            Buyer, Seller, Unpinned, Payer, Is(MARKET), Is(PNFT_WHITELIST), Card, Listing, SellerToken, BuyerToken, Is(USDC),
            BuyerUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Metadata, Edition, SellerRecord, BuyerRecord, Unpinned,
            RulesProgram, Is(METADATA), Is(INSTRUCTIONS), Is(ASSOCIATED_TOKEN), Is(TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "accept_offer_for_core", operation: Operation::AcceptBid, standard: Standard::Core, roles: &[
            Seller, Buyer, Unpinned, Payer, Is(MARKET), Card, Is(CORE_COLLECTION), Offer, Is(USDC), Escrow, EscrowUsdc,
            SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Is(CORE), Is(TOKEN), Is(ASSOCIATED_TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "accept_offer_for_listed_core", operation: Operation::AcceptBid, standard: Standard::Core, roles: &[
            Seller, Buyer, Unpinned, Unpinned, Payer, Is(MARKET), Is(CORE_WHITELIST), Card, Is(CORE_COLLECTION), Listing, Offer,
            Is(USDC), Escrow, EscrowUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Is(CORE), Is(TOKEN),
            Is(ASSOCIATED_TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "accept_offer_for_pnft", operation: Operation::AcceptBid, standard: Standard::Pnft, roles: &[
            Seller, Buyer, Unpinned, Payer, Is(MARKET), Card, SellerToken, BuyerToken, Offer, Is(USDC), Escrow, EscrowUsdc,
            SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Metadata, Edition, SellerRecord, BuyerRecord, Unpinned, RulesProgram,
            Is(METADATA), Is(INSTRUCTIONS), Is(TOKEN), Is(ASSOCIATED_TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "cancel_pnft_listing", operation: Operation::Unlist, standard: Standard::Pnft, roles: &[
            Seller, Unpinned, Listing, Card, SellerToken, Is(MARKET), Metadata, Edition, SellerRecord, Unpinned, RulesProgram,
            Is(METADATA), Is(INSTRUCTIONS), Is(TOKEN), Is(SYSTEM),
        ] },
    ]
};

/// Who trades what. In an unlisting the wallet is both sides.
#[derive(Clone, Copy, Debug)]
pub struct Parties {
    pub mint: Address,
    pub seller: Address,
    pub buyer: Address,
}

pub(crate) fn collection(standard: Standard) -> Address {
    if standard == Standard::Core { CORE_COLLECTION } else { PNFT_COLLECTION }
}

impl Parties {
    /// Whether `address` can have this role. Every derived account is derived here, and none is taken on trust.
    pub(crate) fn fits(&self, role: Role, address: Address, payers: &[Address]) -> bool {
        let Self { mint, seller, buyer } = *self;
        let metadata = |more: &[&[u8]]| {
            addresses::derive(&[&[b"metadata".as_slice(), &METADATA.0, &mint.0], more].concat(), METADATA)
        };
        let record = |owner| metadata(&[b"token_record", &addresses::token_account(owner, mint).0]);
        address
            == match role {
                Role::Unpinned => return true,
                Role::Payer => return payers.contains(&address),
                Role::RulesProgram => return [AUTH_RULES, METADATA].contains(&address),
                Role::Is(fixed) => fixed,
                Role::Seller => seller,
                Role::Buyer => buyer,
                Role::Card => mint,
                Role::Listing => addresses::listing(mint, seller),
                Role::Offer => addresses::offer(mint, buyer),
                Role::Escrow => addresses::escrow(buyer),
                Role::EscrowUsdc => addresses::token_account(addresses::escrow(buyer), USDC),
                Role::SellerUsdc => addresses::token_account(seller, USDC),
                Role::BuyerUsdc => addresses::token_account(buyer, USDC),
                Role::SellerToken => addresses::token_account(seller, mint),
                Role::BuyerToken => addresses::token_account(buyer, mint),
                Role::Metadata => metadata(&[]),
                Role::Edition => metadata(&[b"edition"]),
                Role::SellerRecord => record(seller),
                Role::BuyerRecord => record(buyer),
            }
    }
}
