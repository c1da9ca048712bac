//! Feeds the mirror accounts, and reads its news.

use venues::solana::{Urgency, accounts::Standard};

use super::*;

const CARD: Address = Address([1; 32]);
const SELLER: Address = Address([2; 32]);
const BIDDER: Address = Address([3; 32]);
const LISTING: Address = Address([4; 32]);
const OFFER: Address = Address([5; 32]);
const ESCROW: Address = Address([6; 32]);

fn numbered(kind: u8, number: u64) -> Address {
    let mut bytes = [kind; 32];
    bytes[..8].copy_from_slice(&number.to_be_bytes());
    Address(bytes)
}

fn listing(collection: Address, price: u64) -> ProgramAccount {
    ProgramAccount::Listing(ListingAccount {
        mint: CARD,
        collection,
        seller: SELLER,
        standard: Standard::PlainNft,
        price: Usdc::from_micro(price),
        created_at: Timestamp::UNIX_EPOCH,
        updated_at: Timestamp::UNIX_EPOCH,
    })
}

fn offer(mint: Address, collection: Address, price: u64) -> ProgramAccount {
    ProgramAccount::Offer(OfferAccount {
        mint,
        collection,
        bidder: BIDDER,
        price: Usdc::from_micro(price),
        created: 1,
        expires_at: None,
    })
}

impl Mirror {
    fn list(&mut self, slot: u64, price: u64) {
        self.put(
            slot,
            LISTING,
            listing(CORE_COLLECTION, price),
            Origin::Socket,
        );
    }

    /// Bids on the card with this number.
    fn bid(&mut self, slot: u64, number: u64, price: u64) {
        let account = offer(numbered(7, number), CORE_COLLECTION, price);
        self.put(slot, numbered(8, number), account, Origin::Socket);
    }

    fn track(&mut self, slot: u64, balance: u64) {
        let balance = Usdc::from_micro(balance);
        let account = ProgramAccount::Escrow {
            wallet: BIDDER,
            balance,
        };
        self.put(slot, ESCROW, account, Origin::Socket);
    }

    fn hold(&mut self, slot: u64, balance: u64) {
        let value = vec![(BIDDER, Usdc::from_micro(balance))];
        self.fund(Read { slot, value });
    }

    fn set_balance(&mut self, slot: u64, balance: u64) {
        self.track(slot, balance);
        self.hold(slot, balance);
    }

    /// Takes the news, as a line for each record.
    fn told(&mut self) -> Vec<String> {
        let news = std::mem::take(&mut self.news);
        let mut lines = Vec::new();
        for event in news.events {
            let Event::Escrow(escrow) = event else {
                panic!("unexpected {event:?}");
            };
            lines.push(format!(
                "escrow {} at {}",
                escrow.available.micro(),
                escrow.slot
            ));
        }
        for seen in news.observations {
            lines.push(match seen.change {
                Change::Ask(ask) => format!("ask {}", ask.price.micro()),
                Change::Bid(bid) if bid.standing => format!("standing {}", bid.price.micro()),
                Change::Bid(bid) if bid.is_funded() => format!("funded {}", bid.price.micro()),
                Change::Bid(bid) => format!("unfunded {}", bid.price.micro()),
                Change::Removed(removed) => removed.reason.name().to_owned(),
                Change::BidClosed { .. } => "closed".to_owned(),
                other => panic!("unexpected {other:?}"),
            });
        }
        lines
    }
}

#[test]
fn an_older_or_unchanged_listing_is_no_news() {
    let mut mirror = Mirror::default();
    mirror.list(10, 100);
    mirror.list(9, 90);
    mirror.list(11, 100);
    mirror.list(12, 80);
    assert_eq!(mirror.told(), ["ask 100", "ask 80"]);
}

#[test]
fn a_tombstone_stops_only_what_came_before_it() {
    let mut mirror = Mirror::default();
    mirror.list(10, 100);
    mirror.close(9, LISTING, Some(RemovalReason::Delisted));
    assert_eq!(mirror.told(), ["ask 100"]);

    mirror.close(12, LISTING, Some(RemovalReason::Delisted));
    mirror.list(12, 90);
    mirror.list(13, 80);
    assert_eq!(mirror.told(), ["delisted", "ask 80"]);
}

#[test]
fn a_bid_is_told_once_its_funding_is_known() {
    let mut mirror = Mirror::default();
    mirror.track(10, 100);
    mirror.bid(10, 1, 100);
    mirror.bid(10, 2, 50);
    mirror.close(11, numbered(8, 2), None);
    assert_eq!(mirror.told(), ["closed"]);
    let unread = mirror.wallets.take_unread(Urgency::Now, 100);
    assert_eq!(unread.wallets, [BIDDER]);
    assert_eq!(unread.min_slot, 10);

    mirror.hold(11, 100);
    mirror.hold(12, 100);
    assert_eq!(mirror.told(), ["funded 100"]);
}

#[test]
fn a_withdrawal_counts_at_once_and_a_deposit_once_it_is_read() {
    let mut mirror = Mirror::default();
    mirror.set_balance(10, 30);
    mirror.bid(10, 1, 10);
    mirror.bid(10, 2, 20);
    mirror.bid(10, 3, 40);
    assert_eq!(mirror.told(), ["funded 10", "funded 20", "unfunded 40"]);

    mirror.track(11, 10);
    assert_eq!(mirror.told(), ["unfunded 20"]);
    mirror.hold(11, 10);
    mirror.track(12, 19);
    assert!(!mirror.wallets.has_unread(Urgency::Now));

    mirror.track(13, 40);
    assert!(mirror.told().is_empty());
    assert!(mirror.wallets.has_unread(Urgency::Now));
    mirror.hold(13, 40);
    assert_eq!(mirror.told(), ["funded 20", "funded 40"]);
}

#[test]
fn a_repriced_bid_follows_the_balance_at_its_new_price() {
    let mut mirror = Mirror::default();
    mirror.set_balance(10, 100);
    mirror.bid(10, 1, 90);
    mirror.bid(11, 1, 20);
    mirror.track(12, 50);
    assert_eq!(mirror.told(), ["funded 90", "funded 20"]);
    assert_eq!(
        mirror.wallets.take_commitments(),
        [(BIDDER, Usdc::from_micro(20))]
    );
}

#[test]
fn each_flap_under_a_thousand_bids_is_one_event() {
    let mut mirror = Mirror::default();
    for number in 1..=1_000 {
        mirror.set_balance(number, number);
        mirror.bid(number, number, number);
        assert_eq!(mirror.told(), [format!("funded {number}")]);
    }
    for slot in [2_000, 3_000, 4_000] {
        mirror.set_balance(slot, 0);
        assert_eq!(mirror.told(), [format!("escrow 0 at {slot}")]);
        mirror.set_balance(slot + 1, 1_000);
        assert_eq!(mirror.told(), [format!("escrow 1000 at {}", slot + 1)]);
    }

    mirror.set_balance(5_000, 992);
    assert_eq!(mirror.told().len(), 8);
    mirror.set_balance(5_001, 983);
    assert_eq!(mirror.told(), ["escrow 983 at 5001"]);
}

#[test]
fn a_bid_in_the_same_batch_does_not_undo_an_escrow_event() {
    let mut mirror = Mirror::default();
    mirror.set_balance(10, 100);
    for number in 0..9 {
        mirror.bid(10, number, 100);
    }
    mirror.hold(10, 0);
    let told = mirror.told();
    assert_eq!(told[0], "escrow 0 at 10");
    assert_eq!(told[1..], ["unfunded 100"; 9]);
}

#[test]
fn activity_during_a_gap_releases_only_that_cards_orders() {
    let mut mirror = Mirror::default();
    mirror.open_gap();
    mirror.set_balance(10, 100);
    let accounts = vec![
        (OFFER, offer(CARD, CORE_COLLECTION, 70)),
        (numbered(8, 1), offer(numbered(7, 1), CORE_COLLECTION, 60)),
    ];
    mirror.put_snapshot(10, accounts);
    assert!(mirror.told().is_empty());

    mirror.list(11, 50);
    assert_eq!(mirror.told(), ["ask 50", "standing 70"]);
    mirror.track(12, 0);
    assert_eq!(mirror.told(), ["unfunded 70"]);
    assert_eq!(mirror.take_orders(|_| true).len(), 3);
}

#[test]
fn an_offer_in_another_collection_counts_only_after_a_listing_in_it() {
    let collection = Address([9; 32]);
    let mut mirror = Mirror::default();
    mirror.set_balance(10, 100);
    mirror.put(10, OFFER, offer(CARD, collection, 70), Origin::Socket);
    assert!(!mirror.holds(OFFER));

    mirror.put(11, LISTING, listing(collection, 90), Origin::Socket);
    mirror.put(12, OFFER, offer(CARD, collection, 70), Origin::Socket);
    assert_eq!(mirror.told(), ["ask 90", "funded 70"]);
}
