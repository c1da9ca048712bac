//! What the sources say of a card. The `cards` crate reads its title.

use compact_str::CompactString;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Address, Comps, Grade, Usdc, text, time};

/// The grader of goods that are known to have none.
pub const UNGRADED: &str = "Not graded";

/// In characters, with room to spare: CGC's have up to 13.
const LONGEST_CERTIFICATE: usize = 24;

/// A card's facts as a source gave them. Any of them may be missing.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Card {
    pub name: Option<CompactString>,
    pub set: Option<CompactString>,
    pub franchise: Option<CompactString>,
    pub grader: Option<CompactString>,
    /// The label, such as `GEM-MT 10`.
    pub grade: Option<CompactString>,
    pub year: Option<u16>,
    pub number: Option<CompactString>,
    pub language: Option<Language>,
    /// The source's name for its variant, such as `Reverse Holo`.
    pub parallel: Option<CompactString>,
    pub autographed: Option<bool>,
    /// The number on the grader's label.
    pub certificate: Option<CompactString>,
    pub population: Option<Population>,
    /// Who keeps the slab.
    pub vault: Option<CompactString>,
    /// An `https` address of its front.
    pub image: Option<Box<str>>,
    /// Who had it at `checked_at`.
    pub owner: Option<Address>,
    /// As reported, placeholders included. Rules use [`Card::value`].
    pub insured_usdc: Option<Usdc>,
    /// GrailSwap's estimate, which only its trade tools give.
    pub market_usdc: Option<Usdc>,
    /// Ingest adds them to an event, so that a replay sees only what was known then.
    pub comps: Option<Box<Comps>>,
    /// When a source last read the insured value, which is not when it was set. Nothing if its age
    /// is unknown.
    #[schemars(with = "Option<time::Rfc3339>")]
    pub checked_at: Option<Timestamp>,
}

/// How many cards of a printing its grader has graded.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Population {
    /// At this card's grade.
    pub same_grade: Option<u32>,
    pub higher: Option<u32>,
    pub total: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub enum Language {
    Japanese,
    Chinese,
    Korean,
    German,
    French,
    Spanish,
    Italian,
    Portuguese,
    Dutch,
    Polish,
    Russian,
    Thai,
    Indonesian,
    English,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub enum Edition {
    First,
    Shadowless,
    Unlimited,
}

impl Language {
    const PHRASES: [(Self, &str); 17] = [
        (Self::Japanese, "japanese"),
        (Self::Chinese, "chinese"),
        (Self::Korean, "korean"),
        (Self::German, "german"),
        (Self::French, "french"),
        (Self::Spanish, "spanish"),
        (Self::Italian, "italian"),
        (Self::Portuguese, "portuguese"),
        (Self::Dutch, "dutch"),
        (Self::Polish, "polish"),
        (Self::Russian, "russian"),
        (Self::Thai, "thai"),
        (Self::Indonesian, "indonesian"),
        (Self::English, "english"),
        // The short forms come last, because `en` is also a word in other languages.
        (Self::Japanese, "jp"),
        (Self::Japanese, "jpn"),
        (Self::English, "en"),
    ];

    pub fn named_in(text: &str) -> Option<Self> {
        named(&Self::PHRASES, &text::fold(text)).next()
    }
}

impl Edition {
    const PHRASES: [(Self, &str); 7] = [
        (Self::First, "1st edition"),
        (Self::First, "first edition"),
        (Self::First, "1st ed"),
        (Self::Shadowless, "shadowless"),
        (Self::Unlimited, "unlimited"),
        (Self::First, "1st"),
        (Self::First, "first"),
    ];
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose(&name, &Self::PHRASES)
    }
}

impl TryFrom<String> for Edition {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose(&name, &Self::PHRASES)
    }
}

fn named<T: Copy>(phrases: &[(T, &str)], folded: &str) -> impl Iterator<Item = T> {
    phrases
        .iter()
        .filter(move |(_, phrase)| text::has_words(folded, phrase))
        .map(|(value, _)| *value)
}

impl Card {
    /// The insured value, unless it is zero or a placeholder.
    pub fn value(&self) -> Option<Usdc> {
        let is = |fact: &Option<CompactString>, key: &str| {
            fact.as_deref().is_some_and(|fact| text::key(fact) == key)
        };
        self.insured_usdc.filter(|value| {
            *value != Usdc::ZERO
                && !is(&self.franchise, "moonbirds")
                && !is(&self.grader, "notgraded")
                && !is(&self.grade, "notgraded")
        })
    }

    /// What GrailSwap's trades go by: the insured value, and the market value only where there is
    /// none.
    pub fn trade_value(&self) -> Option<Usdc> {
        if self.insured_usdc.is_some() {
            self.value()
        } else {
            self.market_usdc.filter(|value| *value != Usdc::ZERO)
        }
    }

    pub fn grade_number(&self) -> Option<Grade> {
        Grade::from_label(self.grade.as_deref()?)
    }

    /// The grader's own page for the certificate. Nothing for a grader that has none, or a number
    /// that could change where the link leads.
    pub fn certificate_url(&self) -> Option<String> {
        let number = self.certificate.as_deref()?;
        let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '-';
        if number.is_empty() || number.len() > LONGEST_CERTIFICATE || !number.chars().all(is_plain)
        {
            return None;
        }
        let page = match text::key(self.grader.as_deref()?).as_str() {
            "psa" | "psadna" => format!("https://www.psacard.com/cert/{number}"),
            "cgc" => format!("https://www.cgccards.com/certlookup/{number}/"),
            "beckett" => {
                format!(
                    "https://www.beckett.com/grading/card-lookup?item_type=BGS&item_id={number}"
                )
            }
            "sgc" => format!("https://www.gosgc.com/cert-code-lookup?cert_code={number}"),
            "tag" => format!("https://my.taggrading.com/card/{number}"),
            _ => return None,
        };
        Some(page)
    }

    /// Forgets when facts were checked if that is in the future, where they would outrank every new
    /// report.
    pub fn rewind(&mut self, now: Timestamp) {
        self.checked_at.take_if(|at| time::is_ahead(*at, now));
        self.comps.take_if(|comps| time::is_ahead(comps.as_of, now));
    }

    /// Takes in another report. The more recently checked one wins, and the other fills its blanks.
    /// Returns whether a fact changed, apart from the time of the check.
    pub fn merge(&mut self, report: Self) -> bool {
        let is_newer = report.checked_at >= self.checked_at;
        let has_later_comps = report.comps_as_of() > self.comps_as_of();
        let mut changed = false;

        // A check that found no value withdraws the old one. A value of unknown age is older than
        // any check.
        let speaks_of_value = report.checked_at.is_some() || report.insured_usdc.is_some();
        if is_newer && speaks_of_value && self.insured_usdc != report.insured_usdc {
            self.insured_usdc = report.insured_usdc;
            changed = true;
        }
        self.checked_at = self.checked_at.max(report.checked_at);

        changed |= merge_fact(&mut self.comps, report.comps, has_later_comps);
        changed |= merge_fact(&mut self.name, report.name, is_newer);
        changed |= merge_fact(&mut self.set, report.set, is_newer);
        changed |= merge_fact(&mut self.franchise, report.franchise, is_newer);
        changed |= merge_fact(&mut self.grader, report.grader, is_newer);
        changed |= merge_fact(&mut self.grade, report.grade, is_newer);
        changed |= merge_fact(&mut self.market_usdc, report.market_usdc, is_newer);
        changed |= merge_fact(&mut self.image, report.image, is_newer);
        changed |= merge_fact(&mut self.owner, report.owner, is_newer);
        changed |= merge_fact(&mut self.year, report.year, is_newer);
        changed |= merge_fact(&mut self.number, report.number, is_newer);
        changed |= merge_fact(&mut self.language, report.language, is_newer);
        changed |= merge_fact(&mut self.parallel, report.parallel, is_newer);
        changed |= merge_fact(&mut self.autographed, report.autographed, is_newer);
        changed |= merge_fact(&mut self.certificate, report.certificate, is_newer);
        changed |= merge_fact(&mut self.population, report.population, is_newer);
        changed |= merge_fact(&mut self.vault, report.vault, is_newer);

        changed
    }

    fn comps_as_of(&self) -> Option<Timestamp> {
        self.comps.as_ref().map(|comps| comps.as_of)
    }
}

/// Takes a reported fact if it is newer, or fills a blank. Returns whether the fact changed.
fn merge_fact<T: PartialEq>(known: &mut Option<T>, reported: Option<T>, is_newer: bool) -> bool {
    let may_replace = is_newer || known.is_none();
    if !may_replace || reported.is_none() || *known == reported {
        return false;
    }
    *known = reported;
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_replaces_only_one_that_is_no_fresher() {
        let report = |dollars: u64, second: Option<i64>| Card {
            insured_usdc: Some(Usdc::from_micro(dollars)),
            checked_at: second.map(|second| Timestamp::from_second(second).unwrap()),
            ..Card::default()
        };
        let mut card = Card::default();
        for (next, expected) in [
            (report(1, None), report(1, None)),
            (report(2, None), report(2, None)),
            (Card::default(), report(2, None)),
            (report(3, Some(100)), report(3, Some(100))),
            (report(4, None), report(3, Some(100))),
            (report(5, Some(99)), report(3, Some(100))),
            (report(6, Some(101)), report(6, Some(101))),
        ] {
            card.merge(next);
            assert_eq!(card, expected);
        }
    }

    fn titled(name: &str, grade: &str) -> Card {
        Card {
            name: Some(name.into()),
            grade: Some(grade.into()),
            ..Card::default()
        }
    }

    fn valued(usdc: Option<&str>, checked_at: i64) -> Card {
        let checked_at = Timestamp::from_second(checked_at).ok();
        Card {
            insured_usdc: usdc.map(|usdc| usdc.parse().unwrap()),
            checked_at,
            ..Card::default()
        }
    }

    #[test]
    fn only_a_plain_certificate_of_a_known_grader_has_a_page() {
        let page = |grader: &str, number: &str| {
            let card = Card {
                grader: Some(grader.into()),
                certificate: Some(number.into()),
                ..Card::default()
            };
            card.certificate_url()
        };
        assert!(page("PSA", "00123").unwrap().ends_with("/cert/00123"));
        assert!(page("BGS", "00123").unwrap().ends_with("item_id=00123"));
        assert_eq!(page("Steiner", "00123"), None);
        for odd in ["", "../1", "1?a=b", "1)", "1 2", &"1".repeat(25)] {
            assert_eq!(page("PSA", odd), None, "{odd}");
        }
    }

    #[test]
    fn placeholders_are_no_value() {
        let card = valued(Some("50"), 1);
        assert!(card.value().is_some());
        assert_eq!(
            Card {
                franchise: Some("MOONBIRDS".into()),
                ..card.clone()
            }
            .value(),
            None
        );
        assert_eq!(
            Card {
                grader: Some(UNGRADED.into()),
                ..card
            }
            .value(),
            None
        );
        assert_eq!(valued(Some("0"), 1).value(), None);
    }

    #[test]
    fn the_latest_check_sets_the_value() {
        let mut card = valued(Some("50"), 10);
        assert!(!card.merge(valued(Some("70"), 5)) && !card.merge(valued(Some("50"), 20)));
        assert!(card.merge(titled("Mew", "MINT 9")));
        assert_eq!(card.value(), "50".parse().ok());
        assert!(card.merge(valued(None, 30)));
        assert_eq!((card.value(), card.name.as_deref()), (None, Some("Mew")));
    }
}
