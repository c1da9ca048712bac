//! A collector's words: reading them, and telling the user what was made of them.

use cards::{Lexicon, Query, Vocabulary};
use compact_str::CompactString;
use engine::{Rule, RuleSet};
use market::text;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{ControlError, Result};

/// In characters, as for a text in a rule.
const LONGEST_SEARCH: usize = 200;
const MOST_WARNINGS: usize = 20;

/// Reads the words of a search, from the command line or from a request.
pub(crate) fn parse_search(words: &str) -> Result<Query> {
    let length = words.chars().count();
    if length > LONGEST_SEARCH {
        return Err(ControlError::invalid(format!(
            "the search has {length} characters, and the limit is {LONGEST_SEARCH}: shorten it"
        )));
    }
    Ok(Query::parse(words, Lexicon::in_use()))
}

/// A line for each word of a search that no card has.
pub(crate) fn spelling_hints(query: &Query, vocabulary: &Vocabulary) -> Vec<String> {
    let mut hints = Vec::new();
    for (word, nearest) in vocabulary.misspelt(query) {
        hints.push(match nearest {
            Some(nearest) => format!("no card has the word {word:?}: did you mean {nearest:?}?"),
            None => format!("no card has the word {word:?}"),
        });
    }
    hints
}

/// How one value of a rule's `card` key was understood.
#[derive(Serialize, JsonSchema)]
pub struct CardMeaning {
    /// The rule's id.
    pub rule: CompactString,
    /// As they were typed.
    pub words: String,
    /// All that a card must be to fit them.
    pub meaning: String,
}

impl CardMeaning {
    pub fn all_of(rule: &Rule) -> Vec<Self> {
        let mut meanings = Vec::new();
        for (words, query) in rule.searches() {
            meanings.push(Self {
                rule: rule.id.clone(),
                words: words.into(),
                meaning: query.to_string(),
            });
        }
        meanings
    }
}

/// What is likely a mistake in some rules. The first few, and then how many more there are.
pub fn warnings(rules: &RuleSet) -> Vec<String> {
    let mut lines = Vec::new();
    let mut left_out = 0;
    for rule in rules.rules() {
        for warning in rule.warnings() {
            if lines.len() < MOST_WARNINGS {
                lines.push(text::printable(&format!("rule {}: {warning}", rule.id)));
            } else {
                left_out += 1;
            }
        }
    }
    if left_out > 0 {
        lines.push(format!("and {left_out} more like these"));
    }
    lines
}

/// What the writer of a draft should read before relying on it.
#[derive(Serialize, JsonSchema)]
pub struct DraftNotes {
    /// How each `card` value was understood.
    pub understood: Vec<CardMeaning>,
    /// Values that are allowed but likely a mistake, such as an unknown grader.
    pub warnings: Vec<String>,
}

impl DraftNotes {
    pub(crate) fn of(rules: &RuleSet) -> Self {
        Self {
            understood: rules.rules().iter().flat_map(CardMeaning::all_of).collect(),
            warnings: warnings(rules),
        }
    }
}
