//! Changes to the marketplace program itself: its fee, its pause, its currency and its honesty.

use super::World;
use crate::{
    Mischief, address,
    chain::program::{
        self, MARKET_CURRENCY_AT, MARKET_FEE_AT, MARKET_MISCHIEF_AT, MARKET_PAUSED_AT,
    },
};

impl World {
    pub fn set_fee(&mut self, basis_points: u16) {
        self.change_market(MARKET_FEE_AT, &basis_points.to_le_bytes());
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.change_market(MARKET_PAUSED_AT, &[is_paused.into()]);
    }

    /// Makes this the market of devnet, which prices in a token of its own.
    pub fn become_devnet(&mut self) {
        self.faults.node_is_devnet = true;
        self.change_market(MARKET_CURRENCY_AT, address("devnet's USDC").as_ref());
    }

    /// An instruction that the program's published list lacks, and that changes nothing.
    pub fn call_unknown_instruction(&mut self) {
        self.transact("touch_market", &[(0, address("a bot"))], None);
    }

    /// Makes the marketplace program misbehave in a purchase, as after a hostile upgrade.
    pub fn corrupt_program(&mut self, mischief: Option<Mischief>) {
        if let Some(market) = self.ledger.accounts.get_mut(&program::market_address()) {
            market.data[MARKET_MISCHIEF_AT] = mischief.map_or(0, |mischief| mischief as u8);
        }
    }

    fn change_market(&mut self, at: usize, bytes: &[u8]) {
        let address = program::market_address();
        let Some(mut market) = self.ledger.accounts.get(&address).cloned() else {
            return;
        };
        market.data[at..at + bytes.len()].copy_from_slice(bytes);
        self.put((address, market));
        self.ledger.commit(Vec::new(), None);
    }
}
