//! The vocabulary that every stage shares. Nothing here does I/O.
//!
//! Sources report [`Observation`]s. The engine folds them into one [`CardState`] per mint and raises [`Alert`]s.

mod address;
mod alert;
mod book;
mod card;
mod event;
mod grade;
mod money;
pub mod text;
pub mod time;

pub use address::{Address, AddressError};
pub use alert::{Alert, AlertData, AlertId, AlertKind};
pub use book::{Alerted, CardState, Listing, Removal, Versions};
pub use card::{Card, Edition, Language, UNGRADED};
pub use event::{Ask, Change, Envelope, Event, Observation, RemovalReason, Removed, SCHEMA_VERSION, Source};
pub use grade::{Grade, GradeTier};
pub use money::{AmountError, Percent, Usdc};
