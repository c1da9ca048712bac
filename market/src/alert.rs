//! Alerts, in the one shape that webhooks and `--json` share.

use compact_str::CompactString;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Address, Card, Percent, RemovalReason, Source, Usdc};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: AlertKind,
    pub created_at: Timestamp,
    pub data: AlertData,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AlertKind {
    #[serde(rename = "alert.listing")]
    Listing,
    #[serde(rename = "alert.removal")]
    Removal,
}

impl AlertKind {
    pub const ALL: [Self; 2] = [Self::Listing, Self::Removal];

    /// What a rule's `on` says.
    pub fn name(self) -> &'static str {
        match self {
            Self::Listing => "listing",
            Self::Removal => "removal",
        }
    }
}

/// Unknown facts are null. Keys that belong to another type of alert are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlertData {
    pub rule: CompactString,
    pub mint: Address,
    pub name: Option<CompactString>,
    pub set: Option<CompactString>,
    pub franchise: Option<CompactString>,
    pub grader: Option<CompactString>,
    pub grade: Option<CompactString>,
    pub seller: Option<Address>,
    pub price_usdc: Option<Usdc>,
    pub previous_price_usdc: Option<Usdc>,
    pub insured_value_usdc: Option<Usdc>,
    pub insured_value_checked_at: Option<Timestamp>,
    pub price_to_insured_pct: Option<Percent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<RemovalReason>,
    /// When the listing took this price, or was removed.
    pub changed_at: Option<Timestamp>,
    pub standing: bool,
    pub source: Source,
    pub url: String,
}

impl AlertData {
    /// The card's part of an alert.
    pub fn about(rule: &str, mint: Address, card: &Card, source: Source) -> Self {
        Self {
            rule: rule.into(),
            mint,
            name: card.name.clone(),
            set: card.set.clone(),
            franchise: card.franchise.clone(),
            grader: card.grader.clone(),
            grade: card.grade.clone(),
            seller: None,
            price_usdc: None,
            previous_price_usdc: None,
            insured_value_usdc: card.value(),
            insured_value_checked_at: card.value().and(card.checked_at),
            price_to_insured_pct: None,
            reason: None,
            changed_at: None,
            standing: false,
            source,
            // Built here, so that no payload can choose where a reader is sent to pay.
            url: format!("https://collectorcrypt.com/assets/solana/{mint}"),
        }
    }
}

/// What makes two alerts the same alert. It holds no offset, arrival time or source, so a replay repeats the id.
pub struct AlertId<'a> {
    pub rule: &'a str,
    pub mint: Address,
    pub seller: Option<Address>,
    pub generation: u32,
    pub price: Option<Usdc>,
    /// What else tells this alert from its neighbours, such as the reason for a removal.
    pub detail: &'a [u8],
}

impl AlertId<'_> {
    pub fn hash(&self) -> String {
        let digest = Sha256::new()
            .chain_update((self.rule.len() as u64).to_be_bytes())
            .chain_update(self.rule)
            .chain_update(self.mint.0)
            .chain_update(self.seller.map_or([0; 32], |seller| seller.0))
            .chain_update(self.generation.to_be_bytes())
            .chain_update(self.price.map_or(0, Usdc::micro).to_be_bytes())
            .chain_update(self.detail)
            .finalize();
        hex::encode(&digest[..16])
    }
}
