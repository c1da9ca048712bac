//! What the wallet's owner allows.

use std::collections::BTreeMap;

use jiff::{civil::Date, tz::Offset};
use market::{Address, Fee, Intent, Operation, Percent, Usdc, time::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{Limits, Refusal, refusal::forbidden};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    #[schemars(with = "BTreeMap<String, Usdc>")]
    pub sellable: BTreeMap<Address, Usdc>,
    /// A trade above this needs an approval through the admin socket.
    pub confirm_above_usdc: Usdc,
    #[serde(deserialize_with = "instant")]
    #[schemars(with = "market::time::Rfc3339")]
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
    // A bare TOML time arrives as a table with one entry.
    let text = value
        .as_str()
        .or_else(|| value.as_object()?.values().next()?.as_str())
        .unwrap_or_default();
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok(time);
    }
    // The parser would also take a date with a time and no zone, and drop the time.
    if text.len() == "2027-03-01".len()
        && let Ok(date) = text.parse::<Date>()
        && let Ok(midnight) = Offset::UTC.to_timestamp(date.into())
    {
        return Ok(midnight);
    }
    Err(D::Error::custom(
        "write it as 2027-03-01, or with its zone as 2027-03-01T18:00:00Z",
    ))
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
        if now >= self.expires_at {
            return Err(forbidden(format!(
                "the mandate expired at {:.0}",
                self.expires_at
            )));
        }
        for intent in intents {
            // Before a flip's buy, so that it is not made for a sale that would then be refused.
            // The exact fee comes later.
            if intent.operation == Operation::AcceptBid {
                let net = Fee::USUAL.net_of(intent.price_usdc);
                let cost = planned_cost(intents, intent.mint).or(cost_of(intent.mint));
                self.allows_sale(intent.mint, net, cost)?;
            }
            self.allows_trade(intent)?;
            used = used.saturating_add(intent.price_usdc);
            count += 1;
            self.allows_day(used, count)?;
        }
        Ok(())
    }

    fn allows_trade(&self, intent: &Intent) -> Result<(), Refusal> {
        if !self.actions.contains(&intent.operation) {
            let action = intent.operation.name();
            return Err(forbidden(format!("the mandate's `actions` lack {action}")));
        }
        if intent.price_usdc > self.max_trade_usdc {
            return Err(forbidden(format!(
                "${} is above the mandate's ${} a trade",
                intent.price_usdc, self.max_trade_usdc
            )));
        }
        Ok(())
    }

    fn allows_day(&self, used: Usdc, count: u32) -> Result<(), Refusal> {
        if used > self.max_daily_usdc {
            return Err(forbidden(format!(
                "it would bring the last 24 hours to ${used}, above the mandate's ${}",
                self.max_daily_usdc
            )));
        }
        if count > self.max_daily_trades {
            return Err(forbidden(format!(
                "the mandate's {} trades in 24 hours are used",
                self.max_daily_trades
            )));
        }
        Ok(())
    }

    /// `net` is what the sale brings after the fee, and `cost` what this signer paid, if it did.
    pub(crate) fn allows_sale(
        &self,
        mint: Address,
        net: Usdc,
        cost: Option<Usdc>,
    ) -> Result<(), Refusal> {
        let own_floor = self.sellable.get(&mint).copied();
        if cost.is_none() && own_floor.is_none() {
            return Err(forbidden(
                "the signer did not buy this card, and it is not in the mandate's `sellable`",
            ));
        }
        let floor = self.min_sale_usdc.max(own_floor.unwrap_or_default());
        let recovers_cost =
            cost.is_none_or(|cost| net.is_at_least(self.min_sale_pct_of_cost, cost));
        if net < floor || !recovers_cost {
            return Err(forbidden(format!(
                "${net} after the fee is below the mandate's floor for this card"
            )));
        }
        Ok(())
    }
}

/// What `intents` would pay for the card, if one of them buys it.
fn planned_cost(intents: &[Intent], mint: Address) -> Option<Usdc> {
    let buy = intents
        .iter()
        .find(|intent| intent.operation == Operation::Buy && intent.mint == mint)?;
    Some(buy.price_usdc)
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::RefusalKind;

    const CARD: Address = Address([1; 32]);
    const OTHER_CARD: Address = Address([2; 32]);
    const BELOW_FLOOR: &str = "below the mandate's floor";
    const NOT_SELLABLE: &str = "not in the mandate's `sellable`";

    fn usdc(amount: &str) -> Usdc {
        amount.parse().unwrap()
    }

    fn intent(operation: Operation, price: &str) -> Intent {
        Intent {
            operation,
            mint: CARD,
            party: None,
            price_usdc: usdc(price),
        }
    }

    fn buy(price: &str) -> Intent {
        intent(Operation::Buy, price)
    }

    /// The fee is 2%, so a bid of $50 brings $49.
    fn sell(bid: &str) -> Intent {
        intent(Operation::AcceptBid, bid)
    }

    /// A mandate, and all else that its answer depends on.
    struct Case {
        mandate: Mandate,
        used: Usdc,
        count: u32,
        /// What the signer paid for [`CARD`].
        cost: Option<Usdc>,
        now: Timestamp,
    }

    impl Case {
        /// $100 a trade, and $250 or 10 trades a day.
        fn new() -> Self {
            let expires_at = "2027-03-01T00:00:00Z".parse().unwrap();
            let mut mandate = Mandate::starter(usdc("100"), usdc("250"), expires_at);
            mandate.actions = vec![Operation::Buy, Operation::AcceptBid, Operation::Unlist];
            Self {
                mandate,
                used: Usdc::ZERO,
                count: 0,
                cost: None,
                now: Timestamp::UNIX_EPOCH,
            }
        }

        fn answer(&self, intents: &[Intent]) -> Result<(), Refusal> {
            let cost_of = |mint: Address| if mint == CARD { self.cost } else { None };
            self.mandate
                .allows(intents, (self.used, self.count), cost_of, self.now)
        }

        #[track_caller]
        fn allows(&self, intents: &[Intent]) {
            self.answer(intents).unwrap();
        }

        #[track_caller]
        fn refuses(&self, intents: &[Intent], reason: &str) {
            let refusal = self.answer(intents).unwrap_err();
            assert_eq!(refusal.kind, RefusalKind::Mandate);
            assert!(refusal.why.contains(reason), "{refusal}");
        }
    }

    #[test]
    fn nothing_is_allowed_from_the_moment_of_expiry() {
        let mut case = Case::new();
        case.now = case.mandate.expires_at - SignedDuration::from_nanos(1);
        case.allows(&[buy("1")]);
        case.now = case.mandate.expires_at;
        case.refuses(&[buy("1")], "expired at 2027-03-01T00:00:00Z");
    }

    #[test]
    fn only_the_listed_actions_are_allowed() {
        let intents = [buy("50"), sell("50"), intent(Operation::Unlist, "0")];
        let mut case = Case::new();
        case.cost = Some(usdc("10"));
        for listed in intents {
            case.mandate.actions = vec![listed.operation];
            for asked in intents {
                if asked == listed {
                    case.allows(&[asked]);
                } else {
                    case.refuses(&[asked], "`actions` lack");
                }
            }
        }
    }

    #[test]
    fn a_trade_may_reach_its_cap_and_a_sale_counts_before_the_fee() {
        let mut case = Case::new();
        case.cost = Some(usdc("10"));
        case.allows(&[buy("100")]);
        case.refuses(&[buy("100.000001")], "a trade");
        case.allows(&[sell("100")]);
        case.refuses(&[sell("100.000001")], "a trade");
    }

    #[test]
    fn the_days_sum_counts_the_past_and_every_intent() {
        let mut case = Case::new();
        case.used = usdc("160");
        case.allows(&[buy("90")]);
        case.refuses(&[buy("90.000001")], "bring the last 24 hours");
        case.allows(&[buy("40"), sell("50")]);
        case.refuses(&[buy("40"), sell("50.000001")], "bring the last 24 hours");
    }

    #[test]
    fn the_days_count_counts_the_past_and_every_intent() {
        let mut case = Case::new();
        case.count = 9;
        case.allows(&[buy("1")]);
        case.refuses(&[buy("1"), buy("1")], "10 trades in 24 hours");
        case.count = 10;
        case.refuses(&[buy("1")], "10 trades in 24 hours");
    }

    #[test]
    fn a_sale_must_bring_the_least_sale_after_the_fee() {
        let mut case = Case::new();
        case.cost = Some(usdc("1"));
        case.mandate.min_sale_usdc = usdc("49");
        case.allows(&[sell("50")]);
        case.mandate.min_sale_usdc = usdc("49.000001");
        case.refuses(&[sell("50")], BELOW_FLOOR);
    }

    #[test]
    fn a_sale_must_bring_its_share_of_the_cost() {
        let mut case = Case::new();
        case.mandate.min_sale_pct_of_cost = Percent::whole(50);
        case.cost = Some(usdc("98"));
        case.allows(&[sell("50")]);
        case.cost = Some(usdc("98.000001"));
        case.refuses(&[sell("50")], BELOW_FLOOR);
    }

    #[test]
    fn a_flips_cost_is_its_own_buy() {
        let mut case = Case::new();
        case.cost = Some(usdc("1"));
        case.allows(&[buy("49"), sell("50")]);
        case.refuses(&[buy("49.000001"), sell("50")], BELOW_FLOOR);

        case.cost = None;
        let other_buy = Intent {
            mint: OTHER_CARD,
            ..buy("1")
        };
        case.refuses(&[other_buy, sell("50")], NOT_SELLABLE);
    }

    #[test]
    fn a_card_that_was_not_bought_sells_only_at_its_own_floor() {
        let mut case = Case::new();
        case.mandate.sellable.insert(OTHER_CARD, usdc("1"));
        case.refuses(&[sell("50")], NOT_SELLABLE);
        case.mandate.sellable.insert(CARD, usdc("49"));
        case.allows(&[sell("50")]);
        case.mandate.sellable.insert(CARD, usdc("49.000001"));
        case.refuses(&[sell("50")], BELOW_FLOOR);
    }

    #[test]
    fn a_cards_own_floor_lowers_no_other() {
        let mut case = Case::new();
        case.mandate.sellable.insert(CARD, usdc("1"));
        case.cost = Some(usdc("49.000001"));
        case.refuses(&[sell("50")], BELOW_FLOOR);

        case.cost = None;
        case.mandate.min_sale_usdc = usdc("49.000001");
        case.refuses(&[sell("50")], BELOW_FLOOR);
    }
}
