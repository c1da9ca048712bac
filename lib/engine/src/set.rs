//! A list of rules, indexed and named by its content.

use compact_str::CompactString;
use foldhash::HashMap;
use market::AlertKind;
use sha2::{Digest, Sha256};

use crate::{Rule, Subject, index::Index};

pub struct RuleSet {
    rules: Vec<Rule>,
    /// One for each kind that has rules.
    indexes: Vec<(AlertKind, Index)>,
    by_id: HashMap<CompactString, usize>,
    counts_bids: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the rules hold too much text to index ({0}): remove some phrases")]
pub struct TooLarge(aho_corasick::BuildError);

/// A rule set in the form in which it is stored.
pub struct StoredRules {
    /// A hash of the body. Comments, layout and letter case change neither.
    pub id: String,
    pub body: String,
}

impl RuleSet {
    pub fn new(rules: Vec<Rule>) -> Result<Self, TooLarge> {
        let mut indexes = Vec::new();
        for kind in AlertKind::ALL {
            if rules.iter().any(|rule| rule.kind() == kind) {
                let of_kind = (0..).zip(&rules).filter(|(_, rule)| rule.kind() == kind);
                indexes.push((kind, Index::new(of_kind).map_err(TooLarge)?));
            }
        }
        let by_id = rules
            .iter()
            .enumerate()
            .map(|(number, rule)| (rule.id.clone(), number))
            .collect();
        let counts_bids = rules.iter().any(Rule::is_bid_rule_that_counts_bids);
        Ok(Self {
            rules,
            indexes,
            by_id,
            counts_bids,
        })
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn has(&self, kind: AlertKind) -> bool {
        self.index(kind).is_some()
    }

    pub fn get(&self, id: &str) -> Option<&Rule> {
        self.by_id.get(id).map(|number| &self.rules[*number])
    }

    /// The rules of one kind that the index cannot rule out, in the order in which they were
    /// written.
    pub fn likely_matches(&self, kind: AlertKind, subject: &Subject<'_>) -> Vec<&Rule> {
        let places = self.likely_places(kind, subject);
        places.map(|place| &self.rules[place]).collect()
    }

    /// Where those rules are in [`Self::rules`].
    pub(crate) fn likely_places(
        &self,
        kind: AlertKind,
        subject: &Subject<'_>,
    ) -> impl Iterator<Item = usize> + use<> {
        let candidates = self.index(kind).map(|index| index.candidates(subject));
        candidates
            .unwrap_or_default()
            .into_iter()
            .map(|place| place as usize)
    }

    /// Whether one bid can make another match.
    pub(crate) fn counts_bids(&self) -> bool {
        self.counts_bids
    }

    /// The ids of the rules that `earlier` lacks, or has in another form.
    pub(crate) fn changed_since(&self, earlier: &Self) -> Vec<&CompactString> {
        let mut changed = Vec::new();
        for (number, rule) in self.rules.iter().enumerate() {
            // Most rules keep their place, which spares a look-up.
            let is_same =
                earlier.rules.get(number) == Some(rule) || earlier.get(&rule.id) == Some(rule);
            if !is_same {
                changed.push(&rule.id);
            }
        }
        changed
    }

    pub fn stored(&self) -> StoredRules {
        let body = serde_json::to_string(&self.rules).expect("rules have text keys");
        let id = hex::encode(&Sha256::digest(&body)[..16]);
        StoredRules { id, body }
    }

    fn index(&self, kind: AlertKind) -> Option<&Index> {
        let (_, index) = self.indexes.iter().find(|(known, _)| *known == kind)?;
        Some(index)
    }
}

impl Default for RuleSet {
    fn default() -> Self {
        Self::new(Vec::new()).expect("no rules are not too many")
    }
}
