//! Keeps the engines' bands in step with the stored book, and tells ingest what to ask GrailSwap
//! for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bus::Bus;
use engine::{MAX_TARGETS, Rule, RuleSet, Situation};
use market::{
    Address, AlertKind, Availability, Band, Card, Context, Envelope, Event, MatchQuery, Target,
    Usdc, time::Timestamp,
};
use store::Store;
use tokio::time::{Instant, sleep};

use crate::{RuleSetCache, ServiceError};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// It rests this many times as long as it worked, so a large book is read less often.
const REST_FACTOR: u32 = 500;
const LONGEST_REST: Duration = Duration::from_secs(60);

pub struct BandPublisher {
    store: Store,
    bus: Arc<dyn Bus>,
    rule_sets: RuleSetCache,
    /// What it has put on the log, so that only changes follow.
    published: Vec<Band>,
    saved_queries: Option<Vec<MatchQuery>>,
    has_warned: bool,
}

impl BandPublisher {
    pub fn new(store: Store, bus: Arc<dyn Bus>, rule_sets: RuleSetCache) -> Self {
        Self {
            store,
            bus,
            rule_sets,
            published: Vec::new(),
            saved_queries: None,
            has_warned: false,
        }
    }

    pub async fn run(mut self) -> Result<(), ServiceError> {
        // The other partitions may not have come as far, so each of these is sent again.
        self.published = self.store.context().await?.bands;
        for band in &mut self.published {
            band.value = Usdc::ZERO;
        }
        let mut drawn_for = None;
        let mut due = Instant::now();
        loop {
            sleep(LOOK_EVERY).await;
            let context = self.store.context().await?;
            let Some(id) = context.rules.clone() else {
                continue;
            };
            let started = Instant::now();
            if drawn_for.as_ref() == Some(&id) && started < due {
                continue;
            }
            let rules = self.rule_sets.get(&id).await?;
            let changes = self.redraw(&rules, &context).await?;
            due = started + (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
            drawn_for = Some(id);
            self.bus
                .publish(changes.into_iter().map(Envelope::new))
                .await?;
        }
    }

    /// Returns the events that tell of what has changed.
    async fn redraw(
        &mut self,
        rules: &RuleSet,
        context: &Context,
    ) -> Result<Vec<Event>, ServiceError> {
        let mut book = Vec::new();
        if rules.has(AlertKind::TradeMatch) {
            book = self.store.listed_or_held_cards().await?;
        }
        let held: Vec<_> = book
            .iter()
            .filter(|(_, state)| state.is_held())
            .map(|(mint, _)| *mint)
            .collect();
        let mut targets: Vec<_> = rules.targets(&held).collect();
        if targets.len() > MAX_TARGETS && !self.has_warned {
            self.has_warned = true;
            let count = targets.len();
            tracing::warn!(
                "trade_match rules have {count} targets, and only the first {MAX_TARGETS} are \
                 followed"
            );
        }
        targets.truncate(MAX_TARGETS);
        let mints: Vec<_> = targets
            .iter()
            .filter_map(|(_, target)| target.mint)
            .collect();
        let catalogue = self.store.cards(&mints).await?;

        let queries: Vec<_> = targets
            .into_iter()
            .map(|(rule, target)| query_for(rule, target, &catalogue))
            .collect();
        if self.saved_queries.as_ref() != Some(&queries) {
            self.store.save_match_targets(&queries).await?;
            self.saved_queries = Some(queries);
        }

        let now = Timestamp::now();
        let cards: Vec<_> = book
            .iter()
            .map(|(mint, state)| Situation {
                mint: *mint,
                state,
                context,
                now,
            })
            .collect();
        let bands = engine::draw_bands(rules, &cards, &catalogue);
        let changes = engine::band_changes(&self.published, &bands);
        self.published = bands;
        Ok(changes)
    }
}

fn query_for(rule: &Rule, target: Target, catalogue: &HashMap<Address, Card>) -> MatchQuery {
    MatchQuery {
        value: rule.target_value(&target, |mint| catalogue.get(&mint)?.trade_value()),
        target,
        unlisted: rule.seeks(Availability::Unlisted),
        tolerance: rule.tolerance(),
        min_grade: rule.min_grade,
    }
}
