//! Alerts, in the one shape that webhooks and `--json` share.

use compact_str::CompactString;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::{IntoStaticStr, VariantArray};

use crate::{
    Address, AskTerms, BidTerms, Card, Comps, Deal, Fee, Offer, Percent, RemovalReason, Source,
    Trade, TradeState, Usdc, Venue, text, time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: AlertKind,
    #[schemars(with = "time::Rfc3339")]
    pub created_at: Timestamp,
    pub data: AlertData,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum AlertKind {
    #[serde(rename = "alert.listing")]
    Listing,
    #[serde(rename = "alert.removal")]
    Removal,
    #[serde(rename = "alert.bid")]
    Bid,
    #[serde(rename = "alert.arbitrage")]
    Arbitrage,
    #[serde(rename = "alert.trade_match")]
    TradeMatch,
    #[serde(rename = "alert.proposal")]
    Proposal,
    #[serde(rename = "trade.proposed")]
    #[strum(serialize = "trade.proposed")]
    TradeProposed,
    #[serde(rename = "trade.confirmed")]
    #[strum(serialize = "trade.confirmed")]
    TradeConfirmed,
    #[serde(rename = "trade.paper")]
    #[strum(serialize = "trade.paper")]
    TradePaper,
    #[serde(rename = "trade.skipped")]
    #[strum(serialize = "trade.skipped")]
    TradeSkipped,
    #[serde(rename = "trade.failed")]
    #[strum(serialize = "trade.failed")]
    TradeFailed,
    #[serde(rename = "trade.expired")]
    #[strum(serialize = "trade.expired")]
    TradeExpired,
    #[serde(rename = "trade.unknown")]
    #[strum(serialize = "trade.unknown")]
    TradeUnknown,
    #[serde(rename = "trade.halted")]
    #[strum(serialize = "trade.halted")]
    TradeHalted,
    #[serde(rename = "health.down")]
    #[strum(serialize = "health.down")]
    HealthDown,
    #[serde(rename = "health.up")]
    #[strum(serialize = "health.up")]
    HealthUp,
    #[serde(rename = "health.test")]
    #[strum(serialize = "health.test")]
    HealthTest,
}

impl AlertKind {
    /// The kinds that a rule can raise.
    pub const ALL: [Self; 6] = [
        Self::Listing,
        Self::Removal,
        Self::Bid,
        Self::Arbitrage,
        Self::TradeMatch,
        Self::Proposal,
    ];

    /// The alert that a trade raises on entering a state.
    pub fn of_trade(state: TradeState) -> Option<Self> {
        match state {
            TradeState::Intent | TradeState::Built | TradeState::Signed | TradeState::Submitted => {
                None
            }
            TradeState::Proposed => Some(Self::TradeProposed),
            TradeState::Unknown => Some(Self::TradeUnknown),
            TradeState::Confirmed => Some(Self::TradeConfirmed),
            TradeState::Paper => Some(Self::TradePaper),
            TradeState::Skipped => Some(Self::TradeSkipped),
            TradeState::Failed => Some(Self::TradeFailed),
            TradeState::Expired => Some(Self::TradeExpired),
        }
    }

    /// What a rule's `on` says, or else the whole type.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

impl TryFrom<String> for Priority {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose_variant(&name)
    }
}

/// Unknown facts are null. Keys that belong to another type of alert are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AlertData {
    pub rule: CompactString,
    #[serde(default)]
    pub priority: Priority,
    /// Whose rule it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<CompactString>,
    pub mint: Option<Address>,
    pub name: Option<CompactString>,
    pub set: Option<CompactString>,
    pub franchise: Option<CompactString>,
    pub grader: Option<CompactString>,
    pub grade: Option<CompactString>,
    /// The number on the grader's label.
    pub certificate: Option<CompactString>,
    /// The grader's page for the certificate.
    pub certificate_url: Option<String>,
    pub image_url: Option<Box<str>>,
    /// Where it is listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub venue: Option<Venue>,
    pub seller: Option<Address>,
    pub price_usdc: Option<Usdc>,
    pub previous_price_usdc: Option<Usdc>,
    pub insured_value_usdc: Option<Usdc>,
    #[schemars(with = "Option<time::Rfc3339>")]
    pub insured_value_checked_at: Option<Timestamp>,
    pub price_to_insured_pct: Option<Percent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comps: Option<Box<Comps>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<RemovalReason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sale_price_usdc: Option<Usdc>,
    /// The bid that the alert is about or, for a listing, the best funded one.
    #[serde(flatten)]
    pub bid: Option<Box<BidData>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profit_usdc: Option<Usdc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trade_match: Option<Box<MatchData>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<ProposalData>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trade: Option<Box<Trade>>,
    /// What a halt or a health alert has to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When the listing took this price, or was removed.
    #[schemars(with = "Option<time::Rfc3339>")]
    pub changed_at: Option<Timestamp>,
    pub standing: bool,
    pub source: Option<Source>,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BidData {
    pub bid_usdc: Usdc,
    /// What a seller keeps after the market's fee.
    pub net_usdc: Option<Usdc>,
    pub bid_to_insured_pct: Option<Percent>,
    pub bidder: Address,
    pub offer: Address,
    #[schemars(with = "Option<time::Rfc3339>")]
    pub bid_expires_at: Option<Timestamp>,
    pub escrow_usdc: Usdc,
    /// How much else the same escrow backs. Any of those bids can drain it first.
    pub escrow_other_bids_usdc: Option<Usdc>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MatchData {
    pub availability: Availability,
    pub value_usdc: Usdc,
    /// The card has no insured value, so `value_usdc` is its market value.
    pub by_market_value: bool,
    pub target_mint: Option<Address>,
    pub target_value_usdc: Usdc,
    pub owner: Option<Address>,
    pub proposal_arguments: Option<serde_json::Value>,
}

/// A listed card can be bought. Only an unlisted one can be proposed for.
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
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
pub enum Availability {
    Listed,
    Unlisted,
}

impl TryFrom<String> for Availability {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose_variant(&name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProposalData {
    pub id: String,
    pub from: Option<CompactString>,
    pub from_wallet: Option<Address>,
    #[schemars(with = "Option<time::Rfc3339>")]
    pub expires_at: Option<Timestamp>,
    pub get: SideData,
    pub give: SideData,
    /// Null for a gift, and when either value is unknown.
    pub value_ratio_pct: Option<Percent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SideData {
    pub cards: Vec<ValuedCard>,
    pub usdc: Option<Usdc>,
    /// Null if the value of any card is.
    pub value_usdc: Option<Usdc>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValuedCard {
    pub mint: Option<Address>,
    pub name: Option<CompactString>,
    pub value_usdc: Option<Usdc>,
}

impl Alert {
    /// Whether it tells of an ask that someone could take.
    pub fn is_deal(&self) -> bool {
        matches!(
            self.kind,
            AlertKind::Listing | AlertKind::Arbitrage | AlertKind::TradeMatch
        ) && self.data.price_usdc.is_some()
    }

    /// The terms that it offers. An alert about anything else has none, and is never gone.
    pub fn deal(&self) -> Deal {
        let data = &self.data;
        let mut deal = Deal {
            ask: None,
            bid: None,
        };
        if self.is_deal()
            && let Some(price) = data.price_usdc
        {
            deal.ask = Some(AskTerms {
                venue: data.venue.unwrap_or_default(),
                seller: data.seller,
                price,
            });
        }
        if matches!(self.kind, AlertKind::Bid | AlertKind::Arbitrage)
            && let Some(bid) = &data.bid
        {
            deal.bid = Some(BidTerms {
                bidder: bid.bidder,
                price: bid.bid_usdc,
            });
        }
        deal
    }

    /// Lower is better: by priority, then profit, then discount.
    pub fn rank(&self) -> impl Ord + Copy + use<> {
        let data = &self.data;
        (
            std::cmp::Reverse((data.priority, data.profit_usdc)),
            data.price_to_insured_pct.unwrap_or(Percent::MAX),
            data.price_usdc,
        )
    }

    /// About the scanner itself. The same `occasion` gives the same id.
    pub fn notice(kind: AlertKind, occasion: &str, message: String) -> Self {
        let id = AlertId {
            rule: kind.name(),
            detail: occasion,
            ..AlertId::default()
        }
        .hash();
        Self {
            id,
            kind,
            created_at: Timestamp::now(),
            data: AlertData {
                priority: Priority::High,
                message: Some(message),
                ..AlertData::default()
            },
        }
    }
}

impl AlertData {
    /// The card's part of an alert.
    pub fn about(rule: &str, mint: Address, card: &Card, source: Source) -> Self {
        Self {
            rule: rule.into(),
            mint: Some(mint),
            name: card.name.clone(),
            set: card.set.clone(),
            franchise: card.franchise.clone(),
            grader: card.grader.clone(),
            grade: card.grade.clone(),
            certificate: card.certificate.clone(),
            certificate_url: card.certificate_url(),
            comps: card.comps.clone(),
            image_url: card.image.clone(),
            insured_value_usdc: card.value(),
            insured_value_checked_at: card.value().and(card.checked_at),
            source: Some(source),
            url: mint.card_page(),
            ..Self::default()
        }
    }
}

impl BidData {
    pub fn new(offer: &Offer, card: &Card, fee: Option<Fee>) -> Self {
        Self {
            bid_usdc: offer.price,
            net_usdc: fee.map(|fee| fee.net_of(offer.price)),
            bid_to_insured_pct: card
                .value()
                .and_then(|value| offer.price.percent_of(value))
                .map(Percent::rounded),
            bidder: offer.bidder,
            offer: offer.account,
            bid_expires_at: offer.expires_at,
            escrow_usdc: offer.funding.available,
            escrow_other_bids_usdc: offer.funding.other_bids,
        }
    }
}

/// What makes two alerts the same alert. It holds no offset, arrival time or source, so a replay
/// repeats the id.
#[derive(Default)]
pub struct AlertId<'a> {
    pub rule: &'a str,
    pub mint: Option<Address>,
    pub seller: Option<Address>,
    pub generation: u32,
    pub price: Option<Usdc>,
    pub offer: Option<&'a Offer>,
    /// What else tells this alert from its neighbours, such as the reason for a removal.
    pub detail: &'a str,
}

impl AlertId<'_> {
    pub fn hash(&self) -> String {
        let bytes = |address: Option<Address>| address.map_or([0; 32], |address| address.0);
        let amount = |amount: Option<Usdc>| amount.map_or(0, Usdc::micro).to_be_bytes();
        let digest = Sha256::new()
            .chain_update((self.rule.len() as u64).to_be_bytes())
            .chain_update(self.rule)
            .chain_update(bytes(self.mint))
            .chain_update(bytes(self.seller))
            .chain_update(self.generation.to_be_bytes())
            .chain_update(amount(self.price))
            .chain_update(bytes(self.offer.map(|offer| offer.account)))
            .chain_update(amount(self.offer.map(|offer| offer.price)))
            .chain_update(self.offer.map_or(0, |offer| offer.placed).to_be_bytes())
            .chain_update(self.detail)
            .finalize();
        hex::encode(&digest[..16])
    }
}
