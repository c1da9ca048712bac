//! How a request to a venue fails, and how one of its payloads does.

use std::time::Duration;

use net::{NetError, retry};
use reqwest::StatusCode;

pub type Result<T> = std::result::Result<T, VenueError>;

/// A failed request. `place` is never more than a host, since the rest of a URL may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum VenueError {
    #[error(transparent)]
    Net(#[from] NetError),
    /// An error inside a reply that is otherwise sound, as JSON-RPC gives them.
    #[error("{place} refused {call}: {detail}")]
    Rejected {
        place: String,
        call: &'static str,
        code: i64,
        detail: String,
    },
    #[error(
        "{place} does not serve {call} ({said}), which slabscout needs {purpose}. Put a node that \
         does in `rpc_url` or `fallbacks` under [solana]"
    )]
    Unserved {
        place: String,
        call: &'static str,
        purpose: &'static str,
        said: String,
    },
    #[error("{place} takes fewer keys in one call: {said}")]
    TooManyKeys { place: String, said: String },
    #[error(
        "{place} is not on Solana's mainnet, so it is not used: {sign}. Check its URL under \
         [solana]"
    )]
    OtherCluster { place: String, sign: String },
    #[error("the Solana node's snapshot is incomplete, so nothing is removed from the book: {0}")]
    Incomplete(String),
    #[error("{place} is at slot {slot}, behind slot {needed}, which was already seen")]
    Lagging {
        place: String,
        slot: u64,
        needed: u64,
    },
}

impl VenueError {
    pub fn unreachable(place: impl ToString, cause: impl ToString) -> Self {
        Self::Net(NetError::Unreachable {
            place: place.to_string(),
            cause: cause.to_string(),
        })
    }

    pub fn unreadable(place: impl ToString, cause: impl ToString) -> Self {
        Self::Net(NetError::Unreadable {
            place: place.to_string(),
            cause: cause.to_string(),
        })
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Net(NetError::Refused { status, .. }) => Some(*status),
            _ => None,
        }
    }

    /// The venue's own name for the error.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Net(NetError::Refused { code, .. }) => code.as_deref(),
            _ => None,
        }
    }

    /// Whether asking again would only get the same answer.
    pub fn is_final(&self) -> bool {
        const UNKNOWN_TRANSACTION_VERSION: i64 = -32_015;
        matches!(
            self,
            Self::Unserved { .. }
                | Self::OtherCluster { .. }
                | Self::Rejected {
                    code: UNKNOWN_TRANSACTION_VERSION,
                    ..
                }
        )
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Net(error) => error.retry_after(),
            _ => None,
        }
    }
}

impl retry::Failure for VenueError {
    fn retry_after(&self) -> Option<Duration> {
        self.retry_after()
    }

    fn is_final(&self) -> bool {
        self.is_final()
    }
}

/// One event or row that lacks something essential.
#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("not the expected JSON: {0}")]
    Json(String),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`{field}`: {cause}")]
    Invalid { field: &'static str, cause: String },
}

impl From<serde_json::Error> for PayloadError {
    fn from(error: serde_json::Error) -> Self {
        // A payload is one line of something larger, so serde's own "line 1" would mislead.
        let cause = error
            .to_string()
            .replace(" at line 1 column ", " at column ");
        Self::Json(market::text::excerpt(&cause, 200))
    }
}
