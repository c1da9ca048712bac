//! Feeds a backtest from the log.

use std::collections::HashSet;

use bus::{Bus, Record};
use engine::{Backtest, Input};
use market::{Alert, Envelope, Event};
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

    let mut history = bus.history().await?;
    let mut started = HashSet::new();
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
            // A whole history begins with its rules.
            if started.insert(partition) && !matches!(event, Event::Rules { .. }) {
                let rules = match &draft {
                    Some(rules) => rules.clone(),
                    None => rule_sets.in_force().await?,
                };
                let context = store.context().await?;
                let book = store.partition_book(partition).await?;
                backtest.start_after_pruning(partition, rules, context, book, received_at);
            }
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
