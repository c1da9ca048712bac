//! After downtime, a card that sold long ago raises nothing.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sandbox::address;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::harness::{DEAL, GONE, Site, eventually, listing_event, removal_event};

/// Removal rules wait five seconds.
const REMOVAL_WAIT: Duration = Duration::from_secs(6);

fn hours_ago(hours: i64, mut event: Value) -> Value {
    event["created_at"] = json!(Timestamp::now() - SignedDuration::from_hours(hours));
    event
}

#[tokio::test]
async fn a_backlog_is_read_past_its_short_pages_before_it_is_believed() {
    let mut site = Site::new(&[DEAL, GONE].concat()).await;
    site.poll_grailswap();
    let process = site.run().await;
    eventually("a saved cursor", async || {
        site.requests("market.listing").len() >= 2
    })
    .await;
    drop(process);
    for label in ["Sold", "Still listed"] {
        site.world()
            .publish(hours_ago(6, listing_event(label, "70")));
    }
    for _ in 0..1_200 {
        site.world().publish(json!({"type": "something.else"}));
    }
    site.world()
        .publish(hours_ago(5, removal_event("Sold", "sold")));
    let _process = site.run().await;
    site.expect(&["deal: Still listed"]).await;

    // GrailSwap retries its webhooks too, in any order.
    site.push(&hours_ago(6, listing_event("Retried", "70")))
        .await;
    site.expect(&["deal: Still listed"]).await;
}

#[tokio::test]
async fn a_late_ask_alerts_only_if_the_chain_still_has_it() {
    let mut site = Site::on_chain(&[DEAL, GONE].concat()).await;
    site.configure("collectorcrypt.enabled = false");
    let _process = site.run().await;
    site.push(&hours_ago(6, listing_event("Gone", "70"))).await;
    eventually("a read of the chain", async || {
        !site.requests("getMultipleAccounts").is_empty()
    })
    .await;
    sleep(REMOVAL_WAIT).await;
    site.push(&listing_event("Fresh", "70")).await;
    site.expect(&["deal: Fresh"]).await;
}

#[tokio::test]
async fn old_sales_are_recorded_and_only_a_recent_one_alerts() {
    let site = Site::on_chain(GONE).await;
    let [old, delisted, recent] = ["Old", "Delisted", "Recent"].map(|name| site.list(name, 90));
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 3).await;
    let store = site.store().await;
    eventually("a stored slot", async || {
        store.chain_progress().await.unwrap().is_some()
    })
    .await;
    process.terminate().await.succeeded();

    site.world().buy(old, address("buyer"));
    site.world().delist(delisted);
    site.world().let_time_pass(5 * 3_600);
    site.world().buy(recent, address("buyer"));
    site.world().faults.collectorcrypt_status = Some(503);
    let _process = site.run().await;
    eventually("both sales", async || {
        let sales = store.sales_since(Timestamp::UNIX_EPOCH).await.unwrap();
        sales.len() == 2
    })
    .await;
    site.wait_for_listings(0).await;
    sleep(REMOVAL_WAIT).await;
    site.expect(&["gone: Recent"]).await;
    assert_eq!(
        site.receiver.alert("gone: Recent")["sale_price_usdc"],
        "90.00"
    );
}
