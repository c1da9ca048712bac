//! Finds the listings that fit a collector's words, with no pipeline running.
//!
//! A search is a scan with one rule, `card = "WORDS"`, so the two cannot disagree.

use std::{collections::HashSet, path::Path, sync::Arc};

use cards::{Lexicon, PrintingView, Query, Slab, Vocabulary};
use engine::{RuleSet, Situation, file::Document};
use market::time::Timestamp;
use serde::Serialize;

use crate::{
    ControlError, Result, Setup,
    scan::{self, Progress, ScannedBook},
    snapshot::MarketSnapshot,
    views::ListingView,
    words::{parse_search, spelling_hints},
};

pub struct CardSearch {
    query: Query,
    rule: Arc<RuleSet>,
}

pub struct SearchReport {
    /// The cheapest first.
    pub found: Vec<FoundListing>,
    /// How many cards are listed.
    pub listings: usize,
    /// The words that may be misspelt, if nothing is found.
    pub hints: Vec<String>,
    /// Why the search is partial.
    pub failure: Option<ControlError>,
}

#[derive(Serialize)]
pub struct FoundListing {
    #[serde(flatten)]
    pub listing: ListingView,
    pub printing: PrintingView,
}

impl CardSearch {
    pub fn new(words: &str) -> Result<Self> {
        let query = parse_search(words)?;
        if query.is_empty() {
            return Err(ControlError::invalid(
                "these words ask for no card in particular: add a name, a set or a grade",
            ));
        }
        let quoted = toml::Value::from(words);
        let rule_file = format!("[[rule]]\nid = 'search'\ncard = {quoted}\n");
        let rule = RuleSet::from_document(&Document::new("the search", rule_file))?;
        Ok(Self { query, rule })
    }

    /// All that a card must be to fit the words.
    pub fn meaning(&self) -> String {
        self.query.to_string()
    }

    /// Searches a saved page. `note` hears of each card that is skipped.
    pub async fn in_page(&self, path: &Path, note: impl Fn(String)) -> Result<SearchReport> {
        let book = scan::run_on_page(path, self.rule.clone(), &[], note).await?;
        Ok(self.report(book))
    }

    /// Searches Collector Crypt's listings and the chain, as far as each is switched on.
    pub async fn on_market(
        &self,
        setup: &Setup,
        progress: impl FnMut(Progress),
    ) -> Result<SearchReport> {
        let book = scan::run_on_market(setup, self.rule.clone(), progress).await?;
        Ok(self.report(book))
    }

    fn report(&self, mut book: ScannedBook) -> SearchReport {
        let found = alerted_listings(&mut book.snapshot);
        let mut hints = Vec::new();
        if found.is_empty() {
            let mut vocabulary = Vocabulary::new(Lexicon::in_use());
            for (_, state) in book.snapshot.cards() {
                vocabulary.learn(&Slab::of(&state.card));
            }
            hints = spelling_hints(&self.query, &vocabulary);
        }
        SearchReport {
            found,
            listings: book.snapshot.count_listings(),
            hints,
            failure: book.failure,
        }
    }
}

fn alerted_listings(snapshot: &mut MarketSnapshot) -> Vec<FoundListing> {
    let alerts = snapshot.take_alerts();
    let mints: HashSet<_> = alerts.iter().filter_map(|alert| alert.data.mint).collect();
    let context = snapshot.context();
    let now = Timestamp::now();

    let mut found = Vec::new();
    for (mint, state) in snapshot.cards() {
        if mints.contains(&mint) {
            let situation = Situation {
                mint,
                state,
                context: &context,
                now,
            };
            found.push(FoundListing {
                listing: ListingView::of(situation),
                printing: Slab::of(&state.card).printing.view(),
            });
        }
    }
    found.sort_by_key(|found| (found.listing.price_usdc, found.listing.mint));
    found
}
