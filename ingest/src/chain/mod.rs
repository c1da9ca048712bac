//! Follows the marketplace program on Solana.
//!
//! A session subscribes, then takes a snapshot, and the [`mirror`] merges the two by slot. Transactions tell what has
//! closed, and later snapshots catch whatever was missed.

mod closures;
mod mirror;
mod owners;
mod reread;
mod session;
mod snapshot;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool};

use market::Event;
use mirror::Mirror;
pub use reread::{Rereader, reread};
use serde::{Deserialize, Serialize};
pub use snapshot::{Census, survey};
use store::Store;
use telemetry::SourceHealth;
use venues::{
    VenueError,
    retry::Backoff,
    solana::{Node, Settings},
};

use crate::{IngestError, Result, Sink};

pub struct Chain {
    pub node: Node,
    pub settings: Settings,
    pub sink: Sink,
    pub health: SourceHealth,
    /// Where the socket is read, apart from the snapshots.
    pub fast_lane: tokio::runtime::Handle,
}

/// How far the chain has been followed, for the next start and for other workers.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    /// The newest confirmed slot that was seen while no transaction was waiting to be read.
    pub slot: u64,
    /// Counts new and repriced listings.
    pub asks: u64,
}

impl Pulse {
    const CHECKPOINT: &str = "chain:pulse";

    pub async fn stored(store: &Store) -> Result<Option<Self>> {
        Ok(store.checkpoint(Self::CHECKPOINT).await?)
    }
}

/// Why part of a session stopped.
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

/// What lasts from one session to the next.
struct Follower {
    chain: Chain,
    mirror: Mutex<Mirror>,
    closures: closures::Queue,
    wallets_changed: tokio::sync::Notify,
    /// What the first snapshot shows was already up. What a later one adds is new.
    has_snapshot: AtomicBool,
    /// The slot from which sales may have been missed, until they have been looked for.
    gap: Mutex<Option<u64>>,
    /// So that an older sum of bids is never written over a newer one.
    saving_commitments: tokio::sync::Mutex<()>,
    /// What the rules were last told.
    healthy: tokio::sync::Mutex<Option<bool>>,
}

impl Chain {
    pub async fn run(self) -> Result<()> {
        let pulse = Pulse::stored(&self.sink.store).await?.unwrap_or_default();
        let follower = Arc::new(Follower {
            chain: self,
            mirror: Mutex::new(Mirror::resuming(pulse)),
            closures: closures::Queue::default(),
            wallets_changed: tokio::sync::Notify::new(),
            has_snapshot: AtomicBool::new(false),
            gap: Mutex::default(),
            saving_commitments: Default::default(),
            healthy: tokio::sync::Mutex::new(None),
        });
        follower.announce(false).await?;
        let mut backoff = Backoff::default();
        for node in follower.chain.settings.nodes().iter().cycle() {
            let error = match follower.session(node.socket_url()).await {
                Fault::Node(error) => error,
                Fault::Ours(error) => return Err(error),
            };
            if *follower.healthy.lock().await == Some(true) {
                backoff.reset();
            }
            follower.chain.health.failed(&error);
            follower.announce(false).await?;
            tokio::time::sleep(backoff.failed(error.retry_after())).await;
        }
        Ok(())
    }
}

impl Follower {
    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn gap(&self) -> MutexGuard<'_, Option<u64>> {
        self.gap.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn announce(&self, healthy: bool) -> Result<()> {
        let mut told = self.healthy.lock().await;
        // Unknown while it is on its way, in case this is cancelled.
        if told.take() != Some(healthy) {
            self.chain.sink.deliver(Event::Chain { healthy }).await?;
        }
        *told = Some(healthy);
        Ok(())
    }

    /// Hands on what the mirror has found since the last time.
    async fn flush(&self) -> Result<()> {
        let (news, has_commitments, needs_funding) = {
            let mut mirror = self.mirror();
            (std::mem::take(&mut mirror.news), mirror.has_new_commitments(), mirror.needs_funding())
        };
        if needs_funding {
            self.wallets_changed.notify_one();
        }
        self.chain.sink.deliver(news).await?;
        if has_commitments {
            let _turn = self.saving_commitments.lock().await;
            let commitments = self.mirror().take_commitments();
            if !commitments.is_empty() {
                self.chain.sink.store.save_commitments(&commitments).await?;
            }
        }
        Ok(())
    }
}
