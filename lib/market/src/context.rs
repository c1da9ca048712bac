//! What holds for every card. It reaches each engine as events, and is stored beside the book.

use serde::{Deserialize, Serialize};

use crate::{Address, Band, Fee, time::Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// The id of the rule set in force.
    pub rules: Option<String>,
    pub rules_since: Option<Timestamp>,
    /// The user's own.
    pub wallets: Vec<Address>,
    pub chain_healthy: bool,
    pub chain_connected: bool,
    pub fee: Option<Fee>,
    pub market_paused: bool,
    pub bands: Vec<Band>,
}
