//! Posts to one chat, inside its rate, and edits the messages of deals that have sold.

use std::{sync::Arc, time::Duration};

use market::{Alert, Gone, text, time, time::Timestamp};
use net::{NetError, budget::Budget, retry::Backoff};
use store::{DeliveryState, Outcome, StoreError};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    ChannelOutbox, ChannelSettings, Chat, SendError,
    channels::Fault,
    chat_queue::{ChatQueue, Topic},
    message::Message,
};

const EDITABLE_FOR: Duration = Duration::from_hours(6);
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ChatError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Budget(#[from] NetError),
}

pub struct ChatWorker {
    outbox: Arc<ChannelOutbox>,
    chat: Arc<dyn Chat>,
    /// The shortest span first.
    budgets: Vec<Budget>,
    queue: ChatQueue,
    backoff: Backoff,
    edits_due: Instant,
}

/// A posted message whose card has sold.
struct SoldMessage {
    receipt: String,
    alerts: Vec<Alert>,
}

impl ChatWorker {
    pub fn new(
        outbox: Arc<ChannelOutbox>,
        chat: Arc<dyn Chat>,
        settings: &ChannelSettings,
    ) -> Self {
        let mut budgets = Vec::new();
        for (most, span) in chat.limits() {
            // By destination, so that neither a restart nor a takeover starts with a full
            // allowance.
            let key = format!("{}:{most}", settings.fingerprint());
            budgets.push(
                Budget::local("chat", most, span).shared(Arc::new(outbox.store.clone()), &key),
            );
        }
        let queue = ChatQueue {
            digest_wait: settings.digest_wait,
            singles_in_a_row: 0,
        };
        Self {
            outbox,
            chat,
            budgets,
            queue,
            backoff: Backoff::default(),
            edits_due: Instant::now(),
        }
    }

    /// Runs until `stop`. What is left is sent at the next start.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), ChatError> {
        let outbox = self.outbox.clone();
        let _serving = outbox.serve();
        // Only the wait is cut short, so that a message that has left is always recorded.
        while let Some(turn) = stop.run_until_cancelled(self.wait_for_turn()).await {
            let sold = turn?;
            // Chosen again, since the wait may have brought a better deal or ended this one.
            let topics = self.queue.choose(&outbox).await?;
            let error = match sold {
                _ if !topics.is_empty() => self.send(&topics).await?,
                Some(sold) => self.mark_sold(&sold).await?,
                None => continue,
            };
            match error {
                Some(error) if error.fault == Fault::Passing => {
                    let pause = self.backoff.failed(error.retry_after);
                    self.budgets[0].block(pause).await?;
                }
                _ => self.backoff.reset(),
            }
        }
        Ok(())
    }

    /// Waits until there is something to post, and the chat's rate allows it. Returns the message
    /// to edit, if there was nothing more pressing.
    async fn wait_for_turn(&mut self) -> Result<Option<SoldMessage>, ChatError> {
        let mut changes = self.outbox.store.watch_outbox();
        let sold = loop {
            self.outbox.wait_until_enabled().await?;
            changes.mark_unchanged();
            if !self.queue.choose(&self.outbox).await?.is_empty() {
                break None;
            }
            self.queue.singles_in_a_row = 0;
            if let Some(sold) = self.find_sold().await? {
                break Some(sold);
            }
            let _ = timeout(LOOK_EVERY, changes.changed()).await;
        };
        self.take_budgets().await?;
        Ok(sold)
    }

    /// The longest span is waited for first, so that the shortest is exact when the message leaves.
    async fn take_budgets(&self) -> Result<(), NetError> {
        for budget in self.budgets.iter().rev() {
            budget.take(0).await?;
        }
        Ok(())
    }

    /// Returns the chat's refusal, if there was one.
    async fn send(&mut self, topics: &[Topic]) -> Result<Option<SendError>, ChatError> {
        let is_digest = topics.len() > 1;
        let mut message = if is_digest {
            let best_of_each: Vec<_> = topics.iter().map(|topic| &topic.alerts[0]).collect();
            Message::digest(&best_of_each)
        } else {
            Message::of(&topics[0].alerts)
        };
        let mut posted = self.chat.post(&message, None).await;
        // A service that cannot fetch the picture may refuse the whole message.
        if posted
            .as_ref()
            .is_err_and(|error| error.fault == Fault::Rejected)
            && message.image.is_some()
        {
            message.image = None;
            self.take_budgets().await?;
            posted = self.chat.post(&message, None).await;
        }

        let outcome = match &posted {
            Err(error) if error.fault == Fault::Rejected => Outcome::Failed {
                cause: error.cause.clone(),
            },
            // The whole channel pauses, so each stays due and keeps its place among the others.
            Err(error) => Outcome::Retry {
                at: Timestamp::now(),
                cause: error.cause.clone(),
            },
            Ok(_) if is_digest => Outcome::Digested,
            Ok(Some(receipt)) if topics[0].alerts[0].is_deal() => {
                Outcome::Posted(text::excerpt(receipt, 40))
            }
            Ok(_) => Outcome::Delivered,
        };
        let mut outcomes = Vec::new();
        for delivery in topics.iter().flat_map(|topic| &topic.deliveries) {
            if outcome.state() == DeliveryState::Delivered {
                self.outbox.time_delivery(delivery);
            }
            outcomes.push((delivery.alert_id.clone(), outcome.clone()));
        }
        self.outbox.settle(&outcomes).await;

        if let Err(error) = posted {
            self.outbox.note_failure(&error).await;
            return Ok(Some(error));
        }
        self.outbox.note_success().await;
        self.queue.singles_in_a_row = if is_digest {
            0
        } else {
            self.queue.singles_in_a_row + 1
        };
        Ok(None)
    }

    async fn find_sold(&mut self) -> Result<Option<SoldMessage>, StoreError> {
        if Instant::now() < self.edits_due {
            return Ok(None);
        }
        let ChannelOutbox { store, id, .. } = &*self.outbox;
        let mut posted = store
            .editable(id, time::before(Timestamp::now(), EDITABLE_FOR))
            .await?;
        let alerts: Vec<_> = posted.iter().map(|(_, alert)| alert).collect();
        let gone = store.gone(&alerts).await?;
        let sold = posted
            .iter()
            .find(|(_, alert)| gone.get(&alert.id) == Some(&Gone::Sold));
        let Some((receipt, _)) = sold.cloned() else {
            self.edits_due = Instant::now() + LOOK_EVERY;
            return Ok(None);
        };
        posted.retain(|(other, _)| *other == receipt);
        let mut alerts: Vec<_> = posted.into_iter().map(|(_, alert)| alert).collect();
        alerts.sort_by_key(Alert::rank);
        Ok(Some(SoldMessage { receipt, alerts }))
    }

    /// Returns the chat's refusal, if there was one.
    async fn mark_sold(&self, sold: &SoldMessage) -> Result<Option<SendError>, StoreError> {
        let error = self
            .chat
            .post(&Message::sold(&sold.alerts), Some(&sold.receipt))
            .await
            .err();
        // A message that someone has deleted is refused, which says nothing about the channel.
        let is_worth_a_retry = error
            .as_ref()
            .is_some_and(|error| error.fault == Fault::Passing);
        if !is_worth_a_retry {
            self.outbox
                .store
                .forget_receipt(&self.outbox.id, &sold.receipt)
                .await?;
        }
        Ok(error)
    }
}
