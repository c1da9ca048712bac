//! Every key of a rule: its type, what it means, and which kinds of rule take it.
//!
//! To add a key, give [`Rule`] a field and `conditions!` an entry. If only some kinds of rule have
//! a use for it, add it to `only_for!` too. If it is about the card itself, add it to
//! [`Rule::about_the_card`].

use cards::{Printing, Query, VariantName};
use compact_str::CompactString;
use market::{
    Action, Address, AlertKind, Availability, Edition, Grade, GradeTier, Language, Percent,
    Priority, RemovalReason, Usdc,
};
use serde::{Deserialize, Serialize};

use super::Judge;
use crate::{
    Subject,
    card_values::{Number, SetPhrase, Understood},
    expression::Expression,
    values::{List, Name, Phrase, Trigger, Words},
};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// A collector's words.
    pub(crate) card: Option<List<Understood<Query>>>,
    pub(crate) variant: Option<List<Understood<VariantName>>>,
    pub(crate) autograph: Option<bool>,
    pub(crate) rookie: Option<bool>,
    pub(crate) name_contains: Option<List<Phrase>>,
    pub(crate) name_excludes: Option<List<Phrase>>,
    pub(crate) name_words: Option<List<Words>>,
    pub(crate) set_contains: Option<List<SetPhrase>>,
    pub(crate) franchise: Option<List<Name>>,
    pub(crate) grader: Option<List<Name>>,
    pub min_grade: Option<Grade>,
    pub(crate) max_grade: Option<Grade>,
    pub(crate) grade_tier: Option<List<GradeTier>>,
    pub(crate) card_number: Option<List<Number>>,
    pub(crate) language: Option<List<Language>>,
    pub(crate) edition: Option<List<Edition>>,
    pub(crate) min_year: Option<u16>,
    pub(crate) max_year: Option<u16>,
    pub(crate) min_insured_usdc: Option<Usdc>,
    pub(crate) max_insured_usdc: Option<Usdc>,
}

impl Rule {
    /// Tests each condition that the rule has. Returns false if the judge has stopped the walk.
    pub(super) fn walk(&self, subject: &Subject<'_>, judge: &mut impl Judge) -> bool {
        /// An entry reads `key (when it applies): the fact, |the key's value, the fact| test;`.
        /// A missing fact fails every condition on it, exclusions included.
        macro_rules! conditions {
            ($(
                $key:ident $(($applies:expr))?: $fact:expr,
                |$wanted:ident, $found:pat_param| $test:expr;
            )*) => {$(
                if let Some($wanted) = &self.$key $(&& $applies)? {
                    let fact = $fact;
                    let holds = fact.is_some_and(|$found| $test);
                    if !judge.note(stringify!($key), holds, $wanted, &fact) {
                        return false;
                    }
                }
            )*};
        }
        // A `trade_match` rule's `mint` and `held` name its targets.
        let is_condition = self.kind() != AlertKind::TradeMatch;
        let tests_value = subject.sides.is_some() || self.include_unvalued != Some(true);
        conditions! {
            held (is_condition): Some(subject.held), |wanted, held| held == *wanted;
            min_net_usdc: subject.net, |min, net| net >= *min;
            max_net_usdc: subject.net, |max, net| net <= *max;
            min_profit_usdc: subject.profit(), |min, profit| profit >= *min;
            min_bid_to_insured_pct: subject.bid.zip(subject.value),
                |min, (bid, value)| bid.is_at_least(*min, value);
            max_bid_to_insured_pct: subject.bid.zip(subject.value),
                |max, (bid, value)| bid.is_at_most(*max, value);
            min_value_ratio_pct (tests_value): subject.sides,
                |min, (get, give)| get.is_at_least(*min, give);
            max_value_ratio_pct (tests_value): subject.sides,
                |max, (get, give)| give != Usdc::ZERO && get.is_at_most(*max, give);
            min_price_usdc: subject.price, |min, price| price >= *min;
            max_price_usdc: subject.price, |max, price| price <= *max;
            max_price_to_insured_pct: subject.ratio(), |max, ratio| ratio <= *max;
            min_comps: subject.card.comps.as_ref().map(|comps| comps.count),
                |min, count| count >= *min;
            max_price_to_comps_pct: subject.comps_ratio(), |max, ratio| ratio <= *max;
            min_insured_usdc: subject.value, |min, value| value >= *min;
            max_insured_usdc: subject.value, |max, value| value <= *max;
            min_drop_pct: subject.previous_price.zip(subject.price),
                |min, (before, price)| price.dropped_from(before, *min);
            reason: subject.reason, |reasons, reason| reasons.contains(&reason);
            mint (is_condition): subject.mint, |mints, mint| mints.contains(&mint);
            seller_allow: subject.seller, |allowed, seller| allowed.contains(&seller);
            seller_block: subject.seller, |blocked, seller| !blocked.contains(&seller);
            min_grade: subject.grade(), |min, grade| grade >= *min;
            max_grade: subject.grade(), |max, grade| grade <= *max;
            grader: subject.grader(),
                |graders, grader| graders.iter().any(|wanted| **wanted == *grader);
            franchise: subject.franchises(),
                |names, own| names.iter().any(|wanted| own.iter().any(|own| **wanted == **own));
            card: Some(subject.printing()),
                |searches, _| searches.iter().any(|words| words.query().matches(subject.slab()));
            variant: subject.label().map(|printing| &printing.variants),
                |variants, _| variants.iter().any(|variant| variant.fits(subject.printing()));
            autograph: subject.label().map(Printing::is_autographed), |wanted, is| is == *wanted;
            rookie: subject.label().map(|printing| printing.is_rookie), |wanted, is| is == *wanted;
            name_contains: subject.name(),
                |phrases, name| phrases.iter().any(|phrase| phrase.is_in(name));
            name_excludes: subject.name(),
                |phrases, name| !phrases.iter().any(|phrase| phrase.is_in(name));
            name_words: subject.name(), |lists, name| lists.iter().all(|words| words.are_in(name));
            set_contains: subject.set(),
                |phrases, set| phrases.iter().any(|phrase| phrase.fits(set, subject.printing()));
            card_number: subject.printing().number.as_ref(),
                |numbers, _| numbers.iter().any(|wanted| subject.printing().has_number(&wanted.0));
            min_year: subject.printing().year, |min, year| year >= *min;
            max_year: subject.printing().year, |max, year| year <= *max;
            grade_tier: subject.slab().tier, |tiers, tier| tiers.contains(&tier);
            language: subject.printing().language,
                |languages, language| languages.contains(&language);
            edition: subject.editions(),
                |wanted, editions| editions.iter().any(|edition| wanted.contains(edition));
            // Last, so that it runs only on what everything else has let through.
            when: self.when.as_ref().and_then(|expression| expression.holds(subject)),
                |_expression, holds| holds;
        }
        true
    }

    /// A rule with only the keys that are about the card itself, and not its market.
    pub(crate) fn about_the_card(&self) -> Self {
        Self {
            id: self.id.clone(),
            mint: self.only_mints().cloned(),
            card: self.card.clone(),
            variant: self.variant.clone(),
            autograph: self.autograph,
            rookie: self.rookie,
            name_contains: self.name_contains.clone(),
            name_excludes: self.name_excludes.clone(),
            name_words: self.name_words.clone(),
            set_contains: self.set_contains.clone(),
            franchise: self.franchise.clone(),
            grader: self.grader.clone(),
            min_grade: self.min_grade,
            max_grade: self.max_grade,
            grade_tier: self.grade_tier.clone(),
            card_number: self.card_number.clone(),
            language: self.language.clone(),
            edition: self.edition.clone(),
            min_year: self.min_year,
            max_year: self.max_year,
            min_insured_usdc: self.min_insured_usdc,
            max_insured_usdc: self.max_insured_usdc,
            ..Self::default()
        }
    }

    /// The first key that this kind of rule has no use for, and the kinds that have. It would
    /// otherwise do nothing, or block every match.
    pub(super) fn misplaced_key(&self) -> Option<(&'static str, &'static [AlertKind])> {
        use AlertKind::{Arbitrage, Bid, Listing, Proposal, Removal, TradeMatch};
        macro_rules! only_for {
            ($($kinds:tt: $($key:ident),+;)*) => {$(
                let kinds: &'static [AlertKind] = &$kinds;
                $(if self.$key.is_some() && !kinds.contains(&self.kind()) {
                    return Some((stringify!($key), kinds));
                })+
            )*};
        }
        only_for! {
            [Removal]: reason;
            [Listing, Bid, Arbitrage, TradeMatch]: realert_drop_pct;
            [Bid, TradeMatch]: held;
            [Bid, Arbitrage]:
                min_net_usdc, max_net_usdc, min_bid_to_insured_pct, max_bid_to_insured_pct;
            [Arbitrage]: min_profit_usdc;
            [TradeMatch]: value_usdc, value_tolerance_pct, closest, availability;
            [Proposal]: min_value_ratio_pct, max_value_ratio_pct, include_unvalued;
            [Listing, Removal, Arbitrage, TradeMatch]:
                min_price_usdc, max_price_usdc, max_price_to_insured_pct, max_price_to_comps_pct,
                min_drop_pct;
        }
        None
    }
}
