//! The socket: one connection at a time, to each node in turn.

use std::{convert::Infallible, sync::Arc, time::Duration};

use foldhash::HashSet;
use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{BoxStream, FuturesUnordered},
};
use net::{SocketUrl, retry::Backoff};
use telemetry::METRICS;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use venues::{
    VenueError,
    solana::{Landmark, Notice, Socket, instructions::Interest},
};

use super::{Fault, Follower, mirror::Origin, status::Link};

/// A slot passes every 400 ms.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);
/// How long the account subscription may stay silent after the logs showed a write.
const ACCOUNT_LAG_LIMIT: Duration = Duration::from_secs(8);
const NOTICES_PER_BATCH: usize = 512;
/// A notice does not wait for the one before it to reach the disk.
const FLUSHES_AT_ONCE: usize = 16;

type Flushes<'a> = FuturesUnordered<BoxFuture<'a, crate::Result<()>>>;
type Never = Result<Infallible, Fault>;

impl Follower {
    pub(super) async fn keep_connected(self: &Arc<Self>) -> crate::Result<()> {
        let nodes = self.chain.settings.nodes();
        let mut on_mainnet = HashSet::default();
        let mut backoff = Backoff::default();
        for (number, urls) in nodes.iter().enumerate().cycle() {
            let session = async {
                // Only once, so that a socket can reconnect while calls are failing.
                if !on_mainnet.contains(&number) {
                    self.check_node(number).await?;
                    on_mainnet.insert(number);
                }
                self.session(urls.socket_url()).await
            };
            let error = match session.await {
                Err(Fault::Node(error)) => error,
                Err(Fault::Ours(error)) => return Err(error),
            };
            if self.link.send_replace(Link::Broken(error.to_string())) == Link::Loaded {
                backoff.reset();
            }
            sleep(backoff.failed(error.retry_after())).await;
        }
        Ok(())
    }

    async fn check_node(&self, number: usize) -> Result<(), VenueError> {
        let slot = self.chain.node.check_provider(number).await?;
        let mut mirror = self.mirror();
        mirror.landmark = Some(Landmark::now(slot));
        // A first run has missed no sale.
        mirror.progress.sales_slot.get_or_insert(slot);
        Ok(())
    }

    /// Runs until the socket or our own side fails.
    async fn session(self: &Arc<Self>, url: SocketUrl) -> Never {
        let last_slot = self.mirror().open_gap();
        let follower = self.clone();
        let (subscribed, is_subscribed) = oneshot::channel();
        let live = AbortOnDropHandle::new(self.chain.fast_lane.spawn(async move {
            let socket = Socket::connect(url).await?;
            let notices = socket.subscribe().await?;
            let _ = subscribed.send(());
            follower.follow(&socket, notices).await
        }));
        let snapshots = async {
            // A snapshot from before the subscription would leave a hole.
            if is_subscribed.await.is_err() {
                return std::future::pending().await;
            }
            self.link.send_replace(Link::Subscribed);
            self.subscribed.notify_one();
            self.keep_reconciling(last_slot).await
        };
        tokio::select! {
            biased;
            never = live => net::joined(never),
            never = snapshots => never,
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
                if head == 0
                    && let Some(landmark) = self.mirror().landmark
                {
                    landmark.check(socket, notice.slot())?;
                }
                match notice {
                    Notice::Slot(slot) if slot > head => {
                        head = slot;
                        advanced_at = Instant::now();
                        self.mirror().landmark = Some(Landmark::now(slot));
                    }
                    Notice::Slot(_) => {}
                    Notice::Account {
                        slot,
                        address,
                        account,
                    } => {
                        (account_at, owed_since) = (Some(Instant::now()), None);
                        match account.decode(address) {
                            Ok(account) => {
                                self.mirror().put(slot, address, account, Origin::Socket)
                            }
                            Err(flaw) => {
                                telemetry::discarded(flaw.discard());
                                // What we held at this address is not there any more.
                                let mut mirror = self.mirror();
                                if mirror.holds(address) {
                                    mirror.close(
                                        slot,
                                        address,
                                        Some(market::RemovalReason::Unknown),
                                    );
                                }
                            }
                        }
                    }
                    Notice::Transaction {
                        interest: Interest::Writes,
                        ..
                    } => {
                        if account_at.is_none_or(|at| at.elapsed() > SILENCE_LIMIT) {
                            owed_since.get_or_insert_with(Instant::now);
                        }
                    }
                    Notice::Transaction {
                        signature,
                        interest,
                        ..
                    } => self.closures.push(signature, interest),
                }
            }
            METRICS
                .slots
                .with_label_values(&["socket"])
                .set(head as i64);
            if advanced_at.elapsed() > SILENCE_LIMIT * 2 {
                return Err(socket.broken("its slot has stopped advancing").into());
            }
            if owed_since.is_some_and(|since| since.elapsed() > ACCOUNT_LAG_LIMIT) {
                return Err(socket
                    .broken("it reports the program's transactions but no longer its accounts")
                    .into());
            }
            flushes.push(self.flush().boxed());
        }
    }
}
