//! A completed sale of one card.

use serde::{Deserialize, Serialize};

use crate::{Address, Usdc};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sale {
    pub seller: Option<Address>,
    pub buyer: Option<Address>,
    /// What the buyer paid, before the fee.
    pub price: Usdc,
    pub signature: String,
    /// The seller took the buyer's bid. Otherwise the buyer took the ask.
    pub by_bid: bool,
    /// How often the same card had already sold in the same transaction.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub position: u32,
}
