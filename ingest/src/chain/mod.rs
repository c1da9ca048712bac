//! Follows the marketplace program on Solana.
//!
//! A [`session`] subscribes, then takes a [`snapshot`], and the [`mirror`] merges the two by slot,
//! with the bidders' funding in [`wallets`].
//!
//! Beside the sessions, and whether or not one is up, these loops make calls:
//!
//! - [`funds`] reads what stands behind each bid.
//! - [`closures`] reads the transactions that closed a listing or a bid.
//! - [`missed_sales`] finds the sales that the socket did not show.
//! - [`owners`] finds the listings whose card has moved.
//! - [`status`] tells health and the rules how all of this is going.

mod closures;
mod differences;
mod funds;
mod mirror;
mod missed_sales;
mod owners;
mod reread;
mod session;
mod snapshot;
mod stats;
mod status;
mod survey;
mod wallets;

use std::sync::Arc;

use mirror::Mirror;
use parking_lot::{Mutex, MutexGuard};
pub use reread::Rereader;
pub use stats::SnapshotStats;
use status::Link;
pub use survey::survey;
use telemetry::SourceHealth;
use tokio::sync::{Notify, watch};
use venues::{
    VenueError,
    solana::{Node, Settings, Urgency},
};

use crate::{EventPublisher, IngestError, Result};

pub struct Chain {
    pub node: Node,
    pub settings: Settings,
    pub publisher: EventPublisher,
    pub health: SourceHealth,
    /// Where the socket is read, apart from the snapshots.
    pub fast_lane: tokio::runtime::Handle,
}

/// Why a piece of work stopped.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Node(#[from] VenueError),
    #[error(transparent)]
    Ours(#[from] IngestError),
}

impl From<store::StoreError> for Fault {
    fn from(error: store::StoreError) -> Self {
        Self::Ours(error.into())
    }
}

/// What the sessions and the loops share.
struct Follower {
    chain: Chain,
    mirror: Mutex<Mirror>,
    link: watch::Sender<Link>,
    closures: closures::Queue,
    awaited_funds: Notify,
    other_funds: Notify,
    snapshot_taken: Notify,
    subscribed: Notify,
    /// So that an older sum of bids is never written over a newer one.
    saving_commitments: tokio::sync::Mutex<()>,
}

impl Chain {
    pub async fn run(self) -> Result<()> {
        let mut progress = self
            .publisher
            .store
            .chain_progress()
            .await?
            .unwrap_or_default();
        if progress.slot > 0 {
            progress.sales_slot.get_or_insert(progress.slot);
        }
        let follower = Arc::new(Follower {
            chain: self,
            mirror: Mutex::new(Mirror::resuming(progress)),
            link: watch::Sender::new(Link::Connecting),
            closures: closures::Queue::default(),
            awaited_funds: Notify::new(),
            other_funds: Notify::new(),
            snapshot_taken: Notify::new(),
            subscribed: Notify::new(),
            saving_commitments: Default::default(),
        });
        tokio::try_join!(
            follower.report_status(),
            follower.keep_progress(),
            follower.keep_connected(),
            follower.read_funds(Urgency::Now),
            follower.read_funds(Urgency::Background),
            follower.read_sales(),
            follower.read_other_closures(),
            follower.find_missed_sales(),
            follower.keep_checking_owners(),
        )?;
        Ok(())
    }
}

impl Follower {
    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock()
    }

    /// Hands on what the mirror has found since the last time, and stores the sums of bids that
    /// have changed.
    async fn flush(&self) -> Result<()> {
        self.flush_news().await?;
        if self.mirror().wallets.has_new_commitments() {
            let _turn = self.saving_commitments.lock().await;
            let commitments = self.mirror().wallets.take_commitments();
            if !commitments.is_empty() {
                let store = &self.chain.publisher.store;
                store.save_commitments(&commitments).await?;
            }
        }
        Ok(())
    }

    async fn flush_news(&self) -> Result<()> {
        let news = std::mem::take(&mut self.mirror().news);
        for urgency in [Urgency::Now, Urgency::Background] {
            if self.mirror().wallets.has_unread(urgency) {
                self.funds_wanted(urgency).notify_one();
            }
        }
        self.chain.publisher.deliver(news).await
    }
}
