//! The trader: its modes, its guards, and how it meets GrailSwap's answers.

use market::TradeState::{self, Confirmed, Expired, Failed, Paper, Proposed, Skipped, Unknown};
use sandbox::{
    Pubkey,
    Standard::{Core, Pnft},
    Trap, USD, address,
};

use crate::harness::{
    Site, eventually, listing_event,
    trading::{BUY, FUNDS, MANDATE},
};

const FLIP: &str = "[[rule]]\nid = 'flip'\non = 'arbitrage'\naction = 'flip'\n";

/// Waits until the card's latest trade is in `state`, and requires `part` in its reason.
pub async fn assert_reason(site: &Site, mint: Pubkey, state: TradeState, part: &str) {
    let reason = site.reason(mint, state).await;
    assert!(reason.contains(part), "no {part:?} in: {reason}");
}

#[tokio::test(flavor = "multi_thread")]
async fn paper_mode_needs_no_key_and_records_what_would_have_happened() {
    let site = Site::on_chain(FLIP).await;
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
    let first = BUY.replace("80", "60");
    let second = BUY
        .replace("80", "61")
        .replace("id = 'buy'", "id = 'again'");
    let site = Site::trading(&format!("{first}{second}{FLIP}"), "auto").await;
    let kept = site.card("Kept", Pnft);
    let core = site.card("Core", Core);
    let pnft = site.card("Token", Pnft);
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
    assert_eq!(site.usdc(), FUNDS - 50 * USD + 2 * 18_200_000);
    assert_eq!(site.world().attempts(), (5, 5));
    site.command(&["trades"])
        .await
        .succeeded()
        .printed(&["profit after fees 36.40 USDC", "1 card held"]);
    site.command(&["signer", "verify", "audit.log"])
        .await
        .succeeded()
        .printed(&["5 of them signatures"]);
    eventually("an alert for each", async || {
        let inbox = site.receiver.inbox();
        let confirmations = inbox
            .accepted
            .iter()
            .filter(|alert| alert["type"] == "trade.confirmed");
        confirmations.count() == 5
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn doubtful_trades_wait_for_a_person_and_old_ones_never_trade() {
    let mut site = Site::trading(&[BUY.replace("80", "70"), FLIP.into()].concat(), "auto").await;
    site.configure("trading.approval_expiry = '12s'");
    let standing = site.list("Standing", 60);
    let deep = site.mint("Deep");
    let dear = site.mint("Dear");
    let bait = site.mint("Bait");
    site.world().revalue(dear, 300 * USD);
    let _processes = site.run_trading().await;
    site.world().list(deep, 10 * USD);
    site.world().list(dear, 180 * USD);
    site.bid(bait, "bidder", 140);
    site.world().list(bait, 120 * USD);
    let mut old = listing_event("Old", "50");
    old["created_at"] = (jiff::Timestamp::now().as_second() - 600).into();
    site.push(&old).await;
    assert_reason(&site, address("Old"), Skipped, "too old").await;
    for (mint, why) in [
        (standing, "already on the market"),
        (deep, "value is wrong"),
        (dear, "threshold"),
        (bait, "if the bid goes"),
    ] {
        assert_reason(&site, mint, Proposed, why).await;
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
    assert_reason(&site, bait, Expired, "nobody approved").await;
    assert_eq!(site.usdc(), FUNDS - 240 * USD);

    // A cut in price replaces a proposal that waits.
    let store = site.store().await;
    for price in [8 * USD, 5 * USD] {
        site.world().list(deep, price);
        let is_proposed = |record: &store::TradeRecord| {
            record.trade.state == Proposed && record.trade.intent.price_usdc.micro() == price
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
    assert_reason(
        &site,
        mint,
        Skipped,
        "fresh value of $72.00, rule buy no longer matches",
    )
    .await;
    site.command(&["signer", "verify", "audit.log"])
        .await
        .printed(&["0 entries"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lagging_venue_and_stale_blockhashes_are_ridden_out() {
    let site = Site::trading(BUY, "auto").await;
    let unseen = site.mint("A");
    let refreshed = site.mint("B");
    let hidden = site.mint("C");
    let lost = site.mint("D");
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
    let first = site.mint("First");
    let worse = site.mint("Worse");
    let better = site.mint("Better");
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
    assert_reason(&site, first, Expired, "never landed").await;
    let better_trade = site.trade(better, Confirmed).await;
    let worse_trade = site.trade(worse, Confirmed).await;
    assert!(better_trade.updated_at < worse_trade.updated_at);
    assert!(!site.owns(first));
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_halt_trading_lost_races_do_not_and_a_halt_outlives_a_restart() {
    let site = Site::trading(BUY, "auto").await;
    let [_signer, process] = site.run_trading().await;
    for (code, state) in [("listing_price_changed", Skipped), ("a_new_code", Failed)] {
        site.world().faults.build_error = Some(code);
        for _ in 0..3 {
            let mint = site.list("Card", 70);
            assert_reason(&site, mint, state, code).await;
        }
    }
    site.world().faults.build_error = None;
    site.receiver.allow_repeats();
    drop(process);
    let _process = site.run().await;
    let mint = site.list("Halted", 70);
    assert_reason(&site, mint, Skipped, "3 trades failed in a row").await;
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
    let core = site.card("Core", Core);
    let pnft = site.card("Token", Pnft);
    let low = site.card("Low", Core);
    let private = site.card("Private", Core);
    let wallet = site.world().wallet;
    for mint in [core, pnft, low, private] {
        site.world().transfer(mint, wallet);
    }
    for mint in [core, pnft] {
        site.world().list(mint, 500 * USD);
    }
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
    assert_reason(&site, low, Skipped, "$74.48 after the fee is below 75%").await;
    assert_reason(&site, private, Skipped, "`sellable`").await;
    site.command(&["sell", &private.to_string(), "--min-price", "100"])
        .await
        .failed_with(&["`sellable`"]);
    assert_reason(&site, unmandated, Skipped, "mandate's `sellable`").await;
    site.trade(core, Confirmed).await;
    site.trade(pnft, Confirmed).await;
    assert_eq!(site.usdc(), FUNDS + 2 * 88_200_000);
    assert_eq!(site.world().attempts(), (3, 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_passes_over_the_users_own_higher_bid() {
    let mut site = Site::trading(BUY, "auto").await;
    let wallet = site.world().wallet;
    let mint = site.mint("Mine");
    site.world().transfer(mint, wallet);
    site.world().fund(wallet, 120 * USD);
    site.world().bid(mint, wallet, 120 * USD, None);
    site.bid(mint, "bidder", 90);
    site.configure(&format!("trading.sellable = ['{mint}']"));
    site.write("mandate.toml", format!("{MANDATE}sellable.{mint} = 80"));
    let _processes = site.run_trading().await;
    site.wait_for_metric("inventory{item=\"bids\"}", 2).await;

    let sell = async |least: &str| {
        site.command(&["sell", &mint.to_string(), "--min-price", least])
            .await
    };
    sell("100").await.failed_with(&["no funded bid"]);
    sell("90").await.succeeded();
    let sale = site.trade(mint, Confirmed).await;
    assert_eq!(sale.intent.price_usdc.micro(), 90 * USD);
    assert!(site.world().owns(address("bidder"), mint));
    assert_eq!(site.world().attempts(), (1, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_buying_rule_skips_the_users_own_listing() {
    let site = Site::trading(BUY, "auto").await;
    let wallet = site.world().wallet;
    let mine = site.mint("Mine");
    let theirs = site.mint("Theirs");
    site.world().transfer(mine, wallet);
    let _processes = site.run_trading().await;

    site.world().list(mine, 70 * USD);
    assert_reason(&site, mine, Skipped, "the listing is your own").await;
    site.world().list(theirs, 70 * USD);
    site.trade(theirs, Confirmed).await;
    assert_eq!(site.usdc(), FUNDS - 70 * USD);
    assert_eq!(site.world().attempts(), (1, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flip_checks_its_bid_and_both_caps_and_keeps_the_card_if_the_bid_goes() {
    let site = Site::trading(FLIP, "auto").await;
    let brief = site.mint("Brief");
    let capped = site.mint("Capped");
    let pulled = site.mint("Pulled");
    site.world().set_caps(100 * USD, FUNDS);
    let _processes = site.run_trading().await;
    site.world().fund(address("a"), 90 * USD);
    site.world().bid(brief, address("a"), 90 * USD, Some(200));
    site.bid(capped, "b", 120);
    for mint in [brief, capped] {
        site.world().list(mint, 70 * USD);
    }
    assert_reason(&site, brief, Skipped, "under 5 min left").await;
    assert_reason(&site, capped, Skipped, "both legs").await;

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
    assert_reason(&site, pulled, Skipped, "the bid is gone. We keep the card").await;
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
    let created = site.command(&create).await.succeeded();
    assert!(!created.stdout.contains(sandbox::API_KEY));
    let saved = std::fs::read_to_string(site.path("api-key")).unwrap();
    assert_eq!(saved.trim(), sandbox::API_KEY);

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
