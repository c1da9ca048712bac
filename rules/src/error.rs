//! Why a worker of the rules role stopped.

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Store(#[from] store::StoreError),
    #[error(transparent)]
    Bus(#[from] bus::BusError),
    #[error("rule set {id} cannot be loaded: {cause}")]
    RuleSet { id: String, cause: String },
}
