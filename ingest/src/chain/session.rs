//! The socket: one connection at a time, to each node in turn.

use std::{convert::Infallible, sync::Arc, time::Duration};

use foldhash::HashSet;
use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{BoxStream, FuturesUnordered},
};
use market::{Address, RemovalReason};
use net::{SocketUrl, retry::Backoff};
use telemetry::METRICS;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use venues::{
    VenueError,
    solana::{Landmark, Notice, Socket, accounts::Account, instructions::Interest},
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

/// Signs that a socket is still open, but no longer tells all.
struct Liveness {
    /// The newest slot that it has announced.
    head: u64,
    advanced_at: Instant,
    account_at: Option<Instant>,
    /// When the logs showed a write for which no account's notice has come.
    owed_since: Option<Instant>,
}

impl Liveness {
    fn new() -> Self {
        Self {
            head: 0,
            advanced_at: Instant::now(),
            account_at: None,
            owed_since: None,
        }
    }

    fn saw_account(&mut self) {
        self.account_at = Some(Instant::now());
        self.owed_since = None;
    }

    /// An account's notice and its transaction's come in either order.
    fn saw_write(&mut self) {
        if self
            .account_at
            .is_none_or(|at| at.elapsed() > SILENCE_LIMIT)
        {
            self.owed_since.get_or_insert_with(Instant::now);
        }
    }

    fn fault(&self) -> Option<&'static str> {
        if self.advanced_at.elapsed() > SILENCE_LIMIT * 2 {
            return Some("its slot has stopped advancing");
        }
        if self
            .owed_since
            .is_some_and(|since| since.elapsed() > ACCOUNT_LAG_LIMIT)
        {
            return Some("it reports the program's transactions but no longer its accounts");
        }
        None
    }
}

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
        let mut liveness = Liveness::new();
        loop {
            let has_room = flushes.len() < FLUSHES_AT_ONCE;
            let batch = tokio::select! {
                biased;
                Some(flushed) = flushes.next() => {
                    flushed?;
                    continue;
                }
                batch = timeout(SILENCE_LIMIT, batches.next()), if has_room => batch,
            };
            let batch = batch.map_err(|_| socket.broken("it has been silent for 5 s"))?;
            let batch = batch.ok_or_else(|| socket.broken("the connection was closed"))?;
            for notice in batch {
                if liveness.head == 0
                    && let Some(landmark) = self.mirror().landmark
                {
                    landmark.check(socket, notice.slot())?;
                }
                self.take_notice(notice, &mut liveness);
            }
            METRICS
                .slots
                .with_label_values(&["socket"])
                .set(liveness.head as i64);
            if let Some(fault) = liveness.fault() {
                return Err(socket.broken(fault).into());
            }
            flushes.push(self.flush().boxed());
        }
    }

    fn take_notice(&self, notice: Notice, liveness: &mut Liveness) {
        match notice {
            Notice::Slot(slot) if slot > liveness.head => {
                liveness.head = slot;
                liveness.advanced_at = Instant::now();
                self.mirror().landmark = Some(Landmark::now(slot));
            }
            Notice::Slot(_) => {}
            Notice::Account {
                slot,
                address,
                account,
            } => {
                liveness.saw_account();
                self.take_account(slot, address, &account);
            }
            Notice::Transaction {
                interest: Interest::Writes,
                ..
            } => liveness.saw_write(),
            Notice::Transaction {
                signature,
                interest,
                ..
            } => self.closures.push(signature, interest),
        }
    }

    fn take_account(&self, slot: u64, address: Address, account: &Account) {
        match account.decode(address) {
            Ok(account) => self.mirror().put(slot, address, account, Origin::Socket),
            Err(flaw) => {
                telemetry::discarded(flaw.discard());
                // What we held at this address is not there any more.
                let mut mirror = self.mirror();
                if mirror.holds(address) {
                    mirror.close(slot, address, Some(RemovalReason::Unknown));
                }
            }
        }
    }
}
