//! One connection to a node, and the work that goes on beside it.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use telemetry::METRICS;
use tokio::time::{Instant, sleep, timeout};
use venues::{
    SocketUrl,
    retry::Backoff,
    solana::{MAX_ACCOUNTS, Notice, Socket, instructions::Interest},
};

use super::{Fault, Follower, Pulse, snapshot};

/// A slot passes every 400 ms.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);
/// How long the account subscription may stay silent after the logs showed a write.
const ACCOUNT_LAG_LIMIT: Duration = Duration::from_secs(8);
const NOTICES_PER_BATCH: usize = 512;
const PULSE_EVERY: Duration = Duration::from_secs(2);

type Never = Result<std::convert::Infallible, Fault>;

impl Follower<'_> {
    /// Runs until the socket or our own side fails.
    pub(super) async fn session(&self, url: SocketUrl) -> Fault {
        let Err(fault) = self.try_session(url).await;
        fault
    }

    async fn try_session(&self, url: SocketUrl) -> Never {
        let socket = Socket::connect(url).await?;
        let notices = socket.subscribe().await?;
        let gap_from = self.mirror().pulse.slot;
        tokio::select! {
            biased;
            never = self.follow(&socket, notices) => never,
            never = self.fund_wallets() => never,
            never = self.read_closures() => never,
            never = self.keep_reconciling(gap_from) => never,
            never = self.keep_pulse() => never,
        }
    }

    async fn follow(&self, socket: &Socket, notices: BoxStream<'_, Notice>) -> Never {
        let mut batches = notices.ready_chunks(NOTICES_PER_BATCH);
        let (mut head, mut advanced_at) = (0, Instant::now());
        // An account's notice and its transaction's come in either order.
        let (mut account_at, mut owed_since) = (None::<Instant>, None::<Instant>);
        loop {
            let batch = timeout(SILENCE_LIMIT, batches.next())
                .await
                .map_err(|_| socket.broken("it has been silent for 5 s"))?;
            for notice in batch.ok_or_else(|| socket.broken("the connection was closed"))? {
                match notice {
                    Notice::Slot(slot) if slot > head => (head, advanced_at) = (slot, Instant::now()),
                    Notice::Slot(_) => {}
                    Notice::Account { slot, address, account } => {
                        (account_at, owed_since) = (Some(Instant::now()), None);
                        match account.decode(address) {
                            Ok(account) => self.mirror().put(slot, address, account, false),
                            Err(flaw) => {
                                flaw.discard().count();
                                // What we held at this address is not there any more.
                                let mut mirror = self.mirror();
                                if mirror.holds(address) {
                                    mirror.close(slot, address, Some(market::RemovalReason::Unknown));
                                }
                            }
                        }
                    }
                    Notice::Transaction { interest: Interest::Writes, .. } => {
                        if account_at.is_none_or(|at| at.elapsed() > SILENCE_LIMIT) {
                            owed_since.get_or_insert_with(Instant::now);
                        }
                    }
                    Notice::Transaction { signature, interest } => self.closures.push(signature, interest),
                }
            }
            METRICS.slots.with_label_values(&["socket"]).set(head as i64);
            if advanced_at.elapsed() > SILENCE_LIMIT * 2 {
                return Err(socket.broken("its slot has stopped advancing").into());
            }
            if owed_since.is_some_and(|since| since.elapsed() > ACCOUNT_LAG_LIMIT) {
                return Err(socket.broken("it reports the program's transactions but no longer its accounts").into());
            }
            self.flush().await?;
        }
    }

    /// Reads the USDC account behind each escrow that is new or has changed.
    async fn fund_wallets(&self) -> Never {
        let mut backoff = Backoff::default();
        loop {
            let (wallets, min_slot) = self.mirror().take_unread(MAX_ACCOUNTS);
            if wallets.is_empty() {
                self.wallets_changed.notified().await;
                continue;
            }
            match snapshot::read_funds(&self.chain.node, &wallets, min_slot).await {
                Ok(funds) => {
                    backoff.reset();
                    wallets
                        .iter()
                        .zip(funds.value)
                        .for_each(|(wallet, held)| self.mirror().fund(funds.slot, *wallet, held));
                    self.flush().await?;
                    sleep(self.chain.node.background_pace() / 4).await;
                }
                Err(error) => {
                    tracing::debug!("could not read escrows: {error}");
                    wallets.into_iter().for_each(|wallet| self.mirror().mark_unread(wallet));
                    sleep(backoff.failed(error.retry_after())).await;
                }
            }
        }
    }

    /// A failed call leaves the socket up, since new listings need nothing else.
    async fn keep_reconciling(&self, gap_from: u64) -> Never {
        let (mut backoff, mut previous, mut gap) =
            (Backoff::default(), gap_from, Some(gap_from).filter(|slot| *slot > 0));
        loop {
            let reconciled = async {
                previous = self.reconcile(previous).await?;
                self.announce(true).await?;
                self.chain.health.succeeded();
                if let Some(from) = gap {
                    self.backfill_sales(from).await;
                    gap = None;
                }
                self.check_owners().await
            };
            match reconciled.await {
                Ok(()) => {
                    backoff.reset();
                    sleep(self.chain.settings.reconcile_interval).await;
                }
                Err(Fault::Node(error)) => {
                    self.chain.health.failed(&error);
                    self.announce(false).await?;
                    sleep(backoff.failed(error.retry_after())).await;
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    async fn keep_pulse(&self) -> Never {
        let store = &self.chain.sink.store;
        let mut saved = Pulse::stored(store).await?.unwrap_or_default();
        loop {
            sleep(PULSE_EVERY).await;
            let mut pulse = self.mirror().pulse;
            if *self.healthy.lock().await != Some(true) {
                continue;
            }
            self.chain.health.succeeded();
            if !self.closures.is_empty() {
                pulse.slot = saved.slot;
            }
            if pulse != saved {
                store.update_checkpoint(Pulse::CHECKPOINT, |stored| *stored = pulse).await?;
                saved = pulse;
            }
        }
    }
}
