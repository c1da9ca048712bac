//! Keeps the book's listings in step with CC's.
//!
//! The newest are read each time CC's cache expires. In between, a [`FullCrawl`] reads them all,
//! which is the only way this source learns of a removal or a new insured value.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use market::{
    Address, Card, CardState, Change, Observation, Removed, Source, Usdc, Venue, time,
    time::Timestamp,
};
use net::retry::Backoff;
use store::{Cursor, CursorName};
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep};
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Page, Scope, Settings},
};

use super::{
    full_crawl::{Expected, FullCrawl},
    turn::is_bad_cursor,
};
use crate::{Crawl, EventBatch, EventPublisher, Result, catalogue};

/// If a crawl is this late, what it finds to be gone may have gone long ago.
const LONG_GAP: Duration = Duration::from_hours(1);
const FOLLOW_PAGE_SIZE: u16 = 100;
/// From this size on, a crawl that would halve the book must be confirmed by the next one.
const SUSPICIOUS_BOOK: usize = 20;

/// What the rules already hold about a listed card.
struct Known {
    seller: Option<Address>,
    price: Option<Usdc>,
    card: Card,
}

impl Known {
    /// The card's best ask on Collector Crypt. This source says nothing about another venue's.
    fn of(state: CardState) -> Option<Self> {
        let listing = state
            .listings
            .iter()
            .filter(|listing| listing.venue == Venue::CollectorCrypt && listing.is_open())
            .min_by_key(|listing| listing.price)?;
        Some(Self {
            seller: listing.seller,
            price: listing.price,
            card: state.card,
        })
    }
}

pub(super) struct ListingsReader<'a> {
    client: &'a CollectorCrypt,
    settings: &'a Settings,
    publisher: &'a EventPublisher,
    health: &'a SourceHealth,
    known: HashMap<Address, Known>,
    full_crawl: Option<FullCrawl>,
    full_crawl_due: Instant,
    /// When to read the newest listings again.
    pub follow_due: Instant,
    /// The newest price change that has been read.
    newest_priced_at: Option<Timestamp>,
    /// Until the first crawl is done, an ask from before this time was already up.
    standing_until: Option<Timestamp>,
    doubted_last_crawl: bool,
    backoff: Backoff,
    /// The ids of the rows that were parked since the last crawl began.
    parked: HashSet<String>,
}

impl<'a> ListingsReader<'a> {
    pub fn new(
        client: &'a CollectorCrypt,
        settings: &'a Settings,
        publisher: &'a EventPublisher,
        health: &'a SourceHealth,
    ) -> Self {
        Self {
            client,
            settings,
            publisher,
            health,
            known: HashMap::default(),
            full_crawl: None,
            full_crawl_due: Instant::now(),
            follow_due: Instant::now(),
            newest_priced_at: None,
            standing_until: Some(Timestamp::now()),
            doubted_last_crawl: false,
            backoff: Backoff::default(),
            parked: HashSet::default(),
        }
    }

    pub fn is_crawling(&self) -> bool {
        self.full_crawl
            .as_ref()
            .is_some_and(|full_crawl| !full_crawl.crawl.finished)
    }

    pub async fn start_crawl_if_due(&mut self) -> Result<()> {
        if self.full_crawl.is_some() {
            return Ok(());
        }
        let store = &self.publisher.store;
        if Instant::now() < self.full_crawl_due && !store.is_recrawl_wanted().await? {
            return Ok(());
        }
        store.set_recrawl_wanted(false).await?;

        // Starting from the stored book lets the crawl mend whatever another source got wrong.
        self.known.clear();
        let mut expected = Vec::new();
        for (mint, state) in store.listed_cards().await? {
            if let Some(known) = Known::of(state) {
                expected.push(Expected {
                    mint,
                    seller: known.seller,
                });
                self.known.insert(mint, known);
            }
        }
        self.parked.clear();
        self.full_crawl_due = Instant::now() + self.settings.refresh_interval;
        let crawl = Crawl::new(
            self.client.clone(),
            Scope::Listed,
            self.settings.page_size.get(),
        );
        self.full_crawl = Some(FullCrawl::new(crawl, expected));
        Ok(())
    }

    pub async fn crawl_one_page(&mut self) -> Result<()> {
        let Some(full_crawl) = &mut self.full_crawl else {
            return Ok(());
        };
        let is_first = full_crawl.crawl.rows_read == 0;
        let page = match full_crawl.crawl.next_page().await {
            Ok(page) => page,
            Err(error) => {
                if is_bad_cursor(&error) {
                    self.full_crawl = None;
                    self.full_crawl_due = Instant::now();
                }
                self.wait_out(&error).await;
                return Ok(());
            }
        };
        let batch = EventBatch::of_page(&page, self.standing_until);
        full_crawl.began_at = full_crawl.began_at.min(page.as_of);
        full_crawl.foreign_rows += batch.foreign_rows;
        if full_crawl.crawl.finished {
            full_crawl.settles_at = Timestamp::now();
            if self.standing_until.take().is_some() {
                let count = full_crawl.crawl.rows_read;
                tracing::info!("loaded Collector Crypt's listed book: {count} cards");
            }
        }
        let newest = pricing_times(&batch).max();
        self.deliver_news(batch).await?;
        if is_first && self.newest_priced_at.is_none() {
            self.schedule_follow(&page, newest);
        }
        Ok(())
    }

    /// Reads from the newest listing back to the last one that was read before.
    pub async fn follow(&mut self) -> Result<()> {
        let page_size = FOLLOW_PAGE_SIZE.min(self.settings.page_size.get());
        let mut crawl = Crawl::new(self.client.clone(), Scope::Listed, page_size);
        let mut first = None;
        while !crawl.finished {
            let page = match crawl.next_page().await {
                Ok(page) => page,
                Err(error) => {
                    self.wait_out(&error).await;
                    return Ok(());
                }
            };
            let batch = EventBatch::of_page(&page, self.standing_until);
            let oldest = pricing_times(&batch).min();
            let newest = pricing_times(&batch).max();
            self.deliver_news(batch).await?;
            first.get_or_insert((page, newest));
            let has_caught_up = self.newest_priced_at.is_none() || oldest <= self.newest_priced_at;
            if has_caught_up {
                break;
            }
        }
        let Some((first_page, newest)) = first else {
            return Ok(());
        };
        self.schedule_follow(&first_page, newest);
        let settled = self
            .full_crawl
            .take_if(|full_crawl| first_page.as_of >= full_crawl.settles_at);
        if let Some(full_crawl) = settled {
            self.remove_missing(full_crawl).await?;
        }
        Ok(())
    }

    /// `newest` is the latest price change on the first page.
    fn schedule_follow(&mut self, first_page: &Page, newest: Option<Timestamp>) {
        self.newest_priced_at = self.newest_priced_at.max(newest);
        let expires_at = time::after(first_page.as_of, first_page.cache_life);
        let fresh_for = time::until(expires_at).min(first_page.cache_life);
        self.follow_due = Instant::now() + fresh_for.max(self.settings.page_interval);
    }

    /// Passes on what is new in a page.
    async fn deliver_news(&mut self, mut batch: EventBatch) -> Result<()> {
        self.health.succeeded();
        self.backoff.reset();
        if let Some(full_crawl) = &mut self.full_crawl {
            full_crawl.note(&batch);
        }
        let cards = batch.cards();
        batch.observations.retain(|seen| self.remember_if_new(seen));
        batch
            .parked
            .retain(|row| self.parked.insert(row.id.clone()));
        let sent: HashSet<_> = batch.observations.iter().map(|seen| seen.mint).collect();
        self.publisher.deliver(batch).await?;

        let mut facts = self.publisher.catalogue.learn(cards).await?;
        facts.retain(|seen| !sent.contains(&seen.mint));
        self.publisher.deliver(facts).await
    }

    /// Returns whether it is an ask that the rules lack, or hold with other terms or facts.
    fn remember_if_new(&mut self, seen: &Observation) -> bool {
        let (Some(ask), Some(card)) = (seen.ask(), &seen.card) else {
            return false;
        };
        if let Some(known) = self.known.get(&seen.mint)
            && known.seller == ask.seller
            && known.price == Some(ask.price)
            && !catalogue::is_fresher(&known.card, card)
        {
            return false;
        }
        let known = Known {
            seller: ask.seller,
            price: Some(ask.price),
            card: card.clone(),
        };
        self.known.insert(seen.mint, known);
        true
    }

    async fn remove_missing(&mut self, full_crawl: FullCrawl) -> Result<()> {
        if !full_crawl.is_whole() {
            let read = full_crawl.rows.len();
            let expected = full_crawl.crawl.rows_expected.unwrap_or_default();
            tracing::warn!(
                "Collector Crypt's pages ended after {read} of {expected} listings, so none is \
                 taken as removed"
            );
            return Ok(());
        }
        let missing = full_crawl.missing();
        let book_size = full_crawl.expected.len();
        let is_drastic = book_size >= SUSPICIOUS_BOOK && missing.len() > book_size / 2;
        self.doubted_last_crawl = is_drastic && !self.doubted_last_crawl;
        if self.doubted_last_crawl {
            tracing::warn!(
                "a crawl lacks {} of {book_size} listings: reading the book again before \
                 believing it",
                missing.len()
            );
            self.full_crawl_due = Instant::now();
            return Ok(());
        }
        self.deliver_removals(missing, full_crawl.began_at).await
    }

    async fn deliver_removals(
        &mut self,
        missing: Vec<Expected>,
        began_at: Timestamp,
    ) -> Result<()> {
        let store = &self.publisher.store;
        let last_crawl = store.cursor(&CursorName::FullCrawl).await?;
        let gap = time::between(last_crawl.at.unwrap_or(began_at), began_at);
        let is_past = gap > self.settings.refresh_interval + LONG_GAP;
        let mut removals = Vec::new();
        for Expected { mint, seller } in missing {
            self.known.remove(&mint);
            let change = Change::Removed(Removed {
                venue: Venue::CollectorCrypt,
                seller,
                is_past,
                ..Removed::default()
            });
            removals.push(Observation::new(
                mint,
                Source::CollectorCrypt,
                began_at,
                change,
            ));
        }
        self.publisher.deliver(removals).await?;
        let this_crawl = Cursor {
            position: None,
            at: Some(began_at),
        };
        Ok(store
            .save_cursor(&CursorName::FullCrawl, &this_crawl)
            .await?)
    }

    /// Reports a failure of CC's, and waits before its next request.
    pub async fn wait_out(&mut self, error: &VenueError) {
        self.health.failed(error);
        sleep(self.backoff.failed(error.retry_after())).await;
    }
}

/// When each of a page's asks was priced.
fn pricing_times(batch: &EventBatch) -> impl Iterator<Item = Timestamp> {
    batch
        .observations
        .iter()
        .filter_map(|seen| seen.ask()?.priced_at)
}
