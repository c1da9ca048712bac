//! Keeps the book in step with CC's public API.
//!
//! The newest listings are read each time CC's cache expires. In between, a crawl reads the whole
//! listed book, which is the only way this source learns of a removal or a new insured value.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use market::{Address, Card, Change, Observation, Removed, Source, Usdc, time, time::Timestamp};
use net::retry::Backoff;
use store::Store;
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep, sleep_until};
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Page, Scope, Settings},
};

use crate::{Crawl, EventBatch, EventPublisher, Result, catalogue, chores::Chores};

const REBUILD_FLAG: &str = "collectorcrypt:rebuild";
const LAST_CRAWL: &str = "collectorcrypt:crawled_at";
/// If a crawl is this late, what it finds to be gone may have gone long ago.
const LONG_GAP: Duration = Duration::from_hours(1);
const FOLLOW_PAGE_SIZE: u16 = 100;
/// From this size on, a crawl that would halve the book must be confirmed by the next one.
const SUSPICIOUS_BOOK: usize = 20;

/// Has the next turn start a crawl, in whichever process reads CC.
pub(crate) async fn request_rebuild(store: &Store) -> Result<()> {
    Ok(store.save_checkpoint(REBUILD_FLAG, &true).await?)
}

pub struct CollectorCryptSource {
    pub client: CollectorCrypt,
    pub settings: Settings,
    pub wallets: Vec<Address>,
    pub publisher: EventPublisher,
    pub health: SourceHealth,
}

/// What the rules already hold about a listed card.
struct Known {
    seller: Option<Address>,
    price: Option<Usdc>,
    card: Card,
}

/// A crawl, and what has been seen listed since it began.
struct FullCrawl {
    crawl: Crawl,
    /// Of the crawl's rows, those about another chain.
    foreign_rows: usize,
    began_at: Timestamp,
    expected: Vec<(Address, Option<Address>)>,
    listed: HashSet<Address>,
    rows: HashSet<Address>,
    unreadable: HashSet<String>,
    /// A card repriced during the crawl jumps to the first page, so the verdict waits for a later
    /// copy of that page.
    settles_at: Timestamp,
}

struct Worker<'a> {
    book: &'a CollectorCryptSource,
    known: HashMap<Address, Known>,
    full_crawl: Option<FullCrawl>,
    full_crawl_due: Instant,
    follow_due: Instant,
    /// The newest price change that has been read.
    watermark: Option<Timestamp>,
    standing_until: Option<Timestamp>,
    doubted_last_census: bool,
    backoff: Backoff,
    parked: HashSet<String>,
}

impl CollectorCryptSource {
    pub async fn run(&self) -> Result<()> {
        let mut worker = Worker {
            book: self,
            known: HashMap::default(),
            full_crawl: None,
            full_crawl_due: Instant::now(),
            follow_due: Instant::now(),
            watermark: None,
            standing_until: Some(Timestamp::now()),
            doubted_last_census: false,
            backoff: Backoff::default(),
            parked: HashSet::default(),
        };
        let (mut chores, mut has_chored) = (Chores::resume(self).await?, false);
        loop {
            worker.start_census_if_due().await?;
            if worker
                .full_crawl
                .as_ref()
                .is_some_and(|full_crawl| !full_crawl.crawl.finished)
            {
                worker.crawl_one_page().await?;
            } else if !has_chored
                || Instant::now() + self.settings.page_interval * 2 <= worker.follow_due
            {
                // One chore always gets a turn. More run only while they cannot delay the newest
                // listings.
                has_chored = true;
                match chores.step().await? {
                    Ok(true) => {}
                    Ok(false) => sleep_until(worker.follow_due).await,
                    Err(error) => worker.wait_out(&error).await,
                }
            } else {
                sleep_until(worker.follow_due).await;
            }
            if Instant::now() >= worker.follow_due {
                has_chored = false;
                worker.follow().await?;
            }
        }
    }
}

impl Worker<'_> {
    async fn start_census_if_due(&mut self) -> Result<()> {
        let store = &self.book.publisher.store;
        if self.full_crawl.is_some()
            || (Instant::now() < self.full_crawl_due
                && store.checkpoint(REBUILD_FLAG).await? != Some(true))
        {
            return Ok(());
        }
        store.save_checkpoint(REBUILD_FLAG, &false).await?;
        // Starting from the stored book lets the crawl mend whatever another source got wrong.
        let known = store
            .listed_cards()
            .await?
            .into_iter()
            .filter_map(|(mint, state)| {
                let (seller, price) = state
                    .best_ask()
                    .map(|listing| (listing.seller, listing.price))?;
                Some((
                    mint,
                    Known {
                        seller,
                        price,
                        card: state.card,
                    },
                ))
            });
        self.known = known.collect();
        self.parked.clear();
        self.full_crawl_due = Instant::now() + self.book.settings.refresh_interval;
        self.full_crawl = Some(FullCrawl {
            crawl: Crawl::new(
                self.book.client.clone(),
                Scope::Listed,
                self.book.settings.page_size.get(),
            ),
            foreign_rows: 0,
            began_at: Timestamp::now(),
            expected: self
                .known
                .iter()
                .map(|(mint, known)| (*mint, known.seller))
                .collect(),
            listed: HashSet::default(),
            rows: HashSet::default(),
            unreadable: HashSet::default(),
            settles_at: Timestamp::MAX,
        });
        Ok(())
    }

    async fn crawl_one_page(&mut self) -> Result<()> {
        let Some(full_crawl) = &mut self.full_crawl else {
            return Ok(());
        };
        let is_first = full_crawl.crawl.rows_read == 0;
        let page = match full_crawl.crawl.next_page().await {
            Ok(page) => page,
            Err(error) => {
                if error.status().is_some_and(|status| status == 400) {
                    // The cursor has gone bad, and only a new crawl gets another.
                    (self.full_crawl, self.full_crawl_due) = (None, Instant::now());
                }
                self.wait_out(&error).await;
                return Ok(());
            }
        };
        full_crawl.began_at = full_crawl.began_at.min(page.as_of);
        let finished = full_crawl.crawl.finished;
        if finished {
            full_crawl.settles_at = Timestamp::now();
            if self.standing_until.is_some() {
                tracing::info!(
                    "loaded Collector Crypt's listed book: {} cards",
                    full_crawl.crawl.rows_read
                );
            }
        }
        let prices = self.take_in(&page, true).await?;
        if is_first && self.watermark.is_none() {
            self.followed(&page, prices.into_iter().max());
        }
        self.standing_until.take_if(|_| finished);
        Ok(())
    }

    /// Reads from the newest listing back to the last one that was read before.
    async fn follow(&mut self) -> Result<()> {
        let mut crawl = Crawl::new(
            self.book.client.clone(),
            Scope::Listed,
            FOLLOW_PAGE_SIZE.min(self.book.settings.page_size.get()),
        );
        let mut first = None;
        while !crawl.finished {
            let page = match crawl.next_page().await {
                Ok(page) => page,
                Err(error) => {
                    self.wait_out(&error).await;
                    return Ok(());
                }
            };
            let prices = self.take_in(&page, false).await?;
            let caught_up =
                self.watermark.is_none() || prices.iter().min() <= self.watermark.as_ref();
            first.get_or_insert((page, prices.into_iter().max()));
            if caught_up {
                break;
            }
        }
        let Some((page, newest)) = first else {
            return Ok(());
        };
        self.followed(&page, newest);
        match self
            .full_crawl
            .take_if(|full_crawl| page.as_of >= full_crawl.settles_at)
        {
            Some(full_crawl) => self.remove_missing(full_crawl).await,
            None => Ok(()),
        }
    }

    fn followed(&mut self, first_page: &Page, newest: Option<Timestamp>) {
        self.watermark = self.watermark.max(newest);
        let fresh_for = time::until(time::after(first_page.as_of, first_page.cache_life))
            .min(first_page.cache_life);
        self.follow_due = Instant::now() + fresh_for.max(self.book.settings.page_interval);
    }

    /// Passes on what is new in a page, and returns when each of its asks was priced.
    async fn take_in(&mut self, page: &Page, is_of_census: bool) -> Result<Vec<Timestamp>> {
        self.book.health.succeeded();
        self.backoff.reset();
        let mut batch = EventBatch::of_page(page, self.standing_until);
        if let Some(full_crawl) = &mut self.full_crawl {
            full_crawl.foreign_rows += if is_of_census { batch.foreign_rows } else { 0 };
            full_crawl
                .rows
                .extend(batch.observations.iter().map(|seen| seen.mint));
            full_crawl.listed.extend(
                batch
                    .observations
                    .iter()
                    .filter(|seen| seen.ask().is_some())
                    .map(|seen| seen.mint),
            );
            full_crawl
                .unreadable
                .extend(batch.parked.iter().map(|row| row.payload.clone()));
        }
        let prices = batch
            .observations
            .iter()
            .filter_map(|seen| seen.ask()?.priced_at)
            .collect();
        let cards = batch.cards();
        batch.observations.retain(|seen| self.is_news(seen));
        batch
            .parked
            .retain(|row| self.parked.insert(row.id.clone()));
        let (publisher, sent): (_, HashSet<_>) = (
            &self.book.publisher,
            batch.observations.iter().map(|seen| seen.mint).collect(),
        );
        publisher.deliver(batch).await?;
        let mut facts = publisher.catalogue.learn(cards).await?;
        facts.retain(|seen| !sent.contains(&seen.mint));
        publisher.deliver(facts).await?;
        Ok(prices)
    }

    fn is_news(&mut self, seen: &Observation) -> bool {
        let (Some(ask), Some(card)) = (seen.ask(), &seen.card) else {
            return false;
        };
        let unchanged = self.known.get(&seen.mint).is_some_and(|known| {
            (known.seller, known.price) == (ask.seller, Some(ask.price))
                && !catalogue::is_fresher(&known.card, card)
        });
        if !unchanged {
            self.known.insert(
                seen.mint,
                Known {
                    seller: ask.seller,
                    price: Some(ask.price),
                    card: card.clone(),
                },
            );
        }
        !unchanged
    }

    async fn remove_missing(&mut self, full_crawl: FullCrawl) -> Result<()> {
        if !full_crawl.crawl.is_covered_by(
            full_crawl.rows.len() + full_crawl.unreadable.len() + full_crawl.foreign_rows,
        ) {
            let (read, expected) = (
                full_crawl.rows.len(),
                full_crawl.crawl.rows_expected.unwrap_or_default(),
            );
            tracing::warn!(
                "Collector Crypt's pages ended after {read} of {expected} listings, so none is \
                 taken as removed"
            );
            return Ok(());
        }
        let words = full_crawl
            .unreadable
            .iter()
            .flat_map(|row| row.split(|c: char| !c.is_ascii_alphanumeric()));
        let unreadable: HashSet<Address> = words
            .filter(|word| word.len() >= 32)
            .flat_map(str::parse)
            .collect();
        let missing: Vec<_> = full_crawl
            .expected
            .iter()
            .filter(|(mint, _)| !full_crawl.listed.contains(mint) && !unreadable.contains(mint))
            .collect();
        let drastic = full_crawl.expected.len() >= SUSPICIOUS_BOOK
            && missing.len() > full_crawl.expected.len() / 2;
        self.doubted_last_census = drastic && !self.doubted_last_census;
        if self.doubted_last_census {
            tracing::warn!(
                "a crawl lacks {} of {} listings: reading the book again before believing it",
                missing.len(),
                full_crawl.expected.len()
            );
            self.full_crawl_due = Instant::now();
            return Ok(());
        }
        let store = &self.book.publisher.store;
        let last_crawl = store
            .checkpoint(LAST_CRAWL)
            .await?
            .unwrap_or(full_crawl.began_at);
        let is_past = time::between(last_crawl, full_crawl.began_at)
            > self.book.settings.refresh_interval + LONG_GAP;
        let mut batch = EventBatch::default();
        for &(mint, seller) in missing {
            self.known.remove(&mint);
            let change = Change::Removed(Removed {
                seller,
                is_past,
                ..Removed::default()
            });
            batch.observations.push(Observation::new(
                mint,
                Source::CollectorCrypt,
                full_crawl.began_at,
                change,
            ));
        }
        self.book.publisher.deliver(batch).await?;
        Ok(store
            .save_checkpoint(LAST_CRAWL, &full_crawl.began_at)
            .await?)
    }

    async fn wait_out(&mut self, error: &VenueError) {
        self.book.health.failed(error);
        sleep(self.backoff.failed(error.retry_after())).await;
    }
}
