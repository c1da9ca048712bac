//! Each guard, just passing and just failing.

use std::sync::LazyLock;

use engine::Rule;
use market::{
    Address, AlertMemory, CardState, Context, Fee, Holding, Intent, Listing, Offer, Origin,
    Removal, RemovalReason, Source, Trade, TradeState, Venue, Versions,
};
use store::Halt;

use super::assess;
use crate::{
    caps::Caps,
    facts::{Facts, Occasion},
    opening,
    settings::{Mode, Settings},
    testing::{
        BIDDER, MINT, SELLER, USER, buy, by_hand, card, key_limits, later, now, offer, sale,
        signer_status, usdc,
    },
};

static AUTO: LazyLock<Settings> = LazyLock::new(|| in_mode(Mode::Auto));

const BUY_RULE: &str = "id = 'r'\nmax_price_to_insured_pct = 70\naction = 'buy'";
const FLIP_RULE: &str = "id = 'r'\non = 'arbitrage'\naction = 'flip'";

fn in_mode(mode: Mode) -> Settings {
    Settings {
        mode,
        ..Settings::default()
    }
}

/// A card that is insured at $100, listed at $70 and bid on at $90.
pub(super) fn usual() -> Facts<'static> {
    let mut state = CardState::unlisted(card());
    state.listings.push(Listing {
        venue: Venue::default(),
        seller: Some(SELLER),
        generation: 0,
        comebacks: 0,
        price: Some(usdc("70")),
        previous_price: None,
        source: Source::Chain,
        changed_at: now(),
        received_at: now(),
        proven_at: Some(now()),
        versions: Versions::default(),
        standing: false,
        removal: None,
        alerted: AlertMemory::default(),
    });
    let mut facts = Facts {
        occasion: Occasion::BeforeBuild,
        settings: &AUTO,
        halt: None,
        rule: None,
        state,
        is_bid_fresh: false,
        context: Context {
            wallets: vec![USER],
            fee: Some(Fee::USUAL),
            ..Context::default()
        },
        cost: None,
        caps: Caps::default(),
        under_way: Vec::new(),
        now: now(),
    };
    facts.put_fresh_bid(BIDDER, Some(offer(BIDDER, usdc("90"))));
    facts
}

/// The same card, which we bought for `cost`.
fn bought_for(cost: &str) -> Facts<'static> {
    let mut facts = usual();
    facts.state.listings.clear();
    facts.cost = Some(usdc(cost));
    facts
}

fn with_rule(text: &str) -> Facts<'static> {
    Facts {
        rule: Some(Rule::from_text(text).unwrap()),
        ..usual()
    }
}

fn flip() -> Trade {
    Trade {
        then: Some(sale("90")),
        ..by_hand(buy("70"))
    }
}

fn by_rule(trade: Trade) -> Trade {
    Trade {
        rule: Some("r".into()),
        origin: Origin::Rule,
        approved: false,
        ..trade
    }
}

#[track_caller]
fn passes(trade: &Trade, facts: &Facts<'_>) {
    assert_eq!(assess(trade, facts).obstacles, Vec::<String>::new());
}

#[track_caller]
fn is_stopped(trade: &Trade, facts: &Facts<'_>, why: &str) {
    let obstacles = assess(trade, facts).obstacles;
    let first = obstacles.first().map(String::as_str).unwrap_or_default();
    assert!(first.contains(why), "{obstacles:?}");
}

#[test]
fn a_purchase_by_hand_stops_if_the_value_has_fallen_below_its_price() {
    let mut trade = by_hand(buy("70"));
    trade.insured_value_usdc = Some(usdc("100"));
    let mut facts = usual();
    facts.state.card.insured_usdc = Some(usdc("70"));
    passes(&trade, &facts);
    facts.state.card.insured_usdc = Some(usdc("69.99"));
    is_stopped(&trade, &facts, "has fallen");

    trade.insured_value_usdc = Some(usdc("69.99"));
    passes(&trade, &facts);
    facts.occasion = Occasion::AfterBuild { price: usdc("70") };
    facts.state.card.insured_usdc = Some(usdc("0"));
    is_stopped(&trade, &facts, "has fallen");
}

#[test]
fn a_halt_and_a_pause_are_both_reported() {
    let mut facts = usual();
    passes(&flip(), &facts);
    facts.halt = Some(Halt {
        reason: "a test".into(),
        at: now(),
    });
    facts.context.market_paused = true;
    assert_eq!(
        assess(&flip(), &facts).obstacles,
        [
            "trading is halted: a test",
            "Collector Crypt has paused its market"
        ]
    );
}

#[test]
fn only_a_person_buys_a_card_again_and_not_on_paper() {
    let paper = in_mode(Mode::Paper);
    let trade = by_hand(buy("70"));
    let facts = Facts {
        cost: Some(usdc("60")),
        ..with_rule(BUY_RULE)
    };
    passes(&trade, &facts);
    is_stopped(&by_rule(trade.clone()), &facts, "already bought");
    is_stopped(
        &trade,
        &Facts {
            settings: &paper,
            ..facts
        },
        "already bought",
    );
}

#[test]
fn a_removed_listing_and_a_new_owners_are_gone() {
    let trade = by_hand(buy("70"));
    let mut facts = usual();
    facts.state.listings[0].seller = None;
    passes(&trade, &facts);
    facts.state.listings[0].seller = Some(Address([7; 32]));
    is_stopped(&trade, &facts, "the listing is gone");

    let mut facts = usual();
    facts.state.listings[0].removal = Some(Removal::new(RemovalReason::Sold, false));
    is_stopped(&trade, &facts, "the listing is gone");
}

#[test]
fn the_users_own_listing_is_not_bought() {
    let from_anyone = by_hand(Intent {
        party: None,
        ..buy("70")
    });
    let mut facts = usual();
    passes(&from_anyone, &facts);
    facts.context.wallets.push(SELLER);
    is_stopped(&by_hand(buy("70")), &facts, "your own");
    is_stopped(&from_anyone, &facts, "your own");

    facts.state.listings[0].seller = None;
    passes(&from_anyone, &facts);
    facts.state.holding = Some(Holding {
        held: true,
        wallet: None,
        as_of: now(),
    });
    is_stopped(&from_anyone, &facts, "your own");
}

#[test]
fn a_card_that_we_did_not_buy_must_be_sellable() {
    let opted_in = Settings {
        sellable: vec![MINT],
        ..in_mode(Mode::Auto)
    };
    let trade = by_hand(sale("90"));
    passes(&trade, &bought_for("70"));
    is_stopped(&trade, &usual(), "`sellable`");
    passes(
        &trade,
        &Facts {
            settings: &opted_in,
            ..usual()
        },
    );
}

#[test]
fn a_sale_clears_both_floors_after_the_fee() {
    // It brings $88.20, which is 75% of $117.60.
    let trade = by_hand(sale("90"));
    passes(&trade, &bought_for("88.2"));
    is_stopped(&trade, &bought_for("88.21"), "of the card's cost");
    let dear_flip = Trade {
        intent: buy("88.21"),
        ..flip()
    };
    is_stopped(&dear_flip, &usual(), "of the card's cost");

    let mut facts = bought_for("70");
    facts.state.card.insured_usdc = Some(usdc("117.6"));
    passes(&trade, &facts);
    facts.state.card.insured_usdc = Some(usdc("117.61"));
    is_stopped(&trade, &facts, "below 75% of the card's insured value");
    facts.context.fee = None;
    is_stopped(&trade, &facts, "fee is unknown");
    facts.state.card.insured_usdc = None;
    is_stopped(&trade, &facts, "value is unknown");
}

#[test]
fn the_rule_runs_again_at_the_price_that_would_be_paid() {
    let trade = by_rule(by_hand(buy("70")));
    let mut facts = with_rule(BUY_RULE);
    passes(&trade, &facts);
    is_stopped(
        &by_rule(by_hand(buy("70.01"))),
        &facts,
        "rule r no longer matches",
    );
    facts.occasion = Occasion::AfterBuild {
        price: usdc("70.01"),
    };
    is_stopped(&trade, &facts, "rule r no longer matches");

    is_stopped(&trade, &usual(), "rule r no longer trades");
    is_stopped(&trade, &with_rule("id = 'r'"), "rule r no longer trades");
}

#[test]
fn a_flips_rule_is_judged_on_its_own_bid_and_not_on_the_best() {
    let other = Address([7; 32]);
    let mut facts = with_rule(FLIP_RULE);
    facts.put_fresh_bid(other, Some(offer(other, usdc("95"))));
    passes(&by_rule(flip()), &facts);
    facts.put_fresh_bid(BIDDER, None);
    is_stopped(&by_rule(flip()), &facts, "rule r no longer matches");
}

#[test]
fn a_follow_up_does_not_answer_to_the_rule() {
    let made = Trade {
        state: TradeState::Confirmed,
        ..by_rule(flip())
    };
    let follow_up = opening::follow_up(&made, &AUTO, now()).unwrap();
    assert_eq!(follow_up.parent_id, Some(made.id));
    passes(&follow_up, &bought_for("70"));
}

#[test]
fn a_sale_needs_a_fresh_value_once_the_trader_has_tried_to_read_it() {
    let mut facts = usual();
    facts.now = later(1_800);
    passes(&flip(), &facts);
    facts.now = later(1_801);
    is_stopped(&flip(), &facts, "value is old");
    passes(&by_hand(buy("70")), &facts);
    facts.occasion = Occasion::Preview;
    passes(&flip(), &facts);
}

#[test]
fn the_bid_must_be_there_and_no_lower() {
    let mut facts = usual();
    facts.put_fresh_bid(BIDDER, Some(offer(BIDDER, usdc("89.99"))));
    is_stopped(&flip(), &facts, "dropped to $89.99");
    facts.put_fresh_bid(BIDDER, None);
    is_stopped(&flip(), &facts, "the bid is gone");

    // The book's word counts only in a preview.
    facts.is_bid_fresh = false;
    passes(&flip(), &facts);
    facts.occasion = Occasion::Preview;
    is_stopped(&flip(), &facts, "the bid is gone");
}

#[test]
fn the_escrow_must_cover_our_other_sales_too() {
    let with_escrow = |available| {
        let mut bid = offer(BIDDER, usdc("90"));
        bid.funding.available = usdc(available);
        let mut facts = usual();
        facts.put_fresh_bid(BIDDER, Some(bid));
        facts.under_way.push(by_hand(sale("10")));
        facts
    };
    passes(&flip(), &with_escrow("100"));
    is_stopped(&flip(), &with_escrow("99.99"), "escrow does not cover");
}

#[test]
fn the_bid_must_outlast_every_leg() {
    let expiring = |mut facts: Facts<'static>, seconds| {
        let bid = Offer {
            expires_at: Some(later(seconds)),
            ..offer(BIDDER, usdc("90"))
        };
        facts.put_fresh_bid(BIDDER, Some(bid));
        facts
    };
    passes(&flip(), &expiring(usual(), 300));
    is_stopped(&flip(), &expiring(usual(), 299), "under 5 min left");
    let trade = by_hand(sale("90"));
    passes(&trade, &expiring(bought_for("70"), 60));
    is_stopped(&trade, &expiring(bought_for("70"), 59), "under 60 s left");
}

#[test]
fn the_users_and_the_owners_bids_do_not_count() {
    for (bidder, why) in [(USER, "your own wallets"), (SELLER, "the card's owner")] {
        let mut facts = usual();
        facts.put_fresh_bid(bidder, Some(offer(bidder, usdc("90"))));
        let then = Some(Intent {
            party: Some(bidder),
            ..sale("90")
        });
        is_stopped(&Trade { then, ..flip() }, &facts, why);
    }
}

#[test]
fn a_higher_or_missing_ask_is_left_to_grailswap_in_a_real_purchase() {
    let low = by_hand(buy("69.99"));
    let mut facts = usual();
    passes(&low, &facts);
    facts.occasion = Occasion::BeforePaperTrade;
    passes(&by_hand(buy("70")), &facts);
    is_stopped(&low, &facts, "the ask is now $70.00");
    facts.occasion = Occasion::Preview;
    passes(&by_hand(buy("70")), &facts);
    is_stopped(&low, &facts, "not listed at or below that price");

    facts.state.listings.clear();
    is_stopped(&low, &facts, "not listed at or below that price");
    facts.occasion = Occasion::BeforeBuild;
    passes(&low, &facts);
}

#[test]
fn the_caps_keep_room_for_the_sales_of_other_flips() {
    let mut facts = usual();
    let other_sale = Intent {
        mint: Address([8; 32]),
        party: Some(Address([7; 32])),
        ..sale("40")
    };
    facts.under_way.push(Trade {
        then: Some(other_sale),
        ..flip()
    });
    facts.caps.grailswap = Some(key_limits("90", "200"));
    facts.caps.signer = Some(signer_status("100"));
    passes(&flip(), &facts);
    facts.caps.grailswap = Some(key_limits("90", "199.99"));
    is_stopped(&flip(), &facts, "both legs");
    facts.caps.signer = Some(signer_status("100.01"));
    is_stopped(&flip(), &facts, "the mandate does not cover it");
}

#[test]
fn any_leg_above_the_threshold_needs_the_signers_admin() {
    let mut facts = usual();
    facts.caps.signer = Some(signer_status("0"));
    assert!(!assess(&by_hand(buy("80")), &facts).needs_signer_admin);
    assert!(assess(&by_hand(buy("80.01")), &facts).needs_signer_admin);
    assert!(assess(&flip(), &facts).needs_signer_admin);
}

#[test]
fn a_doubtful_trade_waits_until_it_is_approved() {
    let approve = in_mode(Mode::Approve);
    let at = |price| by_rule(by_hand(buy(price)));
    let on_bid = |price| Trade {
        rests_on_bid: true,
        ..at(price)
    };
    let mut unvalued = usual();
    unvalued.state.card.insured_usdc = None;

    for trade in [at("30"), at("80.01"), on_bid("80")] {
        assert_eq!(assess(&trade, &usual()).approval_reason, None);
    }
    let cases = [
        (at("29.99"), usual(), "value is wrong"),
        (on_bid("80.01"), usual(), "if the bid goes"),
        (at("70"), unvalued, "value is unknown"),
        (
            Trade {
                standing: true,
                ..at("70")
            },
            usual(),
            "already on the market",
        ),
        (
            Trade {
                origin: Origin::Agent,
                ..at("70")
            },
            usual(),
            "an agent",
        ),
        (
            at("70"),
            Facts {
                settings: &approve,
                ..usual()
            },
            "in this mode",
        ),
    ];
    for (mut trade, facts, why) in cases {
        assert!(
            assess(&trade, &facts)
                .approval_reason
                .unwrap()
                .contains(why)
        );
        trade.approved = true;
        assert_eq!(assess(&trade, &facts).approval_reason, None);
    }
}
