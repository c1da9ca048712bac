//! `scan` and `explain`.

use sandbox::{CardSpec, USD};

use crate::harness::{DEAL, Site};

async fn site() -> Site {
    let mut site = Site::new(DEAL).await;
    site.configure("collectorcrypt = { enabled = true, page_size = 2 }");
    for (name, price) in [
        ("best", 40),
        ("dear", 150),
        ("good", 75),
        ("better", 60),
        ("dear", 81),
    ] {
        site.list(name, price);
    }
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_reads_every_page_and_ranks_the_deals() {
    let site = site().await;
    let scanned = site.command(&["scan", "--json"]).await.succeeded();
    assert_eq!(
        scanned.alerts(),
        ["deal: best", "deal: better", "deal: good"]
    );
    assert!(scanned.stderr.contains("read 4 of 5 listings"));
    assert!(scanned.stderr.contains("3 deals in 5 listings"));
    site.command(&["scan"])
        .await
        .succeeded()
        .printed(&["$40.00", "60% under"]);
    assert!(!site.path("slabscout.db").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_crawl_is_an_error_and_not_an_empty_market() {
    let site = site().await;
    site.world().faults.collectorcrypt_truncates = true;
    site.command(&["scan"])
        .await
        .failed_with(&["partial", "2 of 5"]);
    site.world().faults.collectorcrypt_status = Some(502);
    site.command(&["scan"]).await.failed_with(&["502"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_starter_rules_skip_placeholders_in_a_saved_page() {
    let site = site().await;
    for spec in [
        CardSpec {
            franchise: "Moonbirds".into(),
            ..CardSpec::insured("bird", 1000)
        },
        CardSpec {
            grader: None,
            grade: None,
            ..CardSpec::insured("box", 1000)
        },
    ] {
        let mint = site.world().mint(spec);
        site.world().list(mint, 10 * USD);
    }
    let request = site.http.get(format!("{}/marketplace", site.sandbox.url));
    let page = request.send().await.unwrap().text().await.unwrap();
    site.write("page.json", format!("\u{FEFF}{page}\r\n"));
    site.write("slabscout.toml", "");
    let alerts = site
        .command(&["scan", "--from", "page.json", "--json"])
        .await
        .succeeded()
        .alerts();
    assert!(alerts.contains(&"under-insured: best".into()), "{alerts:?}");
    assert!(
        !alerts
            .iter()
            .any(|alert| alert.ends_with("bird") || alert.ends_with("box")),
        "{alerts:?}"
    );

    site.write("page.json", "[]");
    site.command(&["scan", "--from", "page.json"])
        .await
        .failed_with(&["page.json is not a saved page"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_shows_the_condition_that_fails() {
    let site = site().await;
    let mint = site.list("near miss", 90).to_string();
    let explained = site.command(&["explain", &mint]).await.succeeded();
    explained.printed(&[
        "near miss",
        "deal: no match",
        "FAIL max_price_to_insured_pct = 80, found 90",
    ]);
    site.command(&["explain", &sandbox::address("unknown").to_string()])
        .await
        .failed_with(&["knows a card"]);

    let mint = site.list("hit", 50).to_string();
    let _process = site.run().await;
    site.expect(&["deal: best", "deal: better", "deal: good", "deal: hit"])
        .await;
    site.command(&["explain", &mint])
        .await
        .succeeded()
        .printed(&["MATCH: alerted at $50.00"]);
}
