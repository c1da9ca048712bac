//! Collector Crypt's API as the only source.

use std::time::Duration;

use sandbox::{CardSpec, USD, address};

use crate::harness::{DEAL, GONE, Site, eventually};

const LISTINGS: &str = r#"inventory{item="listings"}"#;

async fn site() -> Site {
    let mut site = Site::new(&format!("{DEAL}{GONE}")).await;
    site.configure("collectorcrypt = { enabled = true, page_size = 10, refresh_interval = '1s' }");
    for _ in 0..25 {
        site.list("dear", 150);
    }
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn the_book_loads_and_then_follows_the_market() {
    let site = site().await;
    let standing = site.list("standing", 70);
    let revalued = site.list("revalued", 90);
    let moved = site.list("moved", 10);
    site.world().transfer(moved, address("someone else"));
    for (currency, marketplace) in [("SOL", "CC"), ("USDC", "ME")] {
        let mint = site.world().mint(CardSpec::insured("elsewhere", 100));
        site.world()
            .list_elsewhere(mint, USD, currency, marketplace);
    }
    let _process = site.run().await;
    site.expect(&["deal: standing"]).await;
    assert_eq!(site.receiver.alert("deal: standing")["standing"], true);

    site.list("new", 60);
    site.world().revalue(revalued, 200 * USD);
    site.world().delist(standing);
    site.expect(&[
        "deal: standing",
        "deal: new",
        "deal: revalued",
        "gone: standing",
    ])
    .await;
    assert_eq!(site.receiver.alert("deal: new")["standing"], false);
    assert!(
        site.requests("/marketplace")
            .iter()
            .all(|(_, status)| *status == 200),
        "the crawl was too fast"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_or_partial_crawl_removes_nothing() {
    let site = site().await;
    let process = site.run().await;
    site.wait_for_metric(LISTINGS, 25).await;

    site.world().faults.collectorcrypt_truncates = true;
    process.wait_for_log("none is taken as removed").await;
    site.world().faults.collectorcrypt_status = Some(403);
    process.wait_for_log("collectorcrypt is down").await;
    site.world().faults = sandbox::Faults::default();
    site.list("afterwards", 70);
    site.expect(&["deal: afterwards"]).await;
    site.wait_for_metric(LISTINGS, 26).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_429_is_waited_out() {
    let site = site().await;
    site.world().faults.collectorcrypt_throttle = Some(2);
    let _process = site.run().await;
    eventually("a second request", async || {
        site.requests("/marketplace").len() >= 2
    })
    .await;
    let requests = site.requests("/marketplace");
    let (refused_at, status) = requests[0];
    let (retried_at, _) = requests[1];
    assert_eq!(status, 429);
    assert!(retried_at - refused_at >= Duration::from_secs(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_newest_page_is_read_no_sooner_than_the_cache_allows() {
    let options = sandbox::Options {
        cache_life: Duration::from_secs(3),
        ..sandbox::Options::default()
    };
    let mut site = Site::with_options(DEAL, options).await;
    site.configure("collectorcrypt.enabled = true");
    let _process = site.run().await;
    // The first of these requests is not a poll of the newest page.
    let reads = || site.requests("marketplaceSource=CC&step=100");
    eventually("two reads of the newest page", async || reads().len() >= 3).await;
    let (first_at, _) = reads()[1];
    let (second_at, _) = reads()[2];
    assert!(second_at - first_at >= Duration::from_millis(2_500));
}
