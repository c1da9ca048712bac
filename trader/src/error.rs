//! Why a request about a trade was not carried out.

use store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum TradeError {
    #[error("there is no trade {0}")]
    NoSuchTrade(String),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(crate) type Result<T> = std::result::Result<T, TradeError>;
