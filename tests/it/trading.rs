//! The trader: its modes, its guards, and how it meets GrailSwap's answers.

use market::TradeState::{Confirmed, Expired, Failed, Paper, Proposed, Skipped, Unknown};
use sandbox::{
    Standard::{Core, Pnft},
    Trap, USD, address,
};

use crate::harness::{
    Site, eventually, listing_event,
    trading::{BUY, FUNDS, MANDATE},
};

const FLIP: &str = "[[rule]]\nid = 'flip'\non = 'arbitrage'\naction = 'flip'\n";

#[tokio::test(flavor = "multi_thread")]
async fn paper_mode_needs_no_key_and_records_what_would_have_happened() {
    let mut site = Site::new(FLIP).await;
    site.follow_chain();
    let mint = site.mint("Mew");
    let _process = site.run().await;
    site.bid(mint, "bidder", 90);
    site.world().list(mint, 70 * USD);
    eventually("both legs", async || {
        site.command(&["trades"])
            .await
            .stdout
            .contains("paper: spent $70.00, received $88.20, profit after fees 18.20")
    })
    .await;
    site.trade(mint, Paper).await;
    assert!(site.requests("/api/agent").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn two_rules_buy_a_card_once_and_flips_settle_for_both_standards() {
    let site = Site::trading(
        &[
            BUY.replace("80", "60"),
            BUY.replace("80", "61")
                .replace("id = 'buy'", "id = 'again'"),
            FLIP.into(),
        ]
        .concat(),
        "auto",
    )
    .await;
    let [kept, core, pnft] = [("Kept", Pnft), ("Core", Core), ("Token", Pnft)]
        .map(|(name, standard)| site.card(name, standard));
    let _processes = site.run_trading().await;
    site.world().list(kept, 50 * USD);
    for (mint, bidder) in [(core, "a"), (pnft, "b")] {
        site.bid(mint, bidder, 90);
        site.world().list(mint, 70 * USD);
        assert_eq!(
            site.trade(mint, Confirmed).await.moved_usdc,
            "88.2".parse().ok()
        );
        assert!(site.world().owns(address(bidder), mint));
    }
    assert!(site.owns(kept));
    assert_eq!(
        (site.usdc(), site.world().attempts()),
        (FUNDS - 50 * USD + 2 * 18_200_000, (5, 5))
    );
    site.command(&["trades"])
        .await
        .succeeded()
        .printed(&["profit after fees 36.40 USDC", "1 card held"]);
    site.command(&["signer", "verify", "audit.log"])
        .await
        .succeeded()
        .printed(&["5 of them signatures"]);
    eventually("an alert for each", async || {
        site.receiver
            .inbox()
            .accepted
            .iter()
            .filter(|alert| alert["type"] == "trade.confirmed")
            .count()
            == 5
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn doubtful_trades_wait_for_a_person_and_old_ones_never_trade() {
    let mut site = Site::trading(&[BUY.replace("80", "70"), FLIP.into()].concat(), "auto").await;
    site.configure("trading.approval_expiry = '12s'");
    let standing = site.list("Standing", 60);
    let [deep, dear, bait] = ["Deep", "Dear", "Bait"].map(|name| site.mint(name));
    site.world().revalue(dear, 300 * USD);
    let _processes = site.run_trading().await;
    site.world().list(deep, 10 * USD);
    site.world().list(dear, 180 * USD);
    site.bid(bait, "bidder", 140);
    site.world().list(bait, 120 * USD);
    let mut old = listing_event("Old", "50");
    old["created_at"] = (jiff::Timestamp::now().as_second() - 600).into();
    site.push(&old).await;
    assert!(
        site.reason(address("Old"), Skipped)
            .await
            .contains("too old")
    );
    for (mint, why) in [
        (standing, "already on the market"),
        (deep, "value is wrong"),
        (dear, "threshold"),
        (bait, "if the bid goes"),
    ] {
        assert!(site.reason(mint, Proposed).await.contains(why));
    }
    assert_eq!(site.world().attempts(), (0, 0));

    let id = async |mint| site.trade(mint, Proposed).await.id;
    site.command(&["trades", "approve", &id(standing).await[..8]])
        .await
        .succeeded()
        .printed(&["bought for $60.00"]);
    site.command(&["trades", "reject", &id(deep).await])
        .await
        .succeeded();
    // The store's word is not enough above the threshold.
    site.command(&["trades", "approve", &id(dear).await])
        .await
        .failed_with(&["signer approve --buy"]);
    site.command(&[
        "signer",
        "approve",
        "--admin-socket",
        "admin.sock",
        "--buy",
        &dear.to_string(),
        "--max-price",
        "180",
    ])
    .await
    .succeeded();
    site.command(&["trades", "approve", &id(dear).await])
        .await
        .succeeded();
    assert!(site.reason(bait, Expired).await.contains("nobody approved"));
    assert_eq!(site.usdc(), FUNDS - 240 * USD);

    // A cut in price replaces a proposal that waits.
    let store = site.store().await;
    for price in [8 * USD, 5 * USD] {
        site.world().list(deep, price);
        let is_proposed = |record: &store::TradeRecord| {
            (record.trade.state, record.trade.intent.price_usdc.micro()) == (Proposed, price)
        };
        eventually("the new terms", async || {
            store.open_trades().await.unwrap().iter().any(is_proposed)
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rule_runs_again_on_grailswaps_fresh_value() {
    let site = Site::trading(BUY, "auto").await;
    let mint = site.mint("Mew");
    let _processes = site.run_trading().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    site.world().faults.collectorcrypt_status = Some(503);
    site.world().revalue(mint, 72 * USD);
    site.world().list(mint, 70 * USD);
    assert!(
        site.reason(mint, Skipped)
            .await
            .contains("fresh value of $72.00, rule buy no longer matches")
    );
    site.command(&["signer", "verify", "audit.log"])
        .await
        .printed(&["0 entries"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lagging_venue_and_stale_blockhashes_are_ridden_out() {
    let site = Site::trading(BUY, "auto").await;
    let [unseen, refreshed, hidden, lost] = ["A", "B", "C", "D"].map(|name| site.mint(name));
    let _processes = site.run_trading().await;
    site.world().faults.unindexed_builds = 2;
    site.world().list(unseen, 70 * USD);
    site.trade(unseen, Confirmed).await;
    for (mint, hides) in [(refreshed, false), (hidden, true)] {
        site.world().faults.stale_build = true;
        site.world().faults.hides_staleness = hides;
        site.world().list(mint, 70 * USD);
        site.trade(mint, Confirmed).await;
    }
    site.world().faults.trap = Some(Trap {
        on: "/submit",
        after: true,
        hangs: false,
    });
    site.world().list(lost, 70 * USD);
    site.trade(lost, Confirmed).await;
    assert_eq!(site.world().attempts(), (4, 4));
    assert_eq!(site.requests("sign-ready").len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_uncertain_payment_blocks_the_next_until_its_blockhash_expires() {
    let site = Site::trading(BUY, "auto").await;
    let [first, worse, better] = ["First", "Worse", "Better"].map(|name| site.mint(name));
    let _processes = site.run_trading().await;
    site.world().faults.relay_fails = true;
    site.world().list(first, 70 * USD);
    site.trade(first, Unknown).await;
    site.world().list(worse, 75 * USD);
    site.world().list(better, 50 * USD);
    eventually("resubmissions", async || {
        site.requests("/submit").len() >= 4
    })
    .await;
    assert_eq!(site.world().attempts(), (1, 0));
    site.world().expire_blockhashes();
    site.world().faults.relay_fails = false;
    assert!(site.reason(first, Expired).await.contains("never landed"));
    assert!(
        site.trade(better, Confirmed).await.updated_at
            < site.trade(worse, Confirmed).await.updated_at
    );
    assert!(!site.owns(first));
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_halt_trading_lost_races_do_not_and_a_halt_outlives_a_restart() {
    let site = Site::trading(BUY, "auto").await;
    let [_signer, process] = site.run_trading().await;
    for (code, state) in [("listing_price_changed", Skipped), ("a_new_code", Failed)] {
        site.world().faults.build_error = Some(code);
        for _ in 0..3 {
            assert!(
                site.reason(site.list("Card", 70), state)
                    .await
                    .contains(code)
            );
        }
    }
    site.world().faults.build_error = None;
    drop(process);
    let _process = site.run().await;
    let mint = site.list("Halted", 70);
    assert!(
        site.reason(mint, Skipped)
            .await
            .contains("3 trades failed in a row")
    );
    site.command(&["buy", &mint.to_string(), "--max-price", "70"])
        .await
        .failed_with(&["halted"]);
    site.command(&["resume"]).await.succeeded();
    site.world().faults.lands_differently = true;
    site.command(&["buy", &mint.to_string(), "--max-price", "70"])
        .await
        .succeeded();
    site.command(&["trades"])
        .await
        .printed(&["HALTED", "not those that it quoted"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_needs_opting_in_and_its_floor_and_unlists_a_pnft_first() {
    let mut site = Site::trading(
        "[[rule]]\nid = 'sell'\non = 'bid'\nheld = true\naction = 'accept_bid'",
        "auto",
    )
    .await;
    let cards @ [core, pnft, low, private] = [
        ("Core", Core),
        ("Token", Pnft),
        ("Low", Core),
        ("Private", Core),
    ]
    .map(|(name, standard)| site.card(name, standard));
    let wallet = site.world().wallet;
    cards
        .into_iter()
        .for_each(|mint| site.world().transfer(mint, wallet));
    [core, pnft]
        .into_iter()
        .for_each(|mint| site.world().list(mint, 500 * USD));
    let unmandated = site.mint("Unmandated");
    site.world().transfer(unmandated, wallet);
    site.configure(&format!(
        "trading.sellable = ['{core}', '{pnft}', '{low}', '{unmandated}']"
    ));
    site.write(
        "mandate.toml",
        format!("{MANDATE}sellable = {{ {core} = 80, {pnft} = 80, {low} = 10 }}"),
    );
    let _processes = site.run_trading().await;
    for (mint, bidder, dollars) in [
        (core, "a", 90),
        (pnft, "b", 90),
        (low, "c", 76),
        (private, "d", 140),
        (unmandated, "e", 90),
    ] {
        site.bid(mint, bidder, dollars);
    }
    assert!(
        site.reason(low, Skipped)
            .await
            .contains("$74.48 after the fee is below 75%")
    );
    assert!(site.reason(private, Skipped).await.contains("`sellable`"));
    site.command(&["sell", &private.to_string(), "--min-price", "100"])
        .await
        .failed_with(&["`sellable`"]);
    assert!(
        site.reason(unmandated, Skipped)
            .await
            .contains("mandate's `sellable`")
    );
    site.trade(core, Confirmed).await;
    site.trade(pnft, Confirmed).await;
    assert_eq!(
        (site.usdc(), site.world().attempts()),
        (FUNDS + 2 * 88_200_000, (3, 3))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flip_checks_its_bid_and_both_caps_and_keeps_the_card_if_the_bid_goes() {
    let site = Site::trading(FLIP, "auto").await;
    let [brief, capped, pulled] = ["Brief", "Capped", "Pulled"].map(|name| site.mint(name));
    site.world().set_caps(100 * USD, FUNDS);
    let _processes = site.run_trading().await;
    site.world().fund(address("a"), 90 * USD);
    site.world().bid(brief, address("a"), 90 * USD, Some(200));
    site.bid(capped, "b", 120);
    [brief, capped]
        .into_iter()
        .for_each(|mint| site.world().list(mint, 70 * USD));
    assert!(
        site.reason(brief, Skipped)
            .await
            .contains("under 5 min left")
    );
    assert!(site.reason(capped, Skipped).await.contains("both legs"));

    site.world().faults.trap = Some(Trap {
        on: "simulateTransaction",
        after: false,
        hangs: false,
    });
    site.bid(pulled, "c", 90);
    site.world().list(pulled, 70 * USD);
    eventually("the buy's simulation", async || {
        site.world().faults.trap.is_none()
    })
    .await;
    site.world().cancel_bid(pulled, address("c"));
    assert!(
        site.reason(pulled, Skipped)
            .await
            .contains("the bid is gone. We keep the card")
    );
    assert!(site.owns(pulled));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_made_only_on_the_persons_word_and_doctor_weighs_its_caps() {
    let mut site = Site::trading(&format!("{BUY}max_price_usdc = 60"), "auto").await;
    site.configure("grailswap.poll_interval = '100ms'");
    let mut create = vec!["key", "create", "--key", "wallet.json", "--out", "api-key"];
    site.command(&create)
        .await
        .failed_with(&["agent-made, for good", "settings/agents"]);
    create.push("--accept-agent-made");
    site.command(&create)
        .await
        .failed_with(&["--i-am-18-or-older"]);
    create.extend(["--i-am-18-or-older", "--i-am-not-in-washington"]);
    assert!(
        !site
            .command(&create)
            .await
            .succeeded()
            .stdout
            .contains(sandbox::API_KEY)
    );
    assert_eq!(
        std::fs::read_to_string(site.path("api-key"))
            .unwrap()
            .trim(),
        sandbox::API_KEY
    );

    site.command(&["key", "lower", "--per-trade", "40"])
        .await
        .succeeded();
    site.command(&["key", "lower", "--per-trade", "41"])
        .await
        .failed_with(&["requires_approval"]);
    site.command(&["key", "budget"])
        .await
        .succeeded()
        .printed(&["$40.00 a trade"]);
    site.command(&[
        "key",
        "request-raise",
        "--daily",
        "900000",
        "--reason",
        "more",
    ])
    .await
    .succeeded()
    .printed(&["link-owner"]);
    site.command(&["doctor"])
        .await
        .printed(&["FAIL  trading: cannot reach the signer"]);
    let _processes = site.run_trading().await;
    site.command(&["doctor"])
        .await
        .printed(&["rule buy can match above GrailSwap's cap on a trade, $40.00"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_refused_build_gets_a_new_key_even_if_the_refusal_repeats() {
    let site = Site::trading(BUY, "auto").await;
    let _processes = site.run_trading().await;
    site.world().faults.build_error = Some("purchase_open");
    let mint = site.list("Mew", 70);
    eventually("two refusals", async || {
        site.requests("/market/buy").len() >= 2
    })
    .await;
    site.world().faults.build_error = None;
    site.trade(mint, Confirmed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_does_not_carry_over_to_a_new_owners_listing() {
    let site = Site::trading(BUY, "approve").await;
    let _processes = site.run_trading().await;
    let mint = site.list("Mew", 70);
    let proposal = site.trade(mint, Proposed).await;
    site.world().buy(mint, address("a flipper"));
    site.world().list(mint, 70 * USD);
    eventually("the new listing", async || {
        site.receiver.alerts().len() == 2
    })
    .await;
    site.command(&["trades", "approve", &proposal.id])
        .await
        .failed_with(&["the listing is gone"]);
    assert_eq!(site.world().attempts(), (0, 0));
}
