//! The fixed addresses, and those that derive from them.

use market::Address;
use solana_pubkey::Pubkey;

pub const fn known(base58: &str) -> Address {
    Address(Pubkey::from_str_const(base58).to_bytes())
}

pub const MARKETPLACE: Address = known("CcmRKTuZCGJBWQwMHvDYApBRvSZNHqGJXkznqpDTSQUr");
pub const MARKET: Address = known("4cPGpxA6CQgMmvr5MAVA4ApyW7T8oT6nkFdw9J4MVV3k");
pub const TREASURY: Address = known("8373hLiAEXxaJ3oV7SRzx4KHwurEg9rEG98tUPj1sdtX");
pub const PNFT_COLLECTION: Address = known("CCryptWBYktukHDQ2vHGtVcmtjXxYzvw8XNVY64YN2Yf");
pub const CORE_COLLECTION: Address = known("CCryptUfeFSZ3Fgc9FLeKrhLVAP67FSqi1GuVoj9CRac");
pub const USDC: Address = known("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v");
pub const TOKEN: Address = known("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub const ASSOCIATED_TOKEN: Address = known("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
pub const CORE: Address = known("CoREENxT6tW1HoK8ypY1SxRMZTcVPm7R94rH4PZNhX7d");
pub const METADATA: Address = known("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s");
pub const SYSTEM: Address = Address([0; 32]);
/// Collector Crypt signs the purchases that it builds with this key, and pays for those of a wallet
/// short of SOL.
pub const CO_SIGNER: Address = known("cc3novbXuNSe292qKH2gGhxToaWjuBvJbA7zQf8NVxi");
/// A program that does nothing. A call to it is what makes the co-signer's signature part of a
/// transaction.
pub const NOOP: Address = known("noopb9bkMVfRPU8AsbpTUg8AQkHtKwMYZiFUjNRtMmV");

pub fn derive(seeds: &[&[u8]], program: Address) -> Address {
    let (address, _bump) = Pubkey::find_program_address(seeds, &program.0.into());
    Address(address.to_bytes())
}

pub fn listing(mint: Address, seller: Address) -> Address {
    derive(&[b"listing", &mint.0, &seller.0], MARKETPLACE)
}

pub fn offer(mint: Address, bidder: Address) -> Address {
    derive(&[b"offer", &mint.0, &bidder.0], MARKETPLACE)
}

pub fn escrow(wallet: Address) -> Address {
    derive(&[b"user_escrow", &wallet.0], MARKETPLACE)
}

pub fn token_account(owner: Address, mint: Address) -> Address {
    derive(&[&owner.0, &TOKEN.0, &mint.0], ASSOCIATED_TOKEN)
}

/// Token Metadata's account for a mint, or with `more` seeds one of those that go with it.
pub fn metadata(mint: Address, more: &[&[u8]]) -> Address {
    let seeds: &[&[u8]] = &[b"metadata", &METADATA.0, &mint.0];
    derive(&[seeds, more].concat(), METADATA)
}

/// The marketplace's permission to trade a collection. `standard` is `CoreNFT`, `PNFT` or
/// `StandardNFT`.
pub fn whitelist_entry(standard: &str, collection: Address) -> Address {
    derive(
        &[
            b"whitelist_entry",
            &MARKET.0,
            standard.as_bytes(),
            &collection.0,
        ],
        MARKETPLACE,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivations_give_the_published_addresses() {
        assert_eq!(derive(&[b"market"], MARKETPLACE), MARKET);
        assert_eq!(
            whitelist_entry("PNFT", PNFT_COLLECTION),
            known("DXiWV3HdZzSNKFAD82YvH4LpxSmY2K18SgaU8WPe15ke")
        );
        assert_eq!(
            token_account(TREASURY, USDC),
            known("8YgmKPVmnnf4emLHVTbbyJKDXBLHWnf6NoajF6ELQRZK")
        );
    }
}
