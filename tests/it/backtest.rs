//! `backtest`, over a file of events and over the stored history.

use sandbox::{CardSpec, USD};
use sqlx::{Connection, SqliteConnection};

use crate::{
    api::backtest_draft,
    harness::{DEAL, FLIP, GONE, Site, eventually, listing_event},
};

fn events() -> Vec<String> {
    let mut lines = vec![
        listing_event("cheap", "70").to_string(),
        listing_event("dear", "90").to_string(),
        listing_event("cheap", "50").to_string(),
    ];
    let mut delisted = listing_event("cheap", "0");
    delisted["type"] = "market.listing.removed".into();
    delisted["created_at"] = "2099-01-01T00:00:00Z".into();
    lines.push(delisted.to_string());
    lines
}

/// Waits until all that is in the log now has been pruned.
async fn wait_for_pruning(site: &Site) {
    let path = site.path("slabscout.db");
    let mut database = SqliteConnection::connect(path.to_str().unwrap())
        .await
        .unwrap();
    let newest: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM log")
        .fetch_one(&mut database)
        .await
        .unwrap();
    eventually("the start of the history to be pruned", async || {
        let left: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM log WHERE seq <= $1")
            .bind(newest)
            .fetch_one(&mut database)
            .await
            .unwrap();
        left == 0
    })
    .await;
    database.close().await.unwrap();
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

#[tokio::test(flavor = "multi_thread")]
async fn a_draft_trade_match_rule_backtests_to_as_many_alerts_as_it_gave_live() {
    let rule = "
        [[rule]]
        id = 'near'
        on = 'trade_match'
        value_usdc = 100
        availability = 'listed'
    ";
    let site = Site::on_chain(rule).await;
    let mints = [("Under", 95), ("Over", 105), ("Outside", 500)]
        .map(|(name, dollars)| site.world().mint(CardSpec::insured(name, dollars)));
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 3).await;
    for mint in mints {
        site.world().list(mint, 120 * USD);
    }
    site.expect(&["near: Under", "near: Over"]).await;

    // Under another id, the draft cannot lean on the bands that the run drew.
    let figures = backtest_draft(&site, &rule.replace("'near'", "'draft'")).await;
    assert_eq!(figures["alerts"], 2, "{figures}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flip_is_found_after_the_start_of_the_history_has_been_pruned() {
    let mut site = Site::on_chain(FLIP).await;
    site.configure("log_retention = '8s'");
    let mint = site.mint("Mew");
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    // A flip's profit needs the market's fee, which was logged at the start.
    wait_for_pruning(&site).await;

    site.bid(mint, "bidder", 120);
    site.world().list(mint, 100 * USD);
    site.expect(&["flip: Mew"]).await;
    process.terminate().await.succeeded();

    let backtest = site
        .command(&["backtest", "--rules", "rules.toml", "--json"])
        .await;
    let replayed = backtest.succeeded().json_lines();
    assert_eq!(replayed.len(), 1, "{replayed:?}");
    assert_eq!(replayed[0]["data"]["mint"], mint.to_string());
    assert_eq!(replayed[0]["data"]["profit_usdc"], "17.60");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_bid_counts_when_the_pruned_history_begins_at_a_restart() {
    let site = Site::on_chain(FLIP).await;
    let mint = site.mint("Mew");
    site.bid(mint, "bidder", 120);
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"bids\"}", 1).await;
    process.terminate().await.succeeded();
    let path = site.path("slabscout.db");
    let mut database = SqliteConnection::connect(path.to_str().unwrap())
        .await
        .unwrap();
    sqlx::query("DELETE FROM log")
        .execute(&mut database)
        .await
        .unwrap();
    database.close().await.unwrap();

    let process = site.run().await;
    site.world().list(mint, 100 * USD);
    site.expect(&["flip: Mew"]).await;
    process.terminate().await.succeeded();

    let backtest = site
        .command(&["backtest", "--rules", "rules.toml", "--json"])
        .await;
    assert_eq!(backtest.succeeded().json_lines().len(), 1);
}
