//! The vocabulary that every stage shares. Nothing here does I/O.
//!
//! Sources report [`Observation`]s. The engine folds them into one [`CardState`] per mint and
//! raises [`Alert`]s.

mod address;
mod alert;
mod book;
mod card;
mod comps;
mod context;
mod discard;
mod event;
mod grade;
mod money;
mod observation;
mod swap;
pub mod text;
pub mod time;
mod trade;

pub use address::{Address, AddressError};
pub use alert::{
    Alert, AlertData, AlertId, AlertKind, Availability, BidData, MatchData, Priority, ProposalData,
    SideData, ValuedCard,
};
pub use book::{Alerted, Bid, CardState, Holding, Listing, Removal, Versions};
pub use card::{Card, Edition, Language, UNGRADED};
pub use comps::{Comps, FEWEST_COMPS};
pub use context::Context;
pub use discard::Discard;
pub use event::{Envelope, Event, SCHEMA_VERSION};
pub use grade::{Grade, GradeTier};
pub use money::{AmountError, Fee, Percent, Usdc};
pub use observation::{
    Ask, Change, Funding, Observation, Offer, RemovalReason, Removed, Reread, Sale, Source,
};
pub use swap::{
    Band, BandUpdate, Closeness, MatchQuery, Proposal, Side, Target, TradeMatches, Tradeable,
};
pub use trade::{Action, Intent, Operation, Origin, Trade, TradeState};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
