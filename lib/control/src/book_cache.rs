//! A recent copy of what takes too long to read for each request.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use cards::Slab;
use market::{
    Address, CardState, Percent,
    time::{self, Timestamp},
};
use store::{Store, StoreError};
use tokio::sync::Mutex;

/// An older snapshot is read again in the background.
const FRESH: Duration = Duration::from_secs(3);
/// An older snapshot is not served meanwhile.
const USABLE: Duration = Duration::from_secs(30);

pub(crate) struct BookSnapshot {
    /// Listed, bid on or held. The listed ones come first, the deepest discount at their head.
    pub on_market: Vec<(Address, CardState)>,
    /// What each listed card was read as, in the same order, so that no search reads a title.
    listed_slabs: Vec<Arc<Slab>>,
    /// Each rule's alerts in the last 24 hours.
    pub alerts_by_rule: HashMap<String, i64>,
}

impl BookSnapshot {
    async fn read(store: &Store) -> Result<Arc<Self>, StoreError> {
        let mut on_market = store.cards_on_market().await?;
        on_market.sort_by_cached_key(|(mint, state)| {
            let is_unlisted = state.ask_price().is_none();
            let ratio = price_to_value(state).unwrap_or(Percent::MAX);
            (is_unlisted, ratio, *mint)
        });
        let mut listed_slabs = Vec::new();
        for (_, state) in &on_market {
            if state.ask_price().is_some() {
                listed_slabs.push(Slab::of(&state.card));
            }
        }
        let yesterday = time::before(Timestamp::now(), Duration::from_hours(24));
        let counts = store.count_alerts_by_rule(yesterday).await?;
        Ok(Arc::new(Self {
            on_market,
            listed_slabs,
            alerts_by_rule: counts.into_iter().collect(),
        }))
    }

    /// The deepest discount first.
    pub fn listed(&self) -> &[(Address, CardState)] {
        &self.on_market[..self.listed_slabs.len()]
    }

    /// The listed cards, each with what it was read as.
    pub fn listed_with_slabs(&self) -> impl Iterator<Item = (&(Address, CardState), &Arc<Slab>)> {
        self.on_market.iter().zip(&self.listed_slabs)
    }
}

fn price_to_value(state: &CardState) -> Option<Percent> {
    state.ask_price()?.percent_of(state.card.value()?)
}

#[derive(Clone, Default)]
pub(crate) struct BookCache(Arc<Mutex<Option<Cached>>>);

struct Cached {
    read_at: Instant,
    snapshot: Arc<BookSnapshot>,
}

impl Cached {
    fn new(snapshot: Arc<BookSnapshot>) -> Self {
        Self {
            read_at: Instant::now(),
            snapshot,
        }
    }
}

impl BookCache {
    pub async fn snapshot(&self, store: &Store) -> Result<Arc<BookSnapshot>, StoreError> {
        let mut slot = self.0.lock().await;
        if let Some(cached) = slot.as_mut()
            && cached.read_at.elapsed() < USABLE
        {
            if cached.read_at.elapsed() > FRESH {
                // So that the next request does not start a refresh too.
                cached.read_at = Instant::now();
                tokio::spawn(self.clone().refresh(store.clone()));
            }
            return Ok(Arc::clone(&cached.snapshot));
        }
        let snapshot = BookSnapshot::read(store).await?;
        *slot = Some(Cached::new(Arc::clone(&snapshot)));
        Ok(snapshot)
    }

    /// A failure empties the cache, so that the next request meets it and reports it.
    async fn refresh(self, store: Store) {
        let snapshot = BookSnapshot::read(&store).await.ok();
        *self.0.lock().await = snapshot.map(Cached::new);
    }
}
