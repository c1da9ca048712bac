//! Answers the engine's requests to see a card's ask, owner, bids and funding as they stand in one
//! slot.

use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};
use market::Reread;
use tokio::sync::{Mutex, mpsc};
use venues::solana::{Node, Urgency, orders::fitting_one_call, reread};

use crate::{EventPublisher, Result};

/// So that one slow call holds up no other card.
const CALLS_AT_ONCE: usize = 4;

/// Answers one queue of requests. Live deals and standing matches each have their own.
pub struct Rereader {
    pub node: Node,
    pub publisher: EventPublisher,
    pub urgency: Urgency,
    pub requests: Mutex<mpsc::Receiver<Reread>>,
}

impl Rereader {
    pub async fn run(&self) -> Result<()> {
        let batches = stream::unfold(Vec::new(), |mut waiting| async {
            let batch = self.next_batch(&mut waiting).await?;
            Some((batch, waiting))
        });
        batches
            .map(Ok)
            .try_for_each_concurrent(CALLS_AT_ONCE, |batch| self.answer(batch))
            .await
    }

    /// The newest requests that fit in one call. Nothing once the rules have stopped.
    async fn next_batch(&self, waiting: &mut Vec<Reread>) -> Option<Vec<Reread>> {
        let mut requests = self.requests.lock().await;
        if waiting.is_empty() {
            waiting.push(requests.recv().await?);
        }
        while let Ok(request) = requests.try_recv() {
            waiting.push(request);
        }
        // The engine asks again while it waits, and only a card's latest request counts.
        let mut mints = HashSet::default();
        waiting.reverse();
        waiting.retain(|request| mints.insert(request.mint));
        waiting.reverse();
        let count = fitting_one_call(waiting.iter().rev(), &self.node);
        Some(waiting.split_off(waiting.len() - count))
    }

    async fn answer(&self, batch: Vec<Reread>) -> Result<()> {
        let bidders: Vec<_> = batch
            .iter()
            .flat_map(|request| request.bidders.clone())
            .collect();
        let committed = self.publisher.store.commitments(&bidders).await?;
        match reread(&self.node, &batch, &committed, self.urgency).await {
            Ok(answers) => self.publisher.deliver(answers).await,
            // The engine asks again, and health tells of calls that keep failing.
            Err(error) => {
                tracing::debug!("some alerts wait for a read of the chain: {error}");
                Ok(())
            }
        }
    }
}
