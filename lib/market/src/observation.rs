//! What a source can report about one card.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Address, Card, Sale, Usdc, Venue, text};

/// Where an observation came from, least trusted first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    CollectorCrypt,
    GrailSwap,
    Chain,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::CollectorCrypt, Self::GrailSwap, Self::Chain];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One thing that one source saw about one card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub mint: Address,
    pub source: Source,
    /// When the source knew this to be true.
    pub observed_at: Timestamp,
    /// Orders what the chain reports. Zero for the other sources.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub slot: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Ask(Ask),
    Removed(Removed),
    Bid(Offer),
    BidClosed {
        bidder: Address,
    },
    Sale(Sale),
    /// The card is in one of the user's wallets, which GrailSwap does not name.
    Held {
        wallet: Option<Address>,
    },
    Released,
    /// The answer to a [`Reread`]: all of it was true in one slot.
    Reread(Vec<Change>),
    /// Only the card's facts.
    Facts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub venue: Venue,
    pub seller: Option<Address>,
    pub price: Usdc,
    pub previous_price: Option<Usdc>,
    /// When the seller set this price, if the source says.
    pub priced_at: Option<Timestamp>,
    /// It was already up when the source was first read.
    pub standing: bool,
    /// Nothing shows that the seller still owns the card.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub unproven: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Removed {
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub venue: Venue,
    pub seller: Option<Address>,
    pub reason: RemovalReason,
    pub previous_price: Option<Usdc>,
    /// It went at some time in a long stretch in which nobody looked, so it is no news.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub is_past: bool,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
pub enum RemovalReason {
    Sold,
    Delisted,
    /// The listing is still on chain, but its seller no longer owns the card.
    Transferred,
    #[default]
    Unknown,
}

impl RemovalReason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl TryFrom<String> for RemovalReason {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose_variant(&name)
    }
}

/// A bid as a source shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub account: Address,
    pub bidder: Address,
    pub price: Usdc,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Tells it from an earlier bid of the same wallet and price. Only the chain says.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub placed: i64,
    pub funding: Funding,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub standing: bool,
}

/// What stands behind a bid. One escrow backs all of a wallet's bids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Funding {
    /// The lower of the escrow's tracked balance and its USDC account.
    pub available: Usdc,
    /// The sum of the wallet's other open bids.
    pub other_bids: Option<Usdc>,
    pub slot: u64,
}

/// A wallet's escrow, after a change that has funded or unfunded many of its bids at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escrow {
    pub bidder: Address,
    pub available: Usdc,
    /// The sum of the wallet's open bids.
    pub committed: Usdc,
    pub slot: u64,
}

impl Escrow {
    /// What stands behind the wallet's bid of `price`.
    pub fn funding(self, price: Usdc) -> Funding {
        let other_bids = Some(self.committed.saturating_sub(price));
        Funding {
            available: self.available,
            other_bids,
            slot: self.slot,
        }
    }
}

impl Offer {
    pub fn is_funded(&self) -> bool {
        self.funding.available >= self.price
    }
}

/// The engine's request to see part of a card's book on chain again, before it alerts.
#[derive(Clone, Debug, PartialEq)]
pub struct Reread {
    pub mint: Address,
    pub seller: Option<Address>,
    pub bidders: Vec<Address>,
    /// The answer must be at least this new.
    pub min_slot: u64,
    /// Only standing matches wait for it, so it must not delay a new deal.
    pub standing: bool,
}

impl Observation {
    pub fn new(mint: Address, source: Source, observed_at: Timestamp, change: Change) -> Self {
        Self {
            mint,
            source,
            observed_at,
            slot: 0,
            card: None,
            change,
        }
    }

    pub fn ask(&self) -> Option<&Ask> {
        if let Change::Ask(ask) = &self.change {
            Some(ask)
        } else {
            None
        }
    }
}
