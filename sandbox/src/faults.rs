//! The ways in which the simulated services can be made to fail.

use solana_instruction::Instruction;
use solana_pubkey::Pubkey;

/// Failures to switch on.
#[derive(Default)]
pub struct Faults {
    /// Every GrailSwap call gets this status.
    pub grailswap_status: Option<u16>,
    /// The next GrailSwap call gets a 429 with this `Retry-After`.
    pub grailswap_throttle: Option<u64>,
    /// Market actions do not reach GrailSwap's feed.
    pub grailswap_blind: bool,
    /// Every CC page gets this status.
    pub collectorcrypt_status: Option<u16>,
    /// The next CC page gets a 429 with this `retryAfter`.
    pub collectorcrypt_throttle: Option<u64>,
    /// CC's first page claims to be its last.
    pub collectorcrypt_truncates: bool,
    /// CC's API does not know these cards yet.
    pub uncatalogued: Vec<Pubkey>,
    /// CC's edge has held each single card for this many seconds.
    pub card_age: u64,
    /// Every call to the node gets this status.
    pub node_status: Option<u16>,
    /// The node answers calls from this many slots ago.
    pub node_lag: u64,
    /// The node's plan lacks this method.
    pub node_lacks: Option<&'static str>,
    /// Of the calls of this method, every so many gets a 500.
    pub node_fails_every: Option<(&'static str, usize)>,
    /// The node allows this method fewer calls in 10 seconds.
    pub node_limit: Option<(&'static str, usize)>,
    /// Its replies do not name their limits.
    pub node_hides_limits: bool,
    /// It takes only so many keys in one call, as QuickNode's free plan does.
    pub node_most_keys: Option<usize>,
    /// It gives the program's accounts only through a filter, as Chainstack does.
    pub node_needs_filter: bool,
    /// Its socket needs this `user:password`.
    pub node_login: Option<&'static str>,
    /// Its snapshots hold only this percentage of the listings and offers, with no error.
    pub node_snapshot_pct: Option<u8>,
    /// Its snapshots hold no escrow, with no error.
    pub node_omits_escrows: bool,
    /// It has yet to index any transaction.
    pub node_lacks_transactions: bool,
    /// It says that no blockhash is valid, as a node on another fork would.
    pub node_denies_blockhashes: bool,
    pub node_is_devnet: bool,
    /// Others' sales are version 1 transactions.
    pub version_one_sales: bool,
    /// The node sends nothing on this subscription: `program`, `logs` or `slot`.
    pub node_mutes: Option<&'static str>,
    /// This many sockets, counted from the first, stay open and send nothing.
    pub silent_sockets: usize,
    /// This many purchases are told that the listing is gone, as when GrailSwap lags the chain.
    pub unindexed_builds: u32,
    /// Every build is refused with this code.
    pub build_error: Option<&'static str>,
    /// The next build's blockhash has already expired.
    pub stale_build: bool,
    /// GrailSwap does not ask for a refresh when one is needed.
    pub hides_staleness: bool,
    /// Changes what each build holds.
    pub tamper: Option<fn(&mut Vec<Instruction>)>,
    /// A sponsor other than Collector Crypt pays for each build and has signed it, and it uses a
    /// lookup table.
    pub sponsored: bool,
    /// Submitted transactions do not reach the chain.
    pub relay_fails: bool,
    /// GrailSwap reports that other amounts landed than it quoted.
    pub lands_differently: bool,
    pub trap: Option<Trap>,
}

/// Loses one request to GrailSwap or its reply, or holds one call to the node for a moment. Then it
/// is gone.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    /// Part of the path, or the node's method.
    pub on: &'static str,
    /// The request takes effect, and only its reply is lost.
    pub after: bool,
    /// No reply comes at all, where otherwise a gateway's error does.
    pub hangs: bool,
}

impl Faults {
    pub(crate) fn take_trap(&mut self, target: &str) -> Option<Trap> {
        self.trap.take_if(|trap| target.contains(trap.on))
    }
}
