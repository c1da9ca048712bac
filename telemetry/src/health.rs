//! Whether each source is answering, so that a dead one never looks like a quiet market.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::METRICS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    /// Another replica reads it, or its worker is about to run again.
    Standby,
    Starting,
    Up,
    Down,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceStatus {
    pub state: SourceState,
    pub since: Timestamp,
    pub last_success: Option<Timestamp>,
    pub cause: Option<String>,
}

/// The sources of this process.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<&'static str, SourceStatus>>>);

/// One source's handle for reporting its reads.
pub struct SourceHealth {
    all: Health,
    name: &'static str,
}

impl Health {
    /// Lists a source whose worker may never run here.
    pub fn expect(&self, name: &'static str) {
        let status =
            SourceStatus { state: SourceState::Standby, since: Timestamp::now(), last_success: None, cause: None };
        self.lock().entry(name).or_insert(status);
        METRICS.source_up.with_label_values(&[name]);
        METRICS.source_last_success.with_label_values(&[name]);
    }

    /// The source is this process's until the handle is dropped.
    pub fn source(&self, name: &'static str) -> SourceHealth {
        self.expect(name);
        let source = SourceHealth { all: self.clone(), name };
        source.enter(SourceState::Starting, None);
        source
    }

    pub fn report(&self) -> BTreeMap<&'static str, SourceStatus> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, SourceStatus>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for SourceHealth {
    fn drop(&mut self) {
        self.enter(SourceState::Standby, None);
    }
}

impl SourceHealth {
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
