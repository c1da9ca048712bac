//! Tells the rules of new comps for cards that are already listed.

use std::time::Duration;

use cards::Slab;
use foldhash::HashSet;
use market::{Change, Observation, Source, time::Timestamp};
use tokio::time::sleep;

use crate::{EventPublisher, Result};

const LOOK_EVERY: Duration = Duration::from_secs(3);
/// Longer, since finding the cards reads the whole listed book.
const REST_AFTER_CHANGE: Duration = Duration::from_secs(9);

/// Reads new sales into the publisher's comparables, for ever.
pub async fn keep_comparables(publisher: &EventPublisher) -> Result<()> {
    loop {
        let changed = publisher.comparables.refresh(&publisher.store).await?;
        if changed.is_empty() {
            sleep(LOOK_EVERY).await;
        } else {
            resend_listed(publisher, &changed).await?;
            sleep(REST_AFTER_CHANGE).await;
        }
    }
}

/// Sends the facts of the listed cards with these identities. The publisher adds their comps.
async fn resend_listed(publisher: &EventPublisher, identities: &HashSet<String>) -> Result<()> {
    let mut facts = Vec::new();
    for (mint, state) in publisher.store.listed_cards().await? {
        if let Some(identity) = Slab::of(&state.card).copy_key()
            && identities.contains(&identity)
        {
            let mut seen = Observation::new(
                mint,
                Source::CollectorCrypt,
                Timestamp::now(),
                Change::Facts,
            );
            seen.card = Some(state.card);
            facts.push(seen);
        }
    }
    publisher.deliver(facts).await
}
