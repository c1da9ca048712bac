//! Health, its alerts, the heartbeat and the metrics agree whenever deals are being missed or not
//! delivered.

use std::time::Duration;

use nix::sys::signal::Signal;
use sandbox::USD;
use serde_json::Value;
use sqlx::{Connection, Executor, SqliteConnection};
use tokio::time::sleep;

use crate::harness::{
    Cluster, DEAL, FLIP, Site, chats::Chats, eventually, free_port, listing_event, trading::BUY,
};

const BEATS: &str = "/cards/publicNft/beat";

/// Makes health react within seconds, and sends its heartbeat to the sandbox.
fn watch_closely(site: &mut Site) {
    site.configure(&format!(
        "stale_after = '2s'\nheartbeat_interval = '1s'\nheartbeat_url = '{}{BEATS}'",
        site.sandbox.url
    ));
}

async fn expect_beat(site: &Site) {
    let before = site.requests(BEATS).len();
    eventually("a heartbeat", async || site.requests(BEATS).len() > before).await;
}

/// `name` is down in every place that tells of health, as the process at `port` serves them.
async fn expect_down(site: &Site, port: u16, kind: &str, name: &str, cause: &str) {
    site.hears("health.down", cause).await;
    for path in ["/readyz", "/api/status"] {
        eventually(path, async || {
            let (_, text) = site.get_at(port, path).await.unwrap();
            let body: Value = text.parse().unwrap();
            body[format!("{kind}s")][name]["state"] == "down"
        })
        .await;
    }
    let series = format!("{kind}_up{{{kind}=\"{name}\"}}");
    eventually(&series, async || {
        site.metric_at(port, &series).await == Some(0.0)
    })
    .await;
    expect_no_beat(site).await;
}

async fn connect_to_database(site: &Site) -> SqliteConnection {
    let path = site.path("slabscout.db");
    SqliteConnection::connect(path.to_str().unwrap())
        .await
        .unwrap()
}

async fn expect_no_beat(site: &Site) {
    let before = site.requests(BEATS).len();
    sleep(Duration::from_secs(3)).await;
    assert_eq!(site.requests(BEATS).len(), before, "the heartbeat goes on");
}

async fn expect_back(site: &Site, name: &str) {
    site.hears("health.up", &format!("{name} is back")).await;
    expect_beat(site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_fail_while_the_socket_lives() {
    let mut site = Site::on_chain(FLIP).await;
    watch_closely(&mut site);
    let mint = site.mint("Mew");
    site.bid(mint, "bidder", 120);
    let _process = site.run().await;
    expect_beat(&site).await;
    site.world().faults.node_status = Some(500);
    site.world().list(mint, 100 * USD);
    expect_down(
        &site,
        site.api_port,
        "source",
        "solana",
        "getMultipleAccounts keeps failing",
    )
    .await;
    site.world().faults.node_status = None;
    site.expect(&["flip: Mew"]).await;
    expect_back(&site, "solana").await;
    assert_eq!(site.world().sockets_opened, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_takes_no_writes() {
    let mut site = Site::new(DEAL).await;
    watch_closely(&mut site);
    let _process = site.run().await;
    expect_beat(&site).await;
    let mut intruder = connect_to_database(&site).await;
    intruder.execute("BEGIN IMMEDIATE").await.unwrap();
    expect_down(&site, site.api_port, "part", "store", "store is down").await;
    intruder.close().await.unwrap();
    expect_back(&site, "store").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signer_that_is_dead_or_has_no_mandate() {
    let mut site = Site::trading(BUY, "approve").await;
    site.take_no_webhooks();
    watch_closely(&mut site);
    let [signer, _process] = site.run_trading().await;
    expect_beat(&site).await;
    drop(signer);
    expect_down(
        &site,
        site.api_port,
        "part",
        "signer",
        "cannot reach the signer",
    )
    .await;
    let _signer = site.spawn_signer();
    expect_back(&site, "signer").await;
    std::fs::remove_file(site.path("mandate.toml")).unwrap();
    expect_down(
        &site,
        site.api_port,
        "part",
        "signer",
        "no readable mandate",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rules_role_that_is_frozen_and_a_broker_that_is_gone() {
    let mut site = Site::new(DEAL).await;
    watch_closely(&mut site);
    let mut cluster = Cluster::around(site).await;
    let [rules, _notifier, api] = cluster.start(["rules", "notifier", "api"]).await;
    let site = &cluster.site;
    expect_beat(site).await;
    rules.process.signal(Signal::SIGSTOP);
    expect_down(
        site,
        api.port,
        "part",
        "rules",
        "no process with the rules role",
    )
    .await;
    rules.process.signal(Signal::SIGCONT);
    expect_back(site, "rules").await;

    cluster.broker.kill();
    expect_down(site, api.port, "part", "log", "Kafka failed").await;
    cluster.broker.restart().await;
    expect_back(site, "log").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_that_run_but_get_nothing_stored() {
    let mut site = Site::new(DEAL).await;
    watch_closely(&mut site);
    let _process = site.run().await;
    let mut database = connect_to_database(&site).await;
    database
        .execute(
            "CREATE TRIGGER jam BEFORE INSERT ON book BEGIN SELECT RAISE(ABORT, 'jammed'); END",
        )
        .await
        .unwrap();
    site.push(&listing_event("Mew", "95")).await;
    expect_down(&site, site.api_port, "part", "rules", "events have waited").await;
    database.execute("DROP TRIGGER jam").await.unwrap();
    expect_back(&site, "rules").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_channel_that_keeps_failing() {
    let mut site = Site::new(DEAL).await;
    watch_closely(&mut site);
    site.add_channels(&[format!(
        "{{ id = 'spare', kind = 'webhook', url = '{}/nowhere' }}",
        site.sandbox.url
    )]);
    let _process = site.run().await;
    expect_beat(&site).await;
    site.push(&listing_event("Mew", "70")).await;
    site.hears("health.down", "channel spare is down").await;
    expect_no_beat(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chat_that_refuses_every_message() {
    let mut site = Site::new(DEAL).await;
    let chats = Chats::start().await;
    chats.log().refusal = Some((
        400,
        r#"{"message": "A forum needs a thread", "code": 220001}"#,
    ));
    watch_closely(&mut site);
    site.add_channels(&[chats.channel("discord", "")]);
    let _process = site.run().await;
    expect_beat(&site).await;
    site.push(&listing_event("Mew", "70")).await;
    site.push(&listing_event("Mewtwo", "70")).await;
    site.hears("health.down", "channel discord is down").await;
    expect_no_beat(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signer_whose_node_is_dead_before_any_deal_needs_it() {
    let mut site = Site::trading(BUY, "approve").await;
    site.configure("stale_after = '1s'\ngrailswap.poll_interval = '100ms'");
    let _signer = site.spawn_signer_on(&format!("http://127.0.0.1:{}", free_port()));
    let _process = site.run().await;
    site.hears("health.down", "the signer's node is failing")
        .await;
    site.command(&["doctor"])
        .await
        .printed(&["FAIL  trading: the signer's node is failing"]);
}
