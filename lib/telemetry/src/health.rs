//! Whether each source is answering and each part of our own is working, so that blind never looks
//! like quiet.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::METRICS;

/// The names of our own parts.
pub struct Part;

impl Part {
    pub const STORE: &str = "store";
    pub const LOG: &str = "log";
    pub const RULES: &str = "rules";
    pub const NOTIFIER: &str = "notifier";
    pub const SIGNER: &str = "signer";
    /// The calls to the node of a replica that does not follow the chain itself.
    pub const NODE_CALLS: &str = "solana_calls";
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SourceState {
    /// Another replica reads it, or its worker is about to run again.
    Standby,
    Starting,
    Up,
    Down,
}

/// How a source or a part is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    pub state: SourceState,
    #[schemars(with = "market::time::Rfc3339")]
    pub since: Timestamp,
    #[schemars(with = "Option<market::time::Rfc3339>")]
    pub last_success: Option<Timestamp>,
    pub cause: Option<String>,
}

pub type Statuses = BTreeMap<String, SourceStatus>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Source,
    Part,
}

/// The sources and parts of this process.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<(Kind, &'static str), SourceStatus>>>);

/// The handle through which one source or part reports.
pub struct SourceHealth {
    all: Health,
    kind: Kind,
    name: &'static str,
}

impl Health {
    /// Lists a source whose worker may never run here.
    pub fn expect(&self, name: &'static str) {
        self.list(Kind::Source, name);
        METRICS.source_up.with_label_values(&[name]);
        METRICS.source_last_success.with_label_values(&[name]);
    }

    /// The source is this process's until the handle is dropped.
    pub fn source(&self, name: &'static str) -> SourceHealth {
        self.expect(name);
        self.start(Kind::Source, name)
    }

    /// Likewise, for a [`Part`].
    pub fn part(&self, name: &'static str) -> SourceHealth {
        self.list(Kind::Part, name);
        self.start(Kind::Part, name)
    }

    pub fn sources(&self) -> Statuses {
        self.statuses(Kind::Source)
    }

    /// Those that run here now.
    pub fn parts(&self) -> Statuses {
        let mut parts = self.statuses(Kind::Part);
        parts.retain(|_, status| status.state != SourceState::Standby);
        parts
    }

    fn list(&self, kind: Kind, name: &'static str) {
        let status = SourceStatus {
            state: SourceState::Standby,
            since: Timestamp::now(),
            last_success: None,
            cause: None,
        };
        self.0.lock().entry((kind, name)).or_insert(status);
    }

    fn start(&self, kind: Kind, name: &'static str) -> SourceHealth {
        let handle = SourceHealth {
            all: self.clone(),
            kind,
            name,
        };
        handle.enter(SourceState::Starting, None);
        handle
    }

    fn statuses(&self, wanted: Kind) -> Statuses {
        let mut statuses = Statuses::new();
        for ((kind, name), status) in self.0.lock().iter() {
            if *kind == wanted {
                statuses.insert(name.to_string(), status.clone());
            }
        }
        statuses
    }
}

impl Drop for SourceHealth {
    fn drop(&mut self) {
        self.enter(SourceState::Standby, None);
    }
}

impl SourceHealth {
    pub fn succeeded(&self) {
        let is_source = self.kind == Kind::Source;
        if is_source {
            METRICS
                .source_last_success
                .with_label_values(&[self.name])
                .set(Timestamp::now().as_second());
        }
        match self.enter(SourceState::Up, None) {
            Some(SourceState::Down) => tracing::info!("{} is back", self.name),
            Some(SourceState::Starting) if is_source => {
                tracing::info!("{} is connected", self.name)
            }
            _ => {}
        }
    }

    /// Logs the first failure of an outage. Later ones only update the cause.
    pub fn failed(&self, cause: &dyn Display) {
        let before = self.enter(SourceState::Down, Some(cause.to_string()));
        if before == Some(SourceState::Down) {
            return;
        }
        match self.kind {
            Kind::Source => {
                tracing::error!(
                    "{} is down, so deals may be missed until it is back: {cause}. Retrying.",
                    self.name
                )
            }
            Kind::Part => tracing::error!("{} is down: {cause}", self.name),
        }
    }

    /// Down if there is a `problem`, and otherwise up.
    pub fn report(&self, problem: Option<impl Display>) {
        match problem {
            Some(cause) => self.failed(&cause),
            None => self.succeeded(),
        }
    }

    /// Returns the state before.
    fn enter(&self, state: SourceState, cause: Option<String>) -> Option<SourceState> {
        if self.kind == Kind::Source {
            METRICS
                .source_up
                .with_label_values(&[self.name])
                .set((state == SourceState::Up).into());
        }
        let mut all = self.all.0.lock();
        let status = all.get_mut(&(self.kind, self.name))?;
        let before = std::mem::replace(&mut status.state, state);
        let now = Timestamp::now();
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
