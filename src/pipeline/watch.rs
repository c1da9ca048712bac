//! Tells people when deals are being missed or not delivered: in the channels, and by stopping the
//! heartbeat.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use api::Overview;
use market::{Alert, AlertKind, time::Timestamp};
use notifier::{ChannelStatus, Destination};
use store::{RoutedAlert, StoreError};
use telemetry::{Part, SourceState};
use tokio::time::{Instant, sleep, timeout};

use super::Shared;

const REPORTED_DOWN: &str = "health:reported_down";
const LOOK_EVERY: Duration = Duration::from_secs(1);
const CHECK_LIMIT: Duration = Duration::from_secs(5);
const DIRECT_RETRY: Duration = Duration::from_secs(5);

/// A source, a part or a channel, as it is doing now.
struct Subject {
    name: String,
    state: SourceState,
    cause: String,
    /// The channels that are told of it.
    audience: Vec<String>,
}

struct Watch<'a> {
    shared: &'a Shared,
    /// Since when each subject has not been up, counted from when it first went down.
    down_since: BTreeMap<String, Instant>,
    /// The subjects that the channels believe to be down.
    reported: BTreeSet<String>,
}

pub async fn watch(shared: Arc<Shared>) -> Result<(), StoreError> {
    let reported = shared
        .publisher
        .store
        .checkpoint(REPORTED_DOWN)
        .await?
        .unwrap_or_default();
    let mut watch = Watch {
        shared: &shared,
        down_since: BTreeMap::new(),
        reported,
    };
    let mut beat_due = Instant::now();
    loop {
        sleep(LOOK_EVERY).await;
        let overview = shared.installation.overview().await;
        // No alert could be stored, and whatever else is down follows from that.
        if overview
            .parts
            .get(Part::STORE)
            .is_some_and(|store| store.state == SourceState::Down)
        {
            continue;
        }
        let subjects = watch.subjects(&overview).await?;
        for subject in &subjects {
            watch.report_change(subject).await?;
        }
        if Instant::now() >= beat_due && watch.is_well(&overview, &subjects) && beat(&shared).await
        {
            beat_due = Instant::now()
                + shared
                    .config
                    .heartbeat_interval
                    .saturating_sub(LOOK_EVERY / 2);
        }
    }
}

impl Watch<'_> {
    async fn subjects(&self, overview: &Overview) -> Result<Vec<Subject>, StoreError> {
        let store = &self.shared.publisher.store;
        let everyone = self.shared.config.routes().to(None);
        let mut subjects = Vec::new();
        for (name, status) in overview.all() {
            let cause = status.cause.clone().unwrap_or_default();
            subjects.push(Subject {
                name: name.clone(),
                state: status.state,
                cause,
                audience: everyone.clone(),
            });
        }
        for channel in self.shared.config.channels() {
            let name = format!("channel {}", channel.id);
            let status = ChannelStatus::stored(store, &channel.id).await?;
            // A channel that has refused one message, and has nothing more to send, is not down.
            let is_down = status.keeps_failing
                || (status.failure.is_some()
                    && store.count_pending().await?.contains_key(&channel.id));
            // A channel that is disabled has told the others itself.
            let mut audience = if status.disables(&channel) {
                Vec::new()
            } else {
                everyone.clone()
            };
            audience.retain(|id| *id != channel.id);
            let state = if is_down {
                SourceState::Down
            } else {
                SourceState::Up
            };
            subjects.push(Subject {
                name,
                state,
                cause: status.failure.unwrap_or_default(),
                audience,
            });
        }
        Ok(subjects)
    }

    fn is_stale(&self, subject: &Subject) -> bool {
        let down_for = self.down_since.get(&subject.name).map(Instant::elapsed);
        subject.state == SourceState::Down && down_for >= Some(self.shared.config.stale_after)
    }

    async fn report_change(&mut self, subject: &Subject) -> Result<(), StoreError> {
        let name = &subject.name;
        match subject.state {
            SourceState::Down => drop(
                self.down_since
                    .entry(name.clone())
                    .or_insert_with(Instant::now),
            ),
            SourceState::Up => drop(self.down_since.remove(name)),
            SourceState::Starting | SourceState::Standby => {}
        }
        let alert = if self.is_stale(subject)
            && !subject.audience.is_empty()
            && self.reported.insert(name.clone())
        {
            down_notice(name, &subject.cause)
        } else if subject.state == SourceState::Up && self.reported.remove(name) {
            up_notice(name)
        } else {
            return Ok(());
        };
        let routed = RoutedAlert {
            alert,
            channels: subject.audience.clone(),
        };
        self.shared
            .publisher
            .store
            .save_and_raise(REPORTED_DOWN, &self.reported, &[routed])
            .await
    }

    /// Other services fail now and then, so they get `stale_after` to come back. Our own parts get
    /// no such grace.
    fn is_well(&self, overview: &Overview, subjects: &[Subject]) -> bool {
        let sources = &overview.sources;
        let has_source = sources.is_empty()
            || sources
                .values()
                .any(|source| source.state == SourceState::Up);
        let has_dead_part = overview
            .parts
            .values()
            .any(|part| part.state == SourceState::Down);
        has_source && !has_dead_part && !subjects.iter().any(|subject| self.is_stale(subject))
    }
}

/// Returns whether a heartbeat was tried.
async fn beat(shared: &Shared) -> bool {
    let Some(url) = &shared.config.heartbeat_url else {
        return false;
    };
    if !matches!(
        timeout(CHECK_LIMIT, shared.publisher.store.check()).await,
        Ok(Ok(()))
    ) {
        return false;
    }
    match net::http::send(
        shared.http.get(url.expose().clone()),
        "the heartbeat's receiver",
        1 << 16,
    )
    .await
    {
        Ok(reply) if reply.status.is_success() => {}
        Ok(reply) => tracing::warn!("{}", reply.refused(None, "", None)),
        Err(error) => tracing::warn!("{error}"),
    }
    true
}

/// The outbox is in the store, so news of the store itself goes straight to one channel.
pub async fn watch_store(shared: Arc<Shared>, channel: Destination) {
    let mut down_since = None;
    let mut is_reported = false;
    loop {
        sleep(LOOK_EVERY).await;
        let cause = shared
            .health
            .parts()
            .remove(Part::STORE)
            .and_then(|store| store.cause);
        let alert = match cause {
            Some(cause) => {
                let is_stale = down_since.get_or_insert_with(Instant::now).elapsed()
                    >= shared.config.stale_after;
                (is_stale && !is_reported).then(|| down_notice(Part::STORE, &cause))
            }
            None => {
                down_since = None;
                is_reported.then(|| up_notice(Part::STORE))
            }
        };
        let Some(alert) = alert else { continue };
        match channel.send(&alert).await {
            Ok(()) => is_reported = !is_reported,
            Err(error) => sleep(error.retry_after.unwrap_or_default().max(DIRECT_RETRY)).await,
        }
    }
}

fn down_notice(name: &str, cause: &str) -> Alert {
    let news = format!("{name} is down, so deals may be missed: {cause}");
    Alert::notice(
        AlertKind::HealthDown,
        &format!("{name} {}", Timestamp::now()),
        news,
    )
}

fn up_notice(name: &str) -> Alert {
    Alert::notice(
        AlertKind::HealthUp,
        &format!("{name} {}", Timestamp::now()),
        format!("{name} is back"),
    )
}
