//! Looks up, one by one, the cards that went to the rules without their facts.

use futures::{StreamExt, stream::FuturesUnordered};
use market::Card;
use net::retry;
use tokio::time::{Instant, sleep_until};
use venues::{VenueError, collectorcrypt::CollectorCrypt};

use crate::{
    EventPublisher, Result,
    catalogue::{Lookup, NextLookup},
};

const LOOKUPS_AT_ONCE: usize = 4;
/// About ten minutes of them. After that the card is left to the crawls.
const LOOKUP_TRIES: u32 = 50;

/// Runs for ever. A lookup that fails waits its turn again and holds up no other.
pub async fn look_up_cards(client: &CollectorCrypt, publisher: &EventPublisher) -> Result<()> {
    let catalogue = &publisher.catalogue;
    let mut running = FuturesUnordered::new();
    loop {
        let mut wake_at = None;
        while running.len() < LOOKUPS_AT_ONCE {
            // Retries keep to one at a time, which leaves the budget to new cards.
            let may_retry = running.is_empty();
            match catalogue.next_lookup(may_retry) {
                NextLookup::Start(lookup) => {
                    running.push(async move { (lookup, client.card(lookup.mint).await) });
                }
                NextLookup::DueAt(due) => {
                    wake_at = Some(due);
                    break;
                }
                NextLookup::Nothing => break,
            }
        }
        tokio::select! {
            () = catalogue.lookup_queued() => {}
            () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            Some((lookup, answer)) = running.next() => settle(publisher, lookup, answer).await?,
        }
    }
}

async fn settle(
    publisher: &EventPublisher,
    lookup: Lookup,
    answer: std::result::Result<Option<Card>, VenueError>,
) -> Result<()> {
    let catalogue = &publisher.catalogue;
    let retry_after = match answer {
        Ok(Some(card)) => {
            let facts = catalogue.learn(vec![(lookup.mint, card)]).await?;
            return publisher.deliver(facts).await;
        }
        Ok(None) => None,
        Err(error) => error.retry_after(),
    };
    let failures = lookup.failures + 1;
    if failures >= LOOKUP_TRIES {
        catalogue.stop_seeking(lookup.mint);
    } else {
        let due = Instant::now() + retry::delay(failures, retry_after);
        catalogue.requeue(Lookup {
            failures,
            due,
            ..lookup
        });
    }
    Ok(())
}
