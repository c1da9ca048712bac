//! SIGKILL does not test a sync, so these watch, delay or fail the system calls.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use market::TradeState;
use tokio::time::sleep;

use crate::harness::{DEAL, Process, SECRET_IN, Site, eventually, listing_event, trading::BUY};

/// Far longer than an alert needs to arrive.
const SLOW_SYNC: Duration = Duration::from_secs(1);

async fn attach_strace(site: &Site, traced: &Process, options: &[&str]) -> Process {
    let mut command = Command::new("strace");
    command.args(["-f", "-p", &traced.id().to_string()]);
    command.args(options).current_dir(site.path(""));
    let tracer = Process::of(&mut command);
    tracer.wait_for_log("attached").await;
    tracer
}

async fn trace(site: &Site, traced: &Process, file: &str) -> Process {
    let calls = "trace=fsync,fdatasync,recvfrom,read,write,writev,sendto";
    attach_strace(site, traced, &["-y", "-e", calls, "-o", file]).await
}

/// Each sync has `fault`, in the words of strace's `inject`, until the tracer ends.
async fn spoil_syncs(site: &Site, traced: &Process, fault: &str) -> Process {
    let inject = format!("inject=fsync,fdatasync:{fault}");
    attach_strace(
        site,
        traced,
        &["-e", "trace=fsync,fdatasync", "-e", &inject],
    )
    .await
}

/// Requires a sync of `file` between the line that holds `request` and the one that holds `reply`.
async fn synced_between(site: &Site, trace: &str, [request, file, reply]: [&str; 3]) {
    let calls_between = || {
        let calls = std::fs::read_to_string(site.path(trace)).unwrap();
        let (_, after_request) = calls.split_once(request)?;
        let (between, _) = after_request.split_once(reply)?;
        Some(between.to_owned())
    };
    eventually(reply, async || calls_between().is_some()).await;
    let between = calls_between().unwrap();
    let is_sync = |call: &str| call.contains("sync(") && call.contains(file);
    assert!(between.lines().any(is_sync), "{between}");
}

/// The channel has taken one alert, so the next goes by the rules' own first attempt.
async fn run_with_a_proven_channel(site: &Site) -> Process {
    let process = site.run().await;
    site.push(&listing_event("First", "70")).await;
    site.expect(&["deal: First"]).await;
    process
}

#[tokio::test(flavor = "multi_thread")]
async fn no_alert_leaves_before_its_event_is_on_disk() {
    let site = Site::new(DEAL).await;
    let process = run_with_a_proven_channel(&site).await;
    let delay = format!("delay_enter={}", SLOW_SYNC.as_micros());
    let _tracer = spoil_syncs(&site, &process, &delay).await;

    let pushed_at = Instant::now();
    site.push(&listing_event("Second", "70")).await;
    site.expect(&["deal: First", "deal: Second"]).await;
    let (arrived_at, _) = site.receiver.inbox().attempts[1];
    let wait = arrived_at - pushed_at;
    assert!(wait >= SLOW_SYNC, "the alert came after only {wait:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_whose_sync_fails_alerts_only_when_it_is_sent_again() {
    let site = Site::new(DEAL).await;
    let process = run_with_a_proven_channel(&site).await;
    let tracer = spoil_syncs(&site, &process, "error=EIO").await;
    let event = listing_event("Second", "70");
    let status = site.push_signed(&event.to_string(), SECRET_IN, 0).await;
    assert_eq!(status, 503);
    sleep(SLOW_SYNC).await;
    site.expect(&["deal: First"]).await;

    tracer.terminate().await;
    site.push(&event).await;
    site.expect(&["deal: First", "deal: Second"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sync_precedes_a_webhooks_acknowledgement_and_a_signatures_release() {
    let site = Site::trading(BUY, "auto").await;
    let [signer, pipeline] = site.run_trading().await;
    // The traced event then reuses a prepared statement, after commits that were not synced.
    site.push(&listing_event("Dearer", "200")).await;
    site.wait_for_metric("inventory{item=\"listings\"}", 1)
        .await;
    let _tracers = [
        trace(&site, &signer, "signer.trace").await,
        trace(&site, &pipeline, "pipeline.trace").await,
    ];
    site.push(&listing_event("Dear", "99")).await;
    synced_between(
        &site,
        "pipeline.trace",
        [
            "POST /webhooks/grailswap",
            "slabscout.db-wal",
            "HTTP/1.1 204",
        ],
    )
    .await;
    site.trade(site.list("Mew", 70), TradeState::Confirmed)
        .await;
    synced_between(
        &site,
        "signer.trace",
        [r#"{\"sign\""#, "audit.log", r#"{\"Ok\":{\"blockhash"#],
    )
    .await;
}
