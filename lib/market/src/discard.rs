//! The reasons for leaving something out on purpose. Each is counted in the metrics.

use strum::{IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Discard {
    /// An event type that this release does not read.
    UnknownType,
    BadSignature,
    OtherCurrency,
    OtherMarketplace,
    /// A listing whose card has moved to another owner.
    SellerNotOwner,
    /// An old ask that a later event of the same backlog replaces.
    Superseded,
    /// Older than what the book holds.
    Stale,
    /// It contradicts the chain, which is healthy.
    Outranked,
    /// An account of the program that is not a listing, an offer, an escrow or the market.
    UnknownAccount,
    /// An account with a wrong size, owner or address, or an offer with an implausible expiry.
    BadAccount,
    OtherCollection,
    /// Its accounts are read again in its place.
    UnknownInstruction,
    /// A transaction that could not be fetched in time. The next snapshot finds what it closed.
    UnreadTransaction,
    /// The book already holds it.
    Duplicate,
    /// A line of the log that came while nobody was reading the output.
    UnreadLogLine,
}

impl Discard {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
