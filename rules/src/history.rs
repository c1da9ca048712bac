//! Feeds a backtest from the log.

use engine::{Backtest, Input};
use market::{Alert, Event};

use crate::{RuleSetCache, ServiceError};

/// Replays all that the bus still holds. `progress` hears how many events that has been so far.
pub async fn replay(
    backtest: &mut Backtest,
    bus: &dyn bus::Bus,
    library: &RuleSetCache,
    each: &mut (dyn FnMut(&Alert) + Send),
    progress: impl Fn(usize),
) -> Result<(), ServiceError> {
    let (mut history, mut has_rules) = (bus.history().await?, std::collections::HashSet::new());
    while let Some(records) = history.recv().await {
        for record in records? {
            let Ok(envelope) = bus::decode(&record.payload) else {
                continue;
            };
            let input = match (envelope.event, backtest.is_draft()) {
                (Event::Rules { .. }, true) => continue,
                (Event::Rules { id }, false) => Input::Rules {
                    rules: library.get(&id).await?,
                    id,
                },
                (event, _) => Input::Event(event),
            };
            // Retention may have taken the record that put the first rules in force.
            if !backtest.is_draft()
                && has_rules.insert(record.partition)
                && !matches!(input, Input::Rules { .. })
            {
                backtest.start_partition(record.partition, library.in_force().await?);
            }
            backtest.step(record.partition, envelope.received_at, input, each);
        }
        progress(backtest.events);
    }
    Ok(())
}
