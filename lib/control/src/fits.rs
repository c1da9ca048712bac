//! Counts the stored cards that each rule is about, so that one that can never match is seen.

use std::sync::Arc;

use cards::{Lexicon, Vocabulary};
use compact_str::CompactString;
use engine::{CardCensus, RuleSet};
use store::CatalogueReader;

use crate::{ControlError, Setup, words::spelling_hints};

/// Each hint takes a pass over every known word.
const MOST_RULES_WITH_HINTS: usize = 500;

pub struct RuleFit {
    pub rule: CompactString,
    /// How many cards meet its keys about the card itself, whatever their price, seller and bids.
    pub cards: usize,
    /// The words that may be misspelt, if no card fits.
    pub hints: Vec<String>,
}

/// In the order of the rules. Nothing if no catalogue is stored. It leaves the database as it is.
pub async fn count_fits(
    setup: &Setup,
    rules: Arc<RuleSet>,
) -> Result<Option<Vec<RuleFit>>, ControlError> {
    let Some(mut catalogue) = CatalogueReader::open(&setup.database).await? else {
        return Ok(None);
    };
    let mut census = CardCensus::new(&rules);
    let mut vocabulary = Vocabulary::new(Lexicon::in_use());
    let mut has_cards = false;
    while let Some(page) = catalogue.next_page().await? {
        has_cards = true;
        for (mint, card) in &page {
            let slab = census.add(*mint, card);
            vocabulary.learn(&slab);
        }
    }
    catalogue.close().await?;
    if !has_cards {
        return Ok(None);
    }
    Ok(Some(with_hints(&rules, census.counts(), &vocabulary)))
}

fn with_hints(rules: &RuleSet, counts: &[usize], vocabulary: &Vocabulary) -> Vec<RuleFit> {
    let mut fits = Vec::new();
    let mut rules_with_hints = 0;
    for (rule, &cards) in rules.rules().iter().zip(counts) {
        let mut hints = Vec::new();
        if cards == 0 && rules_with_hints < MOST_RULES_WITH_HINTS {
            for (_, query) in rule.searches() {
                hints.extend(spelling_hints(query, vocabulary));
            }
        }
        if !hints.is_empty() {
            rules_with_hints += 1;
        }
        fits.push(RuleFit {
            rule: rule.id.clone(),
            cards,
            hints,
        });
    }
    fits
}
