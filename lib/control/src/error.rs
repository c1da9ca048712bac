//! How an operation fails.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use store::StoreError;
use trader::TradeError;

pub type Result<T, E = ControlError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    InvalidInput,
    Unauthorized,
    Forbidden,
    NotFound,
    /// The request makes sense, but a guard or a limit says no.
    Refused,
    TooLarge,
    /// Something that the work needs is down or busy. Only this one is worth a retry.
    Unavailable,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ControlError {
    pub code: ErrorCode,
    pub message: String,
}

impl ControlError {
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorCode::InvalidInput, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub fn refused(message: impl Display) -> Self {
        Self::new(ErrorCode::Refused, message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorCode::Unavailable, message)
    }
}

impl From<StoreError> for ControlError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::TooMany(..) => Self::refused(error),
            _ => Self::unavailable(error),
        }
    }
}

impl From<TradeError> for ControlError {
    fn from(error: TradeError) -> Self {
        match error {
            TradeError::NoSuchTrade(_) => Self::not_found(error),
            TradeError::Refused(_) => Self::refused(error),
            TradeError::Store(_) => Self::unavailable(error),
        }
    }
}

impl From<engine::file::FileError> for ControlError {
    fn from(error: engine::file::FileError) -> Self {
        Self::invalid(error)
    }
}

impl From<bus::BusError> for ControlError {
    fn from(error: bus::BusError) -> Self {
        Self::unavailable(error)
    }
}

impl From<net::NetError> for ControlError {
    fn from(error: net::NetError) -> Self {
        Self::unavailable(error)
    }
}

impl From<rules::ServiceError> for ControlError {
    fn from(error: rules::ServiceError) -> Self {
        Self::unavailable(error)
    }
}

impl From<venues::VenueError> for ControlError {
    fn from(error: venues::VenueError) -> Self {
        Self::unavailable(error)
    }
}
