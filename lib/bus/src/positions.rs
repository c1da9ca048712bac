//! How far the rules have come in the log.

use store::Store;

use crate::{Bus, EMBEDDED, Result};

/// One run of offsets.
#[derive(Clone, Copy)]
pub struct Position {
    /// The effects of every record before this offset are stored.
    pub read: i64,
    /// No record has this offset or a later one.
    pub end: i64,
}

/// One for each of Kafka's partitions that has been claimed, in their order. The embedded log has
/// one in all, since its offsets run across the partitions.
pub async fn positions(bus: &dyn Bus, store: &Store) -> Result<Vec<Position>> {
    let mut offsets = store.offsets().await?;
    offsets.sort_unstable();
    if bus.stream() == EMBEDDED {
        let read = offsets
            .iter()
            .map(|(_, offset)| *offset)
            .max()
            .unwrap_or_default();
        let end = store.next_log_offset(EMBEDDED).await?;
        return Ok(vec![Position { read, end }]);
    }
    let mut positions = Vec::new();
    for (partition, read) in offsets {
        let end = bus.end(partition as u32).await?;
        positions.push(Position { read, end });
    }
    Ok(positions)
}
