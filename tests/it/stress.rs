//! A machine that misbehaves: each fault gives a clear error or passes, and nothing that was
//! acknowledged is lost.

use std::process::Command;

use serde_json::Value;
use sqlx::{Connection, Executor, SqliteConnection};

use crate::harness::{DEAL, Process, SECRET_IN, Site, eventually, listing_event};

const YEAR: i64 = 365 * 86_400;

/// While `fault` lasts, an event is refused and `/readyz` says why. GrailSwap then sends it again.
async fn rides_out(site: &Site, process: &Process, advice: &str, mend: impl Future<Output = ()>) {
    let refused = listing_event("During", "70");
    for _ in 0..2 {
        assert_eq!(
            site.push_signed(&refused.to_string(), SECRET_IN, 0).await,
            503
        );
    }
    assert_eq!(site.get("/readyz").await.unwrap().0, 503);
    process.wait_for_log(advice).await;
    mend.await;
    site.push(&refused).await;
    site.push(&listing_event("After", "70")).await;
    site.expect(&["deal: Before", "deal: During", "deal: After"])
        .await;
    site.wait_for_metric(
        "deliveries_total{channel=\"team\",outcome=\"delivered\"}",
        3,
    )
    .await;
    assert_eq!(
        site.receiver.inbox().accepted.len(),
        3,
        "an alert was sent twice"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disk_that_takes_no_more_loses_nothing() {
    let site = Site::new(DEAL).await;
    // Past its limit on file sizes, a process that ignores the signal gets a write error, as on a
    // full disk.
    let process = site
        .await_ready(site.spawn_after("trap '' XFSZ", &["run"]))
        .await;
    let limit_files = |bytes: &str| {
        let set = Command::new("prlimit")
            .args([
                format!("--pid={}", process.id()),
                format!("--fsize={bytes}:"),
            ])
            .status();
        assert!(set.unwrap().success());
    };
    site.push(&listing_event("Before", "70")).await;
    limit_files("16384");
    rides_out(&site, &process, "Free some space", async {
        limit_files("unlimited")
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_another_program_has_locked_loses_nothing() {
    let site = Site::new(DEAL).await;
    let process = site.run().await;
    let mut intruder = SqliteConnection::connect(site.path("slabscout.db").to_str().unwrap())
        .await
        .unwrap();
    site.push(&listing_event("Before", "70")).await;
    intruder.execute("BEGIN IMMEDIATE").await.unwrap();
    rides_out(&site, &process, "Another program is writing", async {
        intruder.close().await.unwrap()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_that_jumps_a_year_ahead_and_back_loses_nothing() {
    let mut site = Site::new(DEAL).await;
    site.follow_chain();
    site.configure("log_retention = '4s'");
    let [before, after] = ["Before", "After"].map(|name| site.mint(name));
    let set_clock = |seconds: i64| {
        site.write("clock.new", format!("{seconds:+}"));
        std::fs::rename(site.path("clock.new"), site.path("clock")).unwrap();
    };
    set_clock(0);
    let faked = "export LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) \
                 FAKETIME_TIMESTAMP_FILE=clock FAKETIME_CACHE_DURATION=1 \
                 FAKETIME_DONT_FAKE_MONOTONIC=1";
    let process = site.await_ready(site.spawn_after(faked, &["run"])).await;
    site.world().list(before, 70 * sandbox::USD);
    site.expect(&["deal: Before"]).await;

    // The sources start again after each jump.
    let loaded = async |times| {
        eventually("a snapshot", async || {
            process.log().matches("loaded the chain's book").count() >= times
        })
        .await
    };
    set_clock(YEAR);
    process
        .wait_for_log("the clock has jumped forward by 36")
        .await;
    loaded(2).await;
    site.write("rules.toml", format!("{DEAL}min_price_usdc = 1"));
    process.wait_for_log("reloaded").await;
    // The receiver refuses what is signed a year from now, so this alert waits.
    let mut during = listing_event("During", "70");
    during["created_at"] = (jiff::Timestamp::now().as_second() + YEAR).into();
    assert_eq!(
        site.push_signed(&during.to_string(), SECRET_IN, -YEAR)
            .await,
        204
    );
    process.wait_for_log("channel team is failing").await;
    let store = site.store().await;
    eventually("a round of pruning", async || {
        let oldest = store.read_log(0, 1).await.unwrap();
        oldest.first().is_none_or(|row| row.offset > 0)
    })
    .await;

    set_clock(0);
    process.wait_for_log("correcting what is stored").await;
    loaded(3).await;
    site.expect(&["deal: Before", "deal: During"]).await;
    site.world().list(after, 70 * sandbox::USD);
    site.expect(&["deal: Before", "deal: During", "deal: After"])
        .await;
    assert_eq!(site.receiver.alert("deal: After")["standing"], false);
    let (_, body) = site.get("/api/alerts?rule=deal").await.unwrap();
    let page: Value = body.parse().unwrap();
    let alerts = page["alerts"].as_array().unwrap();
    assert_eq!(alerts.len(), 3);
    assert_eq!(alerts[0]["data"]["name"], "After");
}
