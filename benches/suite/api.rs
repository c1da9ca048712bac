//! Each request of the board and the API, on the real market's book with a million events and a
//! million alerts stored.

use std::time::{Duration, Instant};

use axum::body::Bytes;
use bus::{Bus, EmbeddedLog};
use market::{Alert, AlertData, AlertKind, Envelope, time::Timestamp};
use serde_json::{Value, json};
use store::{RoutedAlert, Store};
use tokio::{runtime::Handle, time::sleep};

use crate::{
    harness::{Site, eventually},
    market_stock::LISTINGS,
    measure::{SINGLES, report},
    workload::Workload,
};

const PAGES: usize = 1_000;
const PAGE_SIZE: usize = 1_000;
const EVENTS: usize = PAGES * PAGE_SIZE;

/// The run then reads these events as a backlog, which makes the book, the prices and the rules'
/// own alerts.
async fn store_history(store: &Store, workload: &mut Workload) -> anyhow::Result<()> {
    let log: Box<dyn Bus> = Box::new(EmbeddedLog::open(store.clone(), &Handle::current()).await?);
    for page in 0..PAGES {
        let age = Duration::from_mins(40 * (PAGES - page) as u64);
        let created_at = market::time::before(Timestamp::now(), age);
        let mut events = Vec::new();
        let mut alerts = Vec::new();
        for number in page * PAGE_SIZE..(page + 1) * PAGE_SIZE {
            let seen = workload.observation(number % LISTINGS)?;
            let data = AlertData {
                rule: format!("r{}", number % 50).into(),
                mint: Some(seen.mint),
                ..AlertData::default()
            };
            let alert = Alert {
                id: format!("{number:07}"),
                kind: AlertKind::Listing,
                created_at,
                data,
            };
            alerts.push(RoutedAlert {
                alert,
                channels: Vec::new(),
            });
            events.push(Envelope::new(seen.into()));
        }
        log.publish(events).await?;
        store.raise(&alerts).await?;
    }
    Ok(())
}

/// A GET, or with a body a POST.
async fn ask(site: &Site, path: &str, body: Option<&Value>) -> anyhow::Result<Bytes> {
    let url = format!("http://127.0.0.1:{}{path}", site.api_port);
    let request = match body {
        Some(body) => site.http.post(url).json(body),
        None => site.http.get(url),
    };
    Ok(request.send().await?.error_for_status()?.bytes().await?)
}

async fn time(site: &Site, note: &str, path: &str, body: Option<Value>) -> anyhow::Result<()> {
    let mut times = Vec::new();
    for _ in 0..SINGLES {
        // Long enough in all that the cached book is read again meanwhile.
        sleep(Duration::from_millis(10)).await;
        let started = Instant::now();
        ask(site, path, body.as_ref()).await?;
        times.push(started.elapsed());
    }
    let label = format!("{}{note}", market::text::excerpt(path, 30));
    report(&label, times);
    Ok(())
}

async fn has_read_backlog(store: &Store) -> anyhow::Result<bool> {
    let offsets = store.offsets().await?;
    let finished = offsets
        .iter()
        .filter(|(_, next_offset)| *next_offset >= EVENTS as i64)
        .count();
    Ok(finished >= bus::PARTITIONS as usize)
}

pub async fn run() -> anyhow::Result<()> {
    let mut workload = Workload::new();
    let site = Site::new(&workload.rules(1_000)).await;
    let store = site.store().await;
    store_history(&store, &mut workload).await?;

    let _process = site.run().await;
    let started = Instant::now();
    while !has_read_backlog(&store).await? {
        sleep(Duration::from_millis(100)).await;
    }
    println!(
        "a backlog of {EVENTS} events was read in {:.1?}",
        started.elapsed()
    );
    eventually("the outbox to empty", async || {
        let pending = store.count_pending().await;
        pending.is_ok_and(|by_channel| by_channel.is_empty())
    })
    .await;

    let mint = sandbox::address("card 1").to_string();
    let draft = json!({"toml": workload.rules(20)});
    time_reads(&site, &mint).await?;
    time_writes(&site, &mint, &draft).await?;
    time_backtest(&site, &draft).await
}

async fn time_reads(site: &Site, mint: &str) -> anyhow::Result<()> {
    let started = Instant::now();
    ask(site, "/api/book", None).await?;
    println!(
        "the first request for the book took {:.1?}",
        started.elapsed()
    );

    let card = format!("/api/card?mint={mint}");
    let reads = [
        "/",
        "/board.js",
        "/api/openapi.json",
        "/api/alerts?limit=200",
        "/api/alerts?rule=r7",
        "/api/book?limit=200",
        "/api/book?text=charizard+psa+9",
        &card,
        "/api/rules",
        "/api/silences",
        "/api/trades",
        "/api/status",
    ];
    for path in reads {
        time(site, "", path, None).await?;
    }
    Ok(())
}

async fn time_writes(site: &Site, mint: &str, draft: &Value) -> anyhow::Result<()> {
    let writes = [
        ("/api/rules/try", draft.clone()),
        ("/api/claims", json!({"mint": mint, "by": "a teammate"})),
        ("/api/silences", json!({"card": mint, "span": "1h"})),
        ("/api/halt", json!({})),
        ("/api/resume", json!({})),
        ("/api/rules/backtest", draft.clone()),
    ];
    for (path, body) in writes {
        time(site, ", POST", path, Some(body)).await?;
    }
    Ok(())
}

/// Times one backtest, and the reads that are served while it runs.
async fn time_backtest(site: &Site, draft: &Value) -> anyhow::Result<()> {
    let path = "/api/rules/backtest";
    let waiting = json!({"toml": draft["toml"], "wait_seconds": 50});
    // The one that the writes started must end first.
    ask(site, path, Some(&waiting)).await?;

    let started = Instant::now();
    ask(site, path, Some(draft)).await?;
    let backtest = async {
        let body = ask(site, path, Some(&waiting)).await?;
        let reply: Value = serde_json::from_slice(&body)?;
        println!(
            "a backtest of {} stored events took {:.1?}",
            reply["events"],
            started.elapsed()
        );
        anyhow::Ok(())
    };
    let reads = time(site, ", during a backtest", "/api/alerts?limit=200", None);
    tokio::try_join!(backtest, reads)?;
    Ok(())
}
