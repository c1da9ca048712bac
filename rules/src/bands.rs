//! Keeps the engines' bands in step with the stored book, and tells ingest what to ask GrailSwap
//! for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bus::Bus;
use engine::{Bands, MAX_TARGETS};
use market::{AlertKind, Availability, Context, Envelope, MatchQuery};
use store::Store;

use crate::{RuleSetCache, ServiceError};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Reading the book may take this share of the time, so a large book is read less often.
const REST_FACTOR: u32 = 500;

pub struct BandPublisher {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub library: RuleSetCache,
}

impl BandPublisher {
    pub async fn run(&self) -> Result<(), ServiceError> {
        let mut bands = Bands::resuming(self.store.context().await?.bands);
        let (mut drawn_for, mut due, mut asked, mut warned) = (None, Instant::now(), None, false);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Context {
                rules: Some(id),
                wallets,
                ..
            } = self.store.context().await?
            else {
                continue;
            };
            let started = Instant::now();
            if drawn_for.replace(id.clone()) == Some(id.clone()) && started < due {
                continue;
            }
            let rules = self.library.get(&id).await?;
            let book = if rules.has(AlertKind::TradeMatch) {
                self.store.listed_or_held_cards().await?
            } else {
                Vec::new()
            };
            let held: Vec<_> = book
                .iter()
                .filter(|(_, state)| state.is_held())
                .map(|(mint, _)| *mint)
                .collect();
            let mut targets: Vec<_> = rules.targets(&held).collect();
            if targets.len() > MAX_TARGETS && !std::mem::replace(&mut warned, true) {
                tracing::warn!(
                    "trade_match rules have {} targets, and only the first {MAX_TARGETS} are \
                     followed",
                    targets.len()
                );
            }
            targets.truncate(MAX_TARGETS);
            let mints: Vec<_> = targets
                .iter()
                .filter_map(|(_, target, _)| target.mint)
                .collect();
            let cards = self.store.cards(&mints).await?;
            let value_of = |mint| cards.get(&mint)?.trade_value();

            let updates = bands.redraw(
                &rules,
                &wallets,
                book.iter().map(|(mint, state)| (*mint, state)),
                value_of,
            );
            let spent = started.elapsed();
            self.bus
                .publish(updates.into_iter().map(Envelope::new))
                .await?;
            let queries = targets
                .into_iter()
                .map(|(rule, target, stated)| MatchQuery {
                    value: target.mint.map_or(stated, value_of),
                    target,
                    unlisted: rule.seeks(Availability::Unlisted),
                    tolerance: rule.tolerance(),
                    min_grade: rule.min_grade,
                });
            let queries = Some(queries.collect::<Vec<_>>());
            if queries != asked {
                self.store
                    .save_checkpoint(MatchQuery::CHECKPOINT, &queries)
                    .await?;
                asked = queries;
            }
            due = started + (spent * REST_FACTOR).min(Duration::from_secs(60));
        }
    }
}
