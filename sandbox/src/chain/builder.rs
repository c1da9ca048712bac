//! The marketplace's trading instructions, in its own account order.

use solana_instruction::{AccountMeta, Instruction};
use solana_pubkey::Pubkey;

use super::{
    Call,
    program::{
        self, ASSOCIATED_TOKEN, CORE, CORE_COLLECTION, MARKETPLACE, METADATA, SYSTEM, TOKEN, TREASURY, USDC, pda,
        token_address,
    },
};

/// Each instruction's accounts. `*` signs and is written to, and `+` is written to.
pub const LAYOUTS: [(&str, &str); 6] = [
    (
        "buy_core",
        "buyer* seller+ seller+ buyer* market whitelist mint+ collection+ listing+ usdc buyer_usdc+ seller_usdc+ treasury treasury_usdc+ core ata token system",
    ),
    (
        "buy_pnft",
        "buyer* seller+ seller+ buyer* market whitelist mint listing+ seller_nft+ buyer_nft+ usdc buyer_usdc+ seller_usdc+ treasury treasury_usdc+ metadata+ edition seller_record+ buyer_record+ metaplex metaplex metaplex instructions ata token system",
    ),
    (
        "accept_offer_for_core",
        "seller* buyer+ buyer+ seller* market mint+ collection+ offer+ usdc escrow+ escrow_usdc+ seller_usdc+ treasury treasury_usdc+ core token ata system",
    ),
    (
        "accept_offer_for_listed_core",
        "seller* buyer+ seller+ buyer+ seller* market whitelist mint+ collection+ listing+ offer+ usdc escrow+ escrow_usdc+ seller_usdc+ treasury treasury_usdc+ core token ata system",
    ),
    (
        "accept_offer_for_pnft",
        "seller* buyer+ buyer+ seller* market mint seller_nft+ buyer_nft+ offer+ usdc escrow+ escrow_usdc+ seller_usdc+ treasury treasury_usdc+ metadata+ edition seller_record+ buyer_record+ metaplex metaplex metaplex instructions token ata system",
    ),
    (
        "cancel_pnft_listing",
        "seller* seller+ listing+ mint seller_nft+ market metadata+ edition seller_record+ metaplex metaplex metaplex instructions token system",
    ),
];

/// The layout of the instruction that `data` begins with.
pub fn identify(data: &[u8]) -> Option<(&'static str, &'static str)> {
    LAYOUTS.into_iter().find(|(name, _)| data.starts_with(&Call { name, accounts: Vec::new(), amount: None }.data()))
}

pub fn instruction(name: &'static str, [mint, seller, buyer]: [Pubkey; 3], amount: Option<u64>) -> Instruction {
    let (is_pnft, market, escrow) = (name.contains("pnft"), pda("market", &[]).0, pda("user_escrow", &[buyer]).0);
    let metaplex = |more: &[&[u8]]| {
        Pubkey::find_program_address(
            &[&[b"metadata".as_slice(), METADATA.as_ref(), mint.as_ref()], more].concat(),
            &METADATA,
        )
        .0
    };
    let (kind, collection) = (if is_pnft { "PNFT" } else { "CoreNFT" }, program::collection(is_pnft));
    let key = |role: &str| match role {
        "buyer" => buyer,
        "seller" => seller,
        "mint" => mint,
        "market" => market,
        "whitelist" => {
            Pubkey::find_program_address(
                &[b"whitelist_entry", market.as_ref(), kind.as_bytes(), collection.as_ref()],
                &MARKETPLACE,
            )
            .0
        }
        "collection" => CORE_COLLECTION,
        "listing" => pda("listing", &[mint, seller]).0,
        "offer" => pda("offer", &[mint, buyer]).0,
        "escrow" => escrow,
        "escrow_usdc" => token_address(escrow, USDC),
        "buyer_usdc" => token_address(buyer, USDC),
        "seller_usdc" => token_address(seller, USDC),
        "treasury_usdc" => token_address(TREASURY, USDC),
        "buyer_nft" => token_address(buyer, mint),
        "seller_nft" => token_address(seller, mint),
        "metadata" => metaplex(&[]),
        "edition" => metaplex(&[b"edition"]),
        "buyer_record" => metaplex(&[b"token_record", token_address(buyer, mint).as_ref()]),
        "seller_record" => metaplex(&[b"token_record", token_address(seller, mint).as_ref()]),
        "instructions" => Pubkey::from_str_const("Sysvar1nstructions1111111111111111111111111"),
        "metaplex" => METADATA,
        "usdc" => USDC,
        "treasury" => TREASURY,
        "core" => CORE,
        "ata" => ASSOCIATED_TOKEN,
        "token" => TOKEN,
        _ => SYSTEM,
    };
    let layout = LAYOUTS.iter().filter(|(known, _)| *known == name).flat_map(|(_, roles)| roles.split(' '));
    let meta = |role: &str| AccountMeta {
        pubkey: key(role.trim_end_matches(['*', '+'])),
        is_signer: role.ends_with('*'),
        is_writable: role.ends_with(['*', '+']),
    };
    Instruction {
        program_id: MARKETPLACE,
        accounts: layout.map(meta).collect(),
        data: Call { name, accounts: Vec::new(), amount }.data(),
    }
}
