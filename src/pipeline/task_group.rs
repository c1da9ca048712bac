//! Keeps tasks running, and stops them together.

use std::{fmt::Display, time::Duration};

use axum::Router;
use net::retry::Backoff;
use store::Leases;
use telemetry::METRICS;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

/// After this long without an error, a worker's next one counts as its first.
const CALM_AFTER: Duration = Duration::from_secs(60);
/// A lease that is not renewed in time moves, with whatever was in flight.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Tasks that stop together. Each runs on the runtime that is current when it is added.
#[derive(Default)]
pub struct TaskGroup {
    tasks: JoinSet<()>,
    pub stop: CancellationToken,
}

impl TaskGroup {
    /// Runs a task that has nothing to finish when told to stop.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            stop.run_until_cancelled(task).await;
        });
    }

    /// Runs a worker that watches `stop` itself, again after each error. Workers restore themselves
    /// from the store. With `leases`, it runs in one replica at a time.
    pub fn supervise<Work, Error>(
        &mut self,
        name: &str,
        leases: Option<&Leases>,
        work: impl Fn(CancellationToken) -> Work + Send + 'static,
    ) where
        Work: Future<Output = Result<(), Error>> + Send,
        Error: Display,
    {
        let stop = self.stop.clone();
        let mut supervisor = Supervisor::new(name, leases);
        self.tasks.spawn(async move {
            while let Err(error) = supervisor.run_once(work(stop.clone()), &stop).await {
                let pause = supervisor.note_error(error);
                if stop.run_until_cancelled(sleep(pause)).await.is_none() {
                    break;
                }
            }
        });
    }

    /// [`Self::supervise`], for a worker that has nothing to finish when told to stop.
    pub fn keep<Work, Error>(
        &mut self,
        name: &str,
        leases: Option<&Leases>,
        work: impl Fn() -> Work + Send + 'static,
    ) where
        Work: Future<Output = Result<(), Error>> + Send,
        Error: Display,
    {
        self.supervise(name, leases, move |stop| {
            let work = work();
            async move { stop.run_until_cancelled(work).await.unwrap_or(Ok(())) }
        });
    }

    pub fn serve(
        &mut self,
        listener: std::net::TcpListener,
        routes: Router,
    ) -> std::io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        self.tasks
            .spawn(net::listener::serve(listener, routes, self.stop.clone()));
        Ok(())
    }

    pub async fn drain(&mut self) {
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    /// Returns once a task has panicked.
    pub async fn crashed(&mut self) -> anyhow::Error {
        while let Some(ended) = self.tasks.join_next().await {
            if let Err(panic) = ended {
                return anyhow::Error::new(panic).context("a worker crashed");
            }
        }
        std::future::pending().await
    }
}

/// One worker's lease, and its run of errors.
struct Supervisor {
    name: String,
    leases: Leases,
    has_lease_metric: bool,
    backoff: Backoff,
    last_error: Option<(Instant, String)>,
}

impl Supervisor {
    fn new(name: &str, leases: Option<&Leases>) -> Self {
        let supervisor = Self {
            name: name.to_owned(),
            leases: leases.cloned().unwrap_or_else(Leases::uncontested),
            has_lease_metric: leases.is_some(),
            backoff: Backoff::default(),
            last_error: None,
        };
        supervisor.show_lease_held(false);
        supervisor
    }

    /// Waits for the lease, and works for as long as it holds.
    async fn run_once<Error: Display>(
        &self,
        work: impl Future<Output = Result<(), Error>>,
        stop: &CancellationToken,
    ) -> Result<(), String> {
        let acquired = tokio::select! {
            biased;
            acquired = self.leases.acquire(&self.name) => acquired,
            () = stop.cancelled() => return Ok(()),
        };
        let since = acquired.map_err(|error| error.to_string())?;
        self.show_lease_held(true);
        let work = async { work.await.map_err(|error| error.to_string()) };
        let ended = tokio::select! {
            ended = work => ended,
            lost = self.leases.keep(&self.name, since) => Err(lost.to_string()),
        };
        self.show_lease_held(false);
        if ended.is_ok() {
            // If this fails, a standby takes over a few seconds later.
            let _ = self.leases.release(&self.name).await;
        }
        ended
    }

    /// Logs an error unless it repeats the last. Returns how long to wait before the next start.
    fn note_error(&mut self, error: String) -> Duration {
        self.last_error
            .take_if(|(at, _)| at.elapsed() >= CALM_AFTER);
        if self.last_error.is_none() {
            self.backoff.reset();
        }
        if self
            .last_error
            .as_ref()
            .is_none_or(|(_, last)| *last != error)
        {
            tracing::error!("{} stopped, and will resume by itself: {error}", self.name);
        }
        self.last_error = Some((Instant::now(), error));
        self.backoff.failed(None).min(LONGEST_PAUSE)
    }

    fn show_lease_held(&self, is_held: bool) {
        if self.has_lease_metric {
            METRICS
                .leases
                .with_label_values(&[&self.name])
                .set(is_held.into());
        }
    }
}
