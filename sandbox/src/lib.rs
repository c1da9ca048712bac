//! A simulated market that speaks the venues' real protocols over loopback, for the demo and the
//! tests.
//!
//! It may depend on none of the project's other crates, so that a misreading of a protocol is not
//! made twice. It enforces the documented limits, and fails on demand through [`Faults`].
//!
//! Start with [`Sandbox::start`], and then [`World`]. Each of these uses only those below it:
//!
//! - `server` answers as GrailSwap, Collector Crypt and a Solana node do, and `activity` makes the
//!   seeded trades of the demo.
//! - `world` is the market's whole state, and the actions that change it.
//! - `grailswap` and `cdn` hold what the two venues remember, and `chain` holds the accounts and
//!   runs transactions.
//! - `cards` makes up cards.

mod activity;
mod cards;
mod cdn;
mod chain;
mod faults;
mod grailswap;
mod limit;
mod options;
mod server;
mod tls;
mod world;

use std::{sync::MutexGuard, time::Duration};

use axum::serve::ListenerExt;
pub use cards::{CardSpec, Population, Standard, address};
pub use chain::{Mischief, program::CO_SIGNER};
pub use faults::{Faults, Trap};
pub use options::Options;
pub use solana_instruction::{AccountMeta, Instruction};
pub use solana_pubkey::Pubkey;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use world::Shared;
pub use world::World;

/// The only GrailSwap key that the sandbox accepts.
pub const API_KEY: &str = "gsk_sandbox";
const SLOT: Duration = Duration::from_millis(400);
/// One USDC in the units that prices take here.
pub const USD: u64 = 1_000_000;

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
        let world = Shared::new(World::new(options));
        let stop = CancellationToken::new();

        let listener = listener.tap_io(|stream| {
            // Without it, replies are only slower.
            let _ = stream.set_nodelay(true);
        });
        let serving = axum::serve(listener, server::routes(&world)).into_future();
        tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        let ticking = pass_slots(world.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(ticking));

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
        let trading = traders.trade(self.world.clone());
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(trading));
    }
}

async fn pass_slots(world: Shared) {
    loop {
        tokio::time::sleep(SLOT).await;
        world.lock().ledger.tick();
    }
}
