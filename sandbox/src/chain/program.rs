//! The marketplace's addresses and account layouts, and those of the programs around it.

use std::ops::Range;

use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;

use super::Account;
use crate::{CardSpec, Standard};

pub const MARKETPLACE: Pubkey =
    Pubkey::from_str_const("CcmRKTuZCGJBWQwMHvDYApBRvSZNHqGJXkznqpDTSQUr");
pub const TREASURY: Pubkey = Pubkey::from_str_const("8373hLiAEXxaJ3oV7SRzx4KHwurEg9rEG98tUPj1sdtX");
pub const USDC: Pubkey = Pubkey::from_str_const("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v");
pub const TOKEN: Pubkey = Pubkey::from_str_const("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub const ASSOCIATED_TOKEN: Pubkey =
    Pubkey::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
pub const CORE: Pubkey = Pubkey::from_str_const("CoREENxT6tW1HoK8ypY1SxRMZTcVPm7R94rH4PZNhX7d");

pub const METADATA: Pubkey = Pubkey::from_str_const("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s");
pub const SYSTEM: Pubkey = Pubkey::new_from_array([0; 32]);
pub const CO_SIGNER: Pubkey = Pubkey::from_str_const("cc3novbXuNSe292qKH2gGhxToaWjuBvJbA7zQf8NVxi");
pub const NOOP: Pubkey = Pubkey::from_str_const("noopb9bkMVfRPU8AsbpTUg8AQkHtKwMYZiFUjNRtMmV");
pub const COMPUTE_BUDGET: Pubkey =
    Pubkey::from_str_const("ComputeBudget111111111111111111111111111111");

// Where the accounts keep their fields.
pub const MARKET_FEE_AT: usize = 141;
pub const MARKET_PAUSED_AT: usize = 151;
pub const MARKET_CURRENCY_AT: usize = 154;
/// A byte that the real account has to spare. Here it makes the program misbehave.
pub const MARKET_MISCHIEF_AT: usize = 186;
/// In a listing and in an offer.
pub const PRICE_AT: usize = 105;
pub const OFFER_BIDDER: Range<usize> = 72..104;
pub const ESCROW_BALANCE_AT: usize = 41;
pub const TOKEN_AMOUNT_AT: usize = 64;
pub const CORE_OWNER: Range<usize> = 1..33;

/// An address that the marketplace derives, and its bump seed.
pub fn pda(label: &str, keys: &[Pubkey]) -> (Pubkey, u8) {
    let mut seeds = vec![label.as_bytes()];
    for key in keys {
        seeds.push(key.as_ref());
    }
    Pubkey::find_program_address(&seeds, &MARKETPLACE)
}

pub fn market_address() -> Pubkey {
    pda("market", &[]).0
}

pub fn listing_address(mint: Pubkey, seller: Pubkey) -> Pubkey {
    pda("listing", &[mint, seller]).0
}

pub fn offer_address(mint: Pubkey, bidder: Pubkey) -> Pubkey {
    pda("offer", &[mint, bidder]).0
}

pub fn escrow_address(wallet: Pubkey) -> Pubkey {
    pda("user_escrow", &[wallet]).0
}

pub fn token_address(owner: Pubkey, mint: Pubkey) -> Pubkey {
    let seeds = [owner.as_ref(), TOKEN.as_ref(), mint.as_ref()];
    Pubkey::find_program_address(&seeds, &ASSOCIATED_TOKEN).0
}

/// Token Metadata's account for a mint, or with `more` seeds one of those that go with it.
pub fn metadata_address(mint: Pubkey, more: &[&[u8]]) -> Pubkey {
    let seeds: &[&[u8]] = &[b"metadata", METADATA.as_ref(), mint.as_ref()];
    Pubkey::find_program_address(&[seeds, more].concat(), &METADATA).0
}

/// Anchor starts an account with a hash of its type's name.
fn anchored(name: &str, fields: &[&[u8]]) -> Account {
    let mut data = Sha256::digest(format!("account:{name}"))[..8].to_vec();
    data.extend(fields.concat());
    Account::new(MARKETPLACE, data)
}

pub fn listing(
    mint: Pubkey,
    seller: Pubkey,
    spec: &CardSpec,
    price: u64,
    created: i64,
    updated: i64,
) -> (Pubkey, Account) {
    let (address, bump) = pda("listing", &[mint, seller]);
    let collection = spec.collection();
    let fields: [&[u8]; _] = [
        seller.as_ref(),
        mint.as_ref(),
        collection.as_ref(),
        &[bump],
        &price.to_le_bytes(),
        &[spec.standard as u8],
        &created.to_le_bytes(),
        &updated.to_le_bytes(),
        seller.as_ref(),
    ];
    (address, anchored("Listing", &fields))
}

/// With an expiry it takes the longer form.
pub fn offer(
    mint: Pubkey,
    bidder: Pubkey,
    spec: &CardSpec,
    price: u64,
    created: i64,
    expiry: Option<i64>,
) -> (Pubkey, Account) {
    let (address, bump) = pda("offer", &[mint, bidder]);
    let collection = spec.collection();
    let expiry = match expiry {
        Some(expiry) => expiry.to_le_bytes().to_vec(),
        None => Vec::new(),
    };
    let fields: [&[u8]; _] = [
        mint.as_ref(),
        collection.as_ref(),
        bidder.as_ref(),
        &[bump],
        &price.to_le_bytes(),
        // When it was made, and when it was last changed.
        &created.to_le_bytes(),
        &created.to_le_bytes(),
        bidder.as_ref(),
        &expiry,
    ];
    (address, anchored("Offer", &fields))
}

pub fn escrow(wallet: Pubkey, balance: u64) -> (Pubkey, Account) {
    let (address, bump) = pda("user_escrow", &[wallet]);
    let fields: [&[u8]; _] = [wallet.as_ref(), &[bump], &balance.to_le_bytes()];
    (address, anchored("UserEscrow", &fields))
}

pub fn market(fee_bps: u16) -> (Pubkey, Account) {
    let (address, bump) = pda("market", &[]);
    let fields: [&[u8]; _] = [
        &5_u32.to_le_bytes(),
        &[7; 96],
        &[bump],
        TREASURY.as_ref(),
        &fee_bps.to_le_bytes(),
        &[0; 11],
        USDC.as_ref(),
        &[0],
    ];
    (address, anchored("Market", &fields))
}

pub fn token_account(owner: Pubkey, mint: Pubkey, amount: u64) -> (Pubkey, Account) {
    let fields: [&[u8]; _] = [
        mint.as_ref(),
        owner.as_ref(),
        &amount.to_le_bytes(),
        &[0; 36],
        &[1],
        &[0; 56],
    ];
    (
        token_address(owner, mint),
        Account::new(TOKEN, fields.concat()),
    )
}

/// A listed pNFT stays in its owner's account, and the listing may move it.
pub fn delegated(mut account: Account, delegate: Pubkey) -> Account {
    account.data[72..108].copy_from_slice(&[&[1, 0, 0, 0], delegate.as_ref()].concat());
    account.data[121] = 1;
    account
}

pub fn token_mint(decimals: u8) -> Account {
    Account::new(
        TOKEN,
        [&[0; 36][..], &[0xff; 8], &[decimals, 1], &[0; 36]].concat(),
    )
}

pub fn metadata(mint: Pubkey, spec: &CardSpec) -> (Pubkey, Account) {
    let standard = if spec.standard == Standard::Pnft {
        4
    } else {
        0
    };
    let collection = spec.collection();
    let fields: [&[u8]; _] = [
        &[4],
        CO_SIGNER.as_ref(),
        mint.as_ref(),
        // An empty name, symbol and link, a royalty of 2%, no creators, two flags, and a nonce.
        &[0; 12],
        &[200, 0, 0, 0, 1, 1, 255],
        &[1, standard],
        &[1, spec.is_verified.into()],
        collection.as_ref(),
        &[0; 3],
    ];
    (
        metadata_address(mint, &[]),
        Account::new(METADATA, fields.concat()),
    )
}

pub fn core_asset(mint: Pubkey, owner: Pubkey, collection: Pubkey) -> (Pubkey, Account) {
    // An asset, its owner, its collection, an empty name and link, and no sequence number.
    let fields: [&[u8]; _] = [&[1], owner.as_ref(), &[2], collection.as_ref(), &[0; 9]];
    (mint, Account::new(CORE, fields.concat()))
}
