//! GrailSwap's agent API.

mod client;
mod discovery;
mod dry_run;
mod events;
mod feed_event;
mod keys;
mod selection;
mod settings;
mod subscriptions;
mod swaps;
mod trading;
mod wallet;

pub use client::{FeedPage, GrailSwap, PAGE_SIZE};
pub use discovery::Discovery;
pub use dry_run::DryRun;
pub use events::decode_event;
pub use feed_event::FeedEvent;
pub use keys::KeyRequest;
pub use selection::{Filters, Selection};
pub use settings::Settings;
pub use subscriptions::{PingResult, Subscription};
pub use trading::{Attempt, KeyLimits, Recovery};
