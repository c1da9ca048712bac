//! Whether each source is answering, so that a dead one never looks like a quiet market.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::Serialize;

use crate::METRICS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    Starting,
    Up,
    Down,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceStatus {
    pub state: SourceState,
    pub since: Timestamp,
    pub last_success: Option<Timestamp>,
    pub cause: Option<String>,
    /// The process is not ready until this source has worked once.
    #[serde(skip)]
    required: bool,
}

/// The sources of this process.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<&'static str, SourceStatus>>>);

/// One source's handle for reporting its reads.
#[derive(Clone)]
pub struct SourceHealth {
    all: Health,
    name: &'static str,
}

impl Health {
    pub fn source(&self, name: &'static str) -> SourceHealth {
        let status = SourceStatus {
            state: SourceState::Starting,
            since: Timestamp::now(),
            last_success: None,
            cause: None,
            required: false,
        };
        self.lock().insert(name, status);
        METRICS.source_up.with_label_values(&[name]).set(0);
        METRICS.source_last_success.with_label_values(&[name]).set(0);
        SourceHealth { all: self.clone(), name }
    }

    /// Why the process is not ready yet, if a source is the reason.
    pub fn awaited(&self) -> Option<String> {
        let all = self.lock();
        let (name, status) = all.iter().find(|(_, status)| status.required && status.last_success.is_none())?;
        Some(format!("waiting for {name}: {}", status.cause.as_deref().unwrap_or("its first snapshot is loading")))
    }

    pub fn report(&self) -> BTreeMap<&'static str, SourceStatus> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, SourceStatus>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SourceHealth {
    /// Holds readiness back until the first success.
    pub fn required(self) -> Self {
        self.all.lock().entry(self.name).and_modify(|status| status.required = true);
        self
    }

    pub fn succeeded(&self) {
        METRICS.source_last_success.with_label_values(&[self.name]).set(Timestamp::now().as_second());
        match self.enter(SourceState::Up, None) {
            Some(SourceState::Down) => tracing::info!("{} is back", self.name),
            Some(SourceState::Starting) => tracing::info!("{} is connected", self.name),
            _ => {}
        }
    }

    /// Logs the first failure of an outage. Later ones only update the cause.
    pub fn failed(&self, cause: &dyn Display) {
        if self.enter(SourceState::Down, Some(cause.to_string())) != Some(SourceState::Down) {
            tracing::error!("{} is down, and gives no alerts until it is back: {cause}. Retrying.", self.name);
        }
    }

    /// Returns the state before.
    fn enter(&self, state: SourceState, cause: Option<String>) -> Option<SourceState> {
        METRICS.source_up.with_label_values(&[self.name]).set((state == SourceState::Up).into());
        let mut all = self.all.lock();
        let status = all.get_mut(self.name)?;
        let (before, now) = (std::mem::replace(&mut status.state, state), Timestamp::now());
        if before != state {
            status.since = now;
        }
        if state == SourceState::Up {
            status.last_success = Some(now);
        }
        status.cause = cause;
        Some(before)
    }
}
