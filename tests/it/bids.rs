//! The funded bid book: `bid` and `arbitrage` rules, `book` and `scan`.

use sandbox::{USD, address};

use crate::harness::{Site, eventually};

const FLIP: &str = "[[rule]]\nid = 'flip'\non = 'arbitrage'\nmin_profit_usdc = 5\n";

#[tokio::test]
async fn arbitrage_alerts_whichever_side_comes_last_and_only_on_real_money() {
    let site = Site::on_chain(FLIP).await;
    let bid_last = site.mint("Bid last");
    let ask_last = site.mint("Ask last");
    let thin = site.mint("Thin");
    let hollow = site.mint("Hollow");
    let brief = site.mint("Brief");
    let own = site.mint("Own");
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 6).await;
    site.world().transfer(own, address("self"));
    site.bid(ask_last, "a", 120);
    for mint in [bid_last, ask_last, thin, hollow, brief, own] {
        site.world().list(mint, 100 * USD);
    }
    site.bid(bid_last, "b", 120);
    site.bid(thin, "c", 107);
    site.bid(own, "self", 150);
    {
        let mut world = site.world();
        world.fund_unevenly(address("d"), 500 * USD, 10 * USD);
        world.bid(hollow, address("d"), 150 * USD, None);
        world.fund(address("e"), 500 * USD);
        world.bid(brief, address("e"), 150 * USD, Some(45));
    }
    site.expect(&["flip: Bid last", "flip: Ask last"]).await;
    assert_eq!(
        site.receiver.alert("flip: Bid last")["profit_usdc"],
        "17.60"
    );

    site.world().set_fee(100);
    site.world().fund(address("d"), 600 * USD);
    site.expect(&[
        "flip: Bid last",
        "flip: Ask last",
        "flip: Thin",
        "flip: Hollow",
    ])
    .await;
    assert_eq!(site.receiver.alert("flip: Thin")["profit_usdc"], "5.93");
}

#[tokio::test]
async fn a_bid_that_went_unseen_is_caught_by_the_reread() {
    let site = Site::on_chain(FLIP).await;
    let mint = site.mint("Mew");
    site.bid(mint, "bidder", 150);
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"bids\"}", 1).await;
    site.world().faults.node_mutes = Some("logs");
    site.world().cancel_bid(mint, address("bidder"));
    site.world().list(mint, 100 * USD);
    site.wait_for_metric("inventory{item=\"bids\"}", 0).await;
    site.expect(&[] as &[&str]).await;
}

#[tokio::test]
async fn one_escrow_backs_all_of_a_wallets_bids_on_held_cards() {
    let rule = "
        [[rule]]
        id = 'mine'
        on = 'bid'
        held = true
        min_net_usdc = 78.4
        min_bid_to_insured_pct = 80
    ";
    let mut site = Site::on_chain(rule).await;
    let wallet = site.world().wallet;
    let whale = address("whale");
    site.configure(&format!(
        "wallets = ['{wallet}']\ncollectorcrypt.holdings_interval = '1s'"
    ));
    let first = site.mint("First");
    let second = site.mint("Second");
    let low = site.mint("Low");
    let theirs = site.mint("Theirs");
    for mint in [first, second, low] {
        site.world().transfer(mint, wallet);
    }
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 4).await;
    site.world().fund(whale, 85 * USD);
    for (mint, dollars) in [(theirs, 85), (low, 79), (second, 90), (first, 80)] {
        site.world().bid(mint, whale, dollars * USD, None);
    }
    site.expect(&["mine: First"]).await;
    site.world().fund(whale, 90 * USD);
    site.expect(&["mine: First", "mine: Second"]).await;
    let alert = site.receiver.alert("mine: Second");
    assert_eq!(alert["net_usdc"], "88.20");
    assert_eq!(alert["escrow_usdc"], "90.00");
    assert_eq!(alert["escrow_other_bids_usdc"], "244.00");

    site.world().fund(whale, USD);
    let book = site.store().await;
    eventually("every bid to lose its funding", async || {
        book.book_totals().await.unwrap().funded_depth.micro() == 0
    })
    .await;
    site.world().transfer(first, address("friend"));
    eventually("the gift to leave the holdings", async || {
        book.held_cards().await.unwrap().len() == 2
    })
    .await;
}

#[tokio::test]
async fn bids_end_on_the_clock_and_by_their_transactions() {
    let site = Site::on_chain(FLIP).await;
    let expiring = site.mint("A");
    let cancelled = site.mint("B");
    let accepted = site.mint("C");
    let kept = site.mint("D");
    for mint in [cancelled, accepted, kept] {
        site.bid(mint, "bidder", 50);
    }
    let _process = site.run().await;
    site.world()
        .bid(expiring, address("bidder"), 50 * USD, Some(8));
    site.wait_for_metric("inventory{item=\"bids\"}", 4).await;
    site.world().cancel_bid(cancelled, address("bidder"));
    site.world().accept_bid(accepted, address("bidder"));
    site.wait_for_metric("inventory{item=\"bids\"}", 1).await;
}

#[tokio::test]
async fn book_scan_and_explain_need_no_running_pipeline() {
    let rich = "[[rule]]\nid = 'rich'\non = 'bid'\nmin_net_usdc = 200";
    let site = Site::on_chain(&[FLIP, rich].concat()).await;
    let mint = site.list("Mew", 100);
    let unlisted = site.mint("Unlisted");
    let moved = site.list("Moved", 10);
    site.bid(mint, "funded", 120);
    site.bid(moved, "fooled", 120);
    site.bid(unlisted, "rich", 300);
    site.world()
        .bid(mint, address("broke"), 900 * USD, Some(7_300));
    site.world().transfer(moved, address("someone else"));

    let book = site.command(&["book", &mint.to_string()]).await.succeeded();
    book.printed(&[
        "Mew",
        "listed at $100.00",
        "$900.00",
        "NO",
        "in 2 h",
        "$117.60",
        "$20.00 above the ask, which leaves $17.60",
    ]);
    site.command(&["book", &moved.to_string()])
        .await
        .succeeded()
        .printed(&["removed (transferred)"]);
    site.command(&["explain", &mint.to_string()])
        .await
        .succeeded()
        .printed(&["flip: MATCH", "rich: no match"]);
    assert_eq!(
        site.command(&["scan", "--json"]).await.succeeded().alerts(),
        ["flip: Mew", "rich: ?"]
    );

    site.world().faults.node_status = Some(503);
    site.command(&["scan"])
        .await
        .failed_with(&["the scan has no bids", "503"]);
}
