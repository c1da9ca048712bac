//! Real nodes: their limits, their plans, and the wrong answers that they give with no error.

use std::time::Duration;

use sandbox::{Faults, Sandbox, Standard, USD, address};
use tokio::time::sleep;

use crate::harness::{DEAL, FLIP, GONE, Site, eventually};

/// Sells `count` cards at once, and waits until each sale is recorded.
async fn sell_many(site: &Site, count: usize) {
    let mints: Vec<_> = (0..count)
        .map(|number| site.list(&format!("Card {number}"), 90))
        .collect();
    let _process = site.run().await;
    for mint in mints {
        site.world().buy(mint, address("buyer"));
    }
    let store = site.store().await;
    eventually("every sale", async || {
        let sales = store.sales_since(jiff::Timestamp::UNIX_EPOCH).await;
        sales.unwrap().len() == count
    })
    .await;
}

#[tokio::test]
async fn the_defaults_keep_inside_the_public_limits_without_being_told_them() {
    let site = Site::on_chain(GONE).await;
    site.world().faults.node_hides_limits = true;
    sell_many(&site, 14).await;
    assert_eq!(site.throttled_calls(), 0);
}

#[tokio::test]
async fn a_lower_limit_is_learnt_from_a_header() {
    let site = Site::on_chain(GONE).await;
    site.world().faults.node_limit = Some(("getTransaction", 5));
    sell_many(&site, 9).await;
    assert_eq!(site.throttled_calls(), 0);
}

#[tokio::test]
async fn a_lower_limit_is_learnt_from_one_round_of_refusals() {
    let site = Site::on_chain(GONE).await;
    site.world().faults = Faults {
        node_limit: Some(("getTransaction", 5)),
        node_hides_limits: true,
        ..Faults::default()
    };
    sell_many(&site, 13).await;
    let calls = site.requests("getTransaction");
    // One refusal could be a busy node's, so the limit is learnt from the second.
    let mut refusals = calls.iter().filter(|(_, status)| *status != 200);
    let (learnt_at, _) = refusals.nth(1).expect("two refusals");
    let end_of_round = *learnt_at + Duration::from_secs(5);
    assert!(
        refusals.all(|(at, _)| *at < end_of_round),
        "it overran the limit again"
    );
}

#[tokio::test]
async fn a_provider_that_caps_keys_and_needs_a_filter_and_a_password_finds_deals() {
    let mut site = Site::on_chain(&[DEAL, FLIP].concat()).await;
    site.world().faults = Faults {
        node_most_keys: Some(5),
        node_needs_filter: true,
        node_login: Some("scout:p@ss word"),
        ..Faults::default()
    };
    let socket = site
        .sandbox
        .node_url()
        .replace("http://", "ws://scout:p%40ss%20word@");
    site.configure(&format!("solana.ws_url = '{socket}'"));
    let mut expected = Vec::new();
    for number in 0..7 {
        site.list(&format!("Cheap {number}"), 50);
        let crossed = site.list(&format!("Crossed {number}"), 90);
        site.bid(crossed, &format!("bidder {number}"), 120);
        expected.push(format!("deal: Cheap {number}"));
        expected.push(format!("flip: Crossed {number}"));
    }
    // Flips need no facts, and would otherwise come before the names do.
    site.configure("solana.enabled = false");
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 14).await;
    process.terminate().await.succeeded();

    site.configure("solana.enabled = true");
    let process = site.run().await;
    site.expect(&expected).await;
    let refused = site
        .requests("getMultipleAccounts")
        .iter()
        .filter(|(_, status)| *status == 413)
        .count();
    assert!(
        (1..=4).contains(&refused),
        "{refused} calls had too many keys"
    );
    assert!(!process.log().contains("ss%20word"));
}

#[tokio::test]
async fn a_provider_that_lacks_a_call_is_told_what_it_is_needed_for() {
    let site = Site::on_chain(FLIP).await;
    site.bid(site.list("Mew", 90), "bidder", 120);
    site.world().faults.node_lacks = Some("getMultipleAccounts");
    let process = site.spawn(&["run"]);
    process
        .wait_for_log(
            "does not serve getMultipleAccounts (Method not found), which slabscout needs to \
             check owners",
        )
        .await;
}

#[tokio::test]
async fn a_new_flip_goes_before_the_standing_matches() {
    let mut site =
        Site::on_chain(&[FLIP, "[[rule]]\nid = 'cheap'\nmax_price_usdc = 60\n"].concat()).await;
    site.configure("collectorcrypt.enabled = false");
    // Reading these takes a minute at this limit.
    site.world().faults.node_limit = Some(("getMultipleAccounts", 9));
    for number in 0..1_500 {
        site.list(&format!("Standing {number}"), 50);
    }
    let asked = site.mint("Asked");
    let bid_on = site.mint("Bid on");
    site.bid(asked, "early bidder", 120);
    site.world().list(bid_on, 100 * USD);
    let _process = site.run().await;
    let count = |rule: &str| {
        site.receiver
            .alerts()
            .iter()
            .filter(|alert| alert["data"]["rule"] == rule)
            .count()
    };
    eventually("the background to use up its share", async || {
        site.requests("getMultipleAccounts").len() >= 6
    })
    .await;

    let calls_before = site.requests("getMultipleAccounts").len();
    site.world().list(asked, 100 * USD);
    site.bid(bid_on, "late bidder", 120);
    eventually("both flips", async || count("flip") == 2).await;
    // One read of the new bidder's funds, and one for each flip. The background may have had a turn
    // or two.
    assert!(site.requests("getMultipleAccounts").len() - calls_before <= 5);
    assert!(count("cheap") < 1_000);
    assert_eq!(site.throttled_calls(), 0);
}

#[tokio::test]
async fn a_flip_alerts_while_the_book_is_still_loading() {
    let mut site = Site::on_chain(FLIP).await;
    site.configure("collectorcrypt.enabled = false");
    // Reading every bidder's funds then takes over a minute.
    site.world().faults.node_most_keys = Some(5);
    for number in 0..1_200 {
        site.bid(site.mint("Other"), &format!("bidder {number}"), 10);
    }
    let mint = site.mint("Mew");
    site.bid(mint, "bidder", 120);
    let _process = site.spawn(&["run"]);
    eventually("the snapshot", async || {
        !site.requests("getMultipleAccounts").is_empty()
    })
    .await;
    site.world().list(mint, 100 * USD);
    eventually("the flip", async || site.receiver.alerts().len() == 1).await;
    assert_eq!(site.receiver.alerts()[0]["data"]["standing"], false);
    assert_eq!(site.get("/readyz").await.unwrap().0, 503);
}

#[tokio::test]
async fn a_failed_call_is_repeated_alone() {
    let site = Site::on_chain(GONE).await;
    for number in 0..250 {
        let mint = site.list("Card", 90);
        if number % 5 == 0 {
            site.world().transfer(mint, address("someone else"));
        }
    }
    site.bid(site.mint("Bid on"), "bidder", 10);
    site.world().faults.node_fails_every = Some(("getMultipleAccounts", 2));
    let _process = site.run().await;
    eventually("three batches of owners", async || {
        site.requests("getMultipleAccounts").len() >= 7
    })
    .await;
    site.wait_for_listings(200).await;
    assert_eq!(
        site.requests("getProgramAccounts").len(),
        4,
        "one for each kind of account"
    );
}

#[tokio::test]
async fn an_empty_or_shrunken_snapshot_removes_nothing() {
    let mut site = Site::on_chain(GONE).await;
    site.configure("collectorcrypt.enabled = false\nsolana.reconcile_interval = '1s'");
    for _ in 0..30 {
        site.list("Card", 90);
    }
    let process = site.run().await;
    site.wait_for_listings(30).await;
    site.world().faults.node_snapshot_pct = Some(0);
    process.wait_for_log("snapshot is incomplete").await;
    site.world().faults.node_snapshot_pct = None;
    process.wait_for_log("solana is back").await;

    // After a restart, only the stored book can show that a snapshot has shrunk.
    site.world().faults.node_snapshot_pct = Some(60);
    site.receiver.allow_repeats();
    drop(process);
    let process = site.spawn(&["run"]);
    process.wait_for_log("snapshot is incomplete").await;
    site.world().faults.node_snapshot_pct = None;
    process.wait_for_log("solana is back").await;

    // A removal would alert after five seconds.
    sleep(Duration::from_secs(6)).await;
    assert_eq!(site.receiver.alerts().len(), 0);
    site.wait_for_listings(30).await;
}

#[tokio::test]
async fn a_fallback_or_a_socket_of_another_cluster_is_not_used() {
    let mut site = Site::on_chain(&[DEAL, GONE].concat()).await;
    site.configure("collectorcrypt.enabled = false");
    let devnet = Sandbox::start(Default::default()).await.unwrap();
    devnet.world().become_devnet();
    site.configure(&format!(
        "solana = {{ fallbacks = [{{ rpc_url = '{}' }}], reconcile_interval = '1s' }}",
        devnet.node_url()
    ));
    site.list("Mew", 90);
    let process = site.run().await;
    site.wait_for_listings(1).await;
    site.world().faults.node_status = Some(503);
    site.world().faults.silent_sockets = 1;
    eventually("the fallback's turn", async || {
        let (_, body) = site.get("/readyz").await.unwrap();
        body.contains("not on Solana's mainnet")
    })
    .await;
    assert_eq!(devnet.world().sockets_opened, 0);
    for (_, target, _) in &devnet.world().requests {
        assert!(target.ends_with("getGenesisHash"), "{target}");
    }
    site.receiver.allow_repeats();
    drop(process);

    site.world().faults = Faults::default();
    devnet.world().let_time_pass(30 * 86_400);
    site.configure(&format!(
        "solana = {{ fallbacks = [], ws_url = '{}' }}",
        devnet.node_url().replace("http", "ws")
    ));
    let process = site.spawn(&["run"]);
    process.wait_for_log("so it is of another cluster").await;
    site.command(&["doctor"])
        .await
        .printed(&["FAIL  Solana socket", "of another cluster"]);
    site.wait_for_listings(1).await;
    assert_eq!(site.receiver.alerts().len(), 0);
}

#[tokio::test]
async fn a_paused_market_raises_no_flip_until_it_opens() {
    let site = Site::on_chain(&[DEAL, FLIP].concat()).await;
    let mint = site.mint("Mew");
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    site.world().set_paused(true);
    site.bid(mint, "bidder", 120);
    site.world().list(mint, 70 * USD);
    site.wait_for_metric("inventory{item=\"bids\"}", 1).await;
    site.expect(&["deal: Mew"]).await;
    site.command(&["explain", &mint.to_string()])
        .await
        .printed(&["has paused its market"]);
    site.world().set_paused(false);
    site.expect(&["deal: Mew", "flip: Mew"]).await;
}

#[tokio::test]
async fn a_card_counts_in_whichever_token_account_its_owner_keeps_it() {
    let site = Site::on_chain(&[DEAL, GONE].concat()).await;
    let pnft = site.card("Token", Standard::Pnft);
    let plain = site.card("Plain", Standard::PlainNft);
    let moved = site.card("Moved", Standard::Pnft);
    for mint in [pnft, plain, moved] {
        site.world().keep_in_another_account(mint);
        site.world().list(mint, 90 * USD);
    }
    site.world().transfer(moved, address("someone else"));
    let _process = site.run().await;
    eventually("a search for each", async || {
        site.requests("getTokenAccountsByOwner").len() >= 3
    })
    .await;
    site.wait_for_listings(2).await;
    site.world().faults.collectorcrypt_status = Some(503);
    site.world().list(pnft, 70 * USD);
    site.world().list(plain, 70 * USD);
    site.expect(&["deal: Token", "deal: Plain"]).await;
}

#[tokio::test]
async fn a_node_that_hides_its_genesis_is_judged_by_the_markets_currency() {
    let site = Site::on_chain(DEAL).await;
    site.world().faults.node_lacks = Some("getGenesisHash");
    site.run().await.terminate().await.succeeded();
    site.world().become_devnet();
    site.spawn(&["run"])
        .wait_for_log("no market that prices in mainnet's USDC")
        .await;
}

#[tokio::test]
async fn a_snapshot_without_escrows_leaves_the_bids_funded() {
    let site = Site::on_chain(FLIP).await;
    let mint = site.mint("Mew");
    site.bid(mint, "bidder", 120);
    site.world().faults.node_omits_escrows = true;
    let _process = site.run().await;
    site.wait_for_metric("funded_bids_usdc", 120).await;
}
