//! The outbox and the channels.

use std::time::Duration;

use serde_json::json;

use crate::harness::{
    DEAL, Receiver, SECRET_IN, SECRET_OUT, Site, chats::Chats, eventually, free_port, listing_event,
};

fn webhook(id: &str, url: &str) -> String {
    format!("{{ id = '{id}', kind = 'webhook', url = '{url}', secret = '{SECRET_OUT}' }}")
}

/// Pushes `count` deals, and returns the alerts that they raise.
async fn push_deals(site: &Site, label: &str, count: usize) -> Vec<String> {
    let mut alerts = Vec::new();
    for number in 0..count {
        let name = format!("{label} {number}");
        site.push(&listing_event(&name, "70")).await;
        alerts.push(format!("deal: {name}"));
    }
    alerts
}

#[tokio::test(flavor = "multi_thread")]
async fn acknowledged_events_survive_an_outage_and_a_kill() {
    let site = Site::new(DEAL).await;
    site.receiver.inbox().refusal = Some(503);
    let scout = site.run().await;
    let deals = push_deals(&site, "held", 100).await;
    drop(scout);
    site.receiver.inbox().refusal = None;

    let _scout = site.run().await;
    site.expect(&deals).await;
    assert_eq!(site.receiver.inbox().accepted.len(), 100);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_keeps_its_id() {
    let site = Site::new(DEAL).await;
    site.receiver.inbox().refusal = Some(500);
    let _scout = site.run().await;
    site.push(&listing_event("retried", "70")).await;
    eventually("two attempts", async || {
        site.receiver.inbox().attempts.len() >= 2
    })
    .await;
    site.receiver.inbox().refusal = None;
    site.expect(&["deal: retried"]).await;
    let attempts = site.receiver.inbox().attempts.clone();
    assert!(attempts.iter().all(|(_, id)| *id == attempts[0].1));
}

#[tokio::test(flavor = "multi_thread")]
async fn dead_channels_hold_up_no_other_and_leak_no_secret() {
    let mut site = Site::new(DEAL).await;
    let hanging = Receiver::start().await;
    // It never answers, so each alert comes again once the sender stops waiting.
    hanging.allow_repeats();
    hanging.inbox().delay = Duration::from_hours(1);
    let closed = format!(
        "http://user:url-password@127.0.0.1:{}/url-token",
        free_port()
    );
    let channels = [
        webhook("hanging", &hanging.url),
        webhook("closed", &closed),
        webhook("team", &site.receiver.url),
    ];
    site.configure(&format!(
        "channel = [{}]\ngrailswap.api_key = 'gsk_wrong_key'",
        channels.join(",")
    ));
    let scout = site.run().await;
    let deals = push_deals(&site, "card", 50).await;
    site.expect(&deals).await;
    assert!(
        hanging.inbox().attempts.len() < 50,
        "the hanging channel was meant to be behind"
    );
    site.wait_for_metric(r#"outbox_pending{channel="closed"}"#, 50)
        .await;

    scout.wait_for_log("Check `api_key`").await;
    let shown = scout.log()
        + &site.get("/metrics").await.unwrap().1
        + &site.get("/readyz").await.unwrap().1;
    assert!(shown.contains("channel closed is failing"));
    for secret in [
        "url-token",
        "url-password",
        "gsk_wrong_key",
        &SECRET_IN[6..],
        &SECRET_OUT[6..],
    ] {
        assert!(!shown.contains(secret), "{secret} is shown");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_chooses_its_channels_and_the_console_shows_text_as_text() {
    let mut site = Site::new(&format!(
        "{DEAL}notify = 'screen'\n[[rule]]\nid = 'cheap'\nmax_price_usdc = 50"
    ))
    .await;
    site.configure(&format!(
        "channel = [{}, {{ id = 'screen', kind = 'console' }}]",
        webhook("team", &site.receiver.url)
    ));
    let scout = site.run().await;
    site.push(&listing_event("Mew\u{1b}[2J\nex", "70")).await;
    site.push(&listing_event("Eevee", "40")).await;
    site.expect(&["cheap: Eevee"]).await;
    let printed = scout
        .terminate()
        .await
        .printed(&["DEAL  $70.00  30% under  insured $100.00", "Mew [2J ex"])
        .stdout;
    assert_eq!(printed.matches("DEAL").count(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_urgent_alert_from_the_outbox_passes_a_slow_channels_backlog() {
    let site = Site::new(DEAL).await;
    site.receiver.inbox().delay = Duration::from_millis(700);
    let _process = site.run().await;
    push_deals(&site, "card", 400).await;
    let sent_before = site.receiver.inbox().accepted.len();
    site.http
        .post(format!("http://127.0.0.1:{}/api/halt", site.api_port))
        .json(&json!({}))
        .send()
        .await
        .unwrap();
    let place = || {
        site.receiver
            .inbox()
            .accepted
            .iter()
            .position(|alert| alert["type"] == "trade.halted")
    };
    eventually("the halt's alert", async || place().is_some()).await;
    // 32 are on their way at once.
    assert!(
        place() < Some(sent_before + 3 * 32),
        "it was sent in place {:?}, after {sent_before}",
        place()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_channels_queue_does_not_outlast_its_patience() {
    let mut site = Site::new(DEAL).await;
    site.configure(&format!(
        "channel = [{{ id = 'dead', kind = 'webhook', url = 'http://127.0.0.1:{}/', give_up_after \
         = '1s' }}]",
        free_port()
    ));
    let process = site.run().await;
    // At one try a second, these would take five minutes.
    push_deals(&site, "card", 300).await;
    process
        .wait_for_log("of its alerts: not delivered within 1 s")
        .await;
    let store = site.store().await;
    eventually("the queue to empty", async || {
        let pending = store.count_pending().await.unwrap();
        pending.get("dead").is_none_or(|waiting| *waiting < 10)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn refused_alerts_hold_up_no_others() {
    let site = Site::new(DEAL).await;
    site.receiver.inbox().refuses_if = Some(|alert| {
        let name = alert["data"]["name"].as_str()?;
        name.starts_with("unwanted").then_some(400)
    });
    let _process = site.run().await;
    push_deals(&site, "unwanted", 100).await;
    eventually("the refused alerts to be tried again", async || {
        site.receiver.inbox().attempts.len() >= 300
    })
    .await;
    let mut welcome = Vec::new();
    for round in 0..10 {
        // At the one try a second of a channel that is down, these would outlast the test.
        push_deals(&site, &format!("unwanted {round}"), 10).await;
        welcome.extend(push_deals(&site, &format!("welcome {round}"), 1).await);
    }
    site.expect(&welcome).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_alert_does_not_keep_failing_a_channel_that_takes_others() {
    let site = Site::new(DEAL).await;
    site.receiver.inbox().refuses_if = Some(|alert| {
        let name = alert["data"]["name"].as_str()?;
        name.starts_with("unwanted").then_some(400)
    });
    let process = site.run().await;
    push_deals(&site, "unwanted", 1).await;
    process.wait_for_log("channel team is failing").await;
    site.expect(&push_deals(&site, "welcome", 1).await).await;
    let tried = site.receiver.inbox().attempts.len();
    eventually("two more refusals", async || {
        site.receiver.inbox().attempts.len() >= tried + 2
    })
    .await;
    assert_eq!(process.log().matches("channel team is failing").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_receivers_own_410_disables_its_webhook() {
    let mut site = Site::new(DEAL).await;
    let proxy = Chats::start().await;
    proxy.log().refusal = Some((410, "<html><h1>410 Gone</h1></html>"));
    site.add_channels(&[webhook("proxied", &proxy.webhook_url())]);
    site.receiver.inbox().refusal = Some(410);
    let process = site.run().await;
    site.push(&listing_event("Patient", "70")).await;
    process.wait_for_log("channel team is disabled").await;
    process.wait_for_log("channel proxied is failing").await;

    proxy.log().refusal = None;
    eventually("the alert to pass the proxy", async || {
        let alerts = proxy.bodies("webhook", "");
        alerts
            .iter()
            .any(|alert| alert["data"]["name"] == "Patient")
    })
    .await;
    assert!(!process.log().contains("channel proxied is disabled"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_console_that_nobody_reads_stops_nothing() {
    let mut site = Site::new(DEAL).await;
    site.add_channels(&["{ id = 'screen', kind = 'console' }".into()]);
    // Opened for reading too, so that the pipe stays open and fills.
    let process = site.spawn_after("mkfifo unread && exec 1<>unread", &["run"]);
    let _process = site.await_ready(process).await;
    let mut deals = push_deals(&site, "fills the pipe", 600).await;
    site.expect(&deals).await;
    deals.extend(push_deals(&site, "later", 20).await);
    site.expect(&deals).await;

    let pending = site.store().await.count_pending().await.unwrap();
    assert!(
        pending.get("screen").is_some_and(|waiting| *waiting >= 20),
        "the pipe was meant to be full"
    );
}
