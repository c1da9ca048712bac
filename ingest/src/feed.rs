//! Polls GrailSwap's market feed.

use std::time::Duration;

use foldhash::HashSet;
use market::{Change, Discard, Observation, time, time::Timestamp};
use net::retry::Backoff;
use serde::{Deserialize, Serialize};
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep, sleep_until};
use venues::grailswap::{GrailSwap, Selection};

use crate::{
    EventBatch, EventPublisher, Result, backlog::Backlog, chain::ChainProgress, collectorcrypt,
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

#[derive(Serialize, Deserialize)]
struct Cursor {
    position: String,
    read_at: Timestamp,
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
        let name = self.client.cursor_name(&self.selection);
        let mut cursor: Option<Cursor> = self.publisher.store.checkpoint(&name).await?;
        let (mut backoff, mut held, mut drained) = (Backoff::default(), EventBatch::default(), 0);
        let mut silence = None;
        let mut backlog = Backlog::likely();
        loop {
            let started = Instant::now();
            let page = match self
                .client
                .events(
                    &self.selection,
                    cursor.as_ref().map(|cursor| &*cursor.position),
                )
                .await
            {
                Ok(page) => page,
                Err(error) if error.code() == Some("invalid_cursor") && cursor.take().is_some() => {
                    self.report_gap("GrailSwap no longer accepts the saved cursor")
                        .await?;
                    continue;
                }
                Err(error) => {
                    self.health.failed(&error);
                    backlog = Backlog::likely();
                    sleep(backoff.failed(error.retry_after()).max(self.interval)).await;
                    continue;
                }
            };
            silence.take_if(|_| !page.events.is_empty());
            match self.is_dead(silence.get_or_insert_default()).await? {
                true => self
                    .health
                    .failed(&"its feed answers but stays empty while the chain shows new listings"),
                false => self.health.succeeded(),
            }
            backoff.reset();
            let now = Timestamp::now();
            if cursor
                .as_ref()
                .is_some_and(|cursor| time::between(cursor.read_at, now) > RETENTION)
            {
                self.report_gap("the feed went unread for longer than the 48 hours that it keeps")
                    .await?;
            }
            let held_before = held.observations.len();
            page.events
                .iter()
                .for_each(|event| held.add_grailswap_event(event.get().as_bytes(), now));
            let is_old = |seen: &Observation| time::between(seen.observed_at, now) > FRESH;
            match held.observations[held_before..].last() {
                Some(latest) if is_old(latest) => backlog = Backlog::likely(),
                Some(_) => backlog.end(),
                None => {}
            }
            let goes_on =
                backlog.goes_on_after(&page, cursor.as_ref().map(|cursor| &*cursor.position));
            cursor = Some(Cursor {
                position: page.next_cursor,
                read_at: now,
            });

            drained += page.events.len();
            // Old events wait for the rest of the backlog, which may end their deals.
            if goes_on
                && held.observations.last().is_some_and(is_old)
                && held.observations.len() < 2 * RETAINED_EVENTS
            {
                continue;
            }
            if !goes_on && std::mem::take(&mut drained) >= RETAINED_EVENTS {
                self.report_gap("the backlog filled the 10,000 events that the feed keeps")
                    .await?;
            }
            drop_superseded(&mut held, now);
            self.publisher.deliver(std::mem::take(&mut held)).await?;
            // Also after an empty page: the feed scans a bounded stretch per call, and the cursor
            // still moved.
            self.publisher.store.save_checkpoint(&name, &cursor).await?;
            if !goes_on {
                sleep_until(started + self.interval).await;
            }
        }
    }

    /// GrailSwap's kill switch can empty the feed with no error.
    async fn is_dead(&self, silence: &mut Silence) -> Result<bool> {
        let Some(progress) = ChainProgress::stored(&self.publisher.store)
            .await?
            .filter(|_| self.selection.is_whole_market())
        else {
            return Ok(false);
        };
        if progress
            .asks
            .saturating_sub(*silence.asks_before.get_or_insert(progress.asks))
            >= MISSED_ASKS
        {
            silence.suspect_since.get_or_insert_with(Instant::now);
        }
        Ok(silence
            .suspect_since
            .is_some_and(|since| since.elapsed() >= self.silence_limit))
    }

    async fn report_gap(&self, why: &str) -> Result<()> {
        let remedy = match self.can_rebuild {
            true => "Rebuilding the book from Collector Crypt's catalogue",
            false => "Enable [collectorcrypt] to rebuild the book from its catalogue",
        };
        tracing::warn!("some GrailSwap events are lost: {why}. {remedy}");
        collectorcrypt::request_rebuild(&self.publisher.store).await
    }
}

/// After an outage, an old ask that has since been repriced or removed would be a false alert.
fn drop_superseded(batch: &mut EventBatch, now: Timestamp) {
    let mut later = HashSet::default();
    batch.observations.reverse();
    batch.observations.retain(|seen| {
        let is_last = later.insert(seen.mint);
        let keep = is_last
            || !matches!(seen.change, Change::Ask(_))
            || time::between(seen.observed_at, now) <= FRESH;
        if !keep {
            telemetry::discarded(Discard::Superseded);
        }
        keep
    });
    batch.observations.reverse();
}
