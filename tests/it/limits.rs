//! Input past each stated limit is refused, by a process that has too little memory to hold it.

use std::{convert::Infallible, fs::File, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

use crate::harness::{DEAL, SECRET_IN, Site, listing_event};

/// In KiB. Thread stacks count towards it.
const MEMORY_CAP: &str = "ulimit -d 400000";
const GIB: u64 = 1 << 30;

#[tokio::test(flavor = "multi_thread")]
async fn files_past_a_limit_are_refused() {
    let site = Site::new(DEAL).await;
    let when = |expression: String| format!("{DEAL}when = \'\'\'{expression}\'\'\'");
    let many = (0..250_001)
        .map(|number| format!("[[rule]]\nid = 'r{number}'\nmax_price_usdc = 1\n"))
        .collect();
    for (rules, refusal) in [
        (many, "more rules than the limit of 250000"),
        (
            format!("{DEAL}mint = {}", "[".repeat(1 << 20)),
            "nested deeper than the limit",
        ),
        (
            format!("{DEAL}max_price_usdc = '{}1'", "0".repeat(1 << 20)),
            "longer than the limit of 64 characters",
        ),
        (
            when("ask.price > 1.0 && ".repeat(100_000) + "true"),
            "longer than the limit of 500 characters",
        ),
        (
            when(format!("{}true{}", "(".repeat(200), ")".repeat(200))),
            "nested deeper than the limit",
        ),
        (
            when("[1.0].all(x, x > 0.0)".into()),
            "loops, maps and structs are not allowed",
        ),
        (
            when("card.name.matches('((a{100}){100}){100}')".into()),
            "more than the limit of 512 KiB",
        ),
        (
            when("card.set.matches(card.name)".into()),
            "must be text in quotes",
        ),
    ] {
        site.write("rules.toml", rules);
        site.spawn_after(MEMORY_CAP, &["check"])
            .finish()
            .await
            .failed_with(&["rules.toml", refusal]);
    }
    site.write("rules.toml", DEAL);
    File::create(site.path("huge"))
        .unwrap()
        .set_len(GIB / 2)
        .unwrap();
    for (arguments, refusal) in [
        (
            &["check", "--config", "huge"][..],
            "larger than the limit of 64 MiB",
        ),
        (
            &["check", "--rules", "/dev/zero"],
            "larger than the limit of 64 MiB",
        ),
        (&["import", "huge"], "larger than the limit of 64 MiB"),
        (&["backtest", "huge"], "longer than the limit of 1 MiB"),
    ] {
        site.spawn_after(MEMORY_CAP, arguments)
            .finish()
            .await
            .failed_with(&[refusal]);
    }
}

/// Sends a request that claims to be 1 GiB long until it is answered, and returns the answer.
async fn answer_to_endless(port: u16, head: &str) -> String {
    let (mut reading, mut writing) = TcpStream::connect(("127.0.0.1", port))
        .await
        .unwrap()
        .into_split();
    writing.write_all(head.as_bytes()).await.unwrap();
    let send = async {
        while writing.write_all(&[b'a'; 4_096]).await.is_ok() {
            sleep(Duration::from_millis(1)).await;
        }
        std::future::pending().await
    };
    let mut answer = vec![0; 1_024];
    let length = tokio::select! {
        biased;
        length = reading.read(&mut answer) => length.unwrap(),
        never = send => never,
    };
    String::from_utf8_lossy(&answer[..length]).into()
}

async fn answer_to_draft(site: &Site, body: String) -> String {
    let url = format!("http://127.0.0.1:{}/api/rules/try", site.api_port);
    let request = site
        .http
        .post(url)
        .header("content-type", "application/json");
    let reply = request.body(body).send().await.unwrap();
    reply.text().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_past_a_limit_are_refused_and_the_run_goes_on() {
    let site = Site::new(DEAL).await;
    let _process = site
        .await_ready(site.spawn_after(MEMORY_CAP, &["run"]))
        .await;
    let post = |path| {
        format!(
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\naccept: \
             application/json, text/event-stream\r\ncontent-length: {GIB}\r\n\r\n"
        )
    };
    for (port, head, status) in [
        (site.hook_port, post("/webhooks/grailswap"), "413"),
        (site.api_port, post("/api/rules/try"), "413"),
        (site.api_port, post("/mcp"), "413"),
        (
            site.hook_port,
            "POST /webhooks/grailswap HTTP/1.1\r\nlong: ".into(),
            "431",
        ),
    ] {
        let answer = answer_to_endless(port, &head).await;
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")),
            "{head}: {answer}"
        );
    }

    let deep = "[".repeat(200_000);
    let refusal = answer_to_draft(&site, deep.clone()).await;
    assert!(refusal.contains("recursion limit"), "{refusal}");

    let mut rules = String::new();
    for number in 0..21 {
        rules += &DEAL.replace("deal", &format!("r{number}"));
    }
    let refusal = answer_to_draft(&site, json!({"toml": rules}).to_string()).await;
    assert!(refusal.contains("at most 20 rules"), "{refusal}");

    assert_eq!(
        site.push_signed(&format!("{{\"data\": {deep}"), SECRET_IN, 0)
            .await,
        204
    );
    site.wait_for_metric("inventory{item=\"parked\"}", 1).await;

    site.push(&listing_event("Mew", "70")).await;
    site.expect(&["deal: Mew"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_never_ends_is_cut_off() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut site = Site::new(DEAL).await;
    site.configure(&format!(
        "collectorcrypt = {{ enabled = true, url = 'http://{}' }}",
        listener.local_addr().unwrap()
    ));
    let endless = async || {
        Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>(
            Bytes::from_static(&[b' '; 1 << 16]),
        )))
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(endless)).into_future());
    let process = site.spawn_after(MEMORY_CAP, &["run"]);
    process
        .wait_for_log("larger than the limit of 33554432 bytes")
        .await;
    site.push(&listing_event("Mew", "70")).await;
    site.expect(&["deal: Mew"]).await;
}

/// More callers than a listener keeps. Each stops before, within or after its headers.
async fn stall_callers(port: u16, path: &str) -> Vec<TcpStream> {
    let half_the_headers = format!("POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n");
    let half_the_body = format!(
        "{half_the_headers}content-type: application/json\r\ncontent-length: 100\r\n\r\n{{"
    );
    let mut callers = Vec::new();
    for _ in 0..100 {
        for opening in ["", half_the_headers.as_str(), half_the_body.as_str()] {
            let mut caller = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            caller.write_all(opening.as_bytes()).await.unwrap();
            callers.push(caller);
        }
    }
    callers
}

/// Both listeners answer a new caller, sooner than a stalled one would time out.
async fn expect_service(site: &mut Site, label: &str) {
    site.http = net::http::loopback_client().unwrap();
    let calls = async {
        site.push(&listing_event(label, "70")).await;
        assert_eq!(site.get("/readyz").await.unwrap().0, 200);
    };
    timeout(Duration::from_secs(15), calls)
        .await
        .expect("stalled callers kept it out");
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_callers_stop_neither_alerts_nor_probes_nor_a_shutdown() {
    let mut site = Site::new(DEAL).await;
    let process = site.run().await;
    // One listener at a time, since all the tests share this process's file handles.
    let stalled = stall_callers(site.api_port, "/api/rules/try").await;
    expect_service(&mut site, "First").await;
    drop(stalled);

    let _stalled = stall_callers(site.hook_port, "/webhooks/grailswap").await;
    expect_service(&mut site, "Second").await;
    site.expect(&["deal: First", "deal: Second"]).await;
    process.terminate().await.succeeded();
}
