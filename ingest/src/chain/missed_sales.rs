//! Finds the sales that the socket did not show, or whose transaction could not be read at the
//! time.
//!
//! A snapshot shows that a listing went. Only its transaction says that it sold, and for how much.
//! Every sale pays the treasury, whose history is far shorter than the program's, so that is the
//! one to search.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use market::{time, time::Timestamp};
use net::retry;
use tokio::time::timeout;
use venues::{
    VenueError,
    solana::{Signature, Urgency, addresses::TREASURY},
};

use super::Follower;
use crate::Result;

const SEARCH_EVERY: Duration = Duration::from_secs(20);
/// More than the treasury sees between two searches.
const FIRST_PAGE: usize = 50;
const PAGE: usize = 1_000;
/// Reading this many takes four hours on the public node.
const MOST_TRANSACTIONS: usize = 10_000;
const TRIES: u32 = 5;
/// Each search looks this far behind the last one's end, since a node indexes its newest
/// transactions out of order.
const OVERLAP_SLOTS: u64 = 150;
/// A transaction is given up once this many searches could not read it, although others were being
/// read.
const MOST_FAILED_SEARCHES: u32 = 10;

#[derive(Default)]
struct Search {
    /// The transactions of the last search that need no further look.
    done: HashSet<String>,
    /// How many searches have failed on each of the others.
    failures: HashMap<String, u32>,
    /// How many transactions had been read when the last search began.
    read_before: u64,
}

impl Follower {
    pub(super) async fn find_missed_sales(&self) -> Result<()> {
        let mut search = Search::default();
        loop {
            // A new subscription means that there has been a gap.
            let _ = timeout(SEARCH_EVERY, self.subscribed.notified()).await;
            let Some(from_slot) = self.mirror().progress.sales_slot else {
                continue;
            };
            match self.treasury_history(from_slot).await {
                Ok(history) => self.read_missed(&mut search, &history).await?,
                Err(error) => tracing::debug!("cannot search for missed sales: {error}"),
            }
        }
    }

    /// The transactions that have succeeded since a slot, newest first.
    async fn treasury_history(
        &self,
        from_slot: u64,
    ) -> std::result::Result<Vec<Signature>, VenueError> {
        let mut history: Vec<Signature> = Vec::new();
        loop {
            let before = history.last().map(|oldest| oldest.signature.as_str());
            let limit = if history.is_empty() { FIRST_PAGE } else { PAGE };
            let page = retry::up_to(TRIES, || {
                self.chain.node.signatures(TREASURY, before, limit)
            })
            .await?;
            let is_last =
                page.len() < limit || page.last().is_some_and(|oldest| oldest.slot < from_slot);
            history.extend(page);
            if is_last {
                break;
            }
            if history.len() >= MOST_TRANSACTIONS {
                tracing::warn!(
                    "the chain went unread for so long that only its last {MOST_TRANSACTIONS} \
                     sales are read"
                );
                break;
            }
        }
        history.retain(|entry| entry.slot >= from_slot && entry.has_succeeded());
        Ok(history)
    }

    async fn read_missed(&self, search: &mut Search, history: &[Signature]) -> Result<()> {
        let Some(newest) = history.first() else {
            return Ok(());
        };
        let done_before = std::mem::take(&mut search.done);
        let undone = history
            .iter()
            .filter(|entry| !done_before.contains(&entry.signature));
        let oldest_undone = undone.filter_map(Signature::time).min();
        let recorded = self.sales_recorded_since(oldest_undone).await?;

        let mut next_slot = newest.slot.saturating_sub(OVERLAP_SLOTS);
        let failures_before = std::mem::take(&mut search.failures);
        let read_count = self.closures.read_count();
        let is_node_working = read_count > search.read_before;
        search.read_before = read_count;
        for Signature {
            signature, slot, ..
        } in history
        {
            if self.closures.is_reading_sale(signature) {
                next_slot = next_slot.min(*slot);
                continue;
            }
            let is_known = done_before.contains(signature) || recorded.contains(signature);
            let is_done = is_known
                || self
                    .read_transaction(signature, Urgency::Background)
                    .await?;
            let failures =
                failures_before.get(signature).copied().unwrap_or(0) + u32::from(is_node_working);
            if is_done || failures >= MOST_FAILED_SEARCHES {
                search.done.insert(signature.clone());
            } else {
                search.failures.insert(signature.clone(), failures);
                next_slot = next_slot.min(*slot);
            }
        }
        let mut mirror = self.mirror();
        mirror.progress.sales_slot = mirror.progress.sales_slot.max(Some(next_slot));
        Ok(())
    }

    /// Their signatures.
    async fn sales_recorded_since(&self, since: Option<Timestamp>) -> Result<HashSet<String>> {
        let Some(since) = since else {
            return Ok(HashSet::default());
        };
        let sales = self
            .chain
            .publisher
            .store
            .sales_since(time::before(since, time::CLOCK_SLACK))
            .await?;
        Ok(sales
            .into_iter()
            .map(|(_, _, sale)| sale.signature)
            .collect())
    }
}
