//! Lists the deals in the current book, best first.

use std::{collections::HashMap, path::Path, sync::Arc};

use engine::RuleSet;
use ingest::{Crawl, EventBatch};
use market::{Address, Alert, AlertKind, time::Timestamp};
use net::retry::Backoff;
use venues::{
    collectorcrypt::{CollectorCrypt, Scope},
    solana::Node,
};

use crate::{
    ControlError, Setup,
    snapshot::{MarketSnapshot, read_page},
};

/// Someone is waiting for the answer, so a scan does not retry for ever.
const TRIES_PER_PAGE: u32 = 4;

pub struct ScanReport {
    /// Each card's alerts. The best card comes first, and so does its best alert.
    pub deals: Vec<Vec<Alert>>,
    /// How many cards are listed.
    pub listings: usize,
    /// How many rows were not offered by their owner in USDC.
    pub skipped: usize,
    /// Why the scan is partial. What it did find are still deals.
    pub failure: Option<ControlError>,
}

pub enum Progress {
    CrawlStarted,
    Crawled {
        read: usize,
        expected: usize,
    },
    CrawlEnded,
    /// A line for the user.
    Note(String),
}

/// The book, once the rules have run over it.
pub(crate) struct ScannedBook {
    pub snapshot: MarketSnapshot,
    /// Why it is partial.
    pub failure: Option<ControlError>,
}

/// Scans a saved page. `note` hears of each card that is skipped.
pub async fn of_page(
    path: &Path,
    rules: Arc<RuleSet>,
    wallets: &[Address],
    note: impl Fn(String),
) -> Result<ScanReport, ControlError> {
    Ok(report(run_on_page(path, rules, wallets, note).await?))
}

pub(crate) async fn run_on_page(
    path: &Path,
    rules: Arc<RuleSet>,
    wallets: &[Address],
    note: impl Fn(String),
) -> Result<ScannedBook, ControlError> {
    let mut snapshot = MarketSnapshot::new(wallets);
    snapshot.take_in(read_page(path, note)?);
    snapshot.apply(rules, None).await?;
    Ok(ScannedBook {
        snapshot,
        failure: None,
    })
}

/// Scans Collector Crypt's listings and the chain, as far as each is switched on.
pub async fn of_market(
    setup: &Setup,
    rules: Arc<RuleSet>,
    progress: impl FnMut(Progress),
) -> Result<ScanReport, ControlError> {
    Ok(report(run_on_market(setup, rules, progress).await?))
}

pub(crate) async fn run_on_market(
    setup: &Setup,
    rules: Arc<RuleSet>,
    mut progress: impl FnMut(Progress),
) -> Result<ScannedBook, ControlError> {
    if !setup.collectorcrypt.enabled && !setup.solana.enabled {
        return Err(ControlError::invalid(
            "a scan reads [collectorcrypt] and [solana], and both are off: enable one, or give a \
             saved page with --from",
        ));
    }
    let http = net::http::client()?;
    let mut snapshot = MarketSnapshot::new(&setup.wallets);
    let mut failures = Vec::new();

    if setup.collectorcrypt.enabled {
        let client = CollectorCrypt::new(http.clone(), &setup.collectorcrypt);
        let crawl = Crawl::new(client, Scope::Listed, setup.collectorcrypt.page_size.get());
        progress(Progress::CrawlStarted);
        if let Err(why) = read_listings(crawl, &mut snapshot, &mut progress).await {
            failures.push(why);
        }
        progress(Progress::CrawlEnded);
    }

    let mut working_node = None;
    if setup.solana.enabled {
        progress(Progress::Note("reading the chain's asks and bids".into()));
        let node = Node::new(http, &setup.solana);
        match snapshot.read_chain(&node, None).await {
            Ok(()) => working_node = Some(node),
            Err(error) => failures.push(format!(
                "the scan has no bids, and its asks are not checked on chain: {error}"
            )),
        }
    }

    if let Some(store) = setup.existing_store().await? {
        snapshot.consult(&store, &rules).await?;
    }
    if let Err(error) = snapshot.apply(rules, working_node.as_ref()).await {
        failures.push(format!(
            "some matches could not be checked on chain, and are left out: {error}"
        ));
    }
    let failure = failures.first().map(ControlError::unavailable);
    Ok(ScannedBook { snapshot, failure })
}

/// The error says why some listings are missing.
async fn read_listings(
    mut crawl: Crawl,
    snapshot: &mut MarketSnapshot,
    progress: &mut impl FnMut(Progress),
) -> Result<(), String> {
    let mut backoff = Backoff::default();
    while !crawl.finished {
        match crawl.next_page().await {
            Ok(page) => {
                backoff.reset();
                let batch = EventBatch::of_page(&page, Some(Timestamp::MAX));
                for row in &batch.parked {
                    progress(Progress::Note(format!("a card is skipped: {}", row.cause)));
                }
                snapshot.take_in(batch);
                progress(Progress::Crawled {
                    read: crawl.rows_read,
                    expected: crawl.rows_expected.unwrap_or(crawl.rows_read),
                });
            }
            Err(error) if backoff.failures() + 1 >= TRIES_PER_PAGE => {
                let read = crawl.rows_read;
                let noun = if read == 1 { "listing" } else { "listings" };
                return Err(format!("the scan stopped after {read} {noun}: {error}"));
            }
            Err(error) => {
                if backoff.failures() == 0 {
                    progress(Progress::Note(format!("{error}. Retrying")));
                }
                tokio::time::sleep(backoff.failed(error.retry_after())).await;
            }
        }
    }
    if !crawl.is_covered_by(crawl.rows_read) {
        return Err(format!(
            "the scan is partial: Collector Crypt's pages ended after {} of {} listings",
            crawl.rows_read,
            crawl.rows_expected.unwrap_or_default()
        ));
    }
    Ok(())
}

fn report(mut book: ScannedBook) -> ScanReport {
    ScanReport {
        deals: group_by_card(book.snapshot.take_alerts()),
        listings: book.snapshot.count_listings(),
        skipped: book.snapshot.skipped,
        failure: book.failure,
    }
}

fn group_by_card(alerts: Vec<Alert>) -> Vec<Vec<Alert>> {
    let mut by_card: HashMap<_, Vec<Alert>> = HashMap::new();
    for alert in alerts {
        if alert.kind != AlertKind::Removal {
            by_card.entry(alert.data.mint).or_default().push(alert);
        }
    }
    let mut deals: Vec<_> = by_card.into_values().collect();
    for deal in &mut deals {
        deal.sort_by_key(Alert::rank);
    }
    deals.sort_by_key(|deal| (deal[0].rank(), deal[0].data.mint));
    deals
}
