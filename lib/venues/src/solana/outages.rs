//! Which calls keep failing, so that health can say so while the socket lives.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::limits::Method;
use crate::VenueError;

/// Time for a few retries. A failure that they mend is no outage.
const GRACE: Duration = Duration::from_secs(3);
/// Longer than any pause between two retries, so by then nobody needs the call any more.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(45);

struct Outage {
    since: Instant,
    forgotten_at: Instant,
    cause: String,
}

#[derive(Default)]
pub(super) struct Outages {
    by_method: BTreeMap<Method, Outage>,
    /// The optional methods whose lack has been logged.
    lacking: BTreeSet<Method>,
}

impl Outages {
    pub fn succeeded(&mut self, method: Method) {
        self.by_method.remove(&method);
    }

    pub fn failed(&mut self, method: Method, error: &VenueError) {
        if method.is_optional() && matches!(error, VenueError::Unserved { .. }) {
            if self.lacking.insert(method) {
                tracing::warn!("{error}");
            }
            self.succeeded(method);
            return;
        }
        let now = Instant::now();
        let ongoing = self
            .by_method
            .get(&method)
            .filter(|outage| now < outage.forgotten_at);
        let outage = Outage {
            since: ongoing.map_or(now, |outage| outage.since),
            forgotten_at: now + error.retry_after().unwrap_or_default() + FORGOTTEN_AFTER,
            cause: format!("{} keeps failing: {error}", method.name()),
        };
        self.by_method.insert(method, outage);
    }

    pub fn current(&self) -> Option<String> {
        let now = Instant::now();
        let lasting = self
            .by_method
            .values()
            .find(|outage| outage.since + GRACE <= now && now < outage.forgotten_at);
        lasting.map(|outage| outage.cause.clone())
    }
}
