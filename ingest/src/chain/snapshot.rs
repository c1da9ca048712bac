//! Reads the whole program, and tells the rules where their book differs from it.

use std::convert::Infallible;

use market::{Address, Change, Observation, Removed};
use net::{retry, retry::Backoff};
use telemetry::METRICS;
use tokio::time::sleep;
use venues::{
    VenueError,
    solana::{
        Urgency,
        accounts::{Kind, ProgramAccount},
        addresses,
    },
};

use super::{Fault, Follower, differences::Differences, stats::SnapshotStats, status::Link};

/// Small enough that a live event never waits long behind one.
const SLICE: usize = 500;
/// Up to an hour. A listing that went in a longer gap may have gone long ago.
const LONG_GAP_SLOTS: u64 = 9_000;

impl Follower {
    /// `previous` is the newest slot that was seen before this session.
    pub(super) async fn keep_reconciling(&self, mut previous: u64) -> Result<Infallible, Fault> {
        let mut backoff = Backoff::default();
        loop {
            match self.reconcile(previous).await {
                Ok(slot) => {
                    previous = slot;
                    backoff.reset();
                    self.link.send_replace(Link::Loaded);
                    self.snapshot_taken.notify_one();
                    sleep(self.chain.settings.reconcile_interval).await;
                }
                Err(Fault::Node(error)) => {
                    self.link.send_replace(Link::Incomplete(error.to_string()));
                    self.chain.node.turn_to_next();
                    sleep(backoff.failed(None)).await;
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Returns the snapshot's slot. A failed call is repeated by itself, so the node's only fault
    /// here is a snapshot that proves incomplete. One from before `previous` is refused, so the
    /// book never rolls back.
    async fn reconcile(&self, previous: u64) -> Result<u64, Fault> {
        let stats = self.load(previous).await?;
        let slot = stats.slot;
        self.read_missing_escrows(slot).await;
        let bidders = self.mirror().wallets.bidders();
        for wallets in self.chain.node.batches(&bidders) {
            self.fund(wallets, slot, Urgency::Background).await?;
        }

        let unseen = self.mirror().unseen(slot);
        let verdict = self.confirm_gone(&unseen, slot).await;
        if verdict.is_ok() {
            self.mirror().close_unseen(slot, previous);
            self.flush().await?;
        }
        // What it shows counts, even if it lacks something.
        let mut gone = self.tell_changes(&stats).await?;
        verdict?;
        // After a start, only the stored book knows what there was.
        let accounts: Vec<_> = gone
            .iter()
            .filter_map(closed_account)
            .take(self.chain.node.keys_per_call())
            .collect();
        self.confirm_gone(&accounts, slot).await?;

        let is_after_long_gap =
            *self.link.borrow() != Link::Loaded && previous > 0 && slot > previous + LONG_GAP_SLOTS;
        for seen in &mut gone {
            if let Change::Removed(removed) = &mut seen.change {
                removed.is_past = is_after_long_gap;
            }
        }
        self.tell(gone).await?;

        if !self.mirror().has_snapshot {
            tracing::info!(
                "loaded the chain's book: {} listings and {} bids",
                stats.listings,
                stats.offers
            );
        }
        self.mirror().close_gap();
        METRICS
            .slots
            .with_label_values(&["snapshot"])
            .set(slot as i64);
        Ok(slot)
    }

    /// Puts every account of the program into the mirror.
    async fn load(&self, min_slot: u64) -> Result<SnapshotStats, Fault> {
        let mut stats = SnapshotStats::default();
        // The fee and the escrows are small, and a flip that comes meanwhile needs them.
        stats.slot = self.load_kind(Kind::Market, min_slot, &mut stats).await?;
        stats.require_market()?;
        for kind in [Kind::Escrow, Kind::Listing, Kind::Offer] {
            self.load_kind(kind, stats.slot, &mut stats).await?;
        }
        for (_, flaw) in &stats.flaws {
            telemetry::discarded(flaw.discard());
        }
        Ok(stats)
    }

    /// Returns the slot that they are from.
    async fn load_kind(
        &self,
        kind: Kind,
        min_slot: u64,
        stats: &mut SnapshotStats,
    ) -> Result<u64, Fault> {
        let read =
            retry::until_done(|| self.chain.node.program_accounts(kind, None, min_slot)).await;
        for accounts in read.value.chunks(SLICE) {
            let decoded = stats.decode(accounts);
            self.mirror().put_snapshot(read.slot, decoded);
            self.flush_news().await?;
            tokio::task::yield_now().await;
        }
        Ok(read.slot)
    }

    /// A snapshot that left out an escrow would make all of that wallet's bids look unfunded.
    async fn read_missing_escrows(&self, slot: u64) {
        let node = &self.chain.node;
        let bidders = self.mirror().wallets.bidders_without_escrow(slot);
        let escrows: Vec<_> = bidders.into_iter().map(addresses::escrow).collect();
        for batch in node.batches(&escrows) {
            let read = retry::until_done(|| node.accounts(batch, slot, Urgency::Background)).await;
            let mut found = Vec::new();
            for (address, account) in batch.iter().zip(read.value) {
                if let Some(account) = account
                    && let Ok(escrow) = account.decode(*address)
                {
                    found.push((*address, escrow));
                }
            }
            self.mirror().put_snapshot(read.slot, found);
        }
    }

    /// A node that is rebuilding its index leaves accounts out of a snapshot, with no error. It
    /// still finds them by their address, so some of those that seem gone are asked for in that
    /// way.
    async fn confirm_gone(&self, accounts: &[Address], slot: u64) -> Result<(), VenueError> {
        let node = &self.chain.node;
        let Some(sample) = node.batches(accounts).next() else {
            return Ok(());
        };
        let read = retry::until_done(|| node.accounts(sample, slot, Urgency::Background)).await;
        for (address, account) in sample.iter().zip(read.value) {
            let exists = account.is_some_and(|account| {
                matches!(
                    account.decode(*address),
                    Ok(ProgramAccount::Listing(_) | ProgramAccount::Offer(_))
                )
            });
            // One that the socket has shown since was made after the snapshot.
            if exists && !self.mirror().has_seen_since(*address, slot) {
                return Err(VenueError::Incomplete(format!(
                    "it lacks account {address}, which the node itself has"
                )));
            }
        }
        Ok(())
    }

    /// Returns the removals, which are not told yet.
    async fn tell_changes(&self, stats: &SnapshotStats) -> Result<Vec<Observation>, Fault> {
        let mut gone = Vec::new();
        for partition in 0..bus::PARTITIONS {
            let store = &self.chain.publisher.store;
            let book = store.partition_book(partition).await?.into_iter().collect();
            let orders = self
                .mirror()
                .take_orders(|mint| bus::partition_of(mint) == partition);
            let differences = Differences::between(orders, &book, stats);
            self.tell(differences.changed).await?;
            gone.extend(differences.gone);
        }
        Ok(gone)
    }

    async fn tell(&self, observations: Vec<Observation>) -> crate::Result<()> {
        let mut untold = observations.into_iter().peekable();
        while untold.peek().is_some() {
            let slice: Vec<_> = untold.by_ref().take(SLICE).collect();
            self.chain.publisher.deliver(slice).await?;
        }
        Ok(())
    }
}

/// The account that a removal or a closed bid is about, if its party is known.
fn closed_account(seen: &Observation) -> Option<Address> {
    match seen.change {
        Change::Removed(Removed { seller, .. }) => Some(addresses::listing(seen.mint, seller?)),
        Change::BidClosed { bidder } => Some(addresses::offer(seen.mint, bidder)),
        _ => None,
    }
}
