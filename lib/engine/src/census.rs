//! Counts the cards that each rule could ever match, so that one that never can is seen at once.

use std::sync::Arc;

use cards::{Lexicon, Slab};
use market::{Address, AlertKind, Card};

use crate::{Rule, RuleSet, Subject};

pub struct CardCensus {
    /// Each rule with only its keys about the card itself.
    rules: RuleSet,
    counts: Vec<usize>,
}

impl CardCensus {
    pub fn new(rules: &RuleSet) -> Self {
        let about_cards = rules.rules().iter().map(Rule::about_the_card).collect();
        Self {
            rules: RuleSet::new(about_cards).expect("they hold no more text than the whole rules"),
            counts: vec![0; rules.rules().len()],
        }
    }

    /// Returns how the card was read.
    pub fn add(&mut self, mint: Address, card: &Card) -> Arc<Slab> {
        let slab = Arc::new(Slab::read(card, Lexicon::in_use()));
        let subject = Subject::new(mint, card, None).read_as(slab.clone());
        for place in self.rules.likely_places(AlertKind::Listing, &subject) {
            if self.rules.rules()[place].conditions_hold(&subject) {
                self.counts[place] += 1;
            }
        }
        slab
    }

    /// In the order of the rules.
    pub fn counts(&self) -> &[usize] {
        &self.counts
    }
}
