//! The part of a mandate that the static checks go by.

use market::Address;
use venues::solana::addresses::{CO_SIGNER, CORE_COLLECTION, PNFT_COLLECTION};

pub struct Limits {
    /// Who may sign or pay, besides the wallet.
    pub sponsors: Vec<Address>,
    pub collections: Vec<Address>,
    /// For the priority fee, which is paid even if the transaction fails.
    pub max_fee_lamports: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            sponsors: vec![CO_SIGNER],
            collections: vec![CORE_COLLECTION, PNFT_COLLECTION],
            max_fee_lamports: 1_000_000,
        }
    }
}
