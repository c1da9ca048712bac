//! Tries parked records again, once a person has asked for it.

use store::{Parked, ParkedBy};

use crate::{EventBatch, EventPublisher, Result};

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
    match batch.parked.pop() {
        Some(again) => Ok(Some(again.cause)),
        None => publisher.deliver(batch).await.map(|()| None),
    }
}
