//! A `[[rule]]` table.

use compact_str::CompactString;
use market::{Address, AlertKind, Edition, Grade, GradeTier, Language, Percent, RemovalReason, Usdc};
use serde::{Deserialize, Serialize};

use crate::values::{CardNumber, List, Name, Phrase, Trigger};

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
    pub(crate) realert_drop_pct: Option<Percent>,

    pub(crate) min_price_usdc: Option<Usdc>,
    pub(crate) max_price_usdc: Option<Usdc>,
    pub(crate) max_price_to_insured_pct: Option<Percent>,
    pub(crate) min_drop_pct: Option<Percent>,
    pub(crate) seller_allow: Option<List<Address>>,
    pub(crate) seller_block: Option<List<Address>>,
    pub(crate) reason: Option<List<RemovalReason>>,

    pub(crate) mint: Option<List<Address>>,
    pub(crate) name_contains: Option<List<Phrase>>,
    pub(crate) name_excludes: Option<List<Phrase>>,
    pub(crate) name_words: Option<List<Phrase>>,
    pub(crate) set_contains: Option<List<Phrase>>,
    pub(crate) franchise: Option<List<Name>>,
    pub(crate) grader: Option<List<Name>>,
    pub(crate) min_grade: Option<Grade>,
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

    /// The channels that it names. A rule that names none goes to all of them.
    pub fn channels(&self) -> Option<&[String]> {
        self.notify.as_deref()
    }

    pub fn realert_drop(&self) -> Percent {
        self.realert_drop_pct.unwrap_or(DEFAULT_REALERT_DROP)
    }

    /// The first key that makes no sense beside the others, and why.
    pub(crate) fn flaw(&self) -> Option<(&'static str, String)> {
        fn crossed<T: PartialOrd>(min: Option<T>, max: Option<T>) -> bool {
            min.zip(max).is_some_and(|(min, max)| min > max)
        }
        let over_100 = |percent: Option<Percent>| percent > Some(Percent::whole(100));
        let bad_id =
            self.id.trim().is_empty() || self.id.chars().count() > MAX_ID || self.id.contains(char::is_control);
        let never = "it is above the maximum, so the rule can never match";
        let flaws = [
            (bad_id, "id", "an id is one line of 1 to 100 characters"),
            (crossed(self.min_price_usdc, self.max_price_usdc), "min_price_usdc", never),
            (crossed(self.min_insured_usdc, self.max_insured_usdc), "min_insured_usdc", never),
            (crossed(self.min_grade, self.max_grade), "min_grade", never),
            (crossed(self.min_year, self.max_year), "min_year", never),
            (over_100(self.min_drop_pct), "min_drop_pct", "a price cannot drop by more than 100%"),
            (over_100(self.realert_drop_pct), "realert_drop_pct", "a price cannot drop by more than 100%"),
            (self.reason.is_some() && self.kind() != AlertKind::Removal, "reason", r#"it needs on = "removal""#),
        ];
        flaws.into_iter().find(|(flawed, ..)| *flawed).map(|(_, key, why)| (key, why.to_owned()))
    }
}
