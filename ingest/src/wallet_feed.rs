//! Polls the events of the key's own wallet, on their own cursor, and the proposals that they
//! announce.

use std::time::Duration;

use market::{Event, Proposal, time::Timestamp};
use telemetry::SourceHealth;
use tokio::time::{Instant, sleep};
use venues::{
    VenueError,
    grailswap::{GrailSwap, Selection},
};

use crate::{EventBatch, EventPublisher, Result, backlog::Backlog};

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

impl WalletFeed {
    pub async fn run(&self) -> Result<()> {
        let mut inbox_due = Instant::now();
        let mut backlog = Backlog::likely();
        loop {
            match self.poll(&mut inbox_due, &mut backlog).await? {
                Ok(()) => self.health.succeeded(),
                Err(error) => {
                    self.health.failed(&error);
                    backlog = Backlog::likely();
                }
            }
            sleep(self.interval).await;
        }
    }

    /// The inner error is GrailSwap's.
    async fn poll(
        &self,
        inbox_due: &mut Instant,
        backlog: &mut Backlog,
    ) -> Result<std::result::Result<(), VenueError>> {
        let (store, selection) = (&self.publisher.store, Selection::wallet());
        let name = self.client.cursor_name(&selection);
        let mut cursor: Option<String> = store.checkpoint(&name).await?;
        let mut announced = false;
        loop {
            let page = match self.client.events(&selection, cursor.as_deref()).await {
                Ok(page) => page,
                Err(error) if error.code() == Some("invalid_cursor") && cursor.take().is_some() => {
                    continue;
                }
                Err(error) => return Ok(Err(error)),
            };
            let mut batch = EventBatch::default();
            page.events.iter().for_each(|event| {
                batch.add_grailswap_event(event.get().as_bytes(), Timestamp::now())
            });
            if batch.proposals_changed {
                (announced, *inbox_due) = (true, Instant::now());
            }
            self.publisher.deliver(batch).await?;
            let goes_on = backlog.goes_on_after(&page, cursor.as_deref());
            store
                .save_checkpoint(&name, cursor.insert(page.next_cursor))
                .await?;
            if !goes_on {
                break;
            }
        }
        if Instant::now() < *inbox_due || store.checkpoint(Proposal::WANTED).await? != Some(true) {
            return Ok(Ok(()));
        }
        if announced {
            sleep(INBOX_LAG).await;
        }
        let (proposals, unreadable) = match self.client.pending_proposals().await {
            Ok(read) => read,
            Err(error) => return Ok(Err(error)),
        };
        if unreadable > 0 {
            tracing::warn!(
                "{unreadable} proposals lack an id or a side and cannot be valued: open them on \
                 GrailSwap"
            );
        }
        let events = proposals
            .into_iter()
            .map(|proposal| Event::Proposal(Box::new(proposal)))
            .collect();
        self.publisher
            .deliver(EventBatch {
                events,
                ..EventBatch::default()
            })
            .await?;
        *inbox_due = Instant::now() + INBOX_EVERY;
        Ok(Ok(()))
    }
}
