//! The sales that we have seen, grouped by card identity.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use market::{
    Address, Card, Change, Comps, Observation, Sale, Source,
    time::{self, Timestamp},
};
use store::{Store, StoreError};

use crate::{EventPublisher, Result};

const WINDOW: Duration = Duration::from_hours(90 * 24);
/// A sale can reach the store this long after it happened, or before its card's facts do.
const LATE: Duration = Duration::from_hours(6);
const LOOK_EVERY: Duration = Duration::from_secs(3);

type Sold = (Timestamp, Address, Sale);
type SaleKey = (Address, String, u32);

fn key((_, mint, sale): &Sold) -> SaleKey {
    (*mint, sale.signature.clone(), sale.position)
}

#[derive(Clone, Default)]
pub struct Comparables(Arc<RwLock<Table>>);

#[derive(Default)]
struct Table {
    /// Newest first.
    sales: HashMap<String, (Vec<Sold>, Option<Comps>)>,
    taken: HashMap<SaleKey, Timestamp>,
    read_at: Option<Timestamp>,
}

impl Comparables {
    pub(crate) fn attach(&self, observations: &mut [Observation]) {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        for card in observations
            .iter_mut()
            .filter(|_| !table.sales.is_empty())
            .filter_map(|seen| seen.card.as_mut())
        {
            card.comps = card
                .identity()
                .and_then(|identity| table.sales.get(&identity)?.1)
                .map(Box::new);
        }
    }

    pub fn of(&self, card: &Card) -> (Vec<Sold>, Option<Comps>) {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        card.identity()
            .and_then(|identity| table.sales.get(&identity).cloned())
            .unwrap_or_default()
    }

    /// Reads the new sales and lets old ones go. Returns the identities whose comps have changed.
    pub async fn refresh(&self, store: &Store) -> std::result::Result<HashSet<String>, StoreError> {
        let (now, mut read_at) = (
            Timestamp::now(),
            self.0
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .read_at,
        );
        // A clock that was ahead has let go of sales that still count.
        if read_at.take_if(|at| time::is_ahead(*at, now)).is_some() {
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = Table::default();
        }
        let (oldest, since) = (
            time::before(now, WINDOW),
            read_at.map(|at| time::before(at, LATE)),
        );
        let mut sales = store.sales_since(since.unwrap_or(oldest)).await?;
        sales.retain(|sold| {
            !self
                .0
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .taken
                .contains_key(&key(sold))
        });
        let cards = store
            .cards(&sales.iter().map(|(_, mint, _)| *mint).collect::<Vec<_>>())
            .await?;
        let (table, mut changed) = (
            &mut *self.0.write().unwrap_or_else(PoisonError::into_inner),
            HashSet::default(),
        );
        for sold in sales {
            if let Some(identity) = cards.get(&sold.1).and_then(Card::identity)
                && table.taken.insert(key(&sold), sold.0).is_none()
            {
                table
                    .sales
                    .entry(identity.clone())
                    .or_default()
                    .0
                    .push(sold);
                changed.insert(identity);
            }
        }
        table
            .taken
            .retain(|_, at| time::between(*at, now) <= LATE * 2);
        for (identity, (sales, comps)) in &mut table.sales {
            if changed.contains(identity) || sales.last().is_some_and(|(at, ..)| *at < oldest) {
                sales.retain(|(at, ..)| *at >= oldest);
                sales.sort_by_key(|(at, ..)| std::cmp::Reverse(*at));
                *comps = Some(Comps::of(
                    sales.iter().map(|(at, _, sale)| (*at, sale)),
                    now,
                ));
                changed.insert(identity.clone());
            }
        }
        table.read_at = Some(now);
        Ok(changed)
    }

    /// Tells the rules of new comps for cards that are already listed.
    pub async fn keep(&self, publisher: &EventPublisher) -> Result<()> {
        loop {
            let changed = self.refresh(&publisher.store).await?;
            if !changed.is_empty() {
                let mut listed = publisher.store.listed_cards().await?;
                listed.retain(|(_, state)| {
                    state
                        .card
                        .identity()
                        .is_some_and(|identity| changed.contains(&identity))
                });
                let facts = |(mint, state): (Address, market::CardState)| Observation {
                    card: Some(state.card),
                    ..Observation::new(
                        mint,
                        Source::CollectorCrypt,
                        Timestamp::now(),
                        Change::Facts,
                    )
                };
                publisher
                    .deliver(listed.into_iter().map(facts).collect::<Vec<_>>())
                    .await?;
            }
            // Finding those cards reads the whole listed book.
            tokio::time::sleep(if changed.is_empty() {
                LOOK_EVERY
            } else {
                LOOK_EVERY * 3
            })
            .await;
        }
    }
}
