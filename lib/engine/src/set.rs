//! A list of rules, indexed and named by its content.

use foldhash::HashMap;
use market::AlertKind;
use sha2::{Digest, Sha256};

use crate::{Rule, Subject, index::Index};

pub struct RuleSet {
    rules: Vec<Rule>,
    /// In the order of [`AlertKind::ALL`].
    indexes: Vec<Index>,
    by_id: HashMap<compact_str::CompactString, usize>,
    kinds: Vec<AlertKind>,
}

#[derive(Debug, thiserror::Error)]
#[error("the rules hold too much text to index ({0}): remove some phrases")]
pub struct TooLarge(aho_corasick::BuildError);

impl RuleSet {
    pub fn new(rules: Vec<Rule>) -> Result<Self, TooLarge> {
        let index = |kind| Index::new((0..).zip(&rules).filter(|(_, rule)| rule.kind() == kind));
        let indexes = AlertKind::ALL
            .into_iter()
            .map(index)
            .collect::<Result<_, _>>()
            .map_err(TooLarge)?;
        let by_id = rules
            .iter()
            .enumerate()
            .map(|(number, rule)| (rule.id.clone(), number))
            .collect();
        let kinds = AlertKind::ALL
            .into_iter()
            .filter(|kind| rules.iter().any(|rule| rule.kind() == *kind))
            .collect();
        Ok(Self {
            rules,
            indexes,
            by_id,
            kinds,
        })
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn has(&self, kind: AlertKind) -> bool {
        self.kinds.contains(&kind)
    }

    pub fn get(&self, id: &str) -> Option<&Rule> {
        self.by_id.get(id).map(|number| &self.rules[*number])
    }

    /// The rules of one kind that match, in the order in which they were written.
    pub fn matching(&self, kind: AlertKind, subject: &Subject<'_>) -> Vec<&Rule> {
        let candidates = self.indexes[kind as usize].candidates(subject);
        candidates
            .into_iter()
            .map(|number| &self.rules[number as usize])
            .filter(|rule| rule.matches(subject))
            .collect()
    }

    /// The set's id and its stored form. Comments, layout and letter case change neither.
    pub fn stored(&self) -> (String, String) {
        let body = serde_json::to_string(&self.rules).expect("rules have text keys");
        (hex::encode(&Sha256::digest(&body)[..16]), body)
    }
}

impl Default for RuleSet {
    fn default() -> Self {
        Self::new(Vec::new()).expect("no rules are not too many")
    }
}
