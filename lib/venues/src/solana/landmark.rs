//! A socket cannot be asked for its cluster, so its slots must tell.

use std::time::Instant;

use super::Socket;
use crate::Result;

/// Hours of slots. Two clusters are millions apart.
const SAME_CLUSTER_SLOTS: u64 = 50_000;
/// Twice what the chain aims for.
const MOST_SLOTS_A_SECOND: u64 = 10;

/// A slot that mainnet is known to have reached.
#[derive(Clone, Copy)]
pub struct Landmark {
    slot: u64,
    at: Instant,
}

impl Landmark {
    pub fn now(slot: u64) -> Self {
        Self {
            slot,
            at: Instant::now(),
        }
    }

    /// Fails if a socket that is at `slot` cannot be on mainnet.
    pub fn check(self, socket: &Socket, slot: u64) -> Result<()> {
        let drift = self.at.elapsed().as_secs() * MOST_SLOTS_A_SECOND;
        if self.slot.abs_diff(slot) <= SAME_CLUSTER_SLOTS + drift {
            return Ok(());
        }
        Err(socket.broken(&format!(
            "it is at slot {slot} and mainnet near {}, so it is of another cluster. Check \
             `ws_url` under [solana]",
            self.slot
        )))
    }
}
