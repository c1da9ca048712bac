//! One reading of the whole listed book, which shows what is no longer in it.

use foldhash::HashSet;
use market::{Address, time::Timestamp};

use crate::{Crawl, EventBatch};

/// The fewest characters in an address.
const SHORTEST_ADDRESS: usize = 32;

/// A listing that the rules held when the crawl began.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub mint: Address,
    pub seller: Option<Address>,
}

/// A crawl, and what has been seen listed since it began.
pub(super) struct FullCrawl {
    pub crawl: Crawl,
    pub began_at: Timestamp,
    /// A card repriced during the crawl jumps to the first page, so the verdict waits for a later
    /// copy of that page.
    pub settles_at: Timestamp,
    pub expected: Vec<Expected>,
    /// Of the crawl's rows, those about another chain.
    pub foreign_rows: usize,
    /// The cards of the rows that could be read.
    pub rows: HashSet<Address>,
    listed: HashSet<Address>,
    unreadable: HashSet<String>,
}

impl FullCrawl {
    pub fn new(crawl: Crawl, expected: Vec<Expected>) -> Self {
        Self {
            crawl,
            began_at: Timestamp::now(),
            settles_at: Timestamp::MAX,
            expected,
            foreign_rows: 0,
            rows: HashSet::default(),
            listed: HashSet::default(),
            unreadable: HashSet::default(),
        }
    }

    /// Notes a page, of this crawl or of the newest listings.
    pub fn note(&mut self, page: &EventBatch) {
        for seen in &page.observations {
            self.rows.insert(seen.mint);
            if seen.ask().is_some() {
                self.listed.insert(seen.mint);
            }
        }
        for row in &page.parked {
            self.unreadable.insert(row.payload.clone());
        }
    }

    pub fn is_whole(&self) -> bool {
        let rows = self.rows.len() + self.unreadable.len() + self.foreign_rows;
        self.crawl.is_covered_by(rows)
    }

    /// The expected listings that were not seen. One that an unreadable row names may still be up.
    pub fn missing(&self) -> Vec<Expected> {
        let named = self.addresses_in_unreadable_rows();
        let mut missing = self.expected.clone();
        missing.retain(|listing| {
            !self.listed.contains(&listing.mint) && !named.contains(&listing.mint)
        });
        missing
    }

    fn addresses_in_unreadable_rows(&self) -> HashSet<Address> {
        self.unreadable
            .iter()
            .flat_map(|row| row.split(|c: char| !c.is_ascii_alphanumeric()))
            .filter(|word| word.len() >= SHORTEST_ADDRESS)
            .filter_map(|word| word.parse().ok())
            .collect()
    }
}
