//! The slower reading of CC's API, one page at a time between the pages of the listed book: the
//! user's own cards, and the whole catalogue.

use std::time::Duration;

use foldhash::HashMap;
use market::{
    Address, Card, Change, Observation, Source,
    time::{self, Timestamp},
};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use venues::{
    VenueError,
    collectorcrypt::{Page, Row, Scope, decode_row},
};

use crate::{CollectorCryptSource, Crawl, Result};

const CATALOGUE_PLACE: &str = "collectorcrypt:catalogue";
/// GrailSwap says that a card is the user's but never that it no longer is.
const UNNAMED_HOLDING_LIFE: Duration = Duration::from_hours(1);

#[derive(Default, Serialize, Deserialize)]
struct CataloguePlace {
    cursor: Option<String>,
    finished_at: Option<Timestamp>,
}

/// One reading of every wallet.
struct Inventory {
    began_at: Timestamp,
    crawls: Vec<(Address, Crawl)>,
    found: HashMap<Address, (Address, Card)>,
    is_whole: bool,
}

pub(crate) struct Chores<'a> {
    book: &'a CollectorCryptSource,
    inventory: Option<Inventory>,
    inventory_due: Instant,
    catalogue: Option<Crawl>,
    place: CataloguePlace,
}

fn rows(page: &Page) -> impl Iterator<Item = Row> {
    page.body
        .rows
        .iter()
        .filter_map(|row| decode_row(row.get(), page.as_of).ok().flatten())
}

impl<'a> Chores<'a> {
    pub async fn resume(book: &'a CollectorCryptSource) -> Result<Self> {
        let place = book
            .publisher
            .store
            .checkpoint(CATALOGUE_PLACE)
            .await?
            .unwrap_or_default();
        Ok(Self {
            book,
            inventory: None,
            inventory_due: Instant::now(),
            catalogue: None,
            place,
        })
    }

    fn crawl(&self, scope: Scope) -> Crawl {
        Crawl::new(
            self.book.client.clone(),
            scope,
            self.book.settings.page_size.get(),
        )
    }

    /// Reads one page, if there is one to read. The inner error is CC's.
    pub async fn step(&mut self) -> Result<std::result::Result<bool, VenueError>> {
        if self.inventory.is_none() && Instant::now() >= self.inventory_due {
            let crawls = self
                .book
                .wallets
                .iter()
                .map(|wallet| (*wallet, self.crawl(Scope::OwnedBy(*wallet))))
                .collect();
            self.inventory = Some(Inventory {
                began_at: Timestamp::now(),
                crawls,
                found: HashMap::default(),
                is_whole: true,
            });
        }
        let (now, rest) = (Timestamp::now(), self.book.settings.catalogue_interval);
        let rested = self
            .place
            .finished_at
            .is_none_or(|at| time::between(at, now) >= rest || time::is_ahead(at, now));
        match self.inventory.take() {
            Some(inventory) => self.take_stock(inventory).await,
            None if rested || self.place.cursor.is_some() => self.crawl_catalogue().await,
            None => Ok(Ok(false)),
        }
    }

    async fn crawl_catalogue(&mut self) -> Result<std::result::Result<bool, VenueError>> {
        let mut crawl = self
            .catalogue
            .take()
            .unwrap_or_else(|| self.crawl(Scope::Everything));
        crawl.cursor.clone_from(&self.place.cursor);
        let page = match crawl.next_page().await {
            Ok(page) => page,
            Err(error) => {
                // A cursor that has gone bad stays bad.
                self.place
                    .cursor
                    .take_if(|_| error.status().is_some_and(|status| status == 400));
                return Ok(Err(error));
            }
        };
        let publisher = &self.book.publisher;
        publisher
            .deliver(
                publisher
                    .catalogue
                    .learn(rows(&page).map(|row| (row.mint, row.card)).collect())
                    .await?,
            )
            .await?;
        self.place = CataloguePlace {
            cursor: crawl.cursor.clone(),
            finished_at: crawl.finished.then(Timestamp::now),
        };
        publisher
            .store
            .save_checkpoint(CATALOGUE_PLACE, &self.place)
            .await?;
        self.catalogue = Some(crawl).filter(|crawl| !crawl.finished);
        Ok(Ok(true))
    }

    async fn take_stock(
        &mut self,
        mut inventory: Inventory,
    ) -> Result<std::result::Result<bool, VenueError>> {
        if let Some((wallet, crawl)) = inventory.crawls.last_mut() {
            let page = match crawl.next_page().await {
                Ok(page) => page,
                Err(error) => {
                    // One wallet that fails must not hold up the others, or the catalogue.
                    inventory.crawls.pop();
                    self.inventory = Some(Inventory {
                        is_whole: false,
                        ..inventory
                    });
                    return Ok(Err(error));
                }
            };
            inventory.began_at = inventory.began_at.min(page.as_of);
            inventory.found.extend(
                rows(&page)
                    .filter(|row| row.owner == Some(*wallet))
                    .map(|row| (row.mint, (*wallet, row.card))),
            );
            inventory.is_whole &= !crawl.finished || crawl.is_covered_by(crawl.rows_read);
            inventory.crawls.pop_if(|(_, crawl)| crawl.finished);
        }
        if inventory.crawls.is_empty() {
            let rest = self.book.settings.holdings_interval;
            self.inventory_due = Instant::now() + if inventory.is_whole { rest } else { rest / 8 };
            self.report(inventory).await?;
        } else {
            self.inventory = Some(inventory);
        }
        Ok(Ok(true))
    }

    async fn report(
        &self,
        Inventory {
            began_at,
            mut found,
            is_whole,
            ..
        }: Inventory,
    ) -> Result<()> {
        let publisher = &self.book.publisher;
        let mut news = publisher
            .catalogue
            .learn(
                found
                    .iter()
                    .map(|(mint, (_, card))| (*mint, card.clone()))
                    .collect(),
            )
            .await?;
        let seen = |mint, change| Observation::new(mint, Source::CollectorCrypt, began_at, change);
        for (mint, holding) in publisher
            .store
            .held_cards()
            .await?
            .into_iter()
            .filter_map(|(mint, state)| Some((mint, state.holding?)))
        {
            let is_recent = holding.wallet.is_none()
                && time::between(holding.as_of, began_at) < UNNAMED_HOLDING_LIFE;
            match found.get(&mint) {
                Some((wallet, _)) if holding.wallet == Some(*wallet) => drop(found.remove(&mint)),
                None if is_whole && !is_recent => news.push(seen(mint, Change::Released)),
                _ => {}
            }
        }
        let held = |(mint, (wallet, card))| Observation {
            card: Some(card),
            ..seen(
                mint,
                Change::Held {
                    wallet: Some(wallet),
                },
            )
        };
        news.extend(found.into_iter().map(held));
        publisher.deliver(news).await
    }
}
