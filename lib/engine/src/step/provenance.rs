//! Who reported something, and when. It decides which of two reports counts.

use std::time::Duration;

use market::{Source, time::Timestamp};

/// How far one source's idea of when something happened may trail another's.
pub(super) const SOURCE_SKEW: Duration = Duration::from_secs(60);

pub(super) struct Provenance {
    pub source: Source,
    pub observed_at: Timestamp,
    /// Only the chain's reports have one.
    pub slot: u64,
    pub received_at: Timestamp,
    pub chain_healthy: bool,
}

impl Provenance {
    pub fn is_from_chain(&self) -> bool {
        self.source == Source::Chain
    }

    pub fn chain_slot(&self) -> Option<u64> {
        self.is_from_chain().then_some(self.slot)
    }

    /// Where a state that began at `began_at` stands among this source's reports.
    pub fn version(&self, began_at: Timestamp) -> u64 {
        self.chain_slot()
            .unwrap_or_else(|| began_at.as_microsecond().try_into().unwrap_or(0))
    }

    /// While the chain is healthy, no other source changes, removes or revives what it has shown.
    pub fn is_outranked_by(&self, earlier: Source) -> bool {
        self.chain_healthy && !self.is_from_chain() && earlier == Source::Chain
    }
}
