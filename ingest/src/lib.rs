//! The first stage: one worker for each source, which turns what it sees into events on the log.
//!
//! It runs no rule and raises no alert, and it depends on no other stage. A worker rides out its
//! source's failures and reports them to [`telemetry::Health`]. It returns an error only when the
//! store or the bus fails, and can then be run again.
//!
//! Start with [`EventPublisher::deliver`]. Every worker hands it an [`EventBatch`], and it adds
//! each card's facts from the [`Catalogue`] and its past sales from the [`Comparables`].
//!
//! The sources:
//!
//! - [`chain`] follows the marketplace program on Solana.
//! - [`CollectorCryptSource`] reads Collector Crypt's listings, the user's cards and the catalogue.
//! - [`Feed`] and [`WalletFeed`] poll GrailSwap, and [`webhook_router`] takes what it pushes.
//! - [`MatchFinder`] asks GrailSwap for unlisted cards to trade for.
//!
//! Beside them run [`look_up_cards`], [`keep_comparables`] and [`keep_replaying_parked`].

mod backlog;
mod batch;
mod catalogue;
pub mod chain;
mod collectorcrypt;
mod comparables;
mod comparables_keeper;
mod crawl;
mod feed;
mod feed_reader;
mod lookups;
mod publisher;
mod replay;
mod trade_matches;
mod wallet_feed;
mod webhooks;

pub use batch::EventBatch;
pub use catalogue::Catalogue;
pub use collectorcrypt::CollectorCryptSource;
pub use comparables::Comparables;
pub use comparables_keeper::keep_comparables;
pub use crawl::Crawl;
pub use feed::Feed;
pub use lookups::look_up_cards;
pub use publisher::EventPublisher;
pub use replay::{keep_replaying_parked, replay_parked};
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
