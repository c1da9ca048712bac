//! The rules role.

mod bands;
mod cache;
mod commit;
mod error;
mod history;
mod service;

pub use bands::BandPublisher;
pub use cache::RuleSetCache;
pub use error::ServiceError;
pub use history::replay;
pub use service::Service;
