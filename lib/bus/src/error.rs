//! How the log fails.

use std::sync::Arc;

pub type Result<T> = std::result::Result<T, BusError>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BusError {
    #[error(transparent)]
    Store(Arc<store::StoreError>),
    #[error("the log is closed")]
    Closed,
    #[error("events could not be written to the log")]
    Unwritten,
    #[error("Kafka failed: {0}")]
    Kafka(String),
}

impl From<store::StoreError> for BusError {
    fn from(error: store::StoreError) -> Self {
        Self::Store(Arc::new(error))
    }
}
