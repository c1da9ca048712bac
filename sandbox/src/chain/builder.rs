//! The marketplace's trading instructions, in its own account order.

use solana_instruction::{AccountMeta, Instruction};
use solana_pubkey::Pubkey;

use super::{
    Call,
    program::{
        self, ASSOCIATED_TOKEN, CO_SIGNER, COMPUTE_BUDGET, CORE, MARKETPLACE, METADATA, NOOP,
        SYSTEM, TOKEN, TREASURY, USDC, token_address,
    },
};
use crate::Standard;

const SET_COMPUTE_LIMIT: u8 = 2;
const SET_COMPUTE_PRICE: u8 = 3;

/// Each instruction's accounts. `*` signs and is written to, and `+` is written to.
pub const LAYOUTS: [(&str, &str); 9] = [
    (
        "buy_core",
        "buyer* seller+ seller+ payer* market whitelist mint+ collection+ listing+ usdc \
         buyer_usdc+ seller_usdc+ treasury treasury_usdc+ core ata token system",
    ),
    (
        "buy_pnft",
        "buyer* seller+ seller+ payer* market whitelist mint listing+ seller_nft+ buyer_nft+ usdc \
         buyer_usdc+ seller_usdc+ treasury treasury_usdc+ metadata+ edition seller_record+ \
         buyer_record+ rules rules_program metaplex instructions ata token system",
    ),
    (
        "buy_nft",
        "buyer* seller+ seller+ payer* market whitelist mint listing+ seller_nft+ buyer_nft+ usdc \
         buyer_usdc+ seller_usdc+ treasury treasury_usdc+ metadata ata token system",
    ),
    (
        "accept_offer_for_core",
        "seller* buyer+ buyer+ payer* market mint+ collection+ offer+ usdc escrow+ escrow_usdc+ \
         seller_usdc+ treasury treasury_usdc+ core token ata system",
    ),
    (
        "accept_offer_for_listed_core",
        "seller* buyer+ seller+ buyer+ payer* market whitelist mint+ collection+ listing+ offer+ \
         usdc escrow+ escrow_usdc+ seller_usdc+ treasury treasury_usdc+ core token ata system",
    ),
    (
        "accept_offer_for_pnft",
        "seller* buyer+ buyer+ payer* market mint seller_nft+ buyer_nft+ offer+ usdc escrow+ \
         escrow_usdc+ seller_usdc+ treasury treasury_usdc+ metadata+ edition seller_record+ \
         buyer_record+ rules rules_program metaplex instructions token ata system",
    ),
    (
        "accept_offer_for_nft",
        "seller* buyer+ buyer+ payer* market mint seller_nft+ buyer_nft+ offer+ usdc escrow+ \
         escrow_usdc+ seller_usdc+ treasury treasury_usdc+ metadata token ata system",
    ),
    (
        "cancel_pnft_listing",
        "seller* seller+ listing+ mint seller_nft+ market metadata+ edition seller_record+ rules \
         rules_program metaplex instructions token system",
    ),
    (
        "cancel_nft_listing",
        "seller* seller+ listing+ mint seller_nft+ market token system",
    ),
];

/// The layout of the instruction that `data` begins with.
pub fn identify(data: &[u8]) -> Option<(&'static str, &'static str)> {
    LAYOUTS
        .into_iter()
        .find(|(name, _)| data.starts_with(&Call::discriminator(name)))
}

/// One trade of one card.
#[derive(Clone)]
pub struct Deal {
    pub name: String,
    pub mint: Pubkey,
    pub standard: Standard,
    pub collection: Pubkey,
    pub seller: Pubkey,
    /// The token account that the card leaves, if it is held in one.
    pub seller_token: Pubkey,
    pub buyer: Pubkey,
    /// Of the fee and of any rent.
    pub payer: Pubkey,
    pub price: Option<u64>,
}

impl Deal {
    pub fn is_purchase(&self) -> bool {
        self.name.starts_with("buy")
    }

    /// The whole transaction. A purchase is as Collector Crypt builds it, with its co-signer's
    /// noop.
    pub fn instructions(&self) -> Vec<Instruction> {
        let mut instructions = Vec::new();
        if self.is_purchase() && self.standard == Standard::Pnft {
            instructions.push(compute_budget(
                SET_COMPUTE_LIMIT,
                &400_000_u32.to_le_bytes(),
            ));
        }
        instructions.push(compute_budget(SET_COMPUTE_PRICE, &10_000_u64.to_le_bytes()));
        instructions.push(Instruction {
            program_id: MARKETPLACE,
            accounts: self.accounts(),
            data: self.call().data(),
        });
        if self.is_purchase() {
            let accounts = vec![AccountMeta::new_readonly(CO_SIGNER, true)];
            instructions.push(Instruction {
                program_id: NOOP,
                accounts,
                data: Vec::new(),
            });
        }
        instructions
    }

    pub fn call(&self) -> Call {
        let accounts = self
            .accounts()
            .iter()
            .map(|account| account.pubkey)
            .collect();
        Call {
            name: self.name.clone(),
            accounts,
            amount: self.price,
        }
    }

    fn accounts(&self) -> Vec<AccountMeta> {
        // The accounts of a compressed card's instructions are not public, so those borrow a plain
        // NFT's.
        let name = self.name.replace("cnft", "nft");
        let roles = LAYOUTS
            .iter()
            .filter(|(known, _)| *known == name)
            .flat_map(|(_, roles)| roles.split(' '));
        let meta = |role: &str| AccountMeta {
            pubkey: self.key(role.trim_end_matches(['*', '+'])),
            is_signer: role.ends_with('*'),
            is_writable: role.ends_with(['*', '+']),
        };
        roles.map(meta).collect()
    }

    fn key(&self, role: &str) -> Pubkey {
        let Self {
            mint,
            seller,
            buyer,
            ..
        } = *self;
        let record = |token_account: Pubkey| {
            program::metadata_address(mint, &[b"token_record", token_account.as_ref()])
        };
        match role {
            "buyer" => buyer,
            "seller" => seller,
            "payer" => self.payer,
            "mint" => mint,
            "market" => program::market_address(),
            "whitelist" => {
                let standard = match self.standard {
                    Standard::Pnft => "PNFT",
                    Standard::Compressed => "CNFT",
                    Standard::PlainNft => "StandardNFT",
                    Standard::Core => "CoreNFT",
                };
                let market = self.key("market");
                let seeds = [
                    b"whitelist_entry",
                    market.as_ref(),
                    standard.as_bytes(),
                    self.collection.as_ref(),
                ];
                Pubkey::find_program_address(&seeds, &MARKETPLACE).0
            }
            "collection" => self.collection,
            "listing" => program::listing_address(mint, seller),
            "offer" => program::offer_address(mint, buyer),
            "escrow" => program::escrow_address(buyer),
            "escrow_usdc" => token_address(self.key("escrow"), USDC),
            "buyer_usdc" => token_address(buyer, USDC),
            "seller_usdc" => token_address(seller, USDC),
            "treasury_usdc" => token_address(TREASURY, USDC),
            "buyer_nft" => token_address(buyer, mint),
            "seller_nft" => self.seller_token,
            "metadata" => program::metadata_address(mint, &[]),
            "edition" => program::metadata_address(mint, &[b"edition"]),
            "buyer_record" => record(token_address(buyer, mint)),
            "seller_record" => record(self.seller_token),
            "rules" => Pubkey::from_str_const("eBJLFYPxJmMGKuFwpDWkzxZeUrad92kZRC5BJLpzyT9"),
            "rules_program" => {
                Pubkey::from_str_const("auth9SigNpDKz4sJJ1DfCTuZrZNSAgh9sFD3rboVmgg")
            }
            "instructions" => Pubkey::from_str_const("Sysvar1nstructions1111111111111111111111111"),
            "metaplex" => METADATA,
            "usdc" => USDC,
            "treasury" => TREASURY,
            "core" => CORE,
            "ata" => ASSOCIATED_TOKEN,
            "token" => TOKEN,
            _ => SYSTEM,
        }
    }
}

fn compute_budget(tag: u8, value: &[u8]) -> Instruction {
    Instruction {
        program_id: COMPUTE_BUDGET,
        accounts: Vec::new(),
        data: [&[tag][..], value].concat(),
    }
}
