//! How a request fails.

use std::time::Duration;

use reqwest::StatusCode;

pub type Result<T> = std::result::Result<T, NetError>;

/// `place` is never more than a host, since the rest of a URL may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("cannot reach {place}: {cause}")]
    Unreachable { place: String, cause: String },
    #[error("{place} answered {status}{}", after_colon(detail))]
    Refused {
        place: String,
        status: StatusCode,
        /// The other side's own name for the error.
        code: Option<String>,
        detail: String,
        retry_after: Option<Duration>,
    },
    #[error("{place} sent a reply that cannot be read: {cause}")]
    Unreadable { place: String, cause: String },
    #[error("cannot set up HTTPS: {0}. Install the system's CA certificates")]
    Setup(String),
    /// A shared request budget could not be read or written.
    #[error(transparent)]
    Ledger(Box<dyn std::error::Error + Send + Sync>),
}

fn after_colon(detail: &str) -> String {
    if detail.is_empty() {
        String::new()
    } else {
        format!(": {detail}")
    }
}

impl NetError {
    /// How long the other side has asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}
