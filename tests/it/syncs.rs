//! SIGKILL does not test a sync, so these read the system calls.

use std::process::Command;

use market::TradeState;

use crate::harness::{Process, Site, eventually, listing_event, trading::BUY};

async fn trace(site: &Site, traced: &Process, file: &str) -> Process {
    let mut command = Command::new("strace");
    command.args([
        "-f",
        "-y",
        "-e",
        "trace=fsync,fdatasync,recvfrom,read,write,writev,sendto",
        "-o",
        file,
        "-p",
        &traced.id().to_string(),
    ]);
    let tracer = Process::of(command.current_dir(site.path("")));
    tracer.wait_for_log("attached").await;
    tracer
}

/// Requires a sync of `file` between the line that holds `request` and the one that holds `reply`.
async fn synced_between(site: &Site, trace: &str, [request, file, reply]: [&str; 3]) {
    let read = || std::fs::read_to_string(site.path(trace)).unwrap();
    eventually(reply, async || {
        read()
            .split_once(request)
            .is_some_and(|(_, after)| after.contains(reply))
    })
    .await;
    let calls = read();
    let between = calls
        .split_once(request)
        .unwrap()
        .1
        .split_once(reply)
        .unwrap()
        .0;
    assert!(
        between
            .lines()
            .any(|call| call.contains("sync(") && call.contains(file)),
        "{between}"
    );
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
