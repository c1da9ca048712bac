//! The settings that are fixed when a sandbox starts.

use std::time::Duration;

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
