//! Polls the events of the key's own wallet, on their own cursor, and the proposals that they
//! announce.

use std::time::Duration;

use market::{Event, time::Timestamp};
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep};
use venues::{
    VenueError,
    grailswap::{GrailSwap, Selection},
};

use crate::{
    EventBatch, EventPublisher, Result,
    backlog::Backlog,
    feed_reader::{FeedReader, Polled},
};

/// The inbox shows a proposal this long after its event.
const INBOX_LAG: Duration = Duration::from_millis(2_200);
/// So that a new rule meets the proposals that were already waiting.
const INBOX_EVERY: Duration = Duration::from_mins(10);

pub struct WalletFeed {
    pub client: GrailSwap,
    pub interval: Duration,
    pub publisher: EventPublisher,
    pub health: SourceHealth,
}

/// How one round of polling ended.
enum Round {
    Done,
    Failed(VenueError),
}

impl WalletFeed {
    pub async fn run(&self) -> Result<()> {
        let selection = Selection::wallet();
        let store = &self.publisher.store;
        let mut reader = FeedReader::resume(&self.client, &selection, store).await?;
        let mut inbox_due = Instant::now();
        loop {
            match self.poll(&mut reader, &mut inbox_due).await? {
                Round::Done => self.health.succeeded(),
                Round::Failed(error) => {
                    self.health.failed(&error);
                    reader.backlog = Backlog::likely();
                }
            }
            sleep(self.interval).await;
        }
    }

    /// Reads the feed to its end, and then the inbox if that is due.
    async fn poll(&self, reader: &mut FeedReader<'_>, inbox_due: &mut Instant) -> Result<Round> {
        let mut is_announced = false;
        loop {
            let page = match reader.poll().await {
                Polled::Page(page) => page,
                Polled::CursorRejected => continue,
                Polled::Failed(error) => return Ok(Round::Failed(error)),
            };
            let mut batch = EventBatch::default();
            for event in &page.events {
                batch.add_grailswap_event(event.get().as_bytes(), Timestamp::now());
            }
            if batch.proposals_changed {
                is_announced = true;
                *inbox_due = Instant::now();
            }
            self.publisher.deliver(batch).await?;
            let goes_on = reader.advance(page, Timestamp::now());
            reader.save().await?;
            if !goes_on {
                break;
            }
        }
        if Instant::now() < *inbox_due || !self.publisher.store.has_proposal_rules().await? {
            return Ok(Round::Done);
        }
        if is_announced {
            sleep(INBOX_LAG).await;
        }
        self.read_inbox(inbox_due).await
    }

    async fn read_inbox(&self, inbox_due: &mut Instant) -> Result<Round> {
        let (proposals, unreadable) = match self.client.pending_proposals().await {
            Ok(read) => read,
            Err(error) => return Ok(Round::Failed(error)),
        };
        if unreadable > 0 {
            tracing::warn!(
                "{unreadable} proposals lack an id or a side and cannot be valued: open them on \
                 GrailSwap"
            );
        }
        let mut batch = EventBatch::default();
        for proposal in proposals {
            batch.events.push(Event::Proposal(Box::new(proposal)));
        }
        self.publisher.deliver(batch).await?;
        *inbox_due = Instant::now() + INBOX_EVERY;
        Ok(Round::Done)
    }
}
