//! What the wallet's owner allows.

use std::collections::BTreeMap;

use market::{Address, Fee, Intent, Operation, Percent, Usdc, time::Timestamp};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{Limits, Refusal, RefusalKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mandate {
    pub actions: Vec<Operation>,
    #[serde(default = "both_collections")]
    pub collections: Vec<Address>,
    /// A buy counts its price, and a sale its bid before the fee.
    pub max_trade_usdc: Usdc,
    pub max_daily_usdc: Usdc,
    pub max_daily_trades: u32,
    /// Fees and rent, for one transaction.
    #[serde(default = "usual_lamports")]
    pub max_lamports: u64,
    /// The least that a sale may bring after the fee, and the least share of what this signer paid
    /// for the card.
    pub min_sale_usdc: Usdc,
    #[serde(default = "all_of_it")]
    pub min_sale_pct_of_cost: Percent,
    /// Cards that this signer did not buy may be sold only if they are here, each with its own
    /// least proceeds.
    #[serde(default)]
    pub sellable: BTreeMap<Address, Usdc>,
    /// A trade above this needs an approval through the admin socket.
    pub confirm_above_usdc: Usdc,
    #[serde(deserialize_with = "instant")]
    pub expires_at: Timestamp,
    /// Who else may sign or pay, besides Collector Crypt's own co-signer.
    #[serde(default)]
    pub sponsors: Vec<Address>,
}

fn both_collections() -> Vec<Address> {
    Limits::default().collections
}

/// Buying a pNFT pays the rent of a token account and its record, about 0.004 SOL.
fn usual_lamports() -> u64 {
    10_000_000
}

fn all_of_it() -> Percent {
    Percent::whole(100)
}

/// A quoted or a bare TOML time. A date alone is its first moment in UTC.
fn instant<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let text = value
        .as_str()
        .or_else(|| value.as_object()?.values().next()?.as_str())
        .unwrap_or_default();
    let as_date = || {
        jiff::tz::Offset::UTC
            .to_timestamp(
                text.parse::<jiff::civil::Date>()
                    .ok()
                    .filter(|_| text.len() == 10)?
                    .into(),
            )
            .ok()
    };
    text.parse().ok().or_else(as_date).ok_or_else(|| {
        D::Error::custom("write it as 2027-03-01, or with its zone as 2027-03-01T18:00:00Z")
    })
}

impl Mandate {
    pub fn starter(max_trade_usdc: Usdc, max_daily_usdc: Usdc, expires_at: Timestamp) -> Self {
        Self {
            actions: vec![Operation::Buy],
            collections: both_collections(),
            max_trade_usdc,
            max_daily_usdc,
            max_daily_trades: 10,
            max_lamports: usual_lamports(),
            min_sale_usdc: Usdc::from_micro(5_000_000),
            min_sale_pct_of_cost: all_of_it(),
            sellable: BTreeMap::new(),
            confirm_above_usdc: max_trade_usdc,
            expires_at,
            sponsors: Vec::new(),
        }
    }

    pub fn limits(&self) -> Limits {
        let usual = Limits::default();
        Limits {
            sponsors: [usual.sponsors, self.sponsors.clone()].concat(),
            collections: self.collections.clone(),
            max_fee_lamports: usual.max_fee_lamports.min(self.max_lamports),
        }
    }

    /// Whether all of `intents` fit, at the prices that they state, after the sum and the count of
    /// the last 24 hours.
    pub fn allows(
        &self,
        intents: &[Intent],
        (mut used, mut count): (Usdc, u32),
        cost_of: impl Fn(Address) -> Option<Usdc>,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let refuse = |why: String| Err(Refusal::new(RefusalKind::Mandate, why));
        if now >= self.expires_at {
            return refuse(format!("the mandate expired at {:.0}", self.expires_at));
        }
        for intent in intents {
            // Before a flip's buy, so that it is not made for a sale that would then be refused.
            // The exact fee comes later.
            if intent.operation == Operation::AcceptBid {
                let buy = intents
                    .iter()
                    .find(|buy| (buy.operation, buy.mint) == (Operation::Buy, intent.mint));
                self.allows_sale(
                    intent.mint,
                    Fee::USUAL.net_of(intent.price_usdc),
                    buy.map(|buy| buy.price_usdc).or(cost_of(intent.mint)),
                )?;
            }
            (used, count) = (used.saturating_add(intent.price_usdc), count + 1);
            if !self.actions.contains(&intent.operation) {
                return refuse(format!(
                    "the mandate's `actions` lack {}",
                    intent.operation.name()
                ));
            } else if intent.price_usdc > self.max_trade_usdc {
                return refuse(format!(
                    "${} is above the mandate's ${} a trade",
                    intent.price_usdc, self.max_trade_usdc
                ));
            } else if used > self.max_daily_usdc {
                return refuse(format!(
                    "it would bring the last 24 hours to ${used}, above the mandate's ${}",
                    self.max_daily_usdc
                ));
            } else if count > self.max_daily_trades {
                return refuse(format!(
                    "the mandate's {} trades in 24 hours are used",
                    self.max_daily_trades
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn allows_sale(
        &self,
        mint: Address,
        net: Usdc,
        cost: Option<Usdc>,
    ) -> Result<(), Refusal> {
        let own_floor = self.sellable.get(&mint).copied();
        if cost.is_none() && own_floor.is_none() {
            return Err(Refusal::new(
                RefusalKind::Mandate,
                "the signer did not buy this card, and it is not in the mandate's `sellable`",
            ));
        }
        if net < self.min_sale_usdc.max(own_floor.unwrap_or_default())
            || cost.is_some_and(|cost| !net.is_at_least(self.min_sale_pct_of_cost, cost))
        {
            return Err(Refusal::new(
                RefusalKind::Mandate,
                format!("${net} after the fee is below the mandate's floor for this card"),
            ));
        }
        Ok(())
    }
}
