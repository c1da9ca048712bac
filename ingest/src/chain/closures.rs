//! Reads the transactions that may have closed a listing or an offer.
//!
//! The public node gives one a second. Sales are read first and from a share of their own, so that
//! no flood of other instructions can hold one up.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
};

use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};
use market::{Address, Change, Discard, RemovalReason};
use net::{retry, retry::Backoff};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use venues::solana::{
    Urgency,
    instructions::{Effect, Interest, Transaction},
    orders::observation,
};

use super::Follower;
use crate::Result;

/// In each lane. The next snapshot finds what the oldest closed, and the search for missed sales
/// what it sold.
const MOST_WAITING: usize = 1_000;
const SALES_AT_ONCE: usize = 4;
/// Few, since one that has left its lane can no longer be overtaken.
const OTHERS_AT_ONCE: usize = 2;
/// About half a minute of them.
const TRIES: u32 = 8;

#[derive(Default)]
pub(super) struct Queue {
    lanes: Mutex<Lanes>,
    has_sale: Notify,
    has_other: Notify,
    /// How many transactions in a row could not be read.
    unread_in_a_row: AtomicU32,
    read_count: AtomicU64,
}

#[derive(Default)]
struct Lanes {
    sales: VecDeque<String>,
    /// The sales that wait, and those that are being read.
    open_sales: HashSet<String>,
    /// A stale ask makes a false alert, while a bid is read again before one rests on it. So these
    /// go in this order.
    listings: VecDeque<String>,
    unknown: VecDeque<String>,
    bids: VecDeque<String>,
}

impl Queue {
    fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.lanes.lock()
    }

    pub fn push(&self, signature: String, interest: Interest) {
        let lanes = &mut *self.lanes();
        let (lane, filled) = match interest {
            Interest::None | Interest::Writes => return,
            Interest::Sells => {
                lanes.open_sales.insert(signature.clone());
                (&mut lanes.sales, &self.has_sale)
            }
            Interest::ClosesListing => (&mut lanes.listings, &self.has_other),
            Interest::Unknown => (&mut lanes.unknown, &self.has_other),
            Interest::ClosesOffer => (&mut lanes.bids, &self.has_other),
        };
        lane.push_back(signature);
        if lane.len() > MOST_WAITING
            && let Some(dropped) = lane.pop_front()
        {
            lanes.open_sales.remove(&dropped);
            telemetry::discarded(Discard::UnreadTransaction);
        }
        filled.notify_one();
    }

    /// Why sales are being missed, if they are. One transaction can be missing because its fork was
    /// dropped.
    pub fn trouble(&self) -> Option<String> {
        if self.unread_in_a_row.load(Ordering::Relaxed) < 2 {
            return None;
        }
        Some(
            "getTransaction finds none of the latest transactions, so sales are being missed"
                .into(),
        )
    }

    /// How many transactions have been read so far.
    pub fn read_count(&self) -> u64 {
        self.read_count.load(Ordering::Relaxed)
    }

    pub fn is_reading_sale(&self, signature: &str) -> bool {
        self.lanes().open_sales.contains(signature)
    }

    async fn next(&self, filled: &Notify, take: fn(&mut Lanes) -> Option<String>) -> String {
        loop {
            if let Some(signature) = take(&mut self.lanes()) {
                return signature;
            }
            filled.notified().await;
        }
    }
}

impl Lanes {
    fn take_sale(&mut self) -> Option<String> {
        self.sales.pop_front()
    }

    fn take_other(&mut self) -> Option<String> {
        [&mut self.listings, &mut self.unknown, &mut self.bids]
            .into_iter()
            .find_map(VecDeque::pop_front)
    }
}

impl Follower {
    pub(super) async fn read_sales(&self) -> Result<()> {
        let queue = &self.closures;
        let signatures =
            stream::repeat(()).then(|()| queue.next(&queue.has_sale, Lanes::take_sale));
        let read = |signature: String| async move {
            self.read_transaction(&signature, Urgency::Now).await?;
            queue.lanes().open_sales.remove(&signature);
            Ok(())
        };
        signatures
            .map(Ok)
            .try_for_each_concurrent(SALES_AT_ONCE, read)
            .await
    }

    pub(super) async fn read_other_closures(&self) -> Result<()> {
        let queue = &self.closures;
        let signatures =
            stream::repeat(()).then(|()| queue.next(&queue.has_other, Lanes::take_other));
        let read = |signature: String| async move {
            self.read_transaction(&signature, Urgency::Background)
                .await?;
            Ok(())
        };
        signatures
            .map(Ok)
            .try_for_each_concurrent(OTHERS_AT_ONCE, read)
            .await
    }

    /// Fetches a transaction and applies it. Returns whether the node gave it.
    pub(super) async fn read_transaction(&self, signature: &str, urgency: Urgency) -> Result<bool> {
        let mut backoff = Backoff::default();
        while backoff.failures() < TRIES {
            let retry_after = match self.chain.node.transaction(signature, urgency).await {
                Ok(Some(transaction)) => {
                    self.closures.unread_in_a_row.store(0, Ordering::Relaxed);
                    self.closures.read_count.fetch_add(1, Ordering::Relaxed);
                    self.apply(&transaction).await?;
                    return Ok(true);
                }
                // The node that answers calls may be behind the one that notified.
                Ok(None) => None,
                Err(error) if error.is_final() => break,
                Err(error) => error.retry_after(),
            };
            tokio::time::sleep(backoff.failed(retry_after)).await;
        }
        self.closures
            .unread_in_a_row
            .fetch_add(1, Ordering::Relaxed);
        telemetry::discarded(Discard::UnreadTransaction);
        Ok(false)
    }

    async fn apply(&self, transaction: &Transaction) -> Result<()> {
        let slot = transaction.slot;
        let mut doubted = Vec::new();
        for effect in transaction.effects() {
            let mut mirror = self.mirror();
            match effect {
                // An account that is made again in the same slot, as in a reprice, exists at that
                // slot's end and wins.
                Effect::Closed(address) => mirror.close(
                    slot.saturating_sub(1),
                    address,
                    Some(RemovalReason::Delisted),
                ),
                Effect::Sold { mint, sale, closed } => {
                    let mut seen = observation(mint, slot, Change::Sale(sale));
                    if let Some(sold_at) = transaction.time() {
                        seen.observed_at = sold_at.min(seen.observed_at);
                    }
                    mirror.news.observations.push(seen);
                    for address in closed {
                        mirror.close(slot, address, None);
                    }
                }
                Effect::Unknown(accounts) => {
                    telemetry::discarded(Discard::UnknownInstruction);
                    doubted.extend(
                        accounts
                            .into_iter()
                            .filter(|address| mirror.holds(*address)),
                    );
                }
            }
        }
        self.flush().await?;
        self.close_missing(&doubted, slot).await
    }

    async fn close_missing(&self, addresses: &[Address], min_slot: u64) -> Result<()> {
        if addresses.is_empty() {
            return Ok(());
        }
        let node = &self.chain.node;
        let read = retry::up_to(TRIES, || {
            node.accounts(addresses, min_slot, Urgency::Background)
        })
        .await;
        let Ok(read) = read else {
            telemetry::discarded(Discard::UnreadTransaction);
            return Ok(());
        };
        for (address, account) in addresses.iter().zip(read.value) {
            if account.is_none_or(|account| account.decode(*address).is_err()) {
                self.mirror()
                    .close(read.slot, *address, Some(RemovalReason::Unknown));
            }
        }
        self.flush().await
    }
}
