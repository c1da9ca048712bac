//! Timing what reaches a receiver.

use std::{
    collections::HashSet,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{Router, body::Bytes, extract::State, routing::post};
use futures::{StreamExt, stream};
use reqwest::RequestBuilder;
use serde::Deserialize;
use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    harness::{DEAL, Process, SECRET_OUT, Site},
    usage,
};

/// How many requests are timed one at a time.
pub const SINGLES: usize = 300;
/// The rest before each of those.
pub const PAUSE: Duration = Duration::from_millis(20);
/// How many requests make a flood.
pub const FLOOD: usize = 10_000;
/// How many of those are in flight at once.
pub const SENDERS: usize = 32;

/// Where arrivals are noted: a thread that the sandbox's work never holds up.
pub fn observer() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a thread")
    });
    &RUNTIME
}

/// A receiver that notes when each alert first reached it.
pub struct Arrivals {
    pub url: String,
    requests: mpsc::UnboundedReceiver<Request>,
    seen_ids: HashSet<String>,
}

/// The body is parsed later, so that the receiver answers at once.
struct Request {
    arrived_at: Instant,
    body: Bytes,
}

#[derive(Deserialize)]
struct AlertBody {
    /// Alertmanager is set to give each alert a group of its own.
    #[serde(alias = "groupKey")]
    id: String,
}

pub struct Flood {
    /// Distinct alerts a second.
    pub rate: f64,
    /// Microseconds of processor time for each alert.
    pub cost: f64,
}

async fn note_request(State(sender): State<mpsc::UnboundedSender<Request>>, body: Bytes) {
    let arrived_at = Instant::now();
    // This fails only once the benchmark is over.
    let _ = sender.send(Request { arrived_at, body });
}

impl Arrivals {
    pub async fn start() -> anyhow::Result<Self> {
        let listener = observer().spawn(TcpListener::bind("127.0.0.1:0")).await??;
        let url = format!("http://{}/", listener.local_addr()?);
        let (sender, requests) = mpsc::unbounded_channel();
        let routes = Router::new()
            .route("/", post(note_request))
            .with_state(sender);
        observer().spawn(axum::serve(listener, routes).into_future());
        Ok(Self {
            url,
            requests,
            seen_ids: HashSet::new(),
        })
    }

    /// A site whose one channel is this receiver.
    pub async fn site(&self, options: sandbox::Options) -> Site {
        let mut site = Site::with_options(DEAL, options).await;
        site.configure(&format!(
            "channel = [{{ id = 'team', kind = 'webhook', url = '{}', secret = '{SECRET_OUT}' }}]",
            self.url
        ));
        site
    }

    /// When the next new alert arrived. A repeat is skipped, so it cannot stand in for a lost one.
    pub async fn next(&mut self) -> anyhow::Result<Instant> {
        loop {
            let request = timeout(Duration::from_secs(30), self.requests.recv())
                .await
                .context("no alert arrived for 30 seconds")?
                .context("the receiver stopped")?;
            let alert: AlertBody =
                serde_json::from_slice(&request.body).context("an alert has no id")?;
            let is_new = self.seen_ids.insert(alert.id);
            if is_new {
                return Ok(request.arrived_at);
            }
        }
    }

    /// After a pause, how long it takes from a request to the arrival that it causes.
    pub async fn time(&mut self, request: RequestBuilder) -> anyhow::Result<Duration> {
        sleep(PAUSE).await;
        let started = Instant::now();
        request.send().await?.error_for_status()?;
        Ok(self.next().await? - started)
    }

    /// Sends the requests as fast as they are taken, and waits for as many distinct alerts.
    pub async fn flood(
        &mut self,
        label: &str,
        processes: &[&Process],
        requests: Vec<RequestBuilder>,
    ) -> anyhow::Result<Flood> {
        let count = requests.len();
        let busy_before = usage::busy_seconds(processes)?;
        let started = Instant::now();

        let mut replies = stream::iter(requests)
            .map(RequestBuilder::send)
            .buffer_unordered(SENDERS);
        while let Some(reply) = replies.next().await {
            reply?.error_for_status()?;
        }
        let mut last_arrival = started;
        for arrived in 0..count {
            last_arrival = self
                .next()
                .await
                .with_context(|| format!("{label} sent {arrived} distinct alerts of {count}"))?;
        }

        // Work that was put off counts too.
        sleep(Duration::from_millis(500)).await;
        let busy = usage::busy_seconds(processes)? - busy_before;
        let rate = count as f64 / (last_arrival - started).as_secs_f64();
        let cost = busy * 1e6 / count as f64;
        println!("{label:<52} {rate:.0} alerts a second, {cost:.0} µs of CPU each");
        Ok(Flood { rate, cost })
    }
}

/// Prints the median and the 99th percentile, and returns the median in milliseconds.
pub fn report(label: &str, mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    let percentile = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e3;
    let median = percentile(50);
    let tail = percentile(99);
    println!("{label:<52} p50 {median:.2} ms, p99 {tail:.2} ms");
    median
}
