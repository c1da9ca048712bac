//! What a rule is asked about. The asking is in [`crate::matching`].

use market::{Address, Bid, CardState, Context, time::Timestamp};

/// One card at one moment, with all else that a rule may rest on.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub mint: Address,
    pub state: &'a CardState,
    pub context: &'a Context,
    pub now: Timestamp,
}

impl<'a> Situation<'a> {
    /// The bid that a seller would take.
    pub fn best_bid(self) -> Option<&'a Bid> {
        self.state.best_bid(&self.context.wallets, self.now)
    }
}
