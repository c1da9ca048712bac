//! The instructions that may be signed, with what must stand at each of their accounts.

use market::{Address, Operation, Usdc};
use venues::solana::{
    accounts::Standard,
    addresses::{
        self, ASSOCIATED_TOKEN, CORE, CORE_COLLECTION, MARKET, MARKETPLACE, METADATA, SYSTEM,
        TOKEN, TREASURY, USDC, known,
    },
    instructions::{Call, discriminator},
};

use crate::Limits;

pub(crate) const AUTH_RULES: Address = known("auth9SigNpDKz4sJJ1DfCTuZrZNSAgh9sFD3rboVmgg");
const INSTRUCTIONS: Address = known("Sysvar1nstructions1111111111111111111111111");
const TREASURY_USDC: Address = known("8YgmKPVmnnf4emLHVTbbyJKDXBLHWnf6NoajF6ELQRZK");
const CORE_WHITELIST: Address = known("FxxbFmprwQKegXCwYkyRw9TC1VmHWxUrKft1n5PsgTqX");
const PNFT_WHITELIST: Address = known("DXiWV3HdZzSNKFAD82YvH4LpxSmY2K18SgaU8WPe15ke");

#[derive(Clone, Copy, Debug, PartialEq)]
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

pub(crate) struct Layout {
    pub name: &'static str,
    pub operation: Operation,
    pub standard: Standard,
    pub roles: &'static [Role],
}

#[rustfmt::skip]
static LAYOUTS: [Layout; 9] = {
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
        Layout { name: "buy_nft", operation: Operation::Buy, standard: Standard::PlainNft, roles: &[
            Buyer, Seller, Unpinned, Payer, Is(MARKET), PlainNftWhitelist, Card, Listing, SellerToken, BuyerToken, Is(USDC),
            BuyerUsdc, SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Metadata, Is(ASSOCIATED_TOKEN), Is(TOKEN), Is(SYSTEM),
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
        Layout { name: "accept_offer_for_nft", operation: Operation::AcceptBid, standard: Standard::PlainNft, roles: &[
            Seller, Buyer, Unpinned, Payer, Is(MARKET), Card, SellerToken, BuyerToken, Offer, Is(USDC), Escrow, EscrowUsdc,
            SellerUsdc, Is(TREASURY), Is(TREASURY_USDC), Metadata, Is(TOKEN), Is(ASSOCIATED_TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "cancel_nft_listing", operation: Operation::Unlist, standard: Standard::PlainNft, roles: &[
            Seller, Unpinned, Listing, Card, SellerToken, Is(MARKET), Is(TOKEN), Is(SYSTEM),
        ] },
        Layout { name: "cancel_pnft_listing", operation: Operation::Unlist, standard: Standard::Pnft, roles: &[
            Seller, Unpinned, Listing, Card, SellerToken, Is(MARKET), Metadata, Edition, SellerRecord, Unpinned, RulesProgram,
            Is(METADATA), Is(INSTRUCTIONS), Is(TOKEN), Is(SYSTEM),
        ] },
    ]
};

impl Layout {
    pub fn of(call: &Call) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| {
            call.program == MARKETPLACE && call.data.starts_with(&discriminator(layout.name))
        })
    }

    pub fn account(&self, call: &Call, role: Role) -> Option<Address> {
        let position = self.roles.iter().position(|known| *known == role)?;
        call.accounts.get(position).copied()
    }

    /// Nothing, if the arguments are not exactly those of this instruction.
    pub fn price_in(&self, call: &Call) -> Option<Usdc> {
        let arguments = call.data.get(8..)?;
        if self.operation == Operation::Unlist {
            return arguments.is_empty().then_some(Usdc::ZERO);
        }
        Some(Usdc::from_micro(u64::from_le_bytes(
            arguments.try_into().ok()?,
        )))
    }
}

/// Who trades what. In an unlisting the wallet is both sides.
#[derive(Clone, Copy, Debug)]
pub struct Parties {
    pub mint: Address,
    pub seller: Address,
    pub buyer: Address,
}

/// All that decides which address can have which role.
pub(crate) struct Cast<'a> {
    pub parties: Parties,
    /// As the instruction names it.
    pub seller_token: Address,
    pub wallet: Address,
    pub limits: &'a Limits,
}

impl Cast<'_> {
    /// Every derived account is derived here, and none is taken on trust.
    pub fn fits(&self, role: Role, address: Address) -> bool {
        let Parties {
            mint,
            seller,
            buyer,
        } = self.parties;
        let record = |token_account: Address| {
            addresses::metadata(mint, &[b"token_record", &token_account.0])
        };
        let expected = match role {
            Role::Unpinned => return true,
            Role::Payer => {
                return address == self.wallet || self.limits.sponsors.contains(&address);
            }
            Role::RulesProgram => return [AUTH_RULES, METADATA].contains(&address),
            Role::PlainNftWhitelist => {
                let entry_of =
                    |collection: &Address| addresses::whitelist_entry("StandardNFT", *collection);
                return self
                    .limits
                    .collections
                    .iter()
                    .map(entry_of)
                    .any(|entry| entry == address);
            }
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
            Role::SellerToken => self.seller_token,
            Role::BuyerToken => addresses::token_account(buyer, mint),
            Role::Metadata => addresses::metadata(mint, &[]),
            Role::Edition => addresses::metadata(mint, &[b"edition"]),
            Role::SellerRecord => record(self.seller_token),
            Role::BuyerRecord => record(addresses::token_account(buyer, mint)),
        };
        address == expected
    }
}
