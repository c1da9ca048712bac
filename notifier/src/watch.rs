//! Tells people when deals are being missed or not delivered: in the channels, and by stopping the
//! heartbeat.

use std::{collections::BTreeMap, time::Duration};

use health::{Installation, Overview};
use market::{Alert, AlertKind, time::Timestamp};
use net::Endpoint;
use store::{ChannelRouting, RoutedAlert, StoreError};
use telemetry::{Health, Part, SourceState};
use tokio::time::{Instant, sleep, timeout};

use crate::{ChannelSettings, Destination};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const CHECK_LIMIT: Duration = Duration::from_secs(5);
const DIRECT_RETRY: Duration = Duration::from_secs(5);

pub struct HealthWatch {
    pub installation: Installation,
    pub channels: Vec<ChannelSettings>,
    pub routing: ChannelRouting,
    /// How long something must be down before people are told.
    pub stale_after: Duration,
    pub heartbeat_url: Option<Endpoint>,
    pub heartbeat_interval: Duration,
    pub http: reqwest::Client,
}

/// A source, a part or a channel, as it is doing now.
struct Subject {
    name: String,
    state: SourceState,
    cause: String,
    /// The channels that are told of it.
    audience: Vec<String>,
}

/// By subject, since when it has not been up.
#[derive(Default)]
struct Downtimes(BTreeMap<String, Instant>);

impl Downtimes {
    /// Returns how long the subject has been down, if it is down now.
    fn note(&mut self, subject: &Subject) -> Option<Duration> {
        match subject.state {
            SourceState::Down => {
                let since = self
                    .0
                    .entry(subject.name.clone())
                    .or_insert_with(Instant::now);
                Some(since.elapsed())
            }
            SourceState::Up => {
                self.0.remove(&subject.name);
                None
            }
            SourceState::Starting | SourceState::Standby => None,
        }
    }
}

impl HealthWatch {
    pub async fn run(&self) -> Result<(), StoreError> {
        let store = &self.installation.store;
        let mut announced = store.announced_outages().await?;
        let mut downtimes = Downtimes::default();
        let mut beat_due = Instant::now();
        loop {
            sleep(LOOK_EVERY).await;
            let overview = self.installation.overview().await;
            // No alert could be stored, and whatever else is down follows from that.
            if overview.is_store_down() {
                continue;
            }
            let mut has_stale_subject = false;
            for subject in self.subjects(&overview).await? {
                let is_stale = downtimes
                    .note(&subject)
                    .is_some_and(|span| span >= self.stale_after);
                has_stale_subject |= is_stale;
                let Subject {
                    name,
                    state,
                    cause,
                    audience: channels,
                } = subject;
                if is_stale && !channels.is_empty() && announced.insert(name.clone()) {
                    let alert = down_notice(&name, &cause);
                    store
                        .announce_outage(&name, RoutedAlert { alert, channels })
                        .await?;
                } else if state == SourceState::Up && announced.remove(&name) {
                    let alert = up_notice(&name);
                    store
                        .announce_recovery(&name, RoutedAlert { alert, channels })
                        .await?;
                }
            }
            let is_well = !has_stale_subject && has_what_it_needs(&overview);
            if is_well && Instant::now() >= beat_due && self.beat().await {
                beat_due = Instant::now() + self.heartbeat_interval.saturating_sub(LOOK_EVERY / 2);
            }
        }
    }

    async fn subjects(&self, overview: &Overview) -> Result<Vec<Subject>, StoreError> {
        let mut subjects = Vec::new();
        for (name, status) in overview.all() {
            let cause = status.cause.clone().unwrap_or_default();
            subjects.push(Subject {
                name: name.clone(),
                state: status.state,
                cause,
                audience: self.routing.to(None),
            });
        }
        for channel in &self.channels {
            subjects.push(self.channel_subject(channel).await?);
        }
        Ok(subjects)
    }

    async fn channel_subject(&self, channel: &ChannelSettings) -> Result<Subject, StoreError> {
        let store = &self.installation.store;
        let status = store.channel_status(&channel.id).await?;
        // A channel that has refused one message, and has nothing more to send, is not down.
        let is_down = status.keeps_failing
            || (status.failure.is_some() && store.count_pending().await?.contains_key(&channel.id));
        // A channel that is disabled has told the others itself.
        let mut audience = if channel.is_disabled(&status) {
            Vec::new()
        } else {
            self.routing.to(None)
        };
        audience.retain(|id| *id != channel.id);
        Ok(Subject {
            name: format!("channel {}", channel.id),
            state: if is_down {
                SourceState::Down
            } else {
                SourceState::Up
            },
            cause: status.failure.unwrap_or_default(),
            audience,
        })
    }

    /// Returns whether a heartbeat was tried.
    async fn beat(&self) -> bool {
        let Some(url) = &self.heartbeat_url else {
            return false;
        };
        if !matches!(
            timeout(CHECK_LIMIT, self.installation.store.check()).await,
            Ok(Ok(()))
        ) {
            return false;
        }
        let request = self.http.get(url.expose().clone());
        match net::http::send(request, "the heartbeat's receiver", 1 << 16).await {
            Ok(reply) if reply.status.is_success() => {}
            Ok(reply) => tracing::warn!("{}", reply.refused(None, "", None)),
            Err(error) => tracing::warn!("{error}"),
        }
        true
    }
}

/// Other services fail now and then, so each gets `stale_after` to come back. Our own parts get no
/// such grace.
fn has_what_it_needs(Overview { sources, parts }: &Overview) -> bool {
    let has_source = sources.is_empty()
        || sources
            .values()
            .any(|source| source.state == SourceState::Up);
    has_source && parts.values().all(|part| part.state != SourceState::Down)
}

/// The outbox is in the store, so news of the store itself goes straight to a channel.
pub async fn watch_store(health: Health, channel: Destination, stale_after: Duration) {
    let mut down_since = None;
    let mut is_announced = false;
    loop {
        sleep(LOOK_EVERY).await;
        let cause = health
            .parts()
            .remove(Part::STORE)
            .and_then(|store| store.cause);
        down_since = cause
            .as_ref()
            .map(|_| down_since.unwrap_or_else(Instant::now));
        let is_stale = down_since.is_some_and(|since| since.elapsed() >= stale_after);
        let alert = match cause {
            Some(cause) if is_stale && !is_announced => down_notice(Part::STORE, &cause),
            None if is_announced => up_notice(Part::STORE),
            _ => continue,
        };
        match channel.send(&alert).await {
            Ok(()) => is_announced = !is_announced,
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
    let news = format!("{name} is back");
    Alert::notice(
        AlertKind::HealthUp,
        &format!("{name} {}", Timestamp::now()),
        news,
    )
}
