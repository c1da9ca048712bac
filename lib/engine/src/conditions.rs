//! What each key of a rule means. Matching and explaining both walk this one list.

use market::{AlertKind, Usdc, text};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Rule, Subject};

/// One condition of a rule, tested against one card.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub key: &'static str,
    pub holds: bool,
    pub wanted: serde_json::Value,
    /// Null when the fact is unknown.
    pub found: serde_json::Value,
}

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
    pub fn conditions_hold(&self, subject: &Subject<'_>) -> bool {
        self.walk(subject, &mut StopAtFirstFailure)
    }

    /// Every condition that the rule has, and how it fares.
    pub fn explain(&self, subject: &Subject<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.walk(subject, &mut findings);
        findings
    }

    fn walk(&self, subject: &Subject<'_>, judge: &mut impl Judge) -> bool {
        /// A missing fact fails every condition on it, exclusions included.
        macro_rules! conditions {
            ($($key:ident $(($applies:expr))?: $fact:expr, |$wanted:ident, $found:pat_param| $test:expr;)*) => {$(
                if let Some($wanted) = &self.$key $(&& $applies)? {
                    let fact = $fact;
                    if !judge.note(stringify!($key), fact.is_some_and(|$found| $test), $wanted, &fact) {
                        return false;
                    }
                }
            )*};
        }
        // A `trade_match` rule's `mint` and `held` name its targets.
        let filters = self.kind() != AlertKind::TradeMatch;
        let valued = subject.sides.is_some() || self.include_unvalued != Some(true);
        conditions! {
            held (filters): Some(subject.held), |wanted, held| held == *wanted;
            min_net_usdc: subject.net, |min, net| net >= *min;
            max_net_usdc: subject.net, |max, net| net <= *max;
            min_profit_usdc: subject.profit(), |min, profit| profit >= *min;
            min_bid_to_insured_pct: subject.bid.zip(subject.value), |min, (bid, value)| bid.is_at_least(*min, value);
            max_bid_to_insured_pct: subject.bid.zip(subject.value), |max, (bid, value)| bid.is_at_most(*max, value);
            min_value_ratio_pct (valued): subject.sides, |min, (get, give)| get.is_at_least(*min, give);
            max_value_ratio_pct (valued): subject.sides, |max, (get, give)| give != Usdc::ZERO && get.is_at_most(*max, give);
            min_price_usdc: subject.price, |min, price| price >= *min;
            max_price_usdc: subject.price, |max, price| price <= *max;
            max_price_to_insured_pct: subject.ratio(), |max, ratio| ratio <= *max;
            min_comps: subject.card.comps.as_ref().map(|comps| comps.count), |min, count| count >= *min;
            max_price_to_comps_pct: subject.comps_ratio(), |max, ratio| ratio <= *max;
            min_insured_usdc: subject.value, |min, value| value >= *min;
            max_insured_usdc: subject.value, |max, value| value <= *max;
            min_drop_pct: subject.previous_price.zip(subject.price), |min, (before, price)| price.dropped_from(before, *min);
            reason: subject.reason, |reasons, reason| reasons.contains(&reason);
            mint (filters): subject.mint, |mints, mint| mints.contains(&mint);
            seller_allow: subject.seller, |allowed, seller| allowed.contains(&seller);
            seller_block: subject.seller, |blocked, seller| !blocked.contains(&seller);
            min_grade: subject.grade(), |min, grade| grade >= *min;
            max_grade: subject.grade(), |max, grade| grade <= *max;
            grader: subject.grader(), |graders, grader| graders.iter().any(|wanted| **wanted == *grader);
            franchise: subject.franchise(), |names, franchise| names.iter().any(|wanted| **wanted == *franchise);
            name_contains: subject.name(), |phrases, name| phrases.iter().any(|phrase| name.contains(&**phrase));
            name_excludes: subject.name(), |phrases, name| !phrases.iter().any(|phrase| name.contains(&**phrase));
            name_words: subject.name(), |_words, name| self.words().all(|word| text::has_words(name, word));
            set_contains: subject.set(), |phrases, set| phrases.iter().any(|phrase| set.contains(&**phrase));
            card_number: subject.number(), |numbers, number| numbers.iter().any(|wanted| **wanted == *number);
            min_year: subject.card.year(), |min, year| year >= *min;
            max_year: subject.card.year(), |max, year| year <= *max;
            grade_tier: subject.tier(), |tiers, tier| tiers.contains(&tier);
            language: subject.language(), |languages, language| languages.contains(&language);
            edition: subject.editions(), |wanted, editions| editions.iter().any(|edition| wanted.contains(edition));
            // Last, so that it runs only on what everything else has let through.
            when: self.when.as_ref().and_then(|expression| expression.holds(subject)), |_expression, holds| holds;
        }
        true
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.name_words
            .as_deref()
            .unwrap_or_default()
            .iter()
            .flat_map(|words| words.split_whitespace())
    }
}
