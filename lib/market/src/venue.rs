//! Where a card is on sale.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A marketplace. It is not a [`Source`](crate::Source), which is whoever told us of a listing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Venue {
    /// Also that of every record from before listings named their venue.
    #[default]
    CollectorCrypt,
}
