//! Each request of the board and the API, on the real market's book with a million events and a
//! million alerts stored.

use std::time::{Duration, Instant};

use market::{Alert, AlertData, AlertKind, Envelope, time::Timestamp};
use serde_json::{Value, json};
use store::{RoutedAlert, Store};
use venues::grailswap::{FeedEvent, decode_event};

use crate::{
    harness::{Site, eventually},
    market_stock::LISTINGS,
    measure::{SINGLES, report},
    workload::Workload,
};

const PAGES: usize = 1_000;
const PAGE: usize = 1_000;

/// The run then reads these events as a backlog, which makes the book, the prices and the rules'
/// own alerts.
async fn store_history(store: &Store, workload: &mut Workload) -> anyhow::Result<()> {
    let log: Box<dyn bus::Bus> =
        Box::new(bus::EmbeddedLog::open(store.clone(), &tokio::runtime::Handle::current()).await?);
    for page in 0..PAGES {
        let created_at = market::time::before(
            Timestamp::now(),
            Duration::from_mins(40 * (PAGES - page) as u64),
        );
        let (mut events, mut alerts) = (Vec::new(), Vec::new());
        for number in page * PAGE..(page + 1) * PAGE {
            let event = workload.listing(number % LISTINGS).to_string();
            let FeedEvent::Market(seen) = decode_event(event.as_bytes(), Timestamp::now())? else {
                continue;
            };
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
            events.push(Envelope::new(market::Event::Observation(seen)));
        }
        log.publish(events).await?;
        store.raise(&alerts).await?;
    }
    Ok(())
}

async fn ask(site: &Site, path: &str, body: Option<&Value>) -> anyhow::Result<axum::body::Bytes> {
    let url = format!("http://127.0.0.1:{}{path}", site.api_port);
    let request = body.map_or_else(
        || site.http.get(&url),
        |body| site.http.post(&url).json(body),
    );
    Ok(request.send().await?.error_for_status()?.bytes().await?)
}

async fn time(site: &Site, label: &str, path: &str, body: Option<Value>) -> anyhow::Result<()> {
    let mut times = Vec::new();
    for _ in 0..SINGLES {
        // Long enough in all that the cached book is read again meanwhile.
        tokio::time::sleep(Duration::from_millis(10)).await;
        let started = Instant::now();
        ask(site, path, body.as_ref()).await?;
        times.push(started.elapsed());
    }
    report(
        &format!("{}{label}", market::text::excerpt(path, 30)),
        times,
    );
    Ok(())
}

pub async fn run() -> anyhow::Result<()> {
    let mut workload = Workload::new();
    let site = Site::new(&workload.rules(1_000)).await;
    let store = site.store().await;
    store_history(&store, &mut workload).await?;
    let (_process, started) = (site.run().await, Instant::now());
    while store
        .offsets()
        .await?
        .iter()
        .filter(|(_, next)| *next >= (PAGES * PAGE) as i64)
        .count()
        < bus::PARTITIONS as usize
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    println!(
        "a backlog of {} events was read in {:.1?}",
        PAGES * PAGE,
        started.elapsed()
    );
    eventually("the outbox to empty", async || {
        store
            .count_pending()
            .await
            .is_ok_and(|pending| pending.is_empty())
    })
    .await;

    let started = Instant::now();
    ask(&site, "/api/book", None).await?;
    println!(
        "the first request for the book took {:.1?}",
        started.elapsed()
    );
    let mint = sandbox::address("card 1").to_string();
    let card = format!("/api/card?mint={mint}");
    let reads = [
        "/",
        "/board.js",
        "/api/openapi.json",
        "/api/alerts?limit=200",
        "/api/alerts?rule=r7",
        "/api/book?limit=200",
        "/api/book?text=charizard+99",
        &card,
        "/api/rules",
        "/api/silences",
        "/api/trades",
        "/api/status",
    ];
    for path in reads {
        time(&site, "", path, None).await?;
    }
    let draft = json!({"toml": workload.rules(20)});
    let writes = [
        ("/api/rules/try", draft.clone()),
        ("/api/claims", json!({"mint": mint, "by": "a teammate"})),
        ("/api/silences", json!({"card": mint, "span": "1h"})),
        ("/api/halt", json!({})),
        ("/api/resume", json!({})),
        ("/api/rules/backtest", draft.clone()),
    ];
    for (path, body) in writes {
        time(&site, ", POST", path, Some(body)).await?;
    }
    let waiting = json!({"toml": draft["toml"], "wait_seconds": 50});
    ask(&site, "/api/rules/backtest", Some(&waiting)).await?;
    let started = Instant::now();
    ask(&site, "/api/rules/backtest", Some(&draft)).await?;
    let backtest = async {
        let reply: Value =
            serde_json::from_slice(&ask(&site, "/api/rules/backtest", Some(&waiting)).await?)?;
        println!(
            "a backtest of {} stored events took {:.1?}",
            reply["events"],
            started.elapsed()
        );
        Ok(())
    };
    tokio::try_join!(
        backtest,
        time(&site, ", during a backtest", "/api/alerts?limit=200", None)
    )
    .map(drop)
}
