//! The sales that we have seen, grouped into copies. An *identity* here is a [`Slab::copy_key`].
//! None is stored, so each start reads every card anew.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use cards::Slab;
use foldhash::{HashMap, HashSet};
use market::{
    Address, Card, Comps, Observation, Sale,
    time::{self, Timestamp},
};
use parking_lot::RwLock;
use store::{Store, StoreError};

const WINDOW: Duration = Duration::from_hours(90 * 24);
/// A sale can reach the store this long after it happened, or before its card's facts do.
const LATE: Duration = Duration::from_hours(6);

/// When it sold, which card, and the sale, as the store gives them.
type Sold = (Timestamp, Address, Sale);

#[derive(PartialEq, Eq, Hash)]
struct SaleKey {
    mint: Address,
    signature: String,
    position: u32,
}

impl SaleKey {
    fn of(mint: Address, sale: &Sale) -> Self {
        Self {
            mint,
            signature: sale.signature.clone(),
            position: sale.position,
        }
    }
}

#[derive(Clone, Default)]
pub struct Comparables(Arc<RwLock<Table>>);

#[derive(Default)]
struct Table {
    by_identity: HashMap<String, History>,
    /// The recent sales that are already in a history, since each read overlaps the last.
    taken: HashMap<SaleKey, Timestamp>,
    read_at: Option<Timestamp>,
}

/// The sales of one identity.
#[derive(Default)]
struct History {
    /// Newest first.
    sales: Vec<Sold>,
    comps: Option<Comps>,
}

impl Table {
    fn history(&self, card: &Card) -> Option<&History> {
        self.by_identity.get(&Slab::of(card).copy_key()?)
    }

    /// The time from which to read the store's sales.
    fn read_from(&mut self, now: Timestamp) -> Timestamp {
        // A clock that was ahead has let go of sales that still count.
        if self.read_at.is_some_and(|at| time::is_ahead(at, now)) {
            *self = Self::default();
        }
        match self.read_at {
            Some(at) => time::before(at, LATE),
            None => time::before(now, WINDOW),
        }
    }

    fn has_taken(&self, mint: Address, sale: &Sale) -> bool {
        self.taken.contains_key(&SaleKey::of(mint, sale))
    }

    /// Returns whether the sale is new.
    fn add(&mut self, identity: &str, (sold_at, mint, sale): Sold) -> bool {
        if self
            .taken
            .insert(SaleKey::of(mint, &sale), sold_at)
            .is_some()
        {
            return false;
        }
        let history = self.by_identity.entry(identity.to_owned()).or_default();
        history.sales.push((sold_at, mint, sale));
        true
    }

    /// Works out the comps of the `changed` identities, which those with too old a sale join.
    fn update_comps(&mut self, changed: &mut HashSet<String>, now: Timestamp) {
        let oldest = time::before(now, WINDOW);
        for (identity, History { sales, comps }) in &mut self.by_identity {
            let has_old_sale = sales.last().is_some_and(|(at, ..)| *at < oldest);
            if has_old_sale || changed.contains(identity) {
                sales.retain(|(at, ..)| *at >= oldest);
                sales.sort_by_key(|(at, ..)| Reverse(*at));
                let dated_sales = sales.iter().map(|(at, _, sale)| (*at, sale));
                *comps = Some(Comps::of(dated_sales, now));
                changed.insert(identity.clone());
            }
        }
    }
}

impl Comparables {
    pub(crate) fn attach(&self, observations: &mut [Observation]) {
        let table = self.0.read();
        if table.by_identity.is_empty() {
            return;
        }
        for seen in observations {
            if let Some(card) = &mut seen.card {
                let comps = table.history(card).and_then(|history| history.comps);
                card.comps = comps.map(Box::new);
            }
        }
    }

    /// The sales of cards like this one, newest first, and what they come to.
    pub fn of(&self, card: &Card) -> (Vec<Sold>, Option<Comps>) {
        let table = self.0.read();
        match table.history(card) {
            Some(history) => (history.sales.clone(), history.comps),
            None => (Vec::new(), None),
        }
    }

    /// Reads the new sales and lets old ones go. Returns the identities whose comps have changed.
    pub async fn refresh(&self, store: &Store) -> Result<HashSet<String>, StoreError> {
        let now = Timestamp::now();
        let since = self.0.write().read_from(now);
        let mut sales = store.sales_since(since).await?;
        sales.retain(|(_, mint, sale)| !self.0.read().has_taken(*mint, sale));
        let mints: Vec<_> = sales.iter().map(|(_, mint, _)| *mint).collect();
        let cards = store.cards(&mints).await?;

        let mut table = self.0.write();
        let mut changed = HashSet::default();
        for (sold_at, mint, sale) in sales {
            if let Some(identity) = cards.get(&mint).and_then(|card| Slab::of(card).copy_key())
                && table.add(&identity, (sold_at, mint, sale))
            {
                changed.insert(identity);
            }
        }
        table
            .taken
            .retain(|_, at| time::between(*at, now) <= LATE * 2);
        table.update_comps(&mut changed, now);
        table.read_at = Some(now);
        Ok(changed)
    }
}
