//! Asks GrailSwap for the unlisted cards in each band that the rules have drawn.

use std::{collections::BTreeMap, time::Duration};

use market::{Address, Event, MatchQuery, Target, TradeMatches};
use net::{NetError, retry::Backoff};
use telemetry::Health;
use tokio::time::{Instant, sleep};
use venues::{VenueError, grailswap::Discovery};

use crate::{EventPublisher, Result};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct MatchFinder {
    pub client: Discovery,
    pub interval: Duration,
    pub wallets: Vec<Address>,
    pub publisher: EventPublisher,
    pub health: Health,
}

impl MatchFinder {
    pub async fn run(&self) -> Result<()> {
        let store = &self.publisher.store;
        let (mut asked, mut backoff, mut health) = (
            BTreeMap::<Target, (Instant, MatchQuery)>::new(),
            Backoff::default(),
            None,
        );
        loop {
            let queries: Vec<MatchQuery> = store
                .checkpoint(MatchQuery::CHECKPOINT)
                .await?
                .unwrap_or_default();
            let unvalued: Vec<_> = queries
                .iter()
                .filter(|query| query.value.is_none())
                .filter_map(|query| query.target.mint)
                .collect();
            let known = store.cards(&unvalued).await?;
            unvalued
                .into_iter()
                .filter(|mint| !known.contains_key(mint))
                .for_each(|mint| self.publisher.catalogue.seek(mint));

            let last_asked = |query: &MatchQuery| {
                asked
                    .get(&query.target)
                    .filter(|(_, then)| then == query)
                    .map(|(at, _)| *at)
            };
            let due = queries.iter().filter(|query| {
                query.unlisted && last_asked(query).is_none_or(|at| at.elapsed() >= self.interval)
            });
            let Some((query, value)) = due
                .filter_map(|query| Some((query, query.value?)))
                .min_by_key(|(query, _)| last_asked(query))
            else {
                sleep(LOOK_EVERY).await;
                continue;
            };
            // It is a source only for those who have such a rule.
            let health = health.get_or_insert_with(|| self.health.source("grailswap_matches"));
            let found = self
                .client
                .find_trade_matches(query, value, self.wallets.first().copied())
                .await;
            // A target that GrailSwap rejects waits its turn like the others, so that it cannot
            // starve them.
            let is_outage = |error: &VenueError| {
                matches!(error, VenueError::Net(NetError::Unreachable { .. }))
                    || error
                        .status()
                        .is_some_and(|status| status == 429 || status.is_server_error())
            };
            if !found.as_ref().is_err_and(is_outage) {
                asked.insert(query.target.clone(), (Instant::now(), query.clone()));
            }
            match found {
                Ok(mut cards) => {
                    health.succeeded();
                    backoff.reset();
                    // A listed card cannot be proposed for.
                    let in_book = store
                        .card_states(&cards.iter().map(|found| found.mint).collect::<Vec<_>>())
                        .await?;
                    cards.retain(|found| {
                        !in_book.iter().any(|(mint, state)| {
                            *mint == found.mint && (state.best_ask().is_some() || state.is_held())
                        })
                    });
                    self.publisher
                        .deliver(Event::TradeMatches(Box::new(TradeMatches {
                            target: query.target.clone(),
                            value,
                            cards,
                        })))
                        .await?;
                }
                Err(error) => {
                    health.failed(&error);
                    sleep(backoff.failed(error.retry_after())).await;
                }
            }
        }
    }
}
