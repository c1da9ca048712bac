//! Spends a chat's few messages well: the best deal first, a backlog as one digest, and nothing
//! that has gone.

use std::{sync::Arc, time::Duration};

use market::{Alert, AlertKind, time, time::Timestamp};
use net::{NetError, budget::Budget, retry::Backoff};
use store::{Delivery, Outcome, StoreError};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{ChannelOutbox, ChannelSettings, Chat, SendError, channels::Fault, message::Message};

/// With a backlog, this many of the best go singly before the rest are folded.
const SINGLES: usize = 3;
const MOST_AT_ONCE: usize = 5_000;
/// Standing matches that keep coming are sent after this many times `digest_wait` in any case.
const LONGEST_GATHERING: u32 = 6;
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
    postbox: ChannelOutbox,
    chat: Arc<dyn Chat>,
    budgets: Vec<Budget>,
    digest_wait: Duration,
    singles_in_a_row: usize,
    backoff: Backoff,
}

type Queued = (Delivery, Alert);

impl ChatWorker {
    pub fn new(postbox: ChannelOutbox, chat: Arc<dyn Chat>, settings: &ChannelSettings) -> Self {
        // In the store and by destination, so that neither a restart nor a takeover starts with a
        // full allowance.
        let shared = |(most, span): (usize, Duration)| {
            Budget::local("chat", most, span).shared(
                Arc::new(postbox.store.clone()),
                &format!("{}:{most}", settings.fingerprint()),
            )
        };
        let budgets = chat.limits().into_iter().map(shared).collect();
        Self {
            postbox,
            chat,
            budgets,
            digest_wait: settings.digest_wait,
            singles_in_a_row: 0,
            backoff: Backoff::default(),
        }
    }

    /// Runs until `stop`. What is left is sent at the next start.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), ChatError> {
        let (mut outbox, mut edits_due) = (self.postbox.store.watch_outbox(), Instant::now());
        while stop
            .run_until_cancelled(self.postbox.open())
            .await
            .transpose()?
            .is_some()
        {
            outbox.mark_unchanged();
            let mut edit = None;
            if self.choose().await?.is_empty() {
                self.singles_in_a_row = 0;
                if Instant::now() >= edits_due {
                    edit = self.find_sold().await?;
                    if edit.is_none() {
                        edits_due = Instant::now() + LOOK_EVERY;
                    }
                }
                if edit.is_none() {
                    stop.run_until_cancelled(timeout(LOOK_EVERY, outbox.changed()))
                        .await;
                    continue;
                }
            }
            if stop
                .run_until_cancelled(self.take_turn())
                .await
                .transpose()?
                .is_none()
            {
                break;
            }
            // Chosen again, since the wait for a turn may have brought a better deal or ended this
            // one.
            let pause = match (self.choose().await?, edit) {
                (chosen, _) if !chosen.is_empty() => self.send(&chosen).await?,
                (_, Some((receipt, alert))) => self.mark_sold(&receipt, &alert).await,
                _ => None,
            };
            if let Some(pause) = pause {
                self.budgets[0].block(pause).await?;
            }
        }
        Ok(())
    }

    /// The longest span is waited for first, so that the shortest is still exact when the message
    /// leaves.
    async fn take_turn(&self) -> Result<(), ChatError> {
        for budget in self.budgets.iter().rev() {
            budget.take(0).await?;
        }
        Ok(())
    }

    /// What the next message is about, best first.
    async fn choose(&mut self) -> Result<Vec<Queued>, StoreError> {
        let (store, now) = (self.postbox.store.clone(), Timestamp::now());
        let due = store
            .due_deliveries(&self.postbox.id, now, MOST_AT_ONCE)
            .await?;
        if !due.is_empty() {
            self.postbox.refresh_silences().await?;
        }
        let (due, held_back) = self.postbox.screen(due);
        self.postbox.settle(&held_back).await;
        let (mut queued, mut dropped) = (Vec::<Queued>::new(), Vec::new());
        for delivery in due {
            match serde_json::from_str(&delivery.body) {
                Ok(alert) => queued.push((delivery, alert)),
                Err(cause) => dropped.push((
                    delivery.alert_id,
                    Outcome::Failed {
                        cause: format!("its body cannot be read: {cause}"),
                    },
                )),
            }
        }
        let gone = store
            .gone(queued.iter().map(|(_, alert)| alert).collect())
            .await?;
        queued.retain(|(_, alert)| !gone.contains_key(&alert.id));
        dropped.extend(gone.into_iter().map(|(id, why)| {
            (
                id,
                Outcome::Dropped {
                    cause: format!("{why} before it could be sent"),
                },
            )
        }));
        self.postbox.settle(&dropped).await;

        queued.sort_by_key(|(_, alert)| alert.rank());
        // These need their own buttons, or must not be missed.
        let stands_alone = |alert: &Alert| {
            matches!(
                alert.kind,
                AlertKind::TradeProposed | AlertKind::TradeHalted | AlertKind::TradeUnknown
            )
        };
        if let Some(index) = queued.iter().position(|(_, alert)| stands_alone(alert)) {
            return Ok(vec![queued.swap_remove(index)]);
        }
        let (standing, mut live): (Vec<_>, Vec<_>) = queued
            .into_iter()
            .partition(|(_, alert)| alert.data.standing);
        if !live.is_empty() {
            if self.singles_in_a_row < SINGLES || live.len() < SINGLES {
                live.truncate(1);
            }
            return Ok(live);
        }
        let ages = || {
            standing
                .iter()
                .map(|(_, alert)| time::between(alert.created_at, now))
        };
        let has_gathered = standing
            .iter()
            .any(|(_, alert)| time::is_ahead(alert.created_at, now))
            || ages().min() >= Some(self.digest_wait)
            || ages().max() >= Some(self.digest_wait * LONGEST_GATHERING);
        Ok(if has_gathered { standing } else { Vec::new() })
    }

    /// Returns how long the whole channel must now wait.
    async fn send(&mut self, chosen: &[Queued]) -> Result<Option<Duration>, ChatError> {
        let alerts: Vec<_> = chosen.iter().map(|(_, alert)| alert).collect();
        let mut message = if let [alert] = alerts[..] {
            Message::of(alert)
        } else {
            Message::digest(&alerts)
        };
        let mut posted = self.chat.post(&message, None).await;
        // A service that cannot fetch the picture may refuse the whole message.
        if posted
            .as_ref()
            .is_err_and(|error| error.fault == Fault::Rejected)
            && message.image.take().is_some()
        {
            self.take_turn().await?;
            posted = self.chat.post(&message, None).await;
        }
        let outcome = |(delivery, alert): &Queued| match &posted {
            // The whole channel pauses, so each stays due and keeps its place among the others.
            Err(error) if error.fault != Fault::Rejected => Outcome::Retry {
                at: Timestamp::now(),
                cause: error.cause.clone(),
            },
            Err(error) => self.postbox.after_failure(delivery, error),
            Ok(_) if chosen.len() > 1 => Outcome::Digested,
            Ok(receipt) => {
                self.postbox.time_delivery(delivery);
                receipt
                    .clone()
                    .filter(|_| alert.is_deal())
                    .map_or(Outcome::Delivered, |receipt| {
                        Outcome::Posted(market::text::excerpt(&receipt, 40))
                    })
            }
        };
        self.postbox
            .settle(
                &chosen
                    .iter()
                    .map(|queued| (queued.1.id.clone(), outcome(queued)))
                    .collect::<Vec<_>>(),
            )
            .await;
        self.postbox.note(posted.as_ref().err()).await?;
        if posted.is_ok() {
            self.singles_in_a_row = if chosen.len() == 1 {
                self.singles_in_a_row + 1
            } else {
                0
            };
        }
        Ok(self.pause_after(posted.err()))
    }

    fn pause_after(&mut self, error: Option<SendError>) -> Option<Duration> {
        let error = error.filter(|error| error.fault == Fault::Passing);
        if error.is_none() {
            self.backoff.reset();
        }
        error.map(|error| self.backoff.failed(error.retry_after))
    }

    async fn find_sold(&self) -> Result<Option<(String, Alert)>, StoreError> {
        let store = &self.postbox.store;
        let sent = store
            .editable(
                &self.postbox.id,
                time::before(Timestamp::now(), EDITABLE_FOR),
            )
            .await?;
        let gone = store
            .gone(sent.iter().map(|(_, alert)| alert).collect())
            .await?;
        Ok(sent
            .into_iter()
            .find(|(_, alert)| gone.get(&alert.id) == Some(&"sold")))
    }

    async fn mark_sold(&mut self, receipt: &str, alert: &Alert) -> Option<Duration> {
        let error = self
            .chat
            .post(&Message::sold(alert), Some(receipt))
            .await
            .err();
        // A message that someone has deleted is not found, and that says nothing about the channel.
        if error
            .as_ref()
            .is_none_or(|error| error.fault != Fault::Passing)
        {
            let done = [(alert.id.clone(), Outcome::Delivered)];
            if self
                .postbox
                .store
                .settle_deliveries(&self.postbox.id, &done)
                .await
                .is_err()
            {
                sleep(LOOK_EVERY).await;
            }
        }
        self.pause_after(error)
    }
}
