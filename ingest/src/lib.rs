//! One worker per source, each turning what it sees into observations on the log.
//!
//! A worker rides out its source's failures and reports them to [`telemetry::Health`]. It returns
//! an error only when the store or the bus fails, and can then be run again.

mod backlog;
mod batch;
mod catalogue;
pub mod chain;
mod chores;
mod collectorcrypt;
mod comparables;
mod crawl;
mod feed;
mod publisher;
mod replay;
mod status;
mod trade_matches;
mod wallet_feed;
mod webhooks;

pub use batch::EventBatch;
pub use catalogue::Catalogue;
pub use collectorcrypt::CollectorCryptSource;
pub use comparables::Comparables;
pub use crawl::Crawl;
pub use feed::Feed;
pub use publisher::EventPublisher;
pub use replay::replay_parked;
pub use status::SourceReport;
pub use trade_matches::MatchFinder;
pub use wallet_feed::WalletFeed;
pub use webhooks::{subscription_fault, watch_subscription, webhook_router};

pub type Result<T> = std::result::Result<T, IngestError>;

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Store(#[from] store::StoreError),
    #[error(transparent)]
    Bus(#[from] bus::BusError),
}
