//! What people set as they work: silences, and claims on deals. Both are few and expire, so each
//! list is one value.

use std::time::Duration;

use market::{
    Address, AlertData,
    time::{self, Timestamp},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Result, Store, StoreError};

const SILENCES: &str = "team:silences";
/// Past it, the oldest ends early.
const MOST_CLAIMS: usize = 1_000;
const CLAIMS: &str = "team:claims";
const MOST_SILENCES: usize = 1_000;
const CLAIM_LIFE: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Muted {
    Rule(String),
    Card(Address),
    Seller(Address),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Silence {
    pub id: String,
    #[serde(flatten)]
    pub target: Muted,
    pub until: Timestamp,
    pub by: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DealClaim {
    pub mint: Address,
    pub by: String,
    pub at: Timestamp,
}

impl std::fmt::Display for Muted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rule(id) => write!(f, "rule {}", market::text::printable(id)),
            Self::Card(mint) => write!(f, "card {mint}"),
            Self::Seller(wallet) => write!(f, "seller {wallet}"),
        }
    }
}

impl Silence {
    /// Trades and faults are never silenced.
    pub fn covers(&self, data: &AlertData) -> bool {
        data.trade.is_none()
            && data.message.is_none()
            && self.until > Timestamp::now()
            && match &self.target {
                Muted::Rule(id) => data.rule == id,
                Muted::Card(mint) => data.mint == Some(*mint),
                Muted::Seller(wallet) => data.seller == Some(*wallet),
            }
    }
}

impl DealClaim {
    fn holds(&self) -> bool {
        time::between(self.at, Timestamp::now()) < CLAIM_LIFE
    }
}

impl Store {
    pub async fn silences(&self) -> Result<Vec<Silence>> {
        let all: Vec<Silence> = self.checkpoint(SILENCES).await?.unwrap_or_default();
        Ok(all
            .into_iter()
            .filter(|silence| silence.until > Timestamp::now())
            .collect())
    }

    /// It replaces any silence of the same thing.
    pub async fn silence(&self, target: Muted, span: Duration, by: &str) -> Result<Silence> {
        let (id, now) = (
            hex::encode(&Sha256::digest(target.to_string())[..4]),
            Timestamp::now(),
        );
        let silence = Silence {
            id,
            target,
            until: time::after(now, span),
            by: market::text::excerpt(by, 60),
        };
        let add = |all: &mut Vec<Silence>| {
            all.retain(|other| other.until > now && other.target != silence.target);
            (all.len() < MOST_SILENCES).then(|| all.push(silence.clone()))
        };
        self.update_checkpoint(SILENCES, add)
            .await?
            .ok_or(StoreError::TooMany("silences", MOST_SILENCES))?;
        Ok(silence)
    }

    /// Says whether there was one.
    pub async fn end_silence(&self, id: &str) -> Result<bool> {
        self.update_checkpoint(SILENCES, |all: &mut Vec<Silence>| {
            all.extract_if(.., |silence| silence.id == id).count() > 0
        })
        .await
    }

    pub async fn claims(&self) -> Result<Vec<DealClaim>> {
        Ok(self
            .checkpoint::<Vec<DealClaim>>(CLAIMS)
            .await?
            .into_iter()
            .flatten()
            .filter(DealClaim::holds)
            .collect())
    }

    /// The first to ask has the card for an hour. Returns the claim that holds, whoever's it is.
    pub async fn claim_deal(&self, mint: Address, by: &str) -> Result<DealClaim> {
        let claim = DealClaim {
            mint,
            by: market::text::excerpt(by, 60),
            at: Timestamp::now(),
        };
        self.update_checkpoint(CLAIMS, |all: &mut Vec<DealClaim>| {
            all.retain(DealClaim::holds);
            all.drain(..all.len().saturating_sub(MOST_CLAIMS));
            all.iter()
                .find(|earlier| earlier.mint == mint)
                .cloned()
                .unwrap_or_else(|| all.push_mut(claim).clone())
        })
        .await
    }
}
