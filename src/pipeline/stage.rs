//! Keeps tasks running, and stops them together.

use std::{fmt::Display, time::Duration};

use axum::{Router, serve::ListenerExt};
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use venues::retry::Backoff;

/// How long an open connection may hold up the stages behind it.
const LISTENER_DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// Tasks that stop together.
#[derive(Default)]
pub struct Stage {
    pub tasks: JoinSet<()>,
    pub stop: CancellationToken,
}

impl Stage {
    /// Runs a task that has nothing to finish when told to stop.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move { stop.run_until_cancelled(task).await.unwrap_or_default() });
    }

    pub fn serve(&mut self, listener: TcpListener, routes: Router) {
        let stop = self.stop.clone();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future();
        self.tasks.spawn(async move {
            let overdue = async { (stop.cancelled().await, sleep(LISTENER_DRAIN_LIMIT).await) };
            tokio::select! { _ = server => {}, _ = overdue => {} }
        });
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

/// Runs a worker again after each error. Workers restore themselves from the store.
macro_rules! supervised {
    ($name:expr, $run:expr) => {
        async move {
            let mut restarts = $crate::pipeline::stage::Restarts::default();
            while let Err(error) = $run.await.map_err(|error| error.to_string()) {
                restarts.wait(&$name, &error).await;
            }
        }
    };
}
pub(super) use supervised;

#[derive(Default)]
pub struct Restarts {
    backoff: Backoff,
    last: Option<(Instant, String)>,
}

impl Restarts {
    pub async fn wait(&mut self, worker: &(dyn Display + Sync), error: &str) {
        let recent = self.last.take().filter(|(at, _)| at.elapsed() < Duration::from_secs(60));
        if recent.is_none() {
            self.backoff.reset();
        }
        if recent.is_none_or(|(_, last_error)| last_error != error) {
            tracing::error!("{worker} stopped, and will resume by itself: {error}");
        }
        self.last = Some((Instant::now(), error.to_owned()));
        sleep(self.backoff.failed(None)).await;
    }
}
