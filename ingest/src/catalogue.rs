//! Every card's facts, in memory, so that a listing reaches the rules with no network call.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet, fast::RandomState};
use market::{Address, Card, Change, Observation, Source, time, time::Timestamp};
use moka::sync::Cache;
use parking_lot::Mutex;
use store::Store;
use telemetry::METRICS;
use tokio::{sync::Notify, time::Instant};

use crate::Result;

/// Half as many again as there are. Past it, a card is read from the store.
const CACHED_CARDS: u64 = 300_000;
/// An unchanged card is written and sent again after this long, so that alerts show a recent check
/// of its value.
const RESEND_AFTER: Duration = Duration::from_hours(6);
const MOST_LOOKUPS: usize = 10_000;

#[derive(Clone)]
pub struct Catalogue {
    store: Store,
    cache: Cache<Address, Card, RandomState>,
    pending: Arc<Mutex<Pending>>,
    queued: Arc<Notify>,
}

#[derive(Default)]
struct Pending {
    /// Cards that went to the rules without their facts.
    unknown: HashSet<Address>,
    /// Those of them that are being looked up one by one.
    sought: HashSet<Address>,
    queue: BTreeSet<Lookup>,
}

/// Ordered by failures first, so that a new card never waits behind ones that keep failing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lookup {
    pub failures: u32,
    pub due: Instant,
    pub mint: Address,
}

pub(crate) enum NextLookup {
    Start(Lookup),
    DueAt(Instant),
    /// Not before another is queued, or a running one ends.
    Nothing,
}

/// How soon an observation needs its card's facts.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// It cannot raise an alert, or it comes from CC, which gives the facts itself.
    Never,
    /// One of the thousands in a snapshot.
    WithTheCrawl,
    AtOnce,
}

impl Need {
    fn of(seen: &Observation) -> Self {
        if seen.source == Source::CollectorCrypt {
            return Self::Never;
        }
        match &seen.change {
            Change::Ask(ask) if ask.standing => Self::WithTheCrawl,
            Change::Bid(offer) if offer.standing => Self::WithTheCrawl,
            Change::Ask(_) | Change::Bid(_) | Change::Held { .. } => Self::AtOnce,
            // If a live event caused the re-read, that event has had the card looked up.
            Change::Reread(_) => Self::WithTheCrawl,
            _ => Self::Never,
        }
    }
}

impl Pending {
    /// Past the limit, a card that is in the book still gets its facts when a crawl finds them to
    /// differ.
    fn mark_unknown<'a>(&mut self, mints: impl Iterator<Item = &'a Address>) {
        let room = (CACHED_CARDS as usize).saturating_sub(self.unknown.len());
        self.unknown.extend(mints.take(room));
    }
}

/// Whether `report` should replace what is `known`.
pub(crate) fn is_fresher(known: &Card, report: &Card) -> bool {
    let (Some(known_at), Some(reported_at)) = (known.checked_at, report.checked_at) else {
        return true;
    };
    time::between(known_at, reported_at) >= RESEND_AFTER || known.clone().merge(report.clone())
}

impl Catalogue {
    pub fn new(store: Store) -> Self {
        let cache = Cache::builder()
            .max_capacity(CACHED_CARDS)
            .eviction_policy(moka::policy::EvictionPolicy::lru());
        Self {
            store,
            cache: cache.build_with_hasher(RandomState::default()),
            pending: Arc::default(),
            queued: Arc::default(),
        }
    }

    /// Fills the cache from the store.
    pub async fn warm(&self) -> Result<()> {
        let mut last = None;
        let mut count = 0;
        while count < CACHED_CARDS {
            let page = self.store.cards_after(last).await?;
            let Some((mint, _)) = page.last() else { break };
            last = Some(*mint);
            count += page.len() as u64;
            for (mint, card) in page {
                self.cache.entry(mint).or_insert(card);
            }
        }
        self.report_size();
        Ok(())
    }

    fn report_size(&self) {
        self.cache.run_pending_tasks();
        METRICS
            .inventory
            .with_label_values(&["cards"])
            .set(self.cache.entry_count() as i64);
    }

    async fn get(
        &self,
        mints: impl IntoIterator<Item = Address>,
    ) -> Result<HashMap<Address, Card>> {
        let mut found = HashMap::default();
        let mut missed = Vec::new();
        for mint in mints {
            match self.cache.get(&mint) {
                Some(card) => {
                    found.insert(mint, card);
                }
                None => missed.push(mint),
            }
        }
        found.extend(self.store.cards(&missed).await?);
        let now = Timestamp::now();
        for card in found.values_mut() {
            card.rewind(now);
        }
        Ok(found)
    }

    /// Gives each observation that can raise an alert its card's facts. An unknown card goes on
    /// without them, and they follow: at once for a live event, and with the crawl for the
    /// thousands in a snapshot.
    pub(crate) async fn describe(&self, observations: &mut [Observation]) -> Result<()> {
        let mut bare = Vec::new();
        for seen in observations {
            if Need::of(seen) == Need::Never {
                continue;
            }
            if let Some(card) = &mut seen.card
                && card.name.is_some()
            {
                self.complete_from_cache(seen.mint, card);
            } else {
                bare.push(seen);
            }
        }

        let mut unknown: HashSet<_> = bare.iter().map(|seen| seen.mint).collect();
        let mut known = self.get_or_mark_unknown(&unknown).await?;
        unknown.retain(|mint| !known.contains_key(mint));
        for seen in bare {
            // The first observation of a card carries its facts for those behind it.
            if let Some(card) = known.remove(&seen.mint) {
                seen.card.get_or_insert_default().merge(card);
            } else if unknown.contains(&seen.mint) && Need::of(seen) == Need::AtOnce {
                self.seek(seen.mint);
            }
        }
        Ok(())
    }

    fn complete_from_cache(&self, mint: Address, card: &mut Card) {
        if let Some(mut known) = self.cache.get(&mint) {
            known.rewind(Timestamp::now());
            card.merge(known);
        }
    }

    async fn get_or_mark_unknown(
        &self,
        mints: &HashSet<Address>,
    ) -> Result<HashMap<Address, Card>> {
        // Marked first, so that facts which arrive during the read below are sent on.
        self.pending
            .lock()
            .mark_unknown(mints.iter().filter(|mint| !self.cache.contains_key(*mint)));
        let known = self.get(mints.iter().copied()).await?;
        let mut pending = self.pending.lock();
        for mint in known.keys() {
            pending.unknown.remove(mint);
        }
        Ok(known)
    }

    /// Stores what is new in `cards`, and returns the facts that the rules lack.
    pub(crate) async fn learn(&self, cards: Vec<(Address, Card)>) -> Result<Vec<Observation>> {
        let mut cards: HashMap<_, _> = cards.into_iter().collect();
        let mints: Vec<_> = cards.keys().copied().collect();
        let mut known = self.get(mints.iter().copied()).await?;
        let mut changed = Vec::new();
        for (mint, card) in &mut cards {
            let stored = known.remove(mint);
            let is_news = stored
                .as_ref()
                .is_none_or(|stored| is_fresher(stored, card));
            // A page's row has no parallel or population, and the rules need those of a lookup too.
            card.merge(stored.unwrap_or_default());
            if is_news {
                self.cache.insert(*mint, card.clone());
                changed.push((*mint, card.clone()));
            }
        }
        self.store.save_cards(&changed).await?;
        self.report_size();

        let mut outdated = HashSet::default();
        for (mint, state) in self.store.card_states(&mints).await? {
            if is_fresher(&state.card, &cards[&mint]) {
                outdated.insert(mint);
            }
        }
        let mut pending = self.pending.lock();
        let mut facts = Vec::new();
        for (mint, card) in cards {
            pending.sought.remove(&mint);
            let was_unknown = pending.unknown.remove(&mint);
            if was_unknown || outdated.contains(&mint) {
                let checked_at = card.checked_at.unwrap_or_else(Timestamp::now);
                let mut seen =
                    Observation::new(mint, Source::CollectorCrypt, checked_at, Change::Facts);
                seen.card = Some(card);
                facts.push(seen);
            }
        }
        Ok(facts)
    }

    /// Has a card looked up soon.
    pub(crate) fn seek(&self, mint: Address) {
        let mut pending = self.pending.lock();
        if pending.sought.len() < MOST_LOOKUPS && pending.sought.insert(mint) {
            pending.queue.insert(Lookup {
                failures: 0,
                due: Instant::now(),
                mint,
            });
            self.queued.notify_one();
        }
    }

    /// Waits until a card is newly sought.
    pub(crate) async fn lookup_queued(&self) {
        self.queued.notified().await;
    }

    /// Takes the first lookup that is due off the queue.
    pub(crate) fn next_lookup(&self, may_retry: bool) -> NextLookup {
        let mut pending = self.pending.lock();
        let now = Instant::now();
        while let Some(&lookup) = pending.queue.iter().find(|lookup| lookup.due <= now) {
            if lookup.failures > 0 && !may_retry {
                return NextLookup::Nothing;
            }
            pending.queue.remove(&lookup);
            // A crawl may have found the card meanwhile.
            if pending.sought.contains(&lookup.mint) {
                return NextLookup::Start(lookup);
            }
        }
        match pending.queue.iter().map(|lookup| lookup.due).min() {
            Some(due) => NextLookup::DueAt(due),
            None => NextLookup::Nothing,
        }
    }

    pub(crate) fn requeue(&self, lookup: Lookup) {
        self.pending.lock().queue.insert(lookup);
    }

    pub(crate) fn stop_seeking(&self, mint: Address) {
        self.pending.lock().sought.remove(&mint);
    }
}
