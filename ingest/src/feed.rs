//! Polls GrailSwap's market feed.

use std::time::Duration;

use foldhash::HashSet;
use market::{Discard, Observation, time, time::Timestamp};
use net::retry::Backoff;
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep, sleep_until};
use venues::grailswap::{FeedPage, GrailSwap, Selection};

use crate::{
    EventBatch, EventPublisher, Result,
    backlog::Backlog,
    feed_reader::{FeedReader, Polled},
};

/// The feed keeps this long, or this many events, whichever is less.
const RETENTION: Duration = Duration::from_hours(48);
const RETAINED_EVENTS: usize = 10_000;
/// Events older than this are a backlog: what follows them may already have ended the deal.
const FRESH: Duration = Duration::from_secs(60);

/// One or two may be of a kind that GrailSwap does not report.
const MISSED_ASKS: u64 = 3;

pub struct Feed {
    pub client: GrailSwap,
    pub selection: Selection,
    pub interval: Duration,
    pub silence_limit: Duration,
    pub publisher: EventPublisher,
    pub health: SourceHealth,
    /// Whether CC's catalogue is being read, and so can make up for lost events.
    pub can_rebuild: bool,
}

/// A run of empty pages.
#[derive(Default)]
struct Silence {
    /// The chain's count of asks when it began.
    asks_before: Option<u64>,
    suspect_since: Option<Instant>,
}

impl Feed {
    pub async fn run(&self) -> Result<()> {
        let store = &self.publisher.store;
        let mut reader = FeedReader::resume(&self.client, &self.selection, store).await?;
        let mut backoff = Backoff::default();
        let mut silence = Silence::default();
        let mut held = EventBatch::default();
        // How many events have been read since the feed was last caught up with.
        let mut backlog_size = 0;
        loop {
            let started = Instant::now();
            let page = match reader.poll().await {
                Polled::Page(page) => page,
                Polled::CursorRejected => {
                    self.report_gap("GrailSwap no longer accepts the saved cursor")
                        .await?;
                    continue;
                }
                Polled::Failed(error) => {
                    self.health.failed(&error);
                    sleep(backoff.failed(error.retry_after()).max(self.interval)).await;
                    continue;
                }
            };
            backoff.reset();
            if !page.events.is_empty() {
                silence = Silence::default();
            }
            self.report_health(&mut silence).await?;

            let now = Timestamp::now();
            if let Some(read_at) = reader.last_read_at()
                && time::between(read_at, now) > RETENTION
            {
                self.report_gap("the feed went unread for longer than the 48 hours that it keeps")
                    .await?;
            }
            backlog_size += page.events.len();
            add_page(&mut held, &page, &mut reader.backlog, now);
            let goes_on = reader.advance(page, now);
            if goes_on && waits_for_backlog(&held, now) {
                continue;
            }
            if !goes_on {
                if backlog_size >= RETAINED_EVENTS {
                    self.report_gap("the backlog filled the 10,000 events that the feed keeps")
                        .await?;
                }
                backlog_size = 0;
            }

            drop_superseded(&mut held, now);
            self.publisher.deliver(std::mem::take(&mut held)).await?;
            reader.save().await?;
            if !goes_on {
                sleep_until(started + self.interval).await;
            }
        }
    }

    async fn report_health(&self, silence: &mut Silence) -> Result<()> {
        if self.is_dead(silence).await? {
            self.health
                .failed(&"its feed answers but stays empty while the chain shows new listings");
        } else {
            self.health.succeeded();
        }
        Ok(())
    }

    /// GrailSwap's kill switch can empty the feed with no error.
    async fn is_dead(&self, silence: &mut Silence) -> Result<bool> {
        if !self.selection.is_whole_market() {
            return Ok(false);
        }
        let Some(progress) = self.publisher.store.chain_progress().await? else {
            return Ok(false);
        };
        let asks_before = *silence.asks_before.get_or_insert(progress.asks);
        if progress.asks.saturating_sub(asks_before) >= MISSED_ASKS {
            silence.suspect_since.get_or_insert_with(Instant::now);
        }
        Ok(silence
            .suspect_since
            .is_some_and(|since| since.elapsed() >= self.silence_limit))
    }

    async fn report_gap(&self, why: &str) -> Result<()> {
        let remedy = if self.can_rebuild {
            "Rebuilding the book from Collector Crypt's catalogue"
        } else {
            "Enable [collectorcrypt] to rebuild the book from its catalogue"
        };
        tracing::warn!("some GrailSwap events are lost: {why}. {remedy}");
        Ok(self.publisher.store.set_recrawl_wanted(true).await?)
    }
}

fn is_old(seen: &Observation, now: Timestamp) -> bool {
    time::between(seen.observed_at, now) > FRESH
}

/// Decodes a page into `batch`. The age of its last event shows whether more are waiting.
fn add_page(batch: &mut EventBatch, page: &FeedPage, backlog: &mut Backlog, now: Timestamp) {
    let count_before = batch.observations.len();
    for event in &page.events {
        batch.add_grailswap_event(event.get().as_bytes(), now);
    }
    match batch.observations[count_before..].last() {
        Some(latest) if is_old(latest, now) => *backlog = Backlog::likely(),
        Some(_) => backlog.end(),
        None => {}
    }
}

/// Old events wait for the rest of the backlog, which may end their deals.
fn waits_for_backlog(held: &EventBatch, now: Timestamp) -> bool {
    let ends_in_the_past = held
        .observations
        .last()
        .is_some_and(|seen| is_old(seen, now));
    ends_in_the_past && held.observations.len() < 2 * RETAINED_EVENTS
}

/// After an outage, an old ask that has since been repriced or removed would be a false alert.
fn drop_superseded(batch: &mut EventBatch, now: Timestamp) {
    let mut later = HashSet::default();
    batch.observations.reverse();
    batch.observations.retain(|seen| {
        let is_last = later.insert(seen.mint);
        let is_superseded = !is_last && seen.ask().is_some() && is_old(seen, now);
        if is_superseded {
            telemetry::discarded(Discard::Superseded);
        }
        !is_superseded
    });
    batch.observations.reverse();
}
