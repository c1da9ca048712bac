//! Feeds a backtest from the log.

use std::collections::BTreeMap;

use bus::{Bus, PARTITIONS, Record};
use engine::{Backtest, Input};
use market::{Alert, Envelope, time::Timestamp};
use store::Store;

use crate::{RuleSetCache, ServiceError};

/// Replays all that the log still holds. `each` gets every alert, and `progress` hears how many
/// events there have been so far.
pub async fn replay(
    backtest: &mut Backtest,
    bus: &dyn Bus,
    store: &Store,
    each: &mut (dyn FnMut(&Alert) + Send),
    progress: impl Fn(usize),
) -> Result<(), ServiceError> {
    let rule_sets = RuleSetCache::new(store.clone());
    let draft = backtest.draft().cloned();
    if let Some(rules) = &draft {
        backtest.know_targets(store.cards(&rules.target_mints()).await?);
    }

    // All of them first, since bands are drawn over the whole book.
    for (partition, first_event_at) in pruned_partitions(bus).await? {
        let rules = match &draft {
            Some(rules) => rules.clone(),
            None => rule_sets.in_force().await?,
        };
        let context = store.context().await?;
        let book = store.partition_book(partition).await?;
        backtest.start_after_pruning(partition, rules, context, book, first_event_at);
    }

    let mut history = bus.history().await?;
    while let Some(records) = history.recv().await {
        for Record {
            partition, payload, ..
        } in records?
        {
            let Ok(Envelope {
                received_at, event, ..
            }) = bus::decode(&payload)
            else {
                continue;
            };
            let input = match draft {
                Some(_) => Input::Event(event),
                None => rule_sets.input_for(event).await?,
            };
            for alert in backtest.step(partition, received_at, input) {
                each(&alert);
            }
        }
        progress(backtest.events);
    }
    for alert in backtest.end_events() {
        each(&alert);
    }
    Ok(())
}

/// The partitions whose first records have gone, each with the time of the first that remains.
async fn pruned_partitions(bus: &dyn Bus) -> Result<Vec<(u32, Timestamp)>, ServiceError> {
    let mut first_offsets = BTreeMap::new();
    let mut first_times = BTreeMap::new();
    let mut history = bus.history().await?;
    while first_times.len() < PARTITIONS as usize
        && let Some(records) = history.recv().await
    {
        for record in records? {
            first_offsets
                .entry(record.partition)
                .or_insert(record.offset);
            if !first_times.contains_key(&record.partition)
                && let Ok(envelope) = bus::decode(&record.payload)
            {
                first_times.insert(record.partition, envelope.received_at);
            }
        }
    }
    if bus.has_one_run_of_offsets() && first_offsets.values().any(|offset| *offset == 0) {
        return Ok(Vec::new());
    }
    first_times.retain(|partition, _| first_offsets[partition] > 0);
    Ok(first_times.into_iter().collect())
}
