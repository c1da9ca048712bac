//! Records, and the partition to which each belongs.

use market::{Address, Envelope};

/// Fixed, because the stored book is divided the same way.
pub const PARTITIONS: u32 = 8;

/// A record on its way to the log.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub partition: u32,
    pub key: Option<Address>,
    pub payload: String,
}

/// A record as it is read from the log.
#[derive(Clone, Debug)]
pub struct Record {
    pub partition: u32,
    pub offset: i64,
    pub payload: Vec<u8>,
}

/// The last bytes decide, because vanity addresses share their first.
pub fn partition_of(mint: Address) -> u32 {
    let [.., a, b, c, d] = mint.0;
    u32::from_be_bytes([a, b, c, d]) % PARTITIONS
}

impl Outgoing {
    pub fn to_partition(partition: u32, envelope: &Envelope) -> Self {
        let payload = serde_json::to_string(envelope).expect("an event has text keys");
        Self {
            partition,
            key: None,
            payload,
        }
    }
}
