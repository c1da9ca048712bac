//! `demo`: a simulated market that needs no setup.

use crate::harness::{DEAL, Site, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_shows_every_kind_of_alert_as_simulated_and_leaves_nothing_behind() {
    let site = Site::new(DEAL).await;
    let demo = site.spawn(&["demo"]);
    for label in [
        "DEAL",
        "SOLD",
        "FLIP",
        "BID",
        "listed: buy it",
        "unlisted: propose",
        "PROPOSAL",
        "bought for",
        "then sell at",
        "sold for $",
    ] {
        eventually(label, async || demo.output().contains(label)).await;
    }
    let finished = demo.terminate().await.succeeded();
    let links = finished.stdout.matches("https://").count();
    let certificates = finished.stdout.matches("certificate https://").count();
    assert!(certificates > 0);
    assert_eq!(
        finished.stdout.matches("SIMULATED").count(),
        links - certificates
    );
    assert!(
        !finished.stdout.contains("FAILED") && !finished.stdout.contains("HALTED"),
        "{}",
        finished.stdout
    );
    assert!(!finished.stdout.contains("Moonbirds"));
    assert!(
        !finished.stderr.contains("ERROR") && !finished.stderr.contains("WARN"),
        "{}",
        finished.stderr
    );
    assert!(!site.path("slabscout.db").exists());
    assert!(site.receiver.alerts().is_empty());
}
