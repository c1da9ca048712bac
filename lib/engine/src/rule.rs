//! A `[[rule]]` table.

use compact_str::CompactString;
use market::{
    Action, Address, AlertData, AlertKind, Availability, Card, Edition, Grade, GradeTier, Language,
    Percent, Priority, RemovalReason, Source, Usdc,
};
use serde::{Deserialize, Serialize};

use crate::{
    expression::Expression,
    values::{CardNumber, List, Name, Phrase, Trigger},
};

const DEFAULT_REALERT_DROP: Percent = Percent::whole(5);
const MAX_ID: usize = 100;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[rule]] table")]
pub struct Rule {
    pub id: CompactString,
    #[serde(default)]
    pub(crate) on: Trigger,
    pub(crate) notify: Option<List<String>>,
    pub action: Option<Action>,
    pub priority: Option<Priority>,
    /// A name from a channel's `people`, whom its alerts mention.
    pub owner: Option<CompactString>,
    pub(crate) realert_drop_pct: Option<Percent>,

    pub(crate) min_price_usdc: Option<Usdc>,
    pub(crate) max_price_usdc: Option<Usdc>,
    pub(crate) max_price_to_insured_pct: Option<Percent>,
    pub(crate) max_price_to_comps_pct: Option<Percent>,
    pub(crate) min_comps: Option<u32>,
    pub(crate) when: Option<Expression>,
    pub(crate) min_drop_pct: Option<Percent>,
    pub(crate) seller_allow: Option<List<Address>>,
    pub(crate) seller_block: Option<List<Address>>,
    pub(crate) reason: Option<List<RemovalReason>>,

    pub(crate) held: Option<bool>,
    pub(crate) min_net_usdc: Option<Usdc>,
    pub(crate) max_net_usdc: Option<Usdc>,
    pub(crate) min_bid_to_insured_pct: Option<Percent>,
    pub(crate) max_bid_to_insured_pct: Option<Percent>,
    pub(crate) min_profit_usdc: Option<Usdc>,

    pub(crate) value_usdc: Option<Usdc>,
    pub(crate) value_tolerance_pct: Option<Percent>,
    pub(crate) closest: Option<u8>,
    pub(crate) availability: Option<Availability>,
    pub(crate) min_value_ratio_pct: Option<Percent>,
    pub(crate) max_value_ratio_pct: Option<Percent>,
    pub(crate) include_unvalued: Option<bool>,

    /// In a `trade_match` rule, the cards to find a match for. Elsewhere, a condition.
    pub(crate) mint: Option<List<Address>>,
    pub(crate) name_contains: Option<List<Phrase>>,
    pub(crate) name_excludes: Option<List<Phrase>>,
    pub(crate) name_words: Option<List<Phrase>>,
    pub(crate) set_contains: Option<List<Phrase>>,
    pub(crate) franchise: Option<List<Name>>,
    pub(crate) grader: Option<List<Name>>,
    pub min_grade: Option<Grade>,
    pub(crate) max_grade: Option<Grade>,
    pub(crate) grade_tier: Option<List<GradeTier>>,
    pub(crate) card_number: Option<List<CardNumber>>,
    pub(crate) language: Option<List<Language>>,
    pub(crate) edition: Option<List<Edition>>,
    pub(crate) min_year: Option<u16>,
    pub(crate) max_year: Option<u16>,
    pub(crate) min_insured_usdc: Option<Usdc>,
    pub(crate) max_insured_usdc: Option<Usdc>,
}

impl Rule {
    pub fn kind(&self) -> AlertKind {
        self.on.0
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
        let read = |value: serde_json::Value| {
            let mut table = table.clone();
            table[key] = value;
            serde_json::from_value::<Self>(table).map_err(|cause| cause.to_string())
        };
        let rule = read(value.into()).or_else(|cause| read(value.parse().map_err(|_| cause)?))?;
        rule.validate()
            .map_or(Ok(rule), |(key, why)| Err(format!("`{key}`: {why}")))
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

    pub(crate) fn only_mints(&self) -> Option<&List<Address>> {
        self.mint
            .as_ref()
            .filter(|_| self.kind() != AlertKind::TradeMatch)
    }

    /// The first key that this kind of rule has no use for. It would otherwise do nothing, or block
    /// every match.
    fn misplaced_key(&self) -> Option<(&'static str, String)> {
        use AlertKind::{Arbitrage, Bid, Listing, Proposal, Removal, TradeMatch};
        macro_rules! keys {
            ($($($key:ident),+ => $kinds:expr;)*) => {
                [$($((self.$key.is_some(), stringify!($key), $kinds.as_slice()),)+)*]
            };
        }
        let keys = keys! {
            reason => [Removal];
            realert_drop_pct => [Listing, Bid, Arbitrage, TradeMatch];
            held => [Bid, TradeMatch];
            min_net_usdc, max_net_usdc, min_bid_to_insured_pct, max_bid_to_insured_pct => [Bid, Arbitrage];
            min_profit_usdc => [Arbitrage];
            value_usdc, value_tolerance_pct, closest, availability => [TradeMatch];
            min_value_ratio_pct, max_value_ratio_pct, include_unvalued => [Proposal];
            min_price_usdc, max_price_usdc, max_price_to_insured_pct, max_price_to_comps_pct, min_drop_pct => [Listing, Removal, Arbitrage, TradeMatch];
        };
        let (_, key, kinds) = keys
            .into_iter()
            .find(|(is_set, _, kinds)| *is_set && !kinds.contains(&self.kind()))?;
        let kinds: Vec<_> = kinds
            .iter()
            .map(|kind| format!("{:?}", kind.name()))
            .collect();
        Some((key, format!("it needs on = {}", kinds.join(" or "))))
    }

    /// The first key that makes no sense beside the others, and why.
    pub(crate) fn validate(&self) -> Option<(&'static str, String)> {
        if let Some(why) = self.when.as_ref().and_then(Expression::unmatchable_text) {
            return Some(("when", why.into()));
        }
        fn crossed<T: PartialOrd>(min: Option<T>, max: Option<T>) -> bool {
            min.zip(max).is_some_and(|(min, max)| min > max)
        }
        let over_100 = |percent: Option<Percent>| percent > Some(Percent::whole(100));
        let bad_id = self.id.trim().is_empty()
            || self.id.chars().count() > MAX_ID
            || self.id.contains(char::is_control);
        let never = "it is above the maximum, so the rule can never match";
        let targets = u8::from(self.value_usdc.is_some())
            + u8::from(self.mint.is_some())
            + u8::from(self.held == Some(true));
        let about_asks = self.min_price_usdc.or(self.max_price_usdc).is_some()
            || self
                .max_price_to_insured_pct
                .or(self.max_price_to_comps_pct)
                .or(self.min_drop_pct)
                .is_some()
            || self
                .seller_allow
                .as_ref()
                .or(self.seller_block.as_ref())
                .is_some();
        let fits_action = match self.action {
            None => true,
            Some(Action::Buy) => [AlertKind::Listing, AlertKind::Arbitrage].contains(&self.kind()),
            Some(Action::AcceptBid) => self.kind() == AlertKind::Bid && self.needs_holdings(),
            Some(Action::Flip) => self.kind() == AlertKind::Arbitrage,
        };
        let is_unbounded = self.kind() == AlertKind::Listing
            && self.max_price_usdc.is_none()
            && self
                .max_price_to_insured_pct
                .or(self.max_price_to_comps_pct)
                .is_none();
        let flaws = [
            (
                !fits_action,
                "action",
                r#""buy" goes with listing or arbitrage, "flip" with arbitrage, and "accept_bid" with bid and `held = true`"#,
            ),
            (
                self.action.is_some() && is_unbounded,
                "action",
                "a rule that buys needs `max_price_usdc`, `max_price_to_insured_pct` or \
                 `max_price_to_comps_pct`",
            ),
            (
                self.min_comps
                    .is_some_and(|least| least < market::FEWEST_COMPS),
                "min_comps",
                "fewer than 3 sales give no median",
            ),
            (bad_id, "id", "an id is one line of 1 to 100 characters"),
            (
                crossed(self.min_price_usdc, self.max_price_usdc),
                "min_price_usdc",
                never,
            ),
            (
                crossed(self.min_insured_usdc, self.max_insured_usdc),
                "min_insured_usdc",
                never,
            ),
            (crossed(self.min_grade, self.max_grade), "min_grade", never),
            (crossed(self.min_year, self.max_year), "min_year", never),
            (
                over_100(self.min_drop_pct),
                "min_drop_pct",
                "a price cannot drop by more than 100%",
            ),
            (
                over_100(self.realert_drop_pct),
                "realert_drop_pct",
                "a price cannot drop by more than 100%",
            ),
            (
                crossed(self.min_net_usdc, self.max_net_usdc),
                "min_net_usdc",
                never,
            ),
            (
                crossed(self.min_bid_to_insured_pct, self.max_bid_to_insured_pct),
                "min_bid_to_insured_pct",
                never,
            ),
            (
                crossed(self.min_value_ratio_pct, self.max_value_ratio_pct),
                "min_value_ratio_pct",
                never,
            ),
            (
                !(Percent::whole(1)..=Percent::whole(100)).contains(&self.tolerance()),
                "value_tolerance_pct",
                "it runs from 1 to 100",
            ),
            (
                self.kind() == AlertKind::TradeMatch && self.held == Some(false),
                "held",
                "here it names the cards to match, so it is true or left out",
            ),
            (
                self.availability == Some(Availability::Unlisted) && about_asks,
                "availability",
                "an unlisted card has no price or seller to test",
            ),
            (
                !(1..=50).contains(&self.closest()),
                "closest",
                "it runs from 1 to 50",
            ),
            (
                self.value_usdc == Some(Usdc::ZERO),
                "value_usdc",
                "it must be above zero",
            ),
            (
                self.kind() == AlertKind::TradeMatch && targets != 1,
                "on",
                "a trade_match rule takes one of `value_usdc`, `mint` and `held = true`",
            ),
        ];
        self.misplaced_key().or_else(|| {
            flaws
                .into_iter()
                .find(|(flawed, ..)| *flawed)
                .map(|(_, key, why)| (key, why.to_owned()))
        })
    }
}
