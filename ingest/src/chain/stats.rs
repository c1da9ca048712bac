//! Counts what a snapshot held, as its accounts are decoded.

use foldhash::HashSet;
use market::Address;
use venues::{
    VenueError,
    solana::accounts::{Account, AccountFlaw, ProgramAccount},
};

/// What a snapshot held.
#[derive(Default)]
pub struct SnapshotStats {
    /// Its kinds of account are read in calls of their own. This is the slot of the earliest.
    pub slot: u64,
    pub has_market: bool,
    pub listings: usize,
    pub offers: usize,
    pub expiring_offers: usize,
    pub flaws: Vec<(Address, AccountFlaw)>,
    /// Listed outside CC's collections. We do not follow them, so the chain has nothing to say
    /// about them.
    pub(super) foreign: HashSet<Address>,
}

impl SnapshotStats {
    /// Counts the accounts and decodes them. That derives their addresses, which is too slow to
    /// hold the mirror for.
    pub(super) fn decode(
        &mut self,
        accounts: &[(Address, Account)],
    ) -> Vec<(Address, ProgramAccount)> {
        let mut decoded = Vec::new();
        for (address, account) in accounts {
            match account.decode(*address) {
                Ok(account) => {
                    self.count(&account);
                    decoded.push((*address, account));
                }
                Err(flaw) => self.flaws.push((*address, flaw)),
            }
        }
        decoded
    }

    fn count(&mut self, account: &ProgramAccount) {
        match account {
            ProgramAccount::Market { .. } => self.has_market = true,
            ProgramAccount::Listing(_) => self.listings += 1,
            ProgramAccount::ForeignListing { mint } => {
                self.foreign.insert(*mint);
            }
            ProgramAccount::Offer(offer) => {
                self.offers += 1;
                self.expiring_offers += usize::from(offer.expires_at.is_some());
            }
            ProgramAccount::Escrow { .. } => {}
        }
    }

    pub(super) fn require_market(&self) -> Result<(), VenueError> {
        if self.has_market {
            return Ok(());
        }
        Err(VenueError::Incomplete(
            "it lacks the marketplace's Market account".into(),
        ))
    }
}
