//! The HTTP API and its guard, and the tools for quants that read the same store.

use futures::StreamExt;
use sandbox::{USD, address};
use serde_json::{Value, json};

use crate::harness::{DEAL, GONE, Site, eventually, listing_event};

const VIEW: &str = "view-token-0123456789";
const OPERATE: &str = "operate-token-0123456789";

impl Site {
    fn api(&self, path: &str, body: Option<Value>) -> reqwest::RequestBuilder {
        let url = format!("http://127.0.0.1:{}{path}", self.api_port);
        body.map_or_else(
            || self.http.get(&url),
            |body| self.http.post(&url).json(&body),
        )
    }

    async fn json(&self, path: &str, body: Option<Value>) -> Value {
        self.api(path, body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }
}

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test(flavor = "multi_thread")]
async fn other_sites_rebound_names_and_wrong_tokens_get_nothing() {
    let mut site = Site::new(DEAL).await;
    site.command(&["run", "--listen", "0.0.0.0:0"])
        .await
        .failed_with(&["open to anyone"]);
    let process = site.run().await;
    let halt = || site.api("/api/halt", Some(json!({})));
    for (name, value) in [
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("host", "rebound.example"),
        ("sec-fetch-site", "cross-site"),
    ] {
        for request in [
            halt(),
            site.api("/api/alerts", None),
            site.api("/mcp", Some(json!({}))),
        ] {
            assert_eq!(status(request.header(name, value)).await, 403, "{name}");
        }
    }
    assert_eq!(
        status(
            site.http
                .post(format!("http://127.0.0.1:{}/api/halt", site.api_port))
                .body("{}")
        )
        .await,
        400
    );
    assert_eq!(
        status(site.api("/api/rules/try", Some(json!({"toml": "x".repeat(300_000)})))).await,
        413
    );
    assert!(site.json("/api/status", None).await["halt"].is_null());
    assert!(site.json("/api/openapi.json", None).await["paths"]["/api/trades"]["post"].is_object());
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
        let [read, change] = [
            site.api("/api/status", None),
            site.api("/api/halt", Some(json!({}))),
        ]
        .map(|request| status(request.bearer_auth(token)));
        assert_eq!([read.await, change.await], statuses);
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
    let page = site.json("/api/alerts?limit=2", None).await;
    assert_eq!(
        site.json(&format!("/api/alerts?before={}", page["next"]), None)
            .await["alerts"][0]["data"]["name"],
        "First"
    );

    let reply = site
        .api("/api/alerts/stream", None)
        .header("last-event-id", page["next"].to_string())
        .send()
        .await
        .unwrap();
    let mut chunks = Box::pin(futures::stream::unfold(reply, async |mut reply| {
        Some((reply.chunk().await.unwrap()?, reply))
    }));
    site.push(&listing_event("Live", "70")).await;
    let mut heard = String::new();
    while !heard.contains("Live") {
        heard += str::from_utf8(
            &tokio::time::timeout(std::time::Duration::from_secs(20), chunks.next())
                .await
                .unwrap()
                .unwrap(),
        )
        .unwrap();
    }
    assert_eq!(heard.matches("Third").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn comps_and_expressions_alert_and_a_backtest_of_the_run_gives_its_very_alerts() {
    let rules = "[[rule]]\nid = 'comps'\nmax_price_to_comps_pct = 70\nmin_comps = 3\n[[rule]]\nid \
                 = 'near-bid'\nwhen = 'bids.best >= ask.price * 0.9 && \
                 card.name.contains(\"eevee\")'\n[[rule]]\nid = 'flip'\non = 'arbitrage'\n";
    let mut site = Site::new(&[rules, GONE].concat()).await;
    site.follow_chain();
    let (early, eevee, copies) = (
        site.list("Mew", 130),
        site.mint("=Eevee"),
        [(); 3].map(|()| site.mint("Mew")),
    );
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 5).await;
    for (number, mint) in copies.into_iter().enumerate() {
        site.world().list(mint, (190 + 10 * number as u64) * USD);
        eventually("the listing", async || {
            site.json(&format!("/api/card?mint={mint}"), None).await["ask"].is_object()
        })
        .await;
        site.world().buy(mint, address(&format!("buyer {number}")));
    }
    site.bid(eevee, "bidder", 95);
    site.world().list(eevee, 100 * USD);
    site.world().list(eevee, 80 * USD);
    eventually("each rule", async || {
        ["comps", "near-bid", "flip"].iter().all(|rule| {
            site.receiver
                .alerts()
                .iter()
                .any(|alert| alert["data"]["rule"] == *rule)
        })
    })
    .await;
    assert_eq!(
        site.receiver.alert("comps: Mew")["comps"]["median_usdc"],
        "200.00"
    );
    let card = site.json(&format!("/api/card?mint={early}"), None).await;
    assert_eq!(
        (
            card["comparables"].as_array().unwrap().len(),
            &card["rules"][0]["rule"]
        ),
        (3, &json!("comps"))
    );
    assert_eq!(
        site.json("/api/rules/try", Some(json!({"toml": DEAL})))
            .await["matches"][0]["name"],
        "=Eevee"
    );
    let (draft, mut report) = (
        json!({"toml": "[[rule]]\nid = 'draft'\non = 'arbitrage'"}),
        json!({}),
    );
    eventually("the backtest", async || {
        report = site.json("/api/rules/backtest", Some(draft.clone())).await;
        report["done"] == true
    })
    .await;
    assert_eq!(report["rules"][0]["paper_profit_usdc"], "13.10");
    process.terminate().await.succeeded();

    let mut replayed = site
        .command(&["backtest", "--json"])
        .await
        .succeeded()
        .json_lines();
    replayed.sort_by_key(|alert| alert["id"].to_string());
    assert_eq!(replayed, site.receiver.alerts());
    assert!(
        site.command(&["backtest", "--json", "--to", "1d"])
            .await
            .succeeded()
            .stdout
            .is_empty()
    );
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
    let cells = |rule| {
        swept
            .stdout
            .lines()
            .find(|line| line.contains(rule))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (
            cells("=195")[2],
            cells("=300")[2],
            cells("=300").iter().rev().nth(2)
        ),
        ("1", "3", Some(&"0"))
    );
    assert!(
        !std::fs::read_to_string(site.path("report.html"))
            .unwrap()
            .contains("<i>")
    );

    site.command(&["export", "listings"])
        .await
        .succeeded()
        .printed(&["mint,name,", ",'=Eevee,"]);
    assert_eq!(
        site.command(&["export", "sales", "--format", "jsonl"])
            .await
            .succeeded()
            .json_lines()
            .len(),
        3
    );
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
    let reader =
        parquet::file::reader::SerializedFileReader::try_from(site.path("bids.parquet").as_path())
            .unwrap();
    assert!(
        reader
            .into_iter()
            .next()
            .unwrap()
            .unwrap()
            .to_string()
            .contains("price_usdc: 95.000000")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_expression_is_refused_at_load() {
    let site = Site::new(DEAL).await;
    let (long, deep) = (
        "true && ".repeat(100) + "true",
        "(".repeat(200) + "true" + &")".repeat(200),
    );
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
async fn a_watchlist_imports_as_people_save_it() {
    let site = Site::new(DEAL).await;
    let import = async |csv: &str| {
        site.write("list.csv", csv);
        site.command(&["import", "list.csv"]).await
    };
    let clean = import("name,max price,grade\nCharizard,1250.50,9.5\n")
        .await
        .succeeded()
        .printed(&["\"1250.50\"", "Charizard"])
        .stdout;
    for saved in [
        "\u{feff}My list;;\r\n\r\nGRADE;Card Name;Max_Price\r\n9,5;Charizard;1.250,50\r\n;;\r\n",
        "Name\tPrice\tGrade\n Charizard \t$1,250.50\t9.5",
    ] {
        assert_eq!(import(saved).await.succeeded().stdout, clean);
    }
    import("name;price\nMew;1,250")
        .await
        .failed_with(&["line 2", "thousands"]);
    import("name,price\nMew,1,250")
        .await
        .failed_with(&["line 2", "more cells"]);
    import("a,b\n1,2")
        .await
        .failed_with(&["`name` or a `mint`"]);
}
