//! A card on the market: who owns it, and its listing.

use jiff::Timestamp;
use solana_pubkey::Pubkey;

use crate::{
    CardSpec,
    chain::{builder::Deal, program},
};

pub(crate) struct Card {
    pub spec: CardSpec,
    pub owner: Pubkey,
    pub listing: Option<Listing>,
    /// The owner's token account that holds it, if that is not the usual one.
    pub odd_holder: Option<Pubkey>,
}

impl Card {
    /// A listing that an earlier owner left behind does not count.
    pub fn owners_listing(&self) -> Option<&Listing> {
        self.listing
            .as_ref()
            .filter(|listing| listing.seller == self.owner)
    }

    /// The token account that holds it, if it is a token.
    pub fn holder(&self, mint: Pubkey) -> Pubkey {
        self.odd_holder
            .unwrap_or_else(|| program::token_address(self.owner, mint))
    }

    /// A trade from its owner. `instruction` has `{}` for the standard.
    pub fn deal(&self, instruction: &str, mint: Pubkey, buyer: Pubkey, price: Option<u64>) -> Deal {
        let payer = if instruction.starts_with("buy") {
            buyer
        } else {
            self.owner
        };
        Deal {
            name: self.spec.standard.instruction(instruction),
            mint,
            standard: self.spec.standard,
            collection: self.spec.collection(),
            seller: self.owner,
            seller_token: self.holder(mint),
            buyer,
            payer,
            price,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Listing {
    pub seller: Pubkey,
    pub price: u64,
    pub currency: &'static str,
    pub marketplace: &'static str,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}
