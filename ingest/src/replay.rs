//! Tries parked records again, once a person has asked for it.

use store::{Origin, Parked};

use crate::{Harvest, Result, Sink};

pub async fn replay_parked(sink: &Sink) -> Result<()> {
    for record in sink.store.parked(true).await? {
        let failure = replay(sink, &record).await?;
        match &failure {
            None => tracing::info!("replayed parked record {}", record.id),
            Some(cause) => tracing::warn!("parked record {} still cannot be read: {cause}", record.id),
        }
        sink.store.finish_replay(&record.id, failure.as_deref()).await?;
    }
    Ok(())
}

/// Returns why the record still cannot be read, if it cannot.
async fn replay(sink: &Sink, record: &Parked) -> Result<Option<String>> {
    let mut harvest = Harvest::default();
    match record.origin {
        // It is dated when it first arrived, so that it cannot undo what has happened since.
        Origin::GrailSwap => harvest.add_grailswap_event(record.payload.as_bytes(), record.parked_at),
        Origin::CollectorCrypt => {
            harvest.add_collectorcrypt_row(&record.payload, record.parked_at, Some(record.parked_at))
        }
        Origin::Log => match bus::decode(record.payload.as_bytes()).map(|envelope| envelope.event) {
            Ok(event) if event.key().is_some() => harvest.events.push(event),
            // An old broadcast would undo the ones that came after it.
            Ok(_) => {}
            Err(cause) => return Ok(Some(cause.to_string())),
        },
    }
    match harvest.parked.pop() {
        Some(again) => Ok(Some(again.cause)),
        None => sink.deliver(harvest).await.map(|()| None),
    }
}
