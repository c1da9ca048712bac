//! The real binary from end to end, beside Alertmanager in the same harness.
//!
//! `cargo bench --bench pipeline -- [webhook] [chain] [trade] [api]`

#[path = "../tests/it/harness/mod.rs"]
#[allow(dead_code, unused_imports, clippy::unwrap_used)]
mod harness;

use std::{
    io::Write,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{Router, extract::State, routing::post};
use futures::{StreamExt, stream};
use harness::{DEAL, Process, SECRET_IN, Site, eventually, free_port, listing_event, trading::BUY};
use market::{Alert, AlertData, AlertKind, TradeState, time::Timestamp};
use sandbox::{CardSpec, USD};
use serde_json::json;
use tokio::sync::mpsc;

const SINGLES: usize = 300;
const PAUSE: Duration = Duration::from_millis(20);
const FLOOD: usize = 10_000;
const SENDERS: usize = 32;

/// When each request reached the receiver.
struct Arrivals(mpsc::UnboundedReceiver<Instant>, String);

impl Arrivals {
    async fn start() -> anyhow::Result<Self> {
        let ((sender, arrivals), listener) =
            (mpsc::unbounded_channel(), tokio::net::TcpListener::bind("127.0.0.1:0").await?);
        let url = format!("http://{}/", listener.local_addr()?);
        let note =
            async |State(sender): State<mpsc::UnboundedSender<Instant>>, _: String| _ = sender.send(Instant::now());
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(note)).with_state(sender)).into_future());
        Ok(Self(arrivals, url))
    }

    async fn next(&mut self) -> anyhow::Result<Instant> {
        tokio::time::timeout(Duration::from_secs(30), self.0.recv()).await?.context("the receiver stopped")
    }

    async fn one_at_a_time(&mut self, label: &str, send: impl AsyncFn(usize)) -> anyhow::Result<f64> {
        let mut times = Vec::new();
        for number in 0..SINGLES {
            tokio::time::sleep(PAUSE).await;
            let started = Instant::now();
            send(number).await;
            times.push(self.next().await? - started);
        }
        Ok(report(label, times))
    }

    async fn flood(&mut self, label: &str, process: &Process, send: impl AsyncFn(usize)) -> anyhow::Result<()> {
        let (started, busy) = (Instant::now(), processor_seconds(process)?);
        stream::iter(SINGLES..SINGLES + FLOOD).for_each_concurrent(SENDERS, |number| send(number)).await;
        let mut last = started;
        for _ in 0..FLOOD {
            last = self.next().await?;
        }
        let (rate, each) =
            (FLOOD as f64 / (last - started).as_secs_f64(), (processor_seconds(process)? - busy) * 1e6 / FLOOD as f64);
        println!("{label:<44} {rate:.0} alerts a second, {each:.0} µs of CPU each");
        Ok(())
    }
}

/// Prints the median and the 99th percentile, and returns the median in milliseconds.
fn report(label: &str, mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    let [median, tail] = [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e3);
    println!("{label:<44} p50 {median:.2} ms, p99 {tail:.2} ms");
    median
}

fn processor_seconds(process: &Process) -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    Ok(stat.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum::<f64>() / 100.0)
}

async fn site_for(arrivals: &Arrivals) -> Site {
    let mut site = Site::new(DEAL).await;
    site.configure(&format!(
        "channel = [{{ id = 'team', kind = 'webhook', url = '{}', secret = '{SECRET_IN}' }}]",
        arrivals.1
    ));
    site
}

async fn webhook() -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let (site, url) = (site_for(&arrivals).await, arrivals.1.clone());
    let event = |number: usize| listing_event(&format!("card {number}"), "70");
    let direct = arrivals
        .one_at_a_time("the harness alone", async |number| drop(site.http.post(&url).json(&event(number)).send().await))
        .await?;
    let (mut file, mut syncs) = (std::fs::File::create(site.path("sync"))?, Vec::new());
    for _ in 0..SINGLES {
        tokio::time::sleep(PAUSE).await;
        let started = Instant::now();
        file.write_all(&[1; 4_096]).and_then(|()| file.sync_data())?;
        syncs.push(started.elapsed());
    }
    let sync = report("one sync", syncs);

    let process = site.run().await;
    let ours = arrivals.one_at_a_time("slabscout", async |number| site.push(&event(number)).await).await?;
    arrivals.flood("slabscout", &process, async |number| site.push(&event(number)).await).await?;
    drop(process);

    let route = json!({"receiver": "hook", "group_by": ["..."], "group_wait": "0s"});
    site.write("peer.yml", json!({"route": route, "receivers": [{"name": "hook", "webhook_configs": [{"url": url, "send_resolved": false}]}]}).to_string());
    let (address, mut command) = (format!("127.0.0.1:{}", free_port()), Command::new("prometheus-alertmanager"));
    command.args([
        "--config.file=peer.yml",
        "--storage.path=peer",
        "--cluster.listen-address=",
        "--web.listen-address",
        &address,
    ]);
    let process = Process::of(command.current_dir(site.path("")));
    eventually("Alertmanager", async || site.http.get(format!("http://{address}/-/ready")).send().await.is_ok()).await;
    let send = async |number: usize| {
        drop(
            site.http
                .post(format!("http://{address}/api/v2/alerts"))
                .json(&json!([{"labels": event(number)["data"]}]))
                .send()
                .await,
        )
    };
    let theirs = arrivals.one_at_a_time("Alertmanager", &send).await?;
    arrivals.flood("Alertmanager", &process, &send).await?;
    println!("own share at p50: slabscout {:.2} ms, Alertmanager {:.2} ms", ours - direct - sync, theirs - direct);
    Ok(())
}

async fn chain() -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let mut site = site_for(&arrivals).await;
    site.follow_chain();
    let mints: Vec<_> = (0..SINGLES).map(|number| site.mint(&format!("card {number}"))).collect();
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", SINGLES as u32).await;
    arrivals
        .one_at_a_time("chain notification to webhook", async |number| site.world().list(mints[number], 70 * USD))
        .await
        .map(drop)
}

async fn trade() -> anyhow::Result<()> {
    let site = Site::trading(BUY, "auto").await;
    let mints: Vec<_> = (0..100).map(|number| site.mint(&format!("card {number}"))).collect();
    let (_processes, mut times) = (site.run_trading().await, Vec::new());
    site.wait_for_metric("inventory{item=\"cards\"}", 100).await;
    for mint in mints {
        let started = Instant::now();
        site.world().list(mint, 70 * USD);
        tokio::time::sleep(PAUSE * 3).await;
        site.trade(mint, TradeState::Confirmed).await;
        times.extend(site.requests("/submit").last().map(|(at, _)| *at - started));
    }
    report("listing to executed purchase, with the sandbox", times);
    Ok(())
}

async fn api() -> anyhow::Result<()> {
    let mut site = Site::new(DEAL).await;
    site.follow_chain();
    let list = |number: u64| {
        let mut world = site.world();
        let mint =
            world.mint(CardSpec::insured(&format!("1999 #{number} Charizard-Holo PSA 10 Base Set Pokemon"), 100));
        world.list(mint, (100 + number % 200) * USD);
        mint
    };
    let (mint, store) = ((0..11_000).map(list).collect::<Vec<_>>()[0], site.store().await);
    for page in 0..1_000 {
        let alert = |number| {
            let data = AlertData {
                rule: format!("rule {}", number % 50).into(),
                mint: Some(market::Address(mint.to_bytes())),
                ..AlertData::default()
            };
            let created_at = market::time::before(Timestamp::now(), Duration::from_mins(40 * (1_000 - page)));
            store::RoutedAlert {
                alert: Alert { id: format!("{page:04}-{number:04}"), kind: AlertKind::Listing, created_at, data },
                channels: Vec::new(),
            }
        };
        store.raise(&(0..1_000).map(alert).collect::<Vec<_>>()).await?;
    }
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 11_000).await;
    for path in [
        "alerts?limit=200",
        "alerts?rule=deal",
        "book?limit=200",
        "book?text=charizard+99",
        &format!("card?mint={mint}"),
        "rules",
        "trades",
        "status",
    ] {
        let mut times = Vec::new();
        for _ in 0..SINGLES {
            let started = Instant::now();
            anyhow::ensure!(
                site.get(&format!("/api/{path}")).await.is_some_and(|(status, _)| status == 200),
                "{path} failed"
            );
            times.push(started.elapsed());
        }
        report(&market::text::excerpt(path, 40), times);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let asked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for name in ["webhook", "chain", "trade", "api"]
        .into_iter()
        .filter(|name| asked.is_empty() || asked.iter().any(|asked| asked == name))
    {
        match name {
            "webhook" => webhook().await?,
            "chain" => chain().await?,
            "trade" => trade().await?,
            _ => api().await?,
        }
    }
    Ok(())
}
