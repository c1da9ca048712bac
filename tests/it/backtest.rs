use crate::harness::{DEAL, GONE, Site, listing_event};

fn events() -> Vec<String> {
    let mut delisted = listing_event("cheap", "0");
    let lines = [
        listing_event("cheap", "70"),
        listing_event("dear", "90"),
        listing_event("cheap", "50"),
    ];
    (delisted["type"], delisted["created_at"]) = (
        "market.listing.removed".into(),
        "2099-01-01T00:00:00Z".into(),
    );
    lines
        .iter()
        .chain([&delisted])
        .map(ToString::to_string)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_gives_the_same_alerts_however_it_was_saved() {
    let site = Site::new(&format!("{DEAL}{GONE}")).await;
    let windows = format!("\u{FEFF}{}\r\n\r\n", events().join("\r\n\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        events().join("\n").into_bytes(),
        windows.into_bytes(),
        utf16,
    ] {
        site.write("events.jsonl", bytes);
        let replayed = site
            .command(&["backtest", "events.jsonl", "--json"])
            .await
            .succeeded();
        assert_eq!(
            replayed.alerts(),
            ["deal: cheap", "deal: cheap", "gone: cheap"]
        );
    }
    let summary = site
        .command(&["backtest", "events.jsonl"])
        .await
        .succeeded();
    summary.printed(&["deal       2  $120.00", "50% under"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_lines_are_reported_by_number_and_the_rest_go_on() {
    let site = Site::new(DEAL).await;
    let lines = [
        "{broken".to_owned(),
        "x".repeat(2 << 20),
        "[".repeat(100_000),
        listing_event("sound", "70").to_string(),
    ];
    site.write("events.jsonl", lines.join("\n"));
    let replayed = site
        .command(&["backtest", "events.jsonl", "--json"])
        .await
        .succeeded();
    assert_eq!(replayed.alerts(), ["deal: sound"]);
    for part in [
        "line 1 is skipped",
        "line 2 is skipped: it is longer than",
        "line 3 is skipped",
        "3 bad lines",
    ] {
        assert!(replayed.stderr.contains(part), "{}", replayed.stderr);
    }
    site.write("events.jsonl", "mint,price\n");
    site.command(&["backtest", "events.jsonl"])
        .await
        .failed_with(&["has no market events"]);
}
