//! Reads a saved page of Collector Crypt's `/marketplace`.

use std::path::Path;

use ingest::EventBatch;
use market::time::Timestamp;
use venues::collectorcrypt::PageBody;

use crate::ControlError;

/// `note` hears of each card that is skipped.
pub(crate) fn read_page(path: &Path, note: impl Fn(String)) -> Result<EventBatch, ControlError> {
    let name = path.display();
    let text = engine::file::read_text(path)?;
    let page: PageBody = serde_json::from_str(&text).map_err(|cause| {
        ControlError::invalid(format!(
            "{name} is not a saved page of Collector Crypt's /marketplace: {cause}"
        ))
    })?;

    let saved_at = modified_at(path).unwrap_or_else(Timestamp::now);
    let mut batch = EventBatch::default();
    for (number, row) in (1..).zip(&page.rows) {
        batch.add_collectorcrypt_row(row.get(), saved_at, Some(Timestamp::MAX));
        if let Some(parked) = batch.parked.pop() {
            note(format!(
                "{name}, card {number} is skipped: {}",
                parked.cause
            ));
        }
    }
    if batch.observations.is_empty() && !page.rows.is_empty() {
        return Err(ControlError::invalid(format!(
            "no card in {name} can be read"
        )));
    }

    // A copy or a download gives a file a new date, so the age of its insured values is unknown.
    for seen in &mut batch.observations {
        if let Some(card) = &mut seen.card {
            card.checked_at = None;
        }
    }
    Ok(batch)
}

fn modified_at(path: &Path) -> Option<Timestamp> {
    let modified = path.metadata().ok()?.modified().ok()?;
    Timestamp::try_from(modified).ok()
}
