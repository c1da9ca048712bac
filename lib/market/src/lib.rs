//! The vocabulary that every stage shares: money, cards, listings, bids, events, alerts and trades.
//!
//! Nothing here does I/O, and no amount passes through a float. Most of these types are stored or
//! published as JSON, so their keys stay as they are, and a new field needs a default.
//!
//! Follow a listing through them in this order:
//!
//! 1. A source reports an [`Observation`], which goes on the log as an [`Event`].
//! 2. The engine folds it into the card's [`CardState`], and raises an [`Alert`].
//! 3. An alert's rule may open a [`Trade`].

mod address;
mod alert;
mod bids;
mod book;
mod card;
mod comps;
mod context;
mod deal;
mod decimal;
mod discard;
mod event;
mod grade;
mod memory;
mod money;
mod observation;
mod profit;
mod sale;
mod swap;
pub mod text;
pub mod time;
mod trade;
mod venue;

pub use address::{Address, AddressError};
pub use alert::{
    Alert, AlertData, AlertId, AlertKind, Availability, BidData, MatchData, Priority, ProposalData,
    SideData, ValuedCard,
};
pub use bids::{Bid, Bids};
pub use book::{BidObstacle, CardState, Holding, Listing, Ownership, Removal, Versions};
pub use card::{Card, Edition, Language, Population, UNGRADED};
pub use comps::{Comps, FEWEST_COMPS};
pub use context::Context;
pub use deal::{AskTerms, BidTerms, Deal, Gone};
pub use decimal::AmountError;
pub use discard::Discard;
pub use event::{Envelope, Event, SCHEMA_VERSION};
pub use grade::{Grade, GradeTier};
pub use memory::{AlertMemory, Alerted};
pub use money::{Fee, Percent, Usdc};
pub use observation::{
    Ask, Change, Escrow, Funding, Observation, Offer, RemovalReason, Removed, Reread, Source,
};
pub use profit::Profit;
pub use sale::Sale;
pub use swap::{
    Band, BandUpdate, Closeness, MatchQuery, Proposal, Side, Target, TradeMatches, Tradeable,
};
pub use trade::{Action, Intent, Operation, Origin, Trade, TradeState};
pub use venue::Venue;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
