//! Timing what reaches a receiver, and reading what a process uses.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{Router, body::Bytes, extract::State, routing::post};
use futures::{StreamExt, stream};
use reqwest::RequestBuilder;
use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
    sync::mpsc,
    time::sleep,
};

use crate::harness::{DEAL, Process, SECRET_OUT, Site};

pub const SINGLES: usize = 300;
pub const PAUSE: Duration = Duration::from_millis(20);
pub const FLOOD: usize = 10_000;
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

/// A receiver that notes when each request reached it.
pub struct Arrivals {
    pub url: String,
    times: mpsc::UnboundedReceiver<Instant>,
}

pub struct Flood {
    pub rate: f64,
    /// Microseconds of processor time for each alert.
    pub cost: f64,
}

impl Arrivals {
    pub async fn start() -> anyhow::Result<Self> {
        let ((sender, times), runtime) = (mpsc::unbounded_channel(), observer());
        let listener = runtime.spawn(TcpListener::bind("127.0.0.1:0")).await??;
        let url = format!("http://{}/", listener.local_addr()?);
        let note = async |State(sender): State<mpsc::UnboundedSender<Instant>>, _: Bytes| {
            _ = sender.send(Instant::now())
        };
        runtime.spawn(
            axum::serve(
                listener,
                Router::new().route("/", post(note)).with_state(sender),
            )
            .into_future(),
        );
        Ok(Self { url, times })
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

    pub async fn next(&mut self) -> anyhow::Result<Instant> {
        tokio::time::timeout(Duration::from_secs(30), self.times.recv())
            .await?
            .context("the receiver stopped")
    }

    /// After a pause, how long it takes from a request to the arrival that it causes.
    pub async fn time(&mut self, request: RequestBuilder) -> anyhow::Result<Duration> {
        sleep(PAUSE).await;
        let started = Instant::now();
        request.send().await?.error_for_status()?;
        Ok(self.next().await? - started)
    }

    pub async fn flood(
        &mut self,
        label: &str,
        processes: &[&Process],
        requests: Vec<RequestBuilder>,
    ) -> anyhow::Result<Flood> {
        let busy = || {
            processes
                .iter()
                .map(|process| Ok(Usage::of(process)?.busy_seconds))
                .sum::<anyhow::Result<f64>>()
        };
        let (count, busy_before, started) = (requests.len(), busy()?, Instant::now());
        let mut replies = stream::iter(requests)
            .map(RequestBuilder::send)
            .buffer_unordered(SENDERS);
        while let Some(reply) = replies.next().await {
            reply?.error_for_status()?;
        }
        let mut last = started;
        for _ in 0..count {
            last = self.next().await?;
        }
        // Work that was put off counts too.
        sleep(Duration::from_millis(500)).await;
        let (rate, cost) = (
            count as f64 / (last - started).as_secs_f64(),
            (busy()? - busy_before) * 1e6 / count as f64,
        );
        println!("{label:<52} {rate:.0} alerts a second, {cost:.0} µs of CPU each");
        Ok(Flood { rate, cost })
    }
}

/// Prints the median and the 99th percentile, and returns the median in milliseconds.
pub fn report(label: &str, mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    let [median, tail] =
        [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e3);
    println!("{label:<52} p50 {median:.2} ms, p99 {tail:.2} ms");
    median
}

pub struct Usage {
    pub megabytes: u64,
    pub peak_megabytes: u64,
    pub busy_seconds: f64,
    pub open_files: usize,
}

impl Usage {
    pub fn of(process: &Process) -> anyhow::Result<Self> {
        let path = |name| format!("/proc/{}/{name}", process.id());
        let (status, stat) = (
            std::fs::read_to_string(path("status"))?,
            std::fs::read_to_string(path("stat"))?,
        );
        let kilobytes = |line: &str, key| {
            line.strip_prefix(key)?
                .trim()
                .strip_suffix(" kB")?
                .parse::<u64>()
                .ok()
        };
        let megabytes = |key| {
            status
                .lines()
                .find_map(|line| Some(kilobytes(line, key)? / 1024))
                .context("it has exited")
        };
        Ok(Self {
            megabytes: megabytes("VmRSS:")?,
            peak_megabytes: megabytes("VmHWM:")?,
            busy_seconds: stat
                .split(' ')
                .skip(13)
                .take(2)
                .flat_map(str::parse::<f64>)
                .sum::<f64>()
                / 100.0,
            open_files: std::fs::read_dir(path("fd"))?.count(),
        })
    }
}
