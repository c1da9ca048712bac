//! A `[[rule]]` table, and what can be asked of one.
//!
//! [`keys`] has every key and its meaning. [`validation`] has the checks between keys.

mod keys;
mod validation;
mod warnings;

use cards::Query;
pub use keys::Rule;
use market::{Address, AlertData, AlertKind, Card, Percent, Source, Usdc};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Subject,
    expression::Expression,
    values::{List, Phrase},
};

const DEFAULT_REALERT_DROP: Percent = Percent::whole(5);

/// One condition of a rule, tested against one card.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub key: &'static str,
    pub holds: bool,
    pub wanted: Value,
    /// Null when the fact is unknown.
    pub found: Value,
}

/// Hears how each condition fares. Matching and explaining differ only in this.
trait Judge {
    /// Returns whether to go on to the next condition.
    fn note(
        &mut self,
        key: &'static str,
        holds: bool,
        wanted: &impl Serialize,
        found: &impl Serialize,
    ) -> bool;
}

struct StopAtFirstFailure;

impl Judge for StopAtFirstFailure {
    fn note(
        &mut self,
        _: &'static str,
        holds: bool,
        _: &impl Serialize,
        _: &impl Serialize,
    ) -> bool {
        holds
    }
}

impl Judge for Vec<Finding> {
    fn note(
        &mut self,
        key: &'static str,
        holds: bool,
        wanted: &impl Serialize,
        found: &impl Serialize,
    ) -> bool {
        self.push(Finding {
            key,
            holds,
            wanted: serde_json::json!(wanted),
            found: serde_json::json!(found),
        });
        true
    }
}

impl Rule {
    pub fn kind(&self) -> AlertKind {
        self.on.0
    }

    pub fn conditions_hold(&self, subject: &Subject<'_>) -> bool {
        self.walk(subject, &mut StopAtFirstFailure)
    }

    /// Every condition that the rule has, and how it fares.
    pub fn explain(&self, subject: &Subject<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.walk(subject, &mut findings);
        findings
    }

    /// Whether it is about the user's own cards, and so needs `wallets`.
    pub fn needs_holdings(&self) -> bool {
        self.held == Some(true)
    }

    /// The channels that it names. A rule that names none goes to all of them.
    pub fn channels(&self) -> Option<&[String]> {
        self.notify.as_deref()
    }

    /// A copy with one key changed, and an id that says so.
    pub fn with(&self, key: &str, value: &str) -> Result<Self, String> {
        let mut table = serde_json::json!(self);
        table["id"] = format!("{} {key}={value}", self.id).into();
        table[key] = value.into();
        let rule = match serde_json::from_value::<Self>(table.clone()) {
            Ok(rule) => rule,
            // The key may want a number, a boolean or a list.
            Err(refused_as_text) => {
                table[key] = value
                    .parse::<Value>()
                    .map_err(|_| refused_as_text.to_string())?;
                serde_json::from_value(table).map_err(|cause| cause.to_string())?
            }
        };
        match rule.validate() {
            Some((key, why)) => Err(format!("`{key}`: {why}")),
            None => Ok(rule),
        }
    }

    pub fn max_price(&self) -> Option<Usdc> {
        self.max_price_usdc
    }

    pub fn realert_drop(&self) -> Percent {
        self.realert_drop_pct.unwrap_or(DEFAULT_REALERT_DROP)
    }

    pub(crate) fn is_bid_rule_that_counts_bids(&self) -> bool {
        self.kind() == AlertKind::Bid && self.when.as_ref().is_some_and(Expression::may_count_bids)
    }

    /// The part of an alert that says whose it is, and which card it is about.
    pub(crate) fn alert_data(&self, mint: Address, card: &Card, source: Source) -> AlertData {
        AlertData {
            priority: self.priority.unwrap_or_default(),
            owner: self.owner.clone(),
            ..AlertData::about(&self.id, mint, card, source)
        }
    }

    /// Reads one rule from its keys, a line for each.
    pub fn from_text(text: &str) -> Result<Self, toml::de::Error> {
        toml::from_str(text)
    }

    /// The only cards that it can match. A `trade_match` rule's `mint` names its targets instead.
    pub(crate) fn only_mints(&self) -> Option<&List<Address>> {
        if self.kind() == AlertKind::TradeMatch {
            return None;
        }
        self.mint.as_ref()
    }

    /// Each value of `card`, as it was typed and as it is understood.
    pub fn searches(&self) -> impl Iterator<Item = (&str, &Query)> {
        let searches = self.card.as_deref().unwrap_or_default();
        searches.iter().map(|words| (words.typed(), words.query()))
    }

    /// Each word of `name_words`.
    pub(crate) fn words(&self) -> impl Iterator<Item = &Phrase> {
        let lists = self.name_words.as_deref().unwrap_or_default();
        lists.iter().flat_map(|words| &words.0)
    }
}
