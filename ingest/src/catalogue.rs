//! Every card's facts, in memory, so that a listing reaches the rules with no network call.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::{HashMap, HashSet, fast::RandomState};
use futures::{StreamExt, stream::FuturesUnordered};
use market::{Address, Card, Change, Observation, Source, time, time::Timestamp};
use moka::sync::Cache;
use net::retry;
use store::Store;
use telemetry::METRICS;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};
use venues::collectorcrypt::CollectorCrypt;

use crate::{EventPublisher, Result};

/// Half as many again as there are. Past it, a card is read from the store.
const CACHED_CARDS: u64 = 300_000;
/// An unchanged card is written and sent again after this long, so that alerts show a recent check
/// of its value.
pub(crate) const RESEND_AFTER: Duration = Duration::from_hours(6);
const MOST_LOOKUPS: usize = 10_000;
const LOOKUPS_AT_ONCE: usize = 4;
/// About ten minutes of them. After that the card is left to the crawls.
const LOOKUP_TRIES: u32 = 50;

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
    /// By failures first, so that a new card never waits behind ones that keep failing.
    queue: BTreeSet<(u32, Instant, Address)>,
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
    let age = known
        .checked_at
        .zip(report.checked_at)
        .map(|(known, report)| time::between(known, report));
    age.is_none_or(|age| age >= RESEND_AFTER) || known.clone().merge(report.clone())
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

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fills the cache from the store.
    pub async fn warm(&self) -> Result<()> {
        let (mut last, mut count) = (None, 0);
        while count < CACHED_CARDS {
            let page = self.store.cards_after(last).await?;
            let Some((mint, _)) = page.last() else { break };
            (last, count) = (Some(*mint), count + page.len() as u64);
            page.into_iter()
                .for_each(|(mint, card)| drop(self.cache.entry(mint).or_insert(card)));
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
        let (mut found, mut missed) = (HashMap::default(), Vec::new());
        for mint in mints {
            match self.cache.get(&mint) {
                Some(card) => drop(found.insert(mint, card)),
                None => missed.push(mint),
            }
        }
        found.extend(self.store.cards(&missed).await?);
        let now = Timestamp::now();
        found.values_mut().for_each(|card| card.rewind(now));
        Ok(found)
    }

    /// Gives each observation that can raise an alert its card's facts. An unknown card goes on
    /// without them, and they follow: at once for a live event, and with the crawl for the
    /// thousands in a snapshot.
    pub(crate) async fn describe(&self, observations: &mut [Observation]) -> Result<()> {
        let is_live = |seen: &Observation| match &seen.change {
            _ if seen.source == Source::CollectorCrypt => None,
            Change::Ask(ask) => Some(!ask.standing),
            Change::Bid(offer) => Some(!offer.standing),
            Change::Held { .. } => Some(true),
            // If a live event caused the re-read, that event has had the card looked up.
            Change::Reread(_) => Some(false),
            _ => None,
        };
        let mut bare = Vec::new();
        for (seen, live) in observations
            .iter_mut()
            .filter_map(|seen| is_live(seen).map(|live| (seen, live)))
        {
            match seen.card.as_mut().filter(|card| card.name.is_some()) {
                Some(card) => {
                    if let Some(mut known) = self.cache.get(&seen.mint) {
                        known.rewind(Timestamp::now());
                        card.merge(known);
                    }
                }
                None => bare.push((seen, live)),
            }
        }
        // Marked first, so that facts which arrive during the read below are sent on.
        let mints: HashSet<_> = bare.iter().map(|(seen, _)| seen.mint).collect();
        self.pending()
            .mark_unknown(mints.iter().filter(|mint| !self.cache.contains_key(*mint)));
        let mut known = self.get(mints.iter().copied()).await?;
        known
            .keys()
            .for_each(|mint| _ = self.pending().unknown.remove(mint));
        let unknown: HashSet<_> = mints
            .into_iter()
            .filter(|mint| !known.contains_key(mint))
            .collect();
        for (seen, live) in bare {
            // The first observation of a card carries its facts for those behind it.
            match known.remove(&seen.mint) {
                Some(card) => drop(seen.card.get_or_insert_default().merge(card)),
                None if live && unknown.contains(&seen.mint) => self.seek(seen.mint),
                None => {}
            }
        }
        Ok(())
    }

    /// Has a card looked up soon.
    pub(crate) fn seek(&self, mint: Address) {
        let mut pending = self.pending();
        if pending.sought.len() < MOST_LOOKUPS && pending.sought.insert(mint) {
            pending.queue.insert((0, Instant::now(), mint));
            self.queued.notify_one();
        }
    }

    /// Stores what is new in `cards`, and returns the facts that the rules lack.
    pub(crate) async fn learn(&self, cards: Vec<(Address, Card)>) -> Result<Vec<Observation>> {
        let mut cards: HashMap<_, _> = cards.into_iter().collect();
        let known = self.get(cards.keys().copied().collect::<Vec<_>>()).await?;
        let mut changed = Vec::new();
        for (mint, card) in &mut cards {
            if known.get(mint).is_none_or(|known| is_fresher(known, card)) {
                card.merge(known.get(mint).cloned().unwrap_or_default());
                self.cache.insert(*mint, card.clone());
                changed.push((*mint, card.clone()));
            }
        }
        self.store.save_cards(&changed).await?;
        self.report_size();
        let in_book = self
            .store
            .card_states(&cards.keys().copied().collect::<Vec<_>>())
            .await?;
        let outdated: HashSet<_> = in_book
            .iter()
            .filter(|(mint, state)| is_fresher(&state.card, &cards[mint]))
            .map(|(mint, _)| *mint)
            .collect();
        let mut pending = self.pending();
        let facts = |(mint, card): (Address, Card)| {
            pending.sought.remove(&mint);
            let seen = Observation::new(
                mint,
                Source::CollectorCrypt,
                card.checked_at.unwrap_or_else(Timestamp::now),
                Change::Facts,
            );
            (pending.unknown.remove(&mint) | outdated.contains(&mint)).then_some(Observation {
                card: Some(card),
                ..seen
            })
        };
        Ok(cards.into_iter().filter_map(facts).collect())
    }

    /// Looks up the cards that are sought, for ever. One that fails waits its turn again and holds
    /// up no other.
    pub async fn look_up(&self, client: &CollectorCrypt, publisher: &EventPublisher) -> Result<()> {
        let mut running = FuturesUnordered::new();
        loop {
            let mut wake_at = None;
            while running.len() < LOOKUPS_AT_ONCE {
                let mut pending = self.pending();
                let Some(entry) = pending
                    .queue
                    .iter()
                    .find(|(_, due, _)| *due <= Instant::now())
                    .copied()
                else {
                    wake_at = pending.queue.iter().map(|(_, due, _)| *due).min();
                    break;
                };
                let (failures, _, mint) = entry;
                // Retries keep to one at a time, which leaves the budget to new cards.
                if failures > 0 && !running.is_empty() {
                    break;
                }
                if pending.queue.remove(&entry) && pending.sought.contains(&mint) {
                    running.push(async move { (failures + 1, mint, client.card(mint).await) });
                }
            }
            tokio::select! {
                () = self.queued.notified() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
                Some((tries, mint, outcome)) = running.next() => match outcome {
                    Ok(Some(card)) => publisher.deliver(self.learn(vec![(mint, card)]).await?).await?,
                    _ if tries >= LOOKUP_TRIES => drop(self.pending().sought.remove(&mint)),
                    outcome => {
                        let wait = retry::delay(tries, outcome.err().and_then(|error| error.retry_after()));
                        self.pending().queue.insert((tries, Instant::now() + wait, mint));
                    }
                },
            }
        }
    }
}
