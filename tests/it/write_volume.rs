//! What is written to the disk stays in proportion to what happens.

use std::{process::Stdio, time::Duration};

use market::{Change, Event};
use sandbox::{USD, address};
use sqlx::{Connection, Executor, SqliteConnection};
use store::{Muted, Store};
use tokio::{io::AsyncReadExt, process::Command};

use crate::harness::{DEAL, Process, Site, blank_alert, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_export_does_not_make_the_write_ahead_log_grow() {
    // Several pages, and far more than a pipe holds.
    const ALERTS: usize = 5_000;
    let site = Site::new(DEAL).await;
    let store = site.store().await;
    let mut alerts = Vec::new();
    for number in 0..ALERTS {
        alerts.push(blank_alert(&format!("{number:032}")));
    }
    store.raise(&alerts).await.unwrap();

    let arguments = ["export", "alerts", "--format", "jsonl"];
    let mut command = Command::from(Process::command(&site.path(""), &arguments));
    command.stdout(Stdio::piped()).kill_on_drop(true);
    let mut export = command.spawn().unwrap();
    let mut output = export.stdout.take().unwrap();
    output.read_u8().await.unwrap();

    // The log grows only while a reader keeps a checkpoint from emptying it.
    let rule = Muted::Rule("deal".into());
    store
        .silence(rule, Duration::from_hours(1), "ana")
        .await
        .unwrap();
    let log_size = || site.path("slabscout.db-wal").metadata().unwrap().len();
    assert!(log_size() > 0);
    let path = site.path("slabscout.db");
    let mut connection = SqliteConnection::connect(path.to_str().unwrap())
        .await
        .unwrap();
    connection
        .execute("PRAGMA wal_checkpoint(TRUNCATE)")
        .await
        .unwrap();
    assert_eq!(log_size(), 0, "the export holds a read open");
    assert!(export.try_wait().unwrap().is_none(), "it never paused");

    let mut rest = String::new();
    output.read_to_string(&mut rest).await.unwrap();
    assert_eq!(rest.lines().count(), ALERTS);
    assert!(export.wait().await.unwrap().success());
}

async fn wait_for_funded_bids(store: &Store, total: u64) {
    eventually(&format!("${} of funded bids", total / USD), async || {
        store.book_totals().await.unwrap().funded_depth.micro() == total
    })
    .await;
}

/// The records from `offset` on that are about one card's market.
async fn count_card_records(store: &Store, offset: i64) -> u64 {
    let mut count = 0;
    for row in store.read_log(offset, 10_000).await.unwrap() {
        let envelope = bus::decode(row.payload.as_bytes()).unwrap();
        if let Event::Observation(seen) = envelope.event
            && seen.change != Change::Facts
        {
            count += 1;
        }
    }
    count
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_in_an_escrow_does_not_write_a_record_for_each_of_its_bids() {
    const BIDS: u64 = 40;
    const PRICE: u64 = 50 * USD;
    let site = Site::on_chain(DEAL).await;
    let whale = address("whale");
    site.world().fund(whale, BIDS * PRICE);
    for number in 0..BIDS {
        let mint = site.list(&format!("card {number}"), 95);
        site.world().bid(mint, whale, PRICE, None);
    }
    let _process = site.run().await;
    let store = site.store().await;
    wait_for_funded_bids(&store, BIDS * PRICE).await;
    site.wait_for_listings(BIDS as u32).await;
    let offset = store.next_log_offset(bus::EMBEDDED).await.unwrap();

    // Each round takes the funding from every bid, and gives it back.
    for _ in 0..3 {
        site.world().fund(whale, USD);
        wait_for_funded_bids(&store, 0).await;
        site.world().fund(whale, BIDS * PRICE);
        wait_for_funded_bids(&store, BIDS * PRICE).await;
    }
    let written = count_card_records(&store, offset).await;
    assert!(written <= BIDS, "six changes wrote {written} records");
}
