//! Card-for-card trading: value bands, the cards that fall in them, and proposals.

use compact_str::CompactString;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Address, Card, Grade, Percent, Usdc};

/// What a `trade_match` rule looks for a match to: a value that it states, or a card.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub rule: CompactString,
    pub mint: Option<Address>,
}

/// How close a listed card is to a target: by the gap in value, then by its ask. Lower is closer.
pub type Closeness = (Usdc, Usdc);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub target: Target,
    pub value: Usdc,
    /// What a new listing must beat to be among the closest. Nothing while the band has too few.
    pub cutoff: Option<Closeness>,
    /// The closest cards when it was drawn. On the log they travel beside the band.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub closest: Vec<Address>,
}

/// A partition sees only its own cards, so the closest of the whole book are worked out apart and
/// broadcast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BandUpdate {
    Set { band: Band, closest: Vec<Address> },
    Dropped(Target),
}

/// What ingest should find out about a target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatchQuery {
    pub target: Target,
    /// Unknown until the target card has been looked up.
    pub value: Option<Usdc>,
    /// Whether to ask GrailSwap for unlisted cards.
    pub unlisted: bool,
    pub tolerance: Percent,
    pub min_grade: Option<Grade>,
}

/// A reply of GrailSwap's `find_trade_matches`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TradeMatches {
    pub target: Target,
    pub value: Usdc,
    pub cards: Vec<Tradeable>,
}

/// An unlisted card whose owner takes proposals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tradeable {
    pub mint: Address,
    pub card: Card,
    pub owner: Option<Address>,
    /// For `create_trade_proposal`, as GrailSwap gave them.
    pub proposal_arguments: Option<serde_json::Value>,
}

/// A pending proposal, from the side of the user who received it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: String,
    pub from: Option<CompactString>,
    pub from_wallet: Option<Address>,
    pub expires_at: Option<Timestamp>,
    pub get: Side,
    pub give: Side,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// A card's owner may hide any of its facts, the mint included.
    pub cards: Vec<(Option<Address>, Card)>,
    pub usdc: Option<Usdc>,
}

impl Side {
    /// Unknown if any part of it is.
    pub fn value(&self) -> Option<Usdc> {
        let mut sum = self.usdc?;
        for (_, card) in &self.cards {
            sum = sum.saturating_add(card.trade_value()?);
        }
        Some(sum)
    }
}

impl Proposal {
    /// What the user would get, as a percentage of what they would give. A gift has the highest
    /// ratio there is.
    pub fn ratio(&self) -> Option<Percent> {
        let get = self.get.value()?;
        let give = self.give.value()?;
        Some(get.percent_of(give).unwrap_or(Percent::MAX))
    }
}
