//! Whether an address fits its role in a marketplace instruction.

use market::Address;
use venues::solana::{
    addresses::{self, METADATA, USDC},
    layouts::{AUTH_RULES, Role},
};

use crate::Limits;

/// Who trades what. In an unlisting the wallet is both sides.
#[derive(Clone, Copy, Debug)]
pub struct Parties {
    pub mint: Address,
    pub seller: Address,
    pub buyer: Address,
}

/// All that decides which address can have which role.
pub(crate) struct ExpectedAccounts<'a> {
    pub parties: Parties,
    /// As the instruction names it.
    pub seller_token: Address,
    pub wallet: Address,
    pub limits: &'a Limits,
}

impl ExpectedAccounts<'_> {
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
                return self.limits.collections.iter().any(|collection| {
                    address == addresses::whitelist_entry("StandardNFT", *collection)
                });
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
