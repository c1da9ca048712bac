//! Every sale is recorded with its price, whatever the node does.

use sandbox::{Standard, USD, address};

use crate::harness::{GONE, Site, eventually};

/// Waits until the recorded sales are at these prices, oldest first.
async fn expect_sales(site: &Site, dollars: &[u64]) {
    let store = site.store().await;
    let mut prices = Vec::new();
    eventually("the sales", async || {
        let sales = store
            .sales_since(jiff::Timestamp::UNIX_EPOCH)
            .await
            .unwrap();
        prices = sales
            .iter()
            .map(|(_, _, sale)| sale.price.micro() / USD)
            .collect();
        prices.len() >= dollars.len()
    })
    .await;
    assert_eq!(prices, dollars);
}

#[tokio::test]
async fn through_an_outage_of_the_calls() {
    let site = Site::on_chain(GONE).await;
    let mint = site.list("Mew", 90);
    let _process = site.run().await;
    site.world().faults.node_status = Some(500);
    site.world().buy(mint, address("buyer"));
    eventually("six failures", async || {
        site.requests("getTransaction").len() >= 6
    })
    .await;
    site.world().faults.node_status = None;
    expect_sales(&site, &[90]).await;
}

#[tokio::test]
async fn from_a_node_that_lags() {
    let site = Site::on_chain(GONE).await;
    let mint = site.list("Mew", 90);
    let _process = site.run().await;
    site.world().faults.node_lacks_transactions = true;
    site.world().buy(mint, address("buyer"));
    eventually("six empty answers", async || {
        site.requests("getTransaction").len() >= 6
    })
    .await;
    site.world().faults.node_lacks_transactions = false;
    expect_sales(&site, &[90]).await;
}

#[tokio::test]
async fn when_the_logs_never_show_it() {
    let mut site = Site::on_chain(GONE).await;
    // More than the first page of the treasury's history.
    let mints: Vec<_> = (0..60).map(|_| site.list("Card", 90)).collect();
    site.configure("solana.calls_per_10s = 1000");
    site.world().faults.node_limit = Some(("getTransaction", 1_000));
    let _process = site.run().await;
    site.world().faults.node_mutes = Some("logs");
    for mint in mints {
        site.world().buy(mint, address("buyer"));
    }
    expect_sales(&site, &[90; 60]).await;
    assert_eq!(site.requests("getTransaction").len(), 60);
}

#[tokio::test]
async fn behind_a_flood_of_unknown_instructions() {
    let site = Site::on_chain(GONE).await;
    let mint = site.list("Mew", 90);
    let _process = site.run().await;
    for number in 0..1_500 {
        site.world().call_unknown_instruction();
        if number == 200 {
            site.world().buy(mint, address("buyer"));
        }
    }
    expect_sales(&site, &[90]).await;
    assert!(
        site.requests("getTransaction").len() <= 10,
        "it waited its turn"
    );
}

#[tokio::test]
async fn twice_in_one_transaction_of_version_one() {
    let site = Site::on_chain(GONE).await;
    let mint = site.card("Mew", Standard::PlainNft);
    site.world().list(mint, 60 * USD);
    site.bid(mint, "bidder", 100);
    let _process = site.run().await;
    site.world().faults.version_one_sales = true;
    site.world()
        .flip(mint, address("flipper"), address("bidder"));
    expect_sales(&site, &[60, 100]).await;
    site.command(&["export", "sales"])
        .await
        .succeeded()
        .printed(&["60.00", "100.00"]);
}

#[tokio::test]
async fn after_a_node_that_finds_no_transaction_has_turned_health_down() {
    let site = Site::on_chain(GONE).await;
    let mints = [site.list("Mew", 90), site.list("Mewtwo", 90)];
    let process = site.run().await;
    site.world().faults.node_lacks_transactions = true;
    for mint in mints {
        site.world().buy(mint, address("buyer"));
    }
    // The tries for one transaction take up to a minute.
    eventually("six tries of each", async || {
        site.requests("getTransaction").len() >= 12
    })
    .await;
    process.wait_for_log("sales are being missed").await;
    site.world().faults.node_lacks_transactions = false;
    expect_sales(&site, &[90, 90]).await;
    process.wait_for_log("solana is back").await;
}
