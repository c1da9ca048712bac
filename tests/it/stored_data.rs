//! What commit 9b4d3e2 stored still opens whole. Each expected value is what that commit's binary
//! prints for the fixture or, where no command shows it, what the fixture holds.

use jiff::Timestamp;
use serde_json::{Value, json};
use store::{ChainProgress, CursorName, LimitHolder, Store};

use crate::harness::{Finished, Postgres, Site, eventually};

const SQLITE: &[u8] = include_bytes!("../fixtures/format-1/slabscout.db");
const POSTGRES: &str = include_str!("../fixtures/format-1/postgres.sql");
const AUDIT_LOG: &str = include_str!("../fixtures/format-1/audit.log");

/// Claims, alerts and spending all expire, so each process starts half a minute after the fixture
/// was written.
const FAKED_CLOCK: &str = "export LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) \
                           TZ=UTC FAKETIME='@2027-01-05 18:59:00' FAKETIME_DONT_FAKE_MONOTONIC=1";

/// The rules under which the fixture was written.
const RULES: &str = "[[rule]]\nid = 'deal'\nmin_price_usdc = 60\nmax_price_to_insured_pct = \
                     80\n[[rule]]\nid = 'snap'\naction = 'buy'\nmax_price_to_insured_pct = 45\n";

const DELIVERED: [&str; 3] = [
    "cd148a10411e2c61cdfcb45e4f59ec2e",
    "707f4eaa7d045cff369d674ddcab2243",
    "637c71deff7b5333f7f46e8435250fd1",
];
const UNDELIVERED: [&str; 6] = [
    "e8c2547a8e162afe70b7bbfa3555b1b9",
    "5555d4ba00536f637744fbb5f6dbba94",
    "10015301df9037e8a6ba2c10625b6c3f",
    "9f1fa1e300670c85f0c2ca4f027d04e3",
    "ab1e31e2812d957833d6d1bca31ad1f2",
    "dda4ea5d1f55435de0372e423ec87e31",
];
/// It waits too, but its card is silenced.
const SILENCED: &str = "9976836ee7a9f18d3bc5b636c3448c44";

#[tokio::test(flavor = "multi_thread")]
async fn format_1_opens_whole_in_sqlite() {
    let site = Site::new(RULES).await;
    site.write("slabscout.db", SQLITE);
    opens_whole(site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn format_1_keeps_its_checkpoints_in_sqlite() {
    let site = Site::new(RULES).await;
    site.write("slabscout.db", SQLITE);
    // The second opening finds the work done.
    for _ in 0..2 {
        let store = site.store().await;
        assert_checkpoints(&store).await;
        store.close().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn format_1_is_not_migrated_under_a_running_process() {
    let site = Site::new(RULES).await;
    site.write("slabscout.db", SQLITE);
    let lock = std::fs::File::create(site.path("slabscout.db.lock")).unwrap();
    lock.lock().unwrap();
    let database = store::Database::Sqlite(site.path("slabscout.db"));
    let refusal = Store::open(&database).await.err().unwrap();
    assert!(
        refusal.to_string().contains("Stop that one first"),
        "{refusal}"
    );
    drop(lock);
    assert_checkpoints(&site.store().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_file_can_be_opened_by_several_at_once() {
    let site = Site::new(RULES).await;
    let database = store::Database::Sqlite(site.path("slabscout.db"));
    let openings = (0..8).map(|_| Store::open(&database));
    for store in futures::future::join_all(openings).await {
        assert_eq!(store.unwrap().count_parked().await.unwrap(), 0);
    }
}

async fn postgres_with_the_fixture() -> Postgres {
    let postgres = Postgres::start().await;
    let mut connection = postgres.connect().await;
    sqlx::raw_sql(POSTGRES)
        .execute(&mut connection)
        .await
        .unwrap();
    postgres
}

#[tokio::test(flavor = "multi_thread")]
async fn format_1_keeps_its_checkpoints_when_replicas_open_postgres_together() {
    let postgres = postgres_with_the_fixture().await;
    let database: store::Database = postgres.url.parse().unwrap();
    let (first, second) = tokio::join!(Store::open(&database), Store::open(&database));
    assert_checkpoints(&first.unwrap()).await;
    assert_checkpoints(&second.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn format_1_opens_whole_in_postgres() {
    let postgres = postgres_with_the_fixture().await;
    let mut site = Site::new(RULES).await;
    site.configure(&format!("database = '{}'", postgres.url));
    opens_whole(site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_format_1_audit_log_verifies_and_its_spending_still_counts() {
    let site = Site::trading(RULES, "auto").await;
    site.write("audit.log", AUDIT_LOG);
    command(&site, &["signer", "verify", "audit.log"])
        .await
        .printed(&[
            "4 entries, 2 of them signatures",
            "7255669fad2db2b694dadde05be26a6cb00bcefc62834275d0fae19b949dd679",
        ]);

    let files = "--key wallet.json --mandate mandate.toml --audit-log audit.log";
    let sockets = "--socket signer.sock --admin-socket admin.sock";
    let line = format!(
        "signer serve {files} {sockets} --rpc-url {}",
        site.sandbox.node_url()
    );
    let arguments: Vec<_> = line.split(' ').collect();
    let _signer = site.spawn_after(FAKED_CLOCK, &arguments);
    let client = signer::Client(site.path("signer.sock"));
    eventually("the signer", async || client.status().await.is_ok()).await;

    // The $52 purchase that landed, and the $44 one that may have.
    let status = client.status().await.unwrap();
    assert_eq!(status.used_usdc.to_string(), "96.00");
    assert_eq!(status.used_trades, 2);
}

fn at(time: &str) -> Option<Timestamp> {
    Some(time.parse().unwrap())
}

/// The values of format 1's `checkpoints` that no command prints.
async fn assert_checkpoints(store: &Store) {
    let feed = |types: &str| CursorName::Feed(format!("cursor:grailswap:ff7c0a417ddb9382:{types}"));
    let market = feed("market.listing.created,market.listing.price_changed,market.listing.removed");
    let cursor = store.cursor(&market).await.unwrap();
    assert_eq!(cursor.position.unwrap(), "tide-mark");
    assert_eq!(cursor.at, at("2027-01-05T18:58:16.241433Z"));
    let wallet = feed("offer.cc_bid_received,listing.sold,trade_proposal.received");
    let cursor = store.cursor(&wallet).await.unwrap();
    assert_eq!(cursor.position.unwrap(), "tide-mark");
    let cursor = store.cursor(&CursorName::Catalogue).await.unwrap();
    assert_eq!(cursor.at, at("2027-01-05T18:58:16.690403Z"));

    let progress = ChainProgress {
        slot: 123_456_035,
        asks: 7,
        sales_slot: None,
    };
    assert_eq!(store.chain_progress().await.unwrap(), Some(progress));
    let latest_time = store.latest_time().await.unwrap();
    assert_eq!(latest_time, at("2027-01-05T18:58:16.163075Z"));

    let in_force = store.rule_set_in_force().await.unwrap().map(|(id, _)| id);
    assert_eq!(in_force.unwrap(), "668d9747c07c53649e60046d5dbf7188");
    for id in ["deal", "snap"] {
        let text = store.rule_text(id).await.unwrap().expect(id);
        assert!(text.contains("max_price_to_insured_pct"), "{text}");
    }

    let failure = store.channel_status("team").await.unwrap().failure;
    assert_eq!(
        failure.unwrap(),
        "the receiver answered 503 Service Unavailable"
    );
    let limits = store.trading_limits::<Value>(LimitHolder::Signer).await;
    let report = limits.unwrap().unwrap().report;
    assert_eq!(report["mandate"]["Ok"]["max_daily_usdc"], "10000.00");
}

async fn opens_whole(mut site: Site) {
    // The harness's receiver would refuse a webhook that is signed by the faked clock.
    site.configure("channel = [{ id = 'team', kind = 'console' }]");

    // The commands go first, since a running trader rewrites the open trades.
    assert_rows(&export(&site, "listings").await, &listings());
    assert_rows(&export(&site, "bids").await, &bids());
    assert_rows(&export(&site, "sales").await, &sales());
    assert_rows(&export(&site, "alerts").await, &alerts());
    assert_rows(&export(&site, "trades").await, &trades());

    let silences = command(&site, &["silence", "list"]).await;
    let until = "2126-12-12T18:58:22Z";
    let by = "a person at the command line";
    assert_line(
        &silences,
        &[
            "3c355497",
            "card urULnjr5Npjk5EUCMyEVtz3TDwR8vWf8YWeG78fWpXH",
            until,
            by,
        ],
    );
    assert_line(
        &silences,
        &[
            "bc3bf39a",
            "seller HC8LeNpuZh4BkzxKqz9dgbwYbZTNtpNgARH9MwHNxPZU",
            until,
            by,
        ],
    );
    assert_line(&silences, &["bfc62d41", "rule retired", until, by]);

    let ledger = command(&site, &["trades"]).await;
    assert_line(
        &ledger,
        &["HALTED", "2027-01-05T18:58:25Z", "counting the stock"],
    );
    assert_line(&ledger, &["707f4eaa7d04", "confirmed", "$52.00"]);
    assert_line(&ledger, &["5555d4ba0053", "proposed", "$32.00"]);
    assert_line(&ledger, &["9f1fa1e30067", "unknown", "$44.00"]);
    assert_line(&ledger, &["spent $52.00", "1 card held"]);

    let records = command(&site, &["parked", "list", "--json"])
        .await
        .json_lines();
    assert_rows(&records, &parked());
    let payload: Value = serde_json::from_str(records[0]["payload"].as_str().unwrap()).unwrap();
    assert_eq!(payload["id"], "evt-unreadable");
    assert_eq!(payload["data"]["price_usdc"], "a handful of shells");

    let process = site
        .await_ready(site.spawn_after(FAKED_CLOCK, &["run", "--json"]))
        .await;
    let claims = json!({
        "4gSsJ6615c6yCZcwf4DRUWxgHCoQVKAUh5DvyBqCfJrR": "ana",
        "9nZ2PVnxxFjyWrsY75RP6owzCd77jV4RLMY8pD1ECTtP": "ben",
    });
    assert_eq!(api(&site, "/api/alerts").await["claims"], claims);

    for id in UNDELIVERED {
        eventually(&format!("alert {id}"), async || {
            process.output().contains(id)
        })
        .await;
    }
    // Once nothing waits, whatever was wrongly queued has been sent too.
    eventually("an empty queue", async || {
        api(&site, "/api/status").await["channels"][0]["waiting"] == 0
    })
    .await;
    let sent = process.terminate().await.succeeded().json_lines();
    let times_sent = |id: &str| sent.iter().filter(|alert| alert["id"] == id).count();
    for id in UNDELIVERED {
        assert_eq!(times_sent(id), 1, "{id} was waiting");
    }
    for id in DELIVERED {
        assert_eq!(times_sent(id), 0, "{id} was delivered before");
    }
    assert_eq!(times_sent(SILENCED), 0);

    // Nor does an old match come again under a new id.
    for alert in &sent {
        if alert["type"] == "alert.listing" {
            assert!(
                UNDELIVERED.contains(&alert["id"].as_str().unwrap()),
                "raised again: {alert}"
            );
        }
    }
}

async fn command(site: &Site, arguments: &[&str]) -> Finished {
    site.spawn_after(FAKED_CLOCK, arguments)
        .finish()
        .await
        .succeeded()
}

async fn export(site: &Site, table: &str) -> Vec<Value> {
    command(site, &["export", table, "--format", "jsonl"])
        .await
        .json_lines()
}

async fn api(site: &Site, path: &str) -> Value {
    let (status, body) = site.get(path).await.unwrap();
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

/// The order differs between the databases, and a later release may add columns.
#[track_caller]
fn assert_rows(rows: &[Value], expected: &[Value]) {
    assert_eq!(rows.len(), expected.len(), "{rows:#?}");
    for wanted in expected {
        let columns = wanted.as_object().unwrap();
        let matches = |row: &Value| {
            columns
                .iter()
                .all(|(column, value)| row.get(column) == Some(value))
        };
        assert!(rows.iter().any(matches), "no {wanted:#} in {rows:#?}");
    }
}

/// One line holds all of `parts`, however the table is laid out.
#[track_caller]
fn assert_line(output: &Finished, parts: &[&str]) {
    let matches = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(
        output.stdout.lines().any(matches),
        "no line with {parts:?} in:\n{}",
        output.stdout
    );
}

fn listings() -> Vec<Value> {
    vec![
        json!({
            "mint": "6JirgGbtAeYUNK1245SPFaoEGMrnkP8Lf5QoKYYwE4WN",
            "name": "2011 #15 Tern PSA 9 Tidepool",
            "grader": "PSA",
            "grade": "MINT 9",
            "price_usdc": "32.00",
            "insured_value_usdc": "160.00",
            "bid_usdc": null,
            "listed_at": "2027-01-05T18:58:22Z",
            "seller": "F4YAHnx9Xy1iqEN7hUsTWY2Up34KUAMvegkgmrzsadC4",
        }),
        json!({
            "mint": "7oku2q8qsrU3Mq8gwxURV7wqWZucMjhLQuEgfdX5TFDL",
            "name": "2011 #16 Eel PSA 9 Tidepool",
            "grader": "PSA",
            "grade": "MINT 9",
            "price_usdc": "44.00",
            "insured_value_usdc": "110.00",
            "bid_usdc": null,
            "listed_at": "2027-01-05T18:58:22Z",
            "seller": "FLYifP26rrKV5pobixiyvySD8UZsQcLBknJYELG9EzFW",
        }),
        json!({
            "mint": "urULnjr5Npjk5EUCMyEVtz3TDwR8vWf8YWeG78fWpXH",
            "name": "2011 #17 Newté PSA 9 Tidepool",
            "grader": "PSA",
            "grade": "MINT 9",
            "price_usdc": "66.00",
            "insured_value_usdc": "95.00",
            "bid_usdc": null,
            "listed_at": "2027-01-05T18:58:22Z",
            "seller": "6cc2up8Hd827DBe49iTLuVkYPQybSs2saakqVrcxy4g7",
        }),
        json!({
            "mint": "4gSsJ6615c6yCZcwf4DRUWxgHCoQVKAUh5DvyBqCfJrR",
            "name": "2011 #11 Heron PSA 9 Tidepool",
            "grader": "PSA",
            "grade": "MINT 9",
            "price_usdc": "90.50",
            "insured_value_usdc": "120.00",
            "bid_usdc": "72.25",
            "listed_at": "2027-01-05T18:58:16Z",
            "seller": "F14YrU57dXRxZsvLBbRjA7Xj4F1wHxLgnAej8d3YJFHk",
        }),
        json!({
            "mint": "9nZ2PVnxxFjyWrsY75RP6owzCd77jV4RLMY8pD1ECTtP",
            "name": "2011 #12 Otter PSA 9 Tidepool",
            "grader": "PSA",
            "grade": "MINT 9",
            "price_usdc": "180.00",
            "insured_value_usdc": "240.00",
            "bid_usdc": null,
            "listed_at": "2027-01-05T18:58:21Z",
            "seller": "8bxW7dTHhHd4XV7HfK2FTEE4rCuLFAzb8YsyowEuyfrr",
        }),
    ]
}

fn bids() -> Vec<Value> {
    vec![
        json!({
            "mint": "9nZ2PVnxxFjyWrsY75RP6owzCd77jV4RLMY8pD1ECTtP",
            "name": "2011 #12 Otter PSA 9 Tidepool",
            "price_usdc": "150.00",
            "bidder": "9AgekS98J5x96bCUCPVc6ojNL5ZvYdAv9qSXRqigjmSU",
            "escrow_usdc": "20.00",
            "expires_at": "2027-01-11T18:58:17Z",
            "funded": false,
        }),
        json!({
            "mint": "4gSsJ6615c6yCZcwf4DRUWxgHCoQVKAUh5DvyBqCfJrR",
            "name": "2011 #11 Heron PSA 9 Tidepool",
            "price_usdc": "72.25",
            "bidder": "A5uxxwe4oSxU8jqMngZcJZNrzoL2uBKvcwi2Djzk8pYn",
            "escrow_usdc": "5000.00",
            "expires_at": null,
            "funded": true,
        }),
    ]
}

fn sales() -> Vec<Value> {
    vec![
        json!({
            "mint": "D1zbScpWHQVhpVvW1YvmvNvdHWQBw2pqakRKNnio8not",
            "price_usdc": "83.00",
            "buyer": "7p5hPsAjFGypRiW8TnLgLkwZPnBjNXSah4iBDVvccaXn",
            "by_bid": false,
            "seller": "4BqZb5FCqaYMVHkWTgcyE86nWnKx5Sj7WdniL8w8f8mU",
            "signature": "2FX4gu5z59yi934RKbDx2GGHZjCp4RNjmNmKF77Zbk7Q\
                          n9NJqrCt6eQCDRsiiTzWaaC8ShvW7r7rpBqGNkL1gyWQ",
            "sold_at": "2027-01-05T18:58:18Z",
        }),
        json!({
            "mint": "AwabwpzVbCxYMXgd8nBiJwVJ1fWAEKuxHgQ9avEF7Cv5",
            "price_usdc": "52.00",
            "buyer": "8xg5Qig6BxSXDN9KW5BYkvaQghjyypoiSmWQp8Xiotyp",
            "by_bid": false,
            "seller": "8U9ZJtMHMQGs75MEKRZ8vCMXwWsc9KsgEYCTRvXvxa8",
            "signature": "5AHdWZzyNv6PYcmNpcKGtWbJuS7wNmhVLNVBcLzZM4dt\
                          zvcd4ui3afRVonqFFo2wLxopKQHRgDu2tXwqt2Ui3WeF",
            "sold_at": "2027-01-05T18:58:18Z",
        }),
    ]
}

fn alerts() -> Vec<Value> {
    vec![
        json!({
            "id": "cd148a10411e2c61cdfcb45e4f59ec2e",
            "type": "alert.listing",
            "rule": "deal",
            "mint": "4gSsJ6615c6yCZcwf4DRUWxgHCoQVKAUh5DvyBqCfJrR",
            "name": "2011 #11 Heron PSA 9 Tidepool",
            "price_usdc": "90.50",
            "insured_value_usdc": "120.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:16.841401468Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "707f4eaa7d045cff369d674ddcab2243",
            "type": "alert.listing",
            "rule": "snap",
            "mint": "AwabwpzVbCxYMXgd8nBiJwVJ1fWAEKuxHgQ9avEF7Cv5",
            "name": "2011 #14 Seal PSA 9 Tidepool",
            "price_usdc": "52.00",
            "insured_value_usdc": "130.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:18.139871643Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "637c71deff7b5333f7f46e8435250fd1",
            "type": "trade.confirmed",
            "rule": "snap",
            "mint": "AwabwpzVbCxYMXgd8nBiJwVJ1fWAEKuxHgQ9avEF7Cv5",
            "name": "2011 #14 Seal PSA 9 Tidepool",
            "price_usdc": null,
            "insured_value_usdc": "130.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:18.702540419Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "e8c2547a8e162afe70b7bbfa3555b1b9",
            "type": "alert.listing",
            "rule": "deal",
            "mint": "9nZ2PVnxxFjyWrsY75RP6owzCd77jV4RLMY8pD1ECTtP",
            "name": "2011 #12 Otter PSA 9 Tidepool",
            "price_usdc": "180.00",
            "insured_value_usdc": "240.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:21.025939217Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "5555d4ba00536f637744fbb5f6dbba94",
            "type": "alert.listing",
            "rule": "snap",
            "mint": "6JirgGbtAeYUNK1245SPFaoEGMrnkP8Lf5QoKYYwE4WN",
            "name": "2011 #15 Tern PSA 9 Tidepool",
            "price_usdc": "32.00",
            "insured_value_usdc": "160.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:22.023513916Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "10015301df9037e8a6ba2c10625b6c3f",
            "type": "trade.proposed",
            "rule": "snap",
            "mint": "6JirgGbtAeYUNK1245SPFaoEGMrnkP8Lf5QoKYYwE4WN",
            "name": "2011 #15 Tern PSA 9 Tidepool",
            "price_usdc": null,
            "insured_value_usdc": "160.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:22.065962429Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "9f1fa1e300670c85f0c2ca4f027d04e3",
            "type": "alert.listing",
            "rule": "snap",
            "mint": "7oku2q8qsrU3Mq8gwxURV7wqWZucMjhLQuEgfdX5TFDL",
            "name": "2011 #16 Eel PSA 9 Tidepool",
            "price_usdc": "44.00",
            "insured_value_usdc": "110.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:22.314556739Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "ab1e31e2812d957833d6d1bca31ad1f2",
            "type": "trade.unknown",
            "rule": "snap",
            "mint": "7oku2q8qsrU3Mq8gwxURV7wqWZucMjhLQuEgfdX5TFDL",
            "name": "2011 #16 Eel PSA 9 Tidepool",
            "price_usdc": null,
            "insured_value_usdc": "110.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:22.421360556Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "9976836ee7a9f18d3bc5b636c3448c44",
            "type": "alert.listing",
            "rule": "deal",
            "mint": "urULnjr5Npjk5EUCMyEVtz3TDwR8vWf8YWeG78fWpXH",
            "name": "2011 #17 Newté PSA 9 Tidepool",
            "price_usdc": "66.00",
            "insured_value_usdc": "95.00",
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:22.766610277Z",
            "profit_usdc": null,
            "standing": false,
        }),
        json!({
            "id": "dda4ea5d1f55435de0372e423ec87e31",
            "type": "trade.halted",
            "rule": "",
            "mint": null,
            "name": null,
            "price_usdc": null,
            "insured_value_usdc": null,
            "bid_usdc": null,
            "created_at": "2027-01-05T18:58:25.852077527Z",
            "profit_usdc": null,
            "standing": false,
        }),
    ]
}

fn trades() -> Vec<Value> {
    vec![
        json!({
            "id": "707f4eaa7d045cff369d674ddcab2243",
            "state": "confirmed",
            "rule": "snap",
            "operation": "buy",
            "mint": "AwabwpzVbCxYMXgd8nBiJwVJ1fWAEKuxHgQ9avEF7Cv5",
            "name": "2011 #14 Seal PSA 9 Tidepool",
            "price_usdc": "52.00",
            "created_at": "2027-01-05T18:58:18.139871643Z",
            "detail": null,
            "moved_usdc": "52.00",
            "signature": "5AHdWZzyNv6PYcmNpcKGtWbJuS7wNmhVLNVBcLzZM4dt\
                          zvcd4ui3afRVonqFFo2wLxopKQHRgDu2tXwqt2Ui3WeF",
        }),
        json!({
            "id": "5555d4ba00536f637744fbb5f6dbba94",
            "state": "proposed",
            "rule": "snap",
            "operation": "buy",
            "mint": "6JirgGbtAeYUNK1245SPFaoEGMrnkP8Lf5QoKYYwE4WN",
            "name": "2011 #15 Tern PSA 9 Tidepool",
            "price_usdc": "32.00",
            "created_at": "2027-01-05T18:58:22.023513916Z",
            "detail": "an ask under 30% of the insured value may mean that the value is wrong",
            "moved_usdc": null,
            "signature": null,
        }),
        json!({
            "id": "9f1fa1e300670c85f0c2ca4f027d04e3",
            "state": "unknown",
            "rule": "snap",
            "operation": "buy",
            "mint": "7oku2q8qsrU3Mq8gwxURV7wqWZucMjhLQuEgfdX5TFDL",
            "name": "2011 #16 Eel PSA 9 Tidepool",
            "price_usdc": "44.00",
            "created_at": "2027-01-05T18:58:22.314556739Z",
            "detail": "GrailSwap (127.0.0.1:36123) answered 502 Bad Gateway: payment_uncertain",
            "moved_usdc": "44.00",
            "signature": "4scC8X4uTsAJPjnn21s3aJtfoFCKPo2unCCjaTgVPcSF\
                          r6D2ZR9Riub6i58TCjxTtAcBS8Xp5rfGGCp2mkdBkvga",
        }),
    ]
}

fn parked() -> Vec<Value> {
    vec![json!({
        "id": "ca9efa81b485b6e4",
        "origin": "grailswap",
        "cause": "`data.price_usdc`: \"a handful of shells\" is not a number: write it as 1250.50",
        "parked_at": "2027-01-05T18:58:22.659663Z",
    })]
}
