//! Reads which cards are in the user's wallets, and tells the rules where their book differs.

use std::time::Duration;

use foldhash::HashMap;
use market::{
    Address, Card, Change, Observation, Source,
    time::{self, Timestamp},
};
use tokio::time::Instant;
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Scope, Settings},
};

use super::turn::{Turn, readable_rows};
use crate::{Crawl, EventPublisher, Result};

/// GrailSwap says that a card is the user's but never that it no longer is.
const UNNAMED_HOLDING_LIFE: Duration = Duration::from_hours(1);

pub(super) struct HoldingsCrawl<'a> {
    client: &'a CollectorCrypt,
    settings: &'a Settings,
    publisher: &'a EventPublisher,
    wallets: &'a [Address],
    inventory: Option<Inventory>,
    due: Instant,
}

/// One reading of every wallet.
struct Inventory {
    began_at: Timestamp,
    /// The wallets that are still to be read.
    crawls: Vec<(Address, Crawl)>,
    found: HashMap<Address, HeldCard>,
    /// Only then is a card that was not found taken to have gone.
    is_whole: bool,
}

struct HeldCard {
    wallet: Address,
    card: Card,
}

impl Inventory {
    async fn read_page(&mut self) -> std::result::Result<(), VenueError> {
        // A wallet that fails is not put back, so that it holds up nothing else.
        let Some((wallet, mut crawl)) = self.crawls.pop() else {
            return Ok(());
        };
        let page = match crawl.next_page().await {
            Ok(page) => page,
            Err(error) => {
                self.is_whole = false;
                return Err(error);
            }
        };
        self.began_at = self.began_at.min(page.as_of);
        for row in readable_rows(&page) {
            if row.owner == Some(wallet) {
                self.found.insert(
                    row.mint,
                    HeldCard {
                        wallet,
                        card: row.card,
                    },
                );
            }
        }
        if !crawl.finished {
            self.crawls.push((wallet, crawl));
        } else if !crawl.is_covered_by(crawl.rows_read) {
            self.is_whole = false;
        }
        Ok(())
    }
}

impl<'a> HoldingsCrawl<'a> {
    pub fn new(
        client: &'a CollectorCrypt,
        settings: &'a Settings,
        publisher: &'a EventPublisher,
        wallets: &'a [Address],
    ) -> Self {
        Self {
            client,
            settings,
            publisher,
            wallets,
            inventory: None,
            due: Instant::now(),
        }
    }

    pub async fn take_turn(&mut self) -> Result<Turn> {
        let mut inventory = match self.inventory.take() {
            Some(inventory) => inventory,
            None if Instant::now() >= self.due => self.begin_inventory(),
            None => return Ok(Turn::NothingDue),
        };
        if let Err(error) = inventory.read_page().await {
            self.inventory = Some(inventory);
            return Ok(Turn::Failed(error));
        }
        if !inventory.crawls.is_empty() {
            self.inventory = Some(inventory);
            return Ok(Turn::Worked);
        }
        let interval = self.settings.holdings_interval;
        let rest = if inventory.is_whole {
            interval
        } else {
            interval / 8
        };
        self.due = Instant::now() + rest;
        self.report(inventory).await?;
        Ok(Turn::Worked)
    }

    fn begin_inventory(&self) -> Inventory {
        let page_size = self.settings.page_size.get();
        let mut crawls = Vec::new();
        for &wallet in self.wallets {
            let crawl = Crawl::new(self.client.clone(), Scope::OwnedBy(wallet), page_size);
            crawls.push((wallet, crawl));
        }
        Inventory {
            began_at: Timestamp::now(),
            crawls,
            found: HashMap::default(),
            is_whole: true,
        }
    }

    async fn report(&self, inventory: Inventory) -> Result<()> {
        let Inventory {
            began_at,
            mut found,
            is_whole,
            ..
        } = inventory;
        let observe =
            |mint, change| Observation::new(mint, Source::CollectorCrypt, began_at, change);
        let cards = found
            .iter()
            .map(|(mint, held)| (*mint, held.card.clone()))
            .collect();
        let mut news = self.publisher.catalogue.learn(cards).await?;

        for (mint, state) in self.publisher.store.held_cards().await? {
            let Some(holding) = state.holding else {
                continue;
            };
            let is_recent = holding.wallet.is_none()
                && time::between(holding.as_of, began_at) < UNNAMED_HOLDING_LIFE;
            match found.get(&mint) {
                Some(held) if holding.wallet == Some(held.wallet) => {
                    found.remove(&mint);
                }
                None if is_whole && !is_recent => news.push(observe(mint, Change::Released)),
                _ => {}
            }
        }
        // What is left is new to the book.
        for (mint, held) in found {
            let wallet = Some(held.wallet);
            let mut seen = observe(mint, Change::Held { wallet });
            seen.card = Some(held.card);
            news.push(seen);
        }
        self.publisher.deliver(news).await
    }
}
