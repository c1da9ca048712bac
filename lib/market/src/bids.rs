//! The bids on one card.

use std::{cmp::Reverse, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Address, AlertMemory, Offer, Source, Usdc, time, time::Timestamp};

/// How long a closed bid is remembered: longer than a node lags, or than two snapshots are apart.
const TOMBSTONE_LIFE: Duration = Duration::from_hours(1);
/// GrailSwap never says when a bid goes, so one that only it has shown is believed this long.
const UNWATCHED_LIFE: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bid {
    pub offer: Offer,
    /// When the chain last showed it. Nothing if only GrailSwap has.
    #[serde(serialize_with = "write_slot", deserialize_with = "read_slot")]
    pub slot: Option<u64>,
    /// When its present terms reached us.
    pub received_at: Timestamp,
    /// When a source last showed it open, or when it closed.
    pub seen_at: Timestamp,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub closed: bool,
    #[serde(default, skip_serializing_if = "AlertMemory::is_empty")]
    pub alerted: AlertMemory,
}

/// The stored form has 0 for no slot.
fn write_slot<S: Serializer>(slot: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(slot.unwrap_or(0))
}

fn read_slot<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    match u64::deserialize(deserializer)? {
        0 => Ok(None),
        slot => Ok(Some(slot)),
    }
}

/// Higher is better. The bidder breaks a tie, so that the order of arrival does not.
type Rank = (Usdc, Reverse<Address>);

impl Bid {
    /// Open and funded.
    pub fn is_live(&self) -> bool {
        !self.closed && self.offer.is_funded()
    }

    pub fn source(&self) -> Source {
        if self.slot.is_some() {
            Source::Chain
        } else {
            Source::GrailSwap
        }
    }

    pub fn rank(&self) -> Rank {
        (self.offer.price, Reverse(self.offer.bidder))
    }

    /// When an open bid closes by itself, or a closed one is forgotten.
    fn due_at(&self) -> Option<Timestamp> {
        if self.closed {
            return Some(time::after(self.seen_at, TOMBSTONE_LIFE));
        }
        if self.source() == Source::Chain {
            return self.offer.expires_at;
        }
        let doubted_at = time::after(self.seen_at, UNWATCHED_LIFE);
        Some(doubted_at.min(self.offer.expires_at.unwrap_or(Timestamp::MAX)))
    }
}

/// One bid for each bidder. Closed ones stay for a while, so that a late report cannot revive them.
///
/// They are kept in three orders, so that a change to one bid never reads the others. Sorted lists
/// take far less memory than trees would for the usual one or two bids.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Bid>")]
pub struct Bids {
    #[expect(
        clippy::vec_box,
        reason = "an insertion then moves pointers, and not whole bids"
    )]
    by_bidder: Vec<Box<Bid>>,
    live_by_rank: Vec<Rank>,
    by_due_time: Vec<(Timestamp, Address)>,
}

impl From<Vec<Bid>> for Bids {
    fn from(list: Vec<Bid>) -> Self {
        let mut bids = Self::default();
        for bid in list {
            bids.put(bid);
        }
        bids
    }
}

impl Serialize for Bids {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.by_bidder.serialize(serializer)
    }
}

impl Bids {
    pub fn is_empty(&self) -> bool {
        self.by_bidder.is_empty()
    }

    /// All of them, closed ones included.
    pub fn iter(&self) -> impl Iterator<Item = &Bid> {
        self.by_bidder.iter().map(Box::as_ref)
    }

    /// The open ones, highest first.
    pub fn open(&self) -> Vec<&Bid> {
        let mut open: Vec<_> = self.iter().filter(|bid| !bid.closed).collect();
        open.sort_by_key(|bid| Reverse(bid.rank()));
        open
    }

    /// The open and funded ones, highest first.
    pub fn live(&self) -> impl Iterator<Item = &Bid> {
        let ranks = self.live_by_rank.iter().rev();
        ranks.filter_map(|(_, Reverse(bidder))| self.get(*bidder))
    }

    pub fn count_live(&self) -> usize {
        self.live_by_rank.len()
    }

    pub fn get(&self, bidder: Address) -> Option<&Bid> {
        let index = self.find(bidder).ok()?;
        Some(&self.by_bidder[index])
    }

    /// The next time at which a bid closes or is forgotten, and whose bid that is.
    pub fn next_due(&self) -> Option<(Timestamp, Address)> {
        self.by_due_time.first().copied()
    }

    /// Adds a bid, in place of that bidder's earlier one.
    pub fn put(&mut self, bid: Bid) {
        let bidder = bid.offer.bidder;
        self.take(bidder);
        if bid.is_live() {
            insert_sorted(&mut self.live_by_rank, bid.rank());
        }
        if let Some(due_at) = bid.due_at() {
            insert_sorted(&mut self.by_due_time, (due_at, bidder));
        }
        let (Ok(index) | Err(index)) = self.find(bidder);
        insert_at(&mut self.by_bidder, index, Box::new(bid));
    }

    pub fn take(&mut self, bidder: Address) -> Option<Bid> {
        let index = self.find(bidder).ok()?;
        let bid = self.by_bidder.remove(index);
        remove_sorted(&mut self.live_by_rank, &bid.rank());
        if let Some(due_at) = bid.due_at() {
            remove_sorted(&mut self.by_due_time, &(due_at, bidder));
        }
        Some(*bid)
    }

    /// Changes one bid, if there is one from this bidder.
    pub fn update<R>(&mut self, bidder: Address, change: impl FnOnce(&mut Bid) -> R) -> Option<R> {
        let mut bid = self.take(bidder)?;
        let result = change(&mut bid);
        self.put(bid);
        Some(result)
    }

    /// Changes every bid, and keeps those for which `change` returns true.
    pub fn update_all(&mut self, mut change: impl FnMut(&mut Bid) -> bool) {
        for mut bid in std::mem::take(self).by_bidder {
            if change(&mut bid) {
                self.put(*bid);
            }
        }
    }

    fn find(&self, bidder: Address) -> Result<usize, usize> {
        self.by_bidder
            .binary_search_by_key(&bidder, |bid| bid.offer.bidder)
    }
}

fn insert_sorted<T: Ord>(list: &mut Vec<T>, item: T) {
    let (Ok(index) | Err(index)) = list.binary_search(&item);
    insert_at(list, index, item);
}

fn insert_at<T>(list: &mut Vec<T>, index: usize, item: T) {
    // A vector's own growth would leave most of the book's short lists half empty.
    if list.len() == list.capacity() {
        list.reserve_exact(1 + list.len() / 4);
    }
    list.insert(index, item);
}

fn remove_sorted<T: Ord>(list: &mut Vec<T>, item: &T) {
    if let Ok(index) = list.binary_search(item) {
        list.remove(index);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{option, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::Funding;

    #[derive(Clone, Copy, Debug)]
    enum Edit {
        Put,
        Take,
        Update,
    }

    fn edit() -> impl Strategy<Value = Edit> {
        prop_oneof![2 => Just(Edit::Put), 1 => Just(Edit::Take), 1 => Just(Edit::Update)]
    }

    /// Few values, so that bidders, prices and times often tie.
    fn bid() -> impl Strategy<Value = Bid> {
        let moment = || (0..3_i64).prop_map(|hour| Timestamp::from_second(hour * 3_600).unwrap());
        let amount = || (1..4_u64).prop_map(Usdc::from_micro);
        let offer = (0..6_u8, amount(), amount(), option::of(moment())).prop_map(
            |(wallet, price, available, expires_at)| Offer {
                account: Address([wallet; 32]),
                bidder: Address([wallet; 32]),
                price,
                expires_at,
                placed: 0,
                funding: Funding {
                    available,
                    ..Funding::default()
                },
                standing: false,
            },
        );
        (
            offer,
            option::of(Just(1_u64)),
            moment(),
            prop::bool::weighted(0.2),
        )
            .prop_map(|(offer, slot, seen_at, closed)| Bid {
                offer,
                slot,
                received_at: seen_at,
                seen_at,
                closed,
                alerted: AlertMemory::default(),
            })
    }

    fn assert_in_order(bids: &Bids, expected: &BTreeMap<Address, Bid>) {
        assert!(bids.iter().eq(expected.values()));

        let mut live: Vec<_> = expected.values().filter(|bid| bid.is_live()).collect();
        live.sort_by_key(|bid| Reverse(bid.rank()));
        assert_eq!(bids.live().collect::<Vec<_>>(), live);
        assert_eq!(bids.count_live(), live.len());

        let mut due: Vec<_> = expected
            .values()
            .filter_map(|bid| Some((bid.due_at()?, bid.offer.bidder)))
            .collect();
        due.sort_unstable();
        assert_eq!(bids.by_due_time, due);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_order_survives_any_edits(edits in prop::collection::vec((edit(), bid()), 60)) {
            let mut bids = Bids::default();
            let mut expected = BTreeMap::<Address, Bid>::new();
            for (edit, bid) in edits {
                let bidder = bid.offer.bidder;
                match edit {
                    Edit::Put => {
                        bids.put(bid.clone());
                        expected.insert(bidder, bid);
                    }
                    Edit::Take => {
                        prop_assert_eq!(bids.take(bidder), expected.remove(&bidder));
                    }
                    Edit::Update => {
                        bids.update(bidder, |known| *known = bid.clone());
                        expected.entry(bidder).and_modify(|known| *known = bid);
                    }
                }
                assert_in_order(&bids, &expected);
            }
        }
    }
}
