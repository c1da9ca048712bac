//! Compares a few orders with a book of one card.

use market::{AlertMemory, Bid, Funding, Removal, Versions};

use super::*;

const CARD: Address = Address([1; 32]);
const SELLER: Address = Address([2; 32]);
const BIDDER: Address = Address([3; 32]);

fn ask(price: u64) -> Change {
    Change::Ask(Ask {
        seller: Some(SELLER),
        price: Usdc::from_micro(price),
        ..Ask::default()
    })
}

fn offer(price: u64, available: u64) -> Offer {
    Offer {
        account: Address([4; 32]),
        bidder: BIDDER,
        price: Usdc::from_micro(price),
        expires_at: None,
        placed: 1,
        funding: Funding {
            available: Usdc::from_micro(available),
            ..Funding::default()
        },
        standing: false,
    }
}

/// An ask of 100, and a funded bid of 50.
fn known_card() -> CardState {
    let now = Timestamp::now();
    let mut state = CardState::default();
    state.listings.push(Listing {
        venue: Venue::CollectorCrypt,
        seller: Some(SELLER),
        generation: 0,
        comebacks: 0,
        price: Some(Usdc::from_micro(100)),
        previous_price: None,
        source: Source::Chain,
        changed_at: now,
        received_at: now,
        proven_at: None,
        versions: Versions::default(),
        standing: false,
        removal: None,
        alerted: AlertMemory::default(),
    });
    state.bids.put(Bid {
        offer: offer(50, 50),
        slot: Some(1),
        received_at: now,
        seen_at: now,
        closed: false,
        alerted: AlertMemory::default(),
    });
    state
}

fn compare(state: CardState, orders: &[Change]) -> Differences {
    let orders = orders
        .iter()
        .map(|change| observation(CARD, 2, change.clone()));
    let book = Book::from_iter([(CARD, state)]);
    Differences::between(orders.collect(), &book, &SnapshotStats::default())
}

fn changes(observations: Vec<Observation>) -> Vec<Change> {
    observations.into_iter().map(|seen| seen.change).collect()
}

#[test]
fn the_same_orders_make_no_difference() {
    let found = compare(known_card(), &[ask(100), Change::Bid(offer(50, 900))]);
    assert!(found.changed.is_empty());
    assert!(found.gone.is_empty());
}

#[test]
fn a_new_price_or_lost_funding_is_a_change_and_the_ask_comes_first() {
    for bid in [offer(60, 60), offer(50, 49)] {
        let bid = Change::Bid(bid);
        let found = compare(known_card(), &[bid.clone(), ask(90)]);
        assert_eq!(changes(found.changed), [ask(90), bid]);
        assert!(found.gone.is_empty());
    }
}

#[test]
fn an_ask_that_only_another_source_showed_is_a_change() {
    let mut state = known_card();
    state.listings[0].source = Source::GrailSwap;
    assert_eq!(changes(compare(state, &[ask(100)]).changed), [ask(100)]);
}

#[test]
fn a_removed_ask_comes_back_unless_its_card_has_moved() {
    let mut state = known_card();
    state.listings[0].removal = Some(Removal::new(RemovalReason::Delisted, false));
    assert_eq!(compare(state.clone(), &[ask(100)]).changed.len(), 1);
    state.listings[0].removal = Some(Removal::new(RemovalReason::Transferred, false));
    assert!(compare(state, &[ask(100)]).changed.is_empty());
}

#[test]
fn what_only_the_book_holds_is_gone() {
    let expected = [
        removal(Some(SELLER), RemovalReason::Unknown),
        Change::BidClosed { bidder: BIDDER },
    ];
    assert_eq!(changes(compare(known_card(), &[]).gone), expected);
}

#[test]
fn nothing_is_gone_from_a_card_that_is_not_followed() {
    let mut stats = SnapshotStats::default();
    stats.foreign.insert(CARD);
    let book = Book::from_iter([(CARD, known_card())]);
    assert!(
        Differences::between(Vec::new(), &book, &stats)
            .gone
            .is_empty()
    );
}
