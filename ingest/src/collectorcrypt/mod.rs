//! Reads Collector Crypt's (CC's) public API, one page at a time.
//!
//! The [`listings`] come first. The time between their pages goes to two slow crawls: the user's
//! own cards ([`holdings_crawl`]), and then every card's facts ([`catalogue_crawl`]).

mod catalogue_crawl;
mod full_crawl;
mod holdings_crawl;
mod listings;
mod turn;

use catalogue_crawl::CatalogueCrawl;
use holdings_crawl::HoldingsCrawl;
use listings::ListingsReader;
use market::Address;
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep_until};
use turn::Turn;
use venues::collectorcrypt::{CollectorCrypt, Settings};

use crate::{EventPublisher, Result};

pub struct CollectorCryptSource {
    pub client: CollectorCrypt,
    pub settings: Settings,
    pub wallets: Vec<Address>,
    pub publisher: EventPublisher,
    pub health: SourceHealth,
}

impl CollectorCryptSource {
    pub async fn run(&self) -> Result<()> {
        let Self {
            client,
            settings,
            wallets,
            publisher,
            health,
        } = self;
        let mut listings = ListingsReader::new(client, settings, publisher, health);
        let mut holdings = HoldingsCrawl::new(client, settings, publisher, wallets);
        let mut catalogue = CatalogueCrawl::resume(client, settings, publisher).await?;
        // The slow crawls always get one turn between two reads of the newest listings. They get
        // more only while those cannot delay the next read.
        let mut is_turn_owed = true;
        loop {
            listings.start_crawl_if_due().await?;
            let has_spare_time = Instant::now() + settings.page_interval * 2 <= listings.follow_due;
            if listings.is_crawling() {
                listings.crawl_one_page().await?;
            } else if is_turn_owed || has_spare_time {
                is_turn_owed = false;
                let turn = match holdings.take_turn().await? {
                    Turn::NothingDue => catalogue.take_turn().await?,
                    turn => turn,
                };
                match turn {
                    Turn::Worked => {}
                    Turn::NothingDue => sleep_until(listings.follow_due).await,
                    Turn::Failed(error) => listings.wait_out(&error).await,
                }
            } else {
                sleep_until(listings.follow_due).await;
            }
            if Instant::now() >= listings.follow_due {
                is_turn_owed = true;
                listings.follow().await?;
            }
        }
    }
}
