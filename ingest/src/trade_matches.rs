//! Asks GrailSwap for the unlisted cards in each band that the rules have drawn.

use std::{collections::BTreeMap, time::Duration};

use market::{Address, Event, MatchQuery, Target, TradeMatches, Tradeable, Usdc};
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

/// The last time that GrailSwap was asked about a target.
struct Asked {
    at: Instant,
    query: MatchQuery,
}

impl MatchFinder {
    pub async fn run(&self) -> Result<()> {
        let mut asked = BTreeMap::new();
        let mut backoff = Backoff::default();
        let mut health = None;
        loop {
            let queries = self.publisher.store.match_targets().await?;
            self.seek_unvalued(&queries).await?;
            let Some((query, value)) = self.most_overdue(&queries, &asked) else {
                sleep(LOOK_EVERY).await;
                continue;
            };
            // It is a source only for those who have such a rule.
            let health = health.get_or_insert_with(|| self.health.source("grailswap_matches"));
            let own_wallet = self.wallets.first().copied();
            let found = self
                .client
                .find_trade_matches(query, value, own_wallet)
                .await;
            // A target that GrailSwap rejects waits its turn like the others, so that it cannot
            // starve them.
            if !found.as_ref().is_err_and(is_outage) {
                let just_now = Asked {
                    at: Instant::now(),
                    query: query.clone(),
                };
                asked.insert(query.target.clone(), just_now);
            }
            match found {
                Ok(cards) => {
                    health.succeeded();
                    backoff.reset();
                    self.deliver(query, value, cards).await?;
                }
                Err(error) => {
                    health.failed(&error);
                    sleep(backoff.failed(error.retry_after())).await;
                }
            }
        }
    }

    /// Has the target cards looked up whose value is not known yet.
    async fn seek_unvalued(&self, queries: &[MatchQuery]) -> Result<()> {
        let unvalued: Vec<_> = queries
            .iter()
            .filter(|query| query.value.is_none())
            .filter_map(|query| query.target.mint)
            .collect();
        let known = self.publisher.store.cards(&unvalued).await?;
        for mint in unvalued {
            if !known.contains_key(&mint) {
                self.publisher.catalogue.seek(mint);
            }
        }
        Ok(())
    }

    /// The query to ask next, and its target's value. One that has changed counts as never asked.
    fn most_overdue<'a>(
        &self,
        queries: &'a [MatchQuery],
        asked: &BTreeMap<Target, Asked>,
    ) -> Option<(&'a MatchQuery, Usdc)> {
        let asked_at = |query: &MatchQuery| match asked.get(&query.target) {
            Some(last) if last.query == *query => Some(last.at),
            _ => None,
        };
        queries
            .iter()
            .filter(|query| query.unlisted)
            .filter(|query| asked_at(query).is_none_or(|at| at.elapsed() >= self.interval))
            .filter_map(|query| Some((query, query.value?)))
            .min_by_key(|(query, _)| asked_at(query))
    }

    async fn deliver(
        &self,
        query: &MatchQuery,
        value: Usdc,
        mut cards: Vec<Tradeable>,
    ) -> Result<()> {
        // A listed card cannot be proposed for.
        let mints: Vec<_> = cards.iter().map(|card| card.mint).collect();
        for (mint, state) in self.publisher.store.card_states(&mints).await? {
            if state.best_ask().is_some() || state.is_held() {
                cards.retain(|card| card.mint != mint);
            }
        }
        let matches = TradeMatches {
            target: query.target.clone(),
            value,
            cards,
        };
        self.publisher
            .deliver(Event::TradeMatches(Box::new(matches)))
            .await
    }
}

fn is_outage(error: &VenueError) -> bool {
    matches!(error, VenueError::Net(NetError::Unreachable { .. }))
        || error
            .status()
            .is_some_and(|status| status == 429 || status.is_server_error())
}
