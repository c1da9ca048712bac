//! Trades: what one is meant to do, and how far it has got.

use compact_str::CompactString;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Address, Usdc, text, time};

/// What a rule does besides alerting.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Buy,
    AcceptBid,
    /// Buy, then sell into the bid.
    Flip,
}

/// What one transaction does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum Operation {
    Buy,
    AcceptBid,
    Unlist,
}

impl TryFrom<String> for Action {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose_variant(&name)
    }
}

impl Operation {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl TryFrom<String> for Operation {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose_variant(&name)
    }
}

/// What the signer proves that a transaction does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub operation: Operation,
    pub mint: Address,
    /// The seller or the bidder. A buy may leave it open.
    pub party: Option<Address>,
    /// The most that a buy pays, or the least that a sale takes before the fee.
    pub price_usdc: Usdc,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TradeState {
    /// It waits for a person.
    Proposed,
    Intent,
    Built,
    Signed,
    Submitted,
    /// It was sent, and may or may not have landed.
    Unknown,
    Confirmed,
    /// It would have been made, in paper mode.
    Paper,
    /// A guard or a person said no, or someone else was quicker.
    Skipped,
    Failed,
    Expired,
}

impl TradeState {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_open(self) -> bool {
        self.is_in_flight() || matches!(self, Self::Proposed | Self::Intent)
    }

    /// GrailSwap holds an attempt for it.
    pub fn is_in_flight(self) -> bool {
        matches!(
            self,
            Self::Built | Self::Signed | Self::Submitted | Self::Unknown
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trade {
    /// Its alert's id, if a rule began it.
    pub id: String,
    /// The purchase or unlisting that this sale follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    pub state: TradeState,
    /// Why it is in that state.
    pub detail: Option<String>,
    pub intent: Intent,
    /// The sale that follows a buy in a flip, or an unlisting.
    pub then: Option<Intent>,
    pub name: Option<CompactString>,
    pub insured_value_usdc: Option<Usdc>,
    pub rule: Option<CompactString>,
    pub origin: Origin,
    /// A person has said yes to it.
    pub approved: bool,
    pub standing: bool,
    /// A bid is what makes it a deal, and a bid can be its seller's own bait.
    pub rests_on_bid: bool,
    #[schemars(with = "time::Rfc3339")]
    pub created_at: Timestamp,
    #[schemars(with = "time::Rfc3339")]
    pub updated_at: Timestamp,
    /// Nothing is built or signed for it after this.
    #[schemars(with = "time::Rfc3339")]
    pub expires_at: Timestamp,
    pub signature: Option<String>,
    /// What left the wallet in a buy, or reached it in a sale.
    pub moved_usdc: Option<Usdc>,
    /// Network fees and rent, less any rent that came back.
    pub lamports: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Rule,
    Hand,
    Agent,
}

impl Trade {
    /// The id of the sale that follows it.
    pub fn follow_up_id(&self) -> String {
        format!("{}-sale", self.id)
    }

    /// Also if the clock has been set back, which would otherwise keep it open.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at <= now || time::is_ahead(self.created_at, now)
    }

    /// Whether it is the sale that follows another trade.
    pub fn is_follow_up(&self) -> bool {
        self.parent_id.is_some()
    }

    pub fn is_purchase(&self) -> bool {
        self.intent.operation == Operation::Buy
    }

    /// Its sale into a bid, whether that is its first leg or its second.
    pub fn sale(&self) -> Option<Intent> {
        self.intents()
            .find(|intent| intent.operation == Operation::AcceptBid)
    }

    /// Each transaction that it will need signed.
    pub fn intents(&self) -> impl Iterator<Item = Intent> + use<> {
        [self.intent].into_iter().chain(self.then)
    }
}
