//! Keeps tasks running, and stops them together.

use std::{fmt::Display, time::Duration};

use axum::Router;
use net::retry::Backoff;
use store::Leases;
use telemetry::METRICS;
use tokio::{
    net::TcpListener,
    runtime::Handle,
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

/// Tasks that stop together.
#[derive(Default)]
pub struct TaskGroup {
    tasks: JoinSet<()>,
    pub stop: CancellationToken,
}

impl TaskGroup {
    /// What `start` starts runs on `runtime`.
    pub fn on<T>(&mut self, runtime: &Handle, start: impl FnOnce(&mut Self) -> T) -> T {
        let _entered = runtime.enter();
        start(self)
    }

    /// Runs a task that has nothing to finish when told to stop.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks
            .spawn(async move { stop.run_until_cancelled(task).await.unwrap_or_default() });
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
        let (name, stop) = (name.to_owned(), self.stop.clone());
        let held = leases.map(|_| METRICS.leases.with_label_values(&[&name]));
        let leases = leases.cloned().unwrap_or_else(Leases::uncontested);
        self.tasks.spawn(async move {
            let mut restarts = Restarts::default();
            loop {
                let outcome = tokio::select! {
                    biased;
                    acquired = leases.acquire(&name) => acquired,
                    () = stop.cancelled() => return,
                };
                let outcome = match outcome {
                    Ok(since) => {
                        held.iter().for_each(|held| held.set(1));
                        let work = work(stop.clone());
                        tokio::select! {
                            done = async { work.await.map_err(|error| error.to_string()) } => done,
                            lost = leases.keep(&name, since) => Err(lost.to_string()),
                        }
                    }
                    Err(error) => Err(error.to_string()),
                };
                held.iter().for_each(|held| held.set(0));
                let Err(error) = outcome else {
                    return leases.release(&name).await.unwrap_or_default();
                };
                if stop
                    .run_until_cancelled(restarts.wait(&name, &error))
                    .await
                    .is_none()
                {
                    return;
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
        self.tasks.spawn(net::listener::serve(
            TcpListener::from_std(listener)?,
            routes,
            self.stop.clone(),
        ));
        Ok(())
    }

    pub async fn drain(&mut self) {
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    /// No task ends by itself, so one that does has panicked.
    pub async fn crashed(&mut self) -> anyhow::Error {
        loop {
            match self.tasks.join_next().await {
                Some(Err(error)) => return anyhow::Error::new(error).context("a worker crashed"),
                Some(Ok(())) => {}
                None => std::future::pending().await,
            }
        }
    }
}

#[derive(Default)]
struct Restarts {
    backoff: Backoff,
    last: Option<(Instant, String)>,
}

impl Restarts {
    async fn wait(&mut self, worker: &(dyn Display + Sync), error: &str) {
        let recent = self
            .last
            .take()
            .filter(|(at, _)| at.elapsed() < Duration::from_secs(60));
        if recent.is_none() {
            self.backoff.reset();
        }
        if recent.is_none_or(|(_, last_error)| last_error != error) {
            tracing::error!("{worker} stopped, and will resume by itself: {error}");
        }
        self.last = Some((Instant::now(), error.to_owned()));
        // A lease that is not renewed in this time moves, with whatever was in flight.
        sleep(self.backoff.failed(None).min(Duration::from_secs(2))).await;
    }
}
