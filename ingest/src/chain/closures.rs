//! Reads the transactions that may have closed a listing or an offer.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures::{StreamExt, TryStreamExt, stream};
use market::{Address, Change, RemovalReason};
use telemetry::Discard;
use tokio::sync::Notify;
use venues::{
    retry,
    solana::{
        MAX_ACCOUNTS, Urgency,
        addresses::TREASURY,
        instructions::{Effect, Interest, Transaction},
    },
};

use super::{Fault, Follower, mirror::sighting};

/// Five minutes' worth at the public endpoint's limit. The next snapshot finds what the oldest closed.
const MOST_WAITING: usize = 1_000;
const READS_AT_ONCE: usize = 4;
const TRIES: u32 = 5;

/// A stale ask makes a false alert, while a bid is read again before one rests on it.
enum Lane {
    Listings,
    MissedSales,
    Bids,
}

#[derive(Default)]
pub(super) struct Queue {
    /// By [`Lane`].
    waiting: Mutex<[VecDeque<String>; 3]>,
    filled: Notify,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, [VecDeque<String>; 3]> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, signature: String, interest: Interest) {
        if interest >= Interest::ClosesOffer {
            self.push_to(if interest == Interest::ClosesOffer { Lane::Bids } else { Lane::Listings }, signature);
        }
    }

    fn push_to(&self, lane: Lane, signature: String) {
        let lane = &mut self.lock()[lane as usize];
        lane.push_back(signature);
        if lane.len() > MOST_WAITING {
            lane.pop_front();
            Discard::UnreadTransaction.count();
        }
        self.filled.notify_one();
    }

    pub fn may_hold_sales(&self) -> bool {
        self.lock()[..Lane::Bids as usize].iter().any(|lane| !lane.is_empty())
    }

    async fn pop(&self) -> String {
        loop {
            if let Some(signature) = self.lock().iter_mut().find_map(VecDeque::pop_front) {
                return signature;
            }
            self.filled.notified().await;
        }
    }
}

impl Follower {
    pub(super) async fn read_closures(&self) -> Result<Infallible, Fault> {
        let signatures = stream::repeat(()).then(|()| self.closures.pop()).map(Ok);
        signatures.try_for_each_concurrent(READS_AT_ONCE, |signature| self.read_closure(signature)).await?;
        std::future::pending().await
    }

    async fn read_closure(&self, signature: String) -> Result<(), Fault> {
        for failures in 1..=TRIES {
            // The node that answers calls may be a moment behind the one that notified.
            let wait = match self.chain.node.transaction(&signature).await {
                Ok(Some(transaction)) => match self.apply(&transaction).await {
                    Err(Fault::Node(error)) => error.retry_after(),
                    done => return done,
                },
                outcome => outcome.err().and_then(|error| error.retry_after()),
            };
            tokio::time::sleep(retry::delay(failures, wait)).await;
        }
        Discard::UnreadTransaction.count();
        Ok(())
    }

    async fn apply(&self, transaction: &Transaction) -> Result<(), Fault> {
        let (slot, mut doubted) = (transaction.slot, Vec::new());
        for effect in transaction.effects() {
            let mut mirror = self.mirror();
            match effect {
                // An account that is made again in the same slot, as in a reprice, exists at that slot's end and wins.
                Effect::Closed(address) => mirror.close(slot.saturating_sub(1), address, Some(RemovalReason::Delisted)),
                Effect::Sold { mint, sale, closed } => {
                    let mut seen = sighting(mint, slot, Change::Sale(sale));
                    seen.observed_at = transaction.time().map_or(seen.observed_at, |time| time.min(seen.observed_at));
                    mirror.news.observations.push(seen);
                    closed.into_iter().for_each(|address| mirror.close(slot, address, None));
                }
                Effect::Unknown(accounts) => {
                    Discard::UnknownInstruction.count();
                    doubted.extend(accounts.into_iter().filter(|address| mirror.holds(*address)));
                }
            }
        }
        self.flush().await?;
        self.close_missing(&doubted, slot).await
    }

    async fn close_missing(&self, addresses: &[Address], min_slot: u64) -> Result<(), Fault> {
        for addresses in addresses.chunks(MAX_ACCOUNTS) {
            let read = self.chain.node.accounts(addresses, min_slot, Urgency::Background).await?;
            for (address, account) in addresses.iter().zip(read.value) {
                if account.is_none_or(|account| account.decode(*address).is_err()) {
                    self.mirror().close(read.slot, *address, Some(RemovalReason::Unknown));
                }
            }
            self.flush().await?;
        }
        Ok(())
    }

    /// A snapshot shows that a listing went during a gap. Only its transaction says that it sold, and for how much.
    /// Every sale pays the treasury, whose history is far shorter than the program's.
    pub(super) async fn backfill_sales(&self) {
        let Some(gap_from) = *self.gap() else { return };
        // A first run has missed nothing.
        let found =
            if gap_from == 0 { Ok(Vec::new()) } else { self.chain.node.signatures(TREASURY, MOST_WAITING).await };
        match found {
            Ok(signatures) => {
                let missed = signatures.into_iter().rev().filter(|(_, slot)| *slot >= gap_from);
                missed.for_each(|(signature, _)| self.closures.push_to(Lane::MissedSales, signature));
                *self.gap() = None;
            }
            Err(error) => tracing::warn!("sales made while the chain was not followed have no price yet: {error}"),
        }
    }
}
