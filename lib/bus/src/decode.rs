//! Reads the event in a record.

use market::{Envelope, SCHEMA_VERSION};
use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("not a market event: {0}")]
    Malformed(serde_json::Error),
    #[error(
        "schema version {0} is from a newer slabscout: upgrade this one, then replay the record"
    )]
    Newer(u32),
}

pub fn decode(payload: &[u8]) -> Result<Envelope, DecodeError> {
    let decoded = serde_json::from_slice::<Envelope>(payload);
    let version = match &decoded {
        Ok(envelope) => Some(envelope.v),
        Err(_) => version_of(payload),
    };
    if let Some(version) = version
        && version > SCHEMA_VERSION
    {
        return Err(DecodeError::Newer(version));
    }
    decoded.map_err(DecodeError::Malformed)
}

/// A newer event may have a shape that we cannot read, but it still says its version.
fn version_of(payload: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    let versioned: Versioned = serde_json::from_slice(payload).ok()?;
    Some(versioned.v)
}
