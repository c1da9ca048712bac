//! The HTTP API and its guard, and the tools for quants that read the same store.

use std::time::Duration;

use parquet::file::reader::SerializedFileReader;
use reqwest::RequestBuilder;
use sandbox::{Pubkey, USD, address};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::harness::{DEAL, FLIP, GONE, Site, eventually, listing_event};

const VIEW: &str = "view-token-0123456789";
const OPERATE: &str = "operate-token-0123456789";

fn url(site: &Site, path: &str) -> String {
    format!("http://127.0.0.1:{}{path}", site.api_port)
}

fn get(site: &Site, path: &str) -> RequestBuilder {
    site.http.get(url(site, path))
}

fn post(site: &Site, path: &str, body: Value) -> RequestBuilder {
    site.http.post(url(site, path)).json(&body)
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn reply(request: RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}

async fn card_page(site: &Site, mint: Pubkey) -> Value {
    reply(get(site, &format!("/api/card?mint={mint}"))).await
}

async fn try_draft(site: &Site, draft: &str) -> Value {
    reply(post(site, "/api/rules/try", json!({"toml": draft}))).await
}

/// Backtests a draft of one rule to its end, and returns that rule's figures.
pub async fn backtest_draft(site: &Site, draft: &str) -> Value {
    let mut report = Value::Null;
    eventually("the backtest", async || {
        report = reply(post(site, "/api/rules/backtest", json!({"toml": draft}))).await;
        report["done"] == true
    })
    .await;
    report["rules"][0].clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn other_sites_rebound_names_and_wrong_tokens_get_nothing() {
    let mut site = Site::new(DEAL).await;
    site.command(&["run", "--listen", "0.0.0.0:0"])
        .await
        .failed_with(&["open to anyone"]);
    let process = site.run().await;

    for (name, value) in [
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("host", "rebound.example"),
        ("sec-fetch-site", "cross-site"),
    ] {
        for request in [
            post(&site, "/api/halt", json!({})),
            get(&site, "/api/alerts"),
            post(&site, "/mcp", json!({})),
        ] {
            assert_eq!(status(request.header(name, value)).await, 403, "{name}");
        }
    }
    let not_json = site.http.post(url(&site, "/api/halt")).body("{}");
    assert_eq!(status(not_json).await, 400);
    let oversized = json!({"toml": "x".repeat(300_000)});
    assert_eq!(status(post(&site, "/api/rules/try", oversized)).await, 413);
    assert!(reply(get(&site, "/api/status")).await["halt"].is_null());
    let openapi = reply(get(&site, "/api/openapi.json")).await;
    assert!(openapi["paths"]["/api/trades"]["post"].is_object());
    drop(process);

    site.configure(&format!(
        "api = {{ view_token = '{VIEW}', operate_token = '{OPERATE}' }}"
    ));
    let _process = site.run().await;
    for (token, statuses) in [
        ("wrong", [401, 401]),
        (VIEW, [200, 403]),
        (OPERATE, [200, 200]),
    ] {
        let read = status(get(&site, "/api/status").bearer_auth(token)).await;
        let change = status(post(&site, "/api/halt", json!({})).bearer_auth(token)).await;
        assert_eq!([read, change], statuses);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn alerts_are_paged_and_their_stream_resumes() {
    let site = Site::new(DEAL).await;
    let _process = site.run().await;
    for label in ["First", "Second", "Third"] {
        site.push(&listing_event(label, "70")).await;
    }
    site.expect(&["deal: First", "deal: Second", "deal: Third"])
        .await;
    let page = reply(get(&site, "/api/alerts?limit=2")).await;
    let older = reply(get(&site, &format!("/api/alerts?before={}", page["next"]))).await;
    assert_eq!(older["alerts"][0]["data"]["name"], "First");

    let resumption =
        get(&site, "/api/alerts/stream").header("last-event-id", page["next"].to_string());
    let mut stream = resumption.send().await.unwrap();
    site.push(&listing_event("Live", "70")).await;
    let mut heard = String::new();
    while !heard.contains("Live") {
        let in_time = timeout(Duration::from_secs(20), stream.chunk()).await;
        let chunk = in_time.unwrap().unwrap().expect("the stream has ended");
        heard += str::from_utf8(&chunk).unwrap();
    }
    assert_eq!(heard.matches("Third").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn comps_and_expressions_alert_and_a_backtest_of_the_run_gives_its_very_alerts() {
    let rules = r#"
        [[rule]]
        id = 'comps'
        max_price_to_comps_pct = 70
        min_comps = 3

        [[rule]]
        id = 'near-bid'
        when = 'bids.best >= ask.price * 0.9 && card.name.contains("eevee")'
    "#;
    let site = Site::on_chain(&[rules, FLIP, GONE].concat()).await;
    let title = "1999 #10 Mewtwo-Holo PSA 10 Base Set Pokemon";
    let early = site.list(title, 130);
    let eevee = site.mint("=Eevee");
    let copies = [
        "1999 #10 MEWTWO-HOLO PSA 10 POKEMON GAME",
        "1999 #10 BASE SET HOLO MEWTWO PSA 10 POKEMON",
        "1999 Mewtwo #10 PSA 10 Pokemon Base Set",
    ]
    .map(|name| site.mint(name));
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 5).await;
    for (number, mint) in copies.into_iter().enumerate() {
        site.world().list(mint, (190 + 10 * number as u64) * USD);
        eventually("the listing", async || {
            card_page(&site, mint).await["ask"].is_object()
        })
        .await;
        site.world().buy(mint, address(&format!("buyer {number}")));
    }
    site.bid(eevee, "bidder", 95);
    site.world().list(eevee, 100 * USD);
    site.world().list(eevee, 80 * USD);
    for rule in ["comps", "near-bid", "flip"] {
        eventually(rule, async || {
            let alerts = site.receiver.alerts();
            alerts.iter().any(|alert| alert["data"]["rule"] == rule)
        })
        .await;
    }
    assert_eq!(
        site.receiver.alert(&format!("comps: {title}"))["comps"]["median_usdc"],
        "200.00"
    );
    let card = card_page(&site, early).await;
    assert_eq!(card["comparables"].as_array().unwrap().len(), 3);
    assert_eq!(card["rules"][0]["rule"], "comps");
    assert_eq!(try_draft(&site, DEAL).await["matches"][0]["name"], "=Eevee");
    let figures = backtest_draft(&site, "[[rule]]\nid = 'draft'\non = 'arbitrage'").await;
    assert_eq!(figures["paper_profit_usdc"], "13.10");
    process.terminate().await.succeeded();

    check_replay_gives_the_live_alerts(&site).await;
    check_sweep(&site).await;
    check_exports(&site).await;
}

async fn check_replay_gives_the_live_alerts(site: &Site) {
    let whole = site.command(&["backtest", "--json"]).await.succeeded();
    let mut replayed = whole.json_lines();
    let mut live = site.receiver.alerts();
    replayed.sort_by_key(|alert| alert["id"].to_string());
    live.sort_by_key(|alert| alert["id"].to_string());
    assert_eq!(replayed, live);

    let until_yesterday = site.command(&["backtest", "--json", "--to", "1d"]).await;
    assert_eq!(until_yesterday.succeeded().stdout, "");
}

async fn check_sweep(site: &Site) {
    site.write("draft.toml", "[[rule]]\nid = '<i>'\nmin_price_usdc = 150");
    let swept = site
        .command(&[
            "backtest",
            "--rules",
            "draft.toml",
            "--sweep",
            "max_price_usdc=195,300",
            "--reaction",
            "1h",
            "--html",
            "report.html",
        ])
        .await
        .succeeded();
    let cells = |rule: &str| {
        let row = swept.stdout.lines().find(|line| line.contains(rule));
        row.unwrap().split_whitespace().collect::<Vec<_>>()
    };
    let narrow = cells("=195");
    let wide = cells("=300");
    assert_eq!(narrow[2], "1");
    assert_eq!(wide[2], "3");
    assert_eq!(wide[wide.len() - 3], "0");
    let html = std::fs::read_to_string(site.path("report.html")).unwrap();
    assert!(!html.contains("<i>"));
}

async fn check_exports(site: &Site) {
    site.command(&["export", "listings"])
        .await
        .succeeded()
        .printed(&["mint,name,", ",'=Eevee,"]);
    let sales = site
        .command(&["export", "sales", "--format", "jsonl"])
        .await;
    assert_eq!(sales.succeeded().json_lines().len(), 3);
    site.command(&[
        "export",
        "bids",
        "--format",
        "parquet",
        "--out",
        "bids.parquet",
    ])
    .await
    .succeeded();
    let reader = SerializedFileReader::try_from(site.path("bids.parquet").as_path()).unwrap();
    let first_row = reader.into_iter().next().unwrap().unwrap();
    assert!(first_row.to_string().contains("price_usdc: 95.000000"));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_way_of_asking_agrees_on_a_rule_that_only_a_lower_bid_matches() {
    let rule = "[[rule]]\nid = 'low'\non = 'bid'\nmax_net_usdc = 70\n";
    let mut site = Site::on_chain(rule).await;
    site.configure(&format!("wallets = ['{}']", address("user")));
    let listed = site.mint("Listed");
    let unlisted = site.mint("Unlisted");
    let no_real_bid = site.mint("No real bid");
    for mint in [listed, unlisted, no_real_bid] {
        site.world().transfer(mint, address("owner"));
    }
    site.world().list(listed, 200 * USD);
    site.world().list(no_real_bid, 200 * USD);
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 3).await;
    site.wait_for_listings(2).await;

    for bidder in ["user", "owner", "high", "low"] {
        site.world().fund(address(bidder), 500 * USD);
    }
    // Each bid under $70 meets the rule's condition, but the user's and the owner's do not count.
    for mint in [listed, unlisted] {
        for (bidder, dollars) in [("user", 95), ("high", 90), ("owner", 65), ("low", 60)] {
            site.world().bid(mint, address(bidder), dollars * USD, None);
        }
    }
    for (bidder, dollars) in [("user", 68), ("owner", 65)] {
        site.world()
            .bid(no_real_bid, address(bidder), dollars * USD, None);
    }
    site.wait_for_metric("inventory{item=\"bids\"}", 10).await;

    let expected = ["low: Listed", "low: Unlisted"];
    site.expect(&expected).await;
    for alert in expected {
        assert_eq!(site.receiver.alert(alert)["bid_usdc"], "60.00");
    }

    for (mint, matches) in [(listed, true), (unlisted, true), (no_real_bid, false)] {
        let page = card_page(&site, mint).await;
        assert_eq!(page["rules"][0]["matches"], matches, "{page}");
        let verdict = if matches {
            "low: MATCH: alerted at $60.00"
        } else {
            "low: no match"
        };
        let explained = site.command(&["explain", &mint.to_string()]).await;
        explained.succeeded().printed(&[verdict]);
    }

    let tried = try_draft(&site, &rule.replace("'low'", "'draft'")).await;
    assert_eq!(tried["total"], 2, "{tried}");
    assert_eq!(tried["matches"][0]["name"], "Listed");
    assert_eq!(tried["matches"][1]["name"], "Unlisted");
    process.terminate().await.succeeded();

    let scan = site.command(&["scan", "--json"]).await.succeeded();
    let mut scanned = scan.alerts();
    scanned.sort_unstable();
    assert_eq!(scanned, expected);
    for alert in scan.json_lines() {
        assert_eq!(alert["data"]["bid_usdc"], "60.00");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_expression_is_refused_at_load() {
    let site = Site::new(DEAL).await;
    let long = "true && ".repeat(100) + "true";
    let deep = "(".repeat(200) + "true" + &")".repeat(200);
    let cases = [
        ("true || ask.prize < 1.0", "ask.price"),
        ("ask.price * 2 < 1.0", "2.0 for 2"),
        ("ask.price", "true or false"),
        ("[1].all(x, x > 0)", "loops"),
        (&long, "500"),
        (&deep, "`when`"),
    ];
    for (expression, why) in cases {
        site.write(
            "rules.toml",
            format!("[[rule]]\nid = 'a'\nwhen = '{expression}'"),
        );
        site.command(&["check"]).await.failed_with(&["line 3", why]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watchlist_imports_as_rules_that_load() {
    let site = Site::new(DEAL).await;
    site.write("list.csv", "Card,Grade,Value,Paid\nCharizard,PSA 9,500,1\n");
    let imported = site
        .command(&["import", "list.csv", "--pct", "80", "--prefix", "mine"])
        .await
        .succeeded()
        .printed(&["card = \"Charizard\"", "max_price_usdc = \"400.00\""]);
    for said in [
        "line 2, mine-1: name Charizard, grader PSA, grade 9 or better, up to $400.00",
        "1 column not used: Paid",
        "not checked",
    ] {
        assert!(imported.stderr.contains(said), "{}", imported.stderr);
    }
    site.write("mine.toml", imported.stdout);
    site.command(&["check", "--rules", "mine.toml"])
        .await
        .succeeded();

    site.write("list.csv", "name;price\nMew;1,250");
    site.command(&["import", "list.csv"]).await.failed_with(&[
        "list.csv",
        "line 2",
        "1,250",
        "thousands",
    ]);
}
