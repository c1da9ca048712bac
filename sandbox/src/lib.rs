//! A simulated market that speaks the venues' real protocols over loopback, for the demo and the
//! tests.
//!
//! It shares no code with the clients, so that a misreading of a protocol is not made twice. It
//! enforces the documented limits, and fails on demand through [`Faults`].

mod activity;
mod bids;
mod builds;
mod cards;
mod chain;
mod collectorcrypt;
mod faults;
mod grailswap;
mod keys;
mod limit;
mod swaps;
mod tls;
mod trading;
mod webhooks;
mod world;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::serve::ListenerExt;
pub use cards::{CardSpec, Standard, address};
pub use chain::{Mischief, program::CO_SIGNER};
pub use faults::{Faults, Trap};
pub use solana_instruction::{AccountMeta, Instruction};
pub use solana_pubkey::Pubkey;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
pub use world::World;

/// The only GrailSwap key that the sandbox accepts.
pub const API_KEY: &str = "gsk_sandbox";
const SLOT: Duration = Duration::from_millis(400);
/// One USDC in the units that prices take here.
pub const USD: u64 = 1_000_000;

#[derive(Clone)]
pub struct Options {
    pub listen: std::net::SocketAddr,
    /// How long CC's CDN serves a page.
    pub cache_life: Duration,
    /// CC's edge answers 403 to pages asked for faster than this.
    pub page_gap: Duration,
    /// How many events GrailSwap's feed keeps.
    pub feed_retention: usize,
    /// GrailSwap's reads a minute on the key, and as many writes.
    pub grailswap_reads: usize,
    /// The node's limit for each method. Without it, they are the public node's.
    pub node_calls_per_10s: Option<usize>,
}

impl Default for Options {
    /// Quicker than the real services, so that nobody waits half a minute for a cache.
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 0).into(),
            cache_life: Duration::from_secs(1),
            page_gap: Duration::from_millis(20),
            feed_retention: 10_000,
            grailswap_reads: 30,
            node_calls_per_10s: None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves until it is dropped.
pub struct Sandbox {
    pub url: String,
    world: Shared,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl Sandbox {
    /// Starts with an empty market.
    pub async fn start(options: Options) -> std::io::Result<Self> {
        let listener = TcpListener::bind(options.listen).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (world, stop) = (
            Shared(Arc::new(Mutex::new(World::new(options)))),
            CancellationToken::new(),
        );
        let routes = grailswap::routes(&world)
            .merge(collectorcrypt::routes())
            .merge(chain::routes())
            .route("/readyz", axum::routing::get("ok\n"))
            .with_state(world.clone());
        tokio::spawn(
            stop.clone().run_until_cancelled_owned(
                axum::serve(
                    listener.tap_io(|stream| drop(stream.set_nodelay(true))),
                    routes,
                )
                .into_future(),
            ),
        );
        tokio::spawn(
            stop.clone()
                .run_until_cancelled_owned(pass_slots(world.clone())),
        );
        Ok(Self {
            url,
            world,
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        })
    }

    /// The Solana node's address, for calls and for subscriptions.
    pub fn node_url(&self) -> String {
        format!("{}/solana", self.url)
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    /// Fills the market with `cards` cards, and keeps trading them. One seed always gives the same
    /// market.
    pub fn simulate(&self, seed: u64, cards: usize) {
        let mut traders = activity::Traders::new(seed);
        traders.stock(&mut self.world(), cards);
        tokio::spawn(
            self.stop
                .clone()
                .run_until_cancelled_owned(traders.trade(self.world.clone())),
        );
    }
}

async fn pass_slots(world: Shared) {
    loop {
        tokio::time::sleep(SLOT).await;
        world.lock().ledger.tick();
    }
}
