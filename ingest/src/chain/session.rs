//! One connection to a node, and the work that goes on beside it.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{BoxStream, FuturesUnordered},
};
use telemetry::METRICS;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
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
/// A notice does not wait for the one before it to reach the disk.
const FLUSHES_AT_ONCE: usize = 16;
const PULSE_EVERY: Duration = Duration::from_secs(2);

type Flushes<'a> = FuturesUnordered<BoxFuture<'a, crate::Result<()>>>;
type Never = Result<std::convert::Infallible, Fault>;

impl Follower {
    /// Runs until the socket or our own side fails.
    pub(super) async fn session(self: &Arc<Self>, url: SocketUrl) -> Fault {
        let Err(fault) = self.try_session(url).await;
        fault
    }

    async fn try_session(self: &Arc<Self>, url: SocketUrl) -> Never {
        let (follower, (subscribed, is_subscribed), last_slot) =
            (self.clone(), oneshot::channel(), self.mirror().pulse.slot);
        self.gap().get_or_insert(last_slot);
        let live = AbortOnDropHandle::new(self.chain.fast_lane.spawn(async move {
            let socket = Socket::connect(url).await?;
            let notices = socket.subscribe().await?;
            let _ = subscribed.send(());
            follower.follow(&socket, notices).await
        }));
        let beside = async {
            // A snapshot from before the subscription would leave a hole.
            if is_subscribed.await.is_err() {
                return std::future::pending().await;
            }
            tokio::select! {
                never = self.fund_wallets() => never,
                never = self.read_closures() => never,
                never = self.keep_reconciling(last_slot) => never,
                never = self.keep_pulse() => never,
            }
        };
        tokio::select! {
            biased;
            never = live => bus::joined(never),
            never = beside => never,
        }
    }

    async fn follow(&self, socket: &Socket, notices: BoxStream<'_, Notice>) -> Never {
        let mut flushes = Flushes::new();
        let Err(fault) = self.read_notices(socket, notices, &mut flushes).await;
        // What the socket said before it broke still counts.
        flushes.try_collect::<()>().await?;
        Err(fault)
    }

    async fn read_notices<'a>(
        &'a self,
        socket: &Socket,
        notices: BoxStream<'_, Notice>,
        flushes: &mut Flushes<'a>,
    ) -> Never {
        let mut batches = notices.ready_chunks(NOTICES_PER_BATCH);
        let (mut head, mut advanced_at) = (0, Instant::now());
        // An account's notice and its transaction's come in either order.
        let (mut account_at, mut owed_since) = (None::<Instant>, None::<Instant>);
        loop {
            let batch = tokio::select! {
                biased;
                Some(flushed) = flushes.next() => {
                    flushed?;
                    continue;
                }
                batch = timeout(SILENCE_LIMIT, batches.next()), if flushes.len() < FLUSHES_AT_ONCE => batch,
            };
            let batch = batch.map_err(|_| socket.broken("it has been silent for 5 s"))?;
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
            flushes.push(self.flush().boxed());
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
    async fn keep_reconciling(&self, mut previous: u64) -> Never {
        let mut backoff = Backoff::default();
        loop {
            let reconciled = async {
                previous = self.reconcile(previous).await?;
                self.announce(true).await?;
                self.chain.health.succeeded();
                self.backfill_sales().await;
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
            if self.gap().is_some() || self.closures.may_hold_sales() {
                pulse.slot = saved.slot;
            }
            if pulse != saved {
                store.update_checkpoint(Pulse::CHECKPOINT, |stored| *stored = pulse).await?;
                saved = pulse;
            }
        }
    }
}
