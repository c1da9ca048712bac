//! Following the chain: asks, closures, owners, and a node that misbehaves.

use sandbox::{
    CardSpec, Sandbox,
    Standard::{Core, Pnft},
    USD, address,
};

use crate::harness::{DEAL, GONE, Process, Site, eventually};

/// Waits for the catalogue, then takes CC's pages away, so that only the chain can tell of what
/// follows.
async fn run_on_chain_alone(site: &Site, cards: u32) -> Process {
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", cards)
        .await;
    site.world().faults.collectorcrypt_status = Some(503);
    process
}

#[tokio::test]
async fn a_listing_on_a_known_card_alerts_with_no_call() {
    let site = Site::on_chain(DEAL).await;
    let mint = site.mint("Mew");
    let _process = run_on_chain_alone(&site, 1).await;
    site.world().list(mint, 70 * USD);
    site.expect(&["deal: Mew"]).await;
    let alert = site.receiver.alert("deal: Mew");
    assert_eq!(alert["source"], "chain");
    assert_eq!(alert["standing"], false);
    assert!(alert["insured_value_checked_at"].is_string());
    assert_eq!(site.requests("/cards/").len(), 0);
    assert_eq!(site.requests("getMultipleAccounts").len(), 0);
}

#[tokio::test]
async fn three_sources_and_a_restart_give_one_alert() {
    let mut site = Site::on_chain(DEAL).await;
    site.poll_grailswap();
    let process = site.run().await;
    eventually("the feed's first page", async || {
        !site.requests("market.listing").is_empty()
    })
    .await;
    site.list("Mew", 70);
    for source in ["chain", "grailswap", "collectorcrypt"] {
        let series = format!("events_total{{source=\"{source}\"}}");
        eventually(source, async || site.metric(&series).await >= Some(1.0)).await;
    }
    site.expect(&["deal: Mew"]).await;
    process.terminate().await.succeeded();
    let _process = site.run().await;
    site.expect(&["deal: Mew"]).await;
    assert_eq!(site.receiver.inbox().attempts.len(), 1);
}

#[tokio::test]
async fn closures_are_told_apart_and_sales_keep_their_price() {
    let site = Site::on_chain(GONE).await;
    let sold = site.list("Sold", 90);
    let delisted = site.list("Delisted", 90);
    let forced = site.list("Forced", 90);
    let _process = run_on_chain_alone(&site, 3).await;
    site.world().buy(sold, address("buyer"));
    site.world().delist(delisted);
    site.world().delist_by_admin(forced);
    site.expect(&["gone: Sold", "gone: Delisted", "gone: Forced"])
        .await;
    assert_eq!(site.receiver.alert("gone: Sold")["reason"], "sold");
    assert_eq!(site.receiver.alert("gone: Delisted")["reason"], "delisted");
    assert_eq!(site.receiver.alert("gone: Forced")["reason"], "unknown");
    assert_eq!(
        site.receiver.alert("gone: Sold")["sale_price_usdc"],
        "90.00"
    );
    site.command(&["book", &sold.to_string()])
        .await
        .succeeded()
        .printed(&["sold for $90.00"]);
}

#[tokio::test]
async fn a_listing_whose_card_has_moved_is_no_deal() {
    let site = Site::on_chain(DEAL).await;
    for (name, standard, moves) in [
        ("Core", Core, true),
        ("Token", Pnft, true),
        ("Kept core", Core, false),
        ("Kept token", Pnft, false),
    ] {
        let mut world = site.world();
        let mint = world.mint(CardSpec::insured(name, 100).of(standard));
        world.list(mint, 50 * USD);
        if moves {
            world.transfer(mint, address("someone else"));
        }
    }
    let _process = site.run().await;
    site.expect(&["deal: Kept core", "deal: Kept token"]).await;
    site.wait_for_metric("inventory{item=\"listings\"}", 2)
        .await;
}

#[tokio::test]
async fn a_silent_socket_is_replaced_and_its_gap_filled() {
    let site = Site::on_chain(&[DEAL, GONE].concat()).await;
    let listed = site.mint("Listed");
    let sold = site.list("Sold", 95);
    let process = run_on_chain_alone(&site, 2).await;
    eventually("the check of owners", async || {
        !site.requests("getMultipleAccounts").is_empty()
    })
    .await;
    site.world().faults.silent_sockets = 1;
    site.world().list(listed, 60 * USD);
    site.world().buy(sold, address("buyer"));
    site.expect(&["deal: Listed", "gone: Sold"]).await;
    assert!(process.log().contains("silent for 5 s"));
    assert_eq!(
        site.receiver.alert("gone: Sold")["sale_price_usdc"],
        "95.00"
    );
    assert_eq!(site.receiver.alert("deal: Listed")["standing"], false);
}

#[tokio::test]
async fn a_subscription_that_dies_alone_is_noticed() {
    let site = Site::on_chain(DEAL).await;
    let mint = site.mint("Mew");
    let process = run_on_chain_alone(&site, 1).await;
    site.world().faults.node_mutes = Some("program");
    site.world().list(mint, 60 * USD);
    site.expect(&["deal: Mew"]).await;
    assert!(process.log().contains("no longer its accounts"));
}

#[tokio::test]
async fn a_lagging_node_revives_nothing() {
    let mut site = Site::on_chain(DEAL).await;
    site.configure("solana.reconcile_interval = '700ms'");
    let mint = site.list("Mew", 95);
    let process = run_on_chain_alone(&site, 1).await;
    site.wait_for_metric("inventory{item=\"listings\"}", 1)
        .await;
    site.world().buy(mint, address("buyer"));
    site.wait_for_metric("inventory{item=\"listings\"}", 0)
        .await;
    site.world().faults.node_lag = 200;
    process.wait_for_log("Minimum context slot").await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!(site.metric("inventory{item=\"listings\"}").await, Some(0.0));
}

#[tokio::test]
async fn a_refused_snapshot_is_explained_and_a_fallback_serves_it() {
    let mut site = Site::on_chain(DEAL).await;
    let refusing = Sandbox::start(Default::default()).await.unwrap();
    refusing.world().faults.node_lacks = Some("getProgramAccounts");
    site.configure(&format!(
        "solana.rpc_url = '{}?api-key=node-token'",
        refusing.node_url()
    ));
    let process = site.spawn(&["run"]);
    process
        .wait_for_log("does not serve getProgramAccounts")
        .await;
    let (status, body) = site.get("/readyz").await.unwrap();
    assert!(
        status == 503 && body.contains("waiting for solana"),
        "{body}"
    );
    assert!(!body.contains("node-token"));
    assert!(!process.terminate().await.stderr.contains("node-token"));

    site.configure(&format!(
        "solana.fallbacks = [{{ rpc_url = '{}' }}]",
        site.sandbox.node_url()
    ));
    site.list("Mew", 95);
    site.run().await.wait_for_log("1 listings and 0 bids").await;
}

#[tokio::test]
async fn it_works_over_tls() {
    let mut site = Site::on_chain(DEAL).await;
    let (url, certificate) = site.sandbox.serve_tls().await.unwrap();
    site.write("ca.pem", certificate);
    site.configure(&format!("solana.rpc_url = '{url}/solana'"));
    let process = Process::of(
        Process::command(&site.path(""), &["run"]).env("SSL_CERT_FILE", site.path("ca.pem")),
    );
    let _process = site.await_ready(process).await;
    site.world().faults.collectorcrypt_status = Some(503);
    site.list("Mew", 70);
    site.expect(&["deal: Mew"]).await;
}

#[tokio::test]
async fn an_unknown_card_is_retried_and_holds_up_no_other() {
    let site = Site::on_chain(DEAL).await;
    let _process = site.run().await;
    let late = site.mint("Late");
    site.world().faults.collectorcrypt_status = Some(503);
    site.world().faults.uncatalogued.push(late);
    site.world().list(late, 70 * USD);
    site.list("Prompt", 70);
    site.expect(&["deal: Prompt"]).await;
    site.world().faults.uncatalogued.clear();
    site.expect(&["deal: Prompt", "deal: Late"]).await;
}

#[tokio::test]
async fn a_new_value_is_a_new_look_at_the_card() {
    let mut site = Site::on_chain(DEAL).await;
    site.configure("collectorcrypt.refresh_interval = '1s'");
    let mint = site.list("Mew", 95);
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    site.world().revalue(mint, 200 * USD);
    site.expect(&["deal: Mew"]).await;
}

#[tokio::test]
async fn the_catalogue_crawl_resumes_where_it_stopped() {
    let mut site = Site::on_chain(DEAL).await;
    site.configure("collectorcrypt = { page_size = 2, page_interval = '150ms' }");
    for number in 0..20 {
        site.mint(&format!("Card {number}"));
    }
    let process = site.run().await;
    eventually("three pages", async || site.requests("orderBy").len() >= 3).await;
    process.terminate().await.succeeded();
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 20).await;
    let requests = site.requests("orderBy");
    let pages_read = requests.iter().filter(|(_, status)| *status == 200).count();
    assert!(pages_read <= 11, "it read {pages_read} pages");
}

#[tokio::test]
async fn a_feed_that_is_silent_while_the_chain_is_busy_is_down() {
    let mut site = Site::on_chain(DEAL).await;
    site.poll_grailswap();
    site.configure("grailswap.silence_limit = '1s'");
    site.world().faults.grailswap_blind = true;
    let process = site.run().await;
    process.wait_for_log("none is registered").await;
    eventually("the feed to be called dead", async || {
        site.list("Busy", 95);
        process
            .log()
            .contains("stays empty while the chain shows new listings")
    })
    .await;
    site.world().faults.grailswap_blind = false;
    site.list("Seen", 95);
    process.wait_for_log("grailswap is back").await;
}
