//! Why an alert was not sent, and what that says about its channel.

use std::{fmt::Display, time::Duration};

use net::Secret;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SendError {
    pub cause: String,
    pub(crate) fault: Fault,
    /// How long the receiver wants the whole channel to wait.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// An outage, which the next try may not meet.
    Passing,
    /// The receiver does not want this message. It may take others.
    Rejected,
    /// The destination has been deleted, or our access to it taken away.
    Revoked,
}

impl SendError {
    /// A failure that the next try may not meet.
    pub fn passing(cause: impl Display) -> Self {
        Self {
            cause: cause.to_string(),
            fault: Fault::Passing,
            retry_after: None,
        }
    }

    /// For a service that may quote our token.
    pub(crate) fn without(mut self, token: &Secret) -> Self {
        self.cause = self.cause.replace(token.expose(), "…");
        self
    }
}
