//! Reads the USDC account behind each bidder's escrow. No notification tells of those.

use std::time::Duration;

use market::{Address, Usdc};
use net::retry;
use tokio::{sync::Notify, time::sleep};
use venues::{
    VenueError,
    solana::{Node, Read, Urgency, addresses, addresses::USDC, orders::spendable},
};

use super::{Follower, wallets::UnreadWallets};
use crate::Result;

/// Lets the wallets of a burst of bids share one call.
const GATHER_FOR: Duration = Duration::from_millis(100);

/// What each wallet's escrow can pay.
pub(super) async fn read(
    node: &Node,
    wallets: &[Address],
    min_slot: u64,
    urgency: Urgency,
) -> std::result::Result<Read<Vec<(Address, Usdc)>>, VenueError> {
    let escrows: Vec<_> = wallets
        .iter()
        .map(|wallet| addresses::escrow(*wallet))
        .collect();
    let accounts: Vec<_> = escrows
        .iter()
        .map(|escrow| addresses::token_account(*escrow, USDC))
        .collect();
    let found = node.accounts(&accounts, min_slot, urgency).await?;
    let amounts = found
        .value
        .iter()
        .zip(escrows)
        .map(|(account, escrow)| spendable(account.as_ref(), escrow));
    Ok(Read {
        slot: found.slot,
        value: wallets.iter().copied().zip(amounts).collect(),
    })
}

impl Follower {
    pub(super) fn funds_wanted(&self, urgency: Urgency) -> &Notify {
        match urgency {
            Urgency::Now => &self.awaited_funds,
            Urgency::Background => &self.other_funds,
        }
    }

    /// Reads each escrow that the mirror asks for with this urgency.
    pub(super) async fn read_funds(&self, urgency: Urgency) -> Result<()> {
        loop {
            let count = self.chain.node.keys_per_call();
            let UnreadWallets { wallets, min_slot } =
                self.mirror().wallets.take_unread(urgency, count);
            if wallets.is_empty() {
                self.funds_wanted(urgency).notified().await;
                continue;
            }
            self.fund(&wallets, min_slot, urgency).await?;
            sleep(GATHER_FOR).await;
        }
    }

    pub(super) async fn fund(
        &self,
        wallets: &[Address],
        min_slot: u64,
        urgency: Urgency,
    ) -> Result<()> {
        let funds = retry::until_done(|| read(&self.chain.node, wallets, min_slot, urgency)).await;
        self.mirror().fund(funds);
        self.flush().await
    }
}
