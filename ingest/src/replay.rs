//! Tries parked records again, once a person has asked for it.

use std::time::Duration;

use store::{Parked, ParkedBy};

use crate::{EventBatch, EventPublisher, Result};

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub async fn keep_replaying_parked(publisher: &EventPublisher) -> Result<()> {
    loop {
        replay_parked(publisher).await?;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

pub async fn replay_parked(publisher: &EventPublisher) -> Result<()> {
    for record in publisher.store.parked(true).await? {
        let failure = replay(publisher, &record).await?;
        match &failure {
            None => tracing::info!("replayed parked record {}", record.id),
            Some(cause) => {
                tracing::warn!("parked record {} still cannot be read: {cause}", record.id)
            }
        }
        publisher
            .store
            .finish_replay(&record.id, failure.as_deref())
            .await?;
    }
    Ok(())
}

/// Returns why the record still cannot be read, if it cannot.
async fn replay(publisher: &EventPublisher, record: &Parked) -> Result<Option<String>> {
    let mut batch = EventBatch::default();
    match record.origin {
        // It is dated when it first arrived, so that it cannot undo what has happened since.
        ParkedBy::GrailSwap => {
            batch.add_grailswap_event(record.payload.as_bytes(), record.parked_at)
        }
        ParkedBy::CollectorCrypt => {
            batch.add_collectorcrypt_row(&record.payload, record.parked_at, Some(record.parked_at))
        }
        ParkedBy::Log => {
            match bus::decode(record.payload.as_bytes()).map(|envelope| envelope.event) {
                Ok(event) if event.key().is_some() => batch.events.push(event),
                // An old broadcast would undo the ones that came after it.
                Ok(_) => {}
                Err(cause) => return Ok(Some(cause.to_string())),
            }
        }
    }
    if let Some(parked_again) = batch.parked.pop() {
        return Ok(Some(parked_again.cause));
    }
    publisher.deliver(batch).await?;
    Ok(None)
}
