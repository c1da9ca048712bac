//! Reads the facts of every card there is. Its place is stored, so a restart goes on from there.

use market::time::{self, Timestamp};
use store::{Cursor, CursorName};
use venues::collectorcrypt::{CollectorCrypt, Scope, Settings};

use super::turn::{Turn, is_bad_cursor, readable_rows};
use crate::{Crawl, EventPublisher, Result};

pub(super) struct CatalogueCrawl<'a> {
    client: &'a CollectorCrypt,
    settings: &'a Settings,
    publisher: &'a EventPublisher,
    crawl: Option<Crawl>,
    /// The next page, or when the last one was read.
    cursor: Cursor,
}

impl<'a> CatalogueCrawl<'a> {
    pub async fn resume(
        client: &'a CollectorCrypt,
        settings: &'a Settings,
        publisher: &'a EventPublisher,
    ) -> Result<Self> {
        let cursor = publisher.store.cursor(&CursorName::Catalogue).await?;
        Ok(Self {
            client,
            settings,
            publisher,
            crawl: None,
            cursor,
        })
    }

    fn is_due(&self) -> bool {
        let now = Timestamp::now();
        let has_rested = self.cursor.at.is_none_or(|finished_at| {
            time::between(finished_at, now) >= self.settings.catalogue_interval
                || time::is_ahead(finished_at, now)
        });
        has_rested || self.cursor.position.is_some()
    }

    pub async fn take_turn(&mut self) -> Result<Turn> {
        if !self.is_due() {
            return Ok(Turn::NothingDue);
        }
        let mut crawl = self.crawl.take().unwrap_or_else(|| {
            Crawl::new(
                self.client.clone(),
                Scope::Everything,
                self.settings.page_size.get(),
            )
        });
        crawl.cursor.clone_from(&self.cursor.position);
        let page = match crawl.next_page().await {
            Ok(page) => page,
            Err(error) => {
                if is_bad_cursor(&error) {
                    self.cursor.position = None;
                }
                return Ok(Turn::Failed(error));
            }
        };

        let mut cards = Vec::new();
        for row in readable_rows(&page) {
            cards.push((row.mint, row.card));
        }
        let facts = self.publisher.catalogue.learn(cards).await?;
        self.publisher.deliver(facts).await?;

        self.cursor = Cursor {
            position: crawl.cursor.clone(),
            at: crawl.finished.then(Timestamp::now),
        };
        let store = &self.publisher.store;
        store
            .save_cursor(&CursorName::Catalogue, &self.cursor)
            .await?;
        if !crawl.finished {
            self.crawl = Some(crawl);
        }
        Ok(Turn::Worked)
    }
}
