//! Polling GrailSwap's event feed.

use std::{sync::Arc, time::Duration};

use store::CursorName;
use venues::grailswap::{GrailSwap, Selection, Settings};

use crate::harness::{DEAL, Process, Site, eventually};

const MARKET_POLLS: &str = "market.listing";

async fn polling(site: &mut Site) -> Process {
    site.poll_grailswap();
    let scout = site.run().await;
    eventually("a saved cursor", async || {
        site.requests(MARKET_POLLS).len() >= 2
    })
    .await;
    scout
}

#[tokio::test(flavor = "multi_thread")]
async fn polling_drains_full_pages_and_resumes_after_a_kill() {
    let mut site = Site::new(DEAL).await;
    site.receiver.allow_repeats();
    let scout = polling(&mut site).await;
    let mut deals = Vec::new();
    for number in 0..130 {
        let name = format!("card {number}");
        site.list(&name, 70);
        deals.push(format!("deal: {name}"));
    }
    site.expect(&deals).await;

    drop(scout);
    site.list("while down", 70);
    deals.push("deal: while down".into());
    let _scout = site.run().await;
    site.expect(&deals).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_narrow_the_feed_and_empty_pages_move_the_cursor() {
    let mut site = Site::new(DEAL).await;
    site.configure("grailswap.filters = { name_contains = 'wanted' }");
    let _scout = polling(&mut site).await;
    // More than one call scans.
    for _ in 0..600 {
        site.list("other", 70);
    }
    site.list("wanted", 70);
    site.expect(&["deal: wanted"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn retry_after_is_honoured() {
    let mut site = Site::new(DEAL).await;
    let _scout = polling(&mut site).await;
    site.world().faults.grailswap_throttle = Some(3);
    site.list("after the wait", 70);
    site.expect(&["deal: after the wait"]).await;

    let requests = site.requests("/api/agent/");
    let throttled = requests
        .iter()
        .position(|(_, status)| *status == 429)
        .unwrap();
    assert!(requests[throttled + 1].0 - requests[throttled].0 >= Duration::from_secs(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn restarts_and_commands_share_the_keys_budget() {
    let mut site = Site::new(DEAL).await;
    site.poll_grailswap();
    site.configure("grailswap.poll_interval = '10ms'");
    for _ in 0..2 {
        let _scout = site.run().await;
        eventually("the budget to be spent", async || {
            site.requests("/api/agent/").len() >= 20
        })
        .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    site.command(&["webhook", "list"]).await.succeeded();
    assert!(
        site.requests("/api/agent/")
            .iter()
            .all(|(_, status)| *status == 200)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_reported_once_and_never_looks_quiet() {
    let mut site = Site::new(DEAL).await;
    let scout = polling(&mut site).await;
    site.world().faults.grailswap_status = Some(503);
    eventually("three failed polls", async || {
        let polls = site.requests(MARKET_POLLS);
        polls.iter().filter(|(_, status)| *status == 503).count() >= 3
    })
    .await;
    assert_eq!(scout.log().matches("grailswap is down").count(), 1);
    assert_eq!(
        site.metric(r#"source_up{source="grailswap"}"#).await,
        Some(0.0)
    );
    let (_, readiness) = site.get("/readyz").await.unwrap();
    assert!(readiness.contains("503 Service Unavailable"));

    site.list("during the outage", 70);
    site.world().faults.grailswap_status = None;
    site.expect(&["deal: during the outage"]).await;
    scout.wait_for_log("grailswap is back").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_past_the_retention_rebuilds_from_the_catalogue() {
    let mut site = Site::new(DEAL).await;
    drop(polling(&mut site).await);
    let store = site.store().await;
    let key = net::Secret::try_from(sandbox::API_KEY.to_owned()).unwrap();
    let settings = Settings {
        url: site.sandbox.url.parse().unwrap(),
        ..Settings::default()
    };
    let client = GrailSwap::new(site.http.clone(), &settings, key, Arc::new(store.clone()));
    let name = CursorName::Feed(client.cursor_name(&Selection::market(None)));
    let mut cursor = store.cursor(&name).await.unwrap();
    assert!(cursor.position.is_some());
    cursor.at = Some("2020-01-01T00:00:00Z".parse().unwrap());
    store.save_cursor(&name, &cursor).await.unwrap();

    site.world().faults.grailswap_blind = true;
    site.list("lost from the feed", 70);
    site.configure("collectorcrypt.enabled = true");
    let scout = site.run().await;
    scout.wait_for_log("some GrailSwap events are lost").await;
    site.expect(&["deal: lost from the feed"]).await;
}
