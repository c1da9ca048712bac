//! A `[[channel]]` table.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use market::{Priority, text, time::Timestamp};
use net::{Endpoint, Secret, SigningSecret, settings::duration};
use serde::{Deserialize, Deserializer, de::Error};
use store::{ChannelRouting, ChannelStatus};

use crate::{
    ConsoleStyle, Destination, Probe, Relay, SendError,
    channels::{self, BadKey, Kind, KindKeys},
    people::{People, ServiceId},
    quiet_hours::QuietHours,
};

/// Every kind of channel. A new one is a file in `channels`, and a line here.
const KINDS: &[Kind] = &[
    channels::console::KIND,
    channels::webhook::KIND,
    channels::discord::KIND,
    channels::telegram::KIND,
    channels::slack::KIND,
    channels::ntfy::KIND,
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[channel]] table")]
pub struct ChannelSettings {
    pub id: String,
    #[serde(deserialize_with = "kind")]
    kind: Kind,
    url: Option<Endpoint>,
    secret: Option<SigningSecret>,
    token: Option<Secret>,
    chat_id: Option<ServiceId>,
    message_thread_id: Option<NonZeroU32>,
    #[serde(default)]
    people: People,
    pub(crate) min_priority: Option<Priority>,
    quiet_hours: Option<QuietHours>,
    #[serde(default, deserialize_with = "time_zone")]
    time_zone: Option<TimeZone>,
    #[serde(default = "default_give_up_after", deserialize_with = "duration")]
    pub(crate) give_up_after: Duration,
    /// Standing matches gather until none has come for this long.
    #[serde(default = "default_digest_wait", deserialize_with = "duration")]
    pub(crate) digest_wait: Duration,
}

fn default_give_up_after() -> Duration {
    Duration::from_hours(24)
}

/// Long enough for a crawl to read a few more pages.
fn default_digest_wait() -> Duration {
    Duration::from_secs(20)
}

fn kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
    let name = String::deserialize(deserializer)?;
    let options: Vec<_> = KINDS.iter().map(|kind| (*kind, kind.name)).collect();
    text::choose(&name, &options).map_err(D::Error::custom)
}

fn time_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
    let zone = TimeZone::get(String::deserialize(deserializer)?.trim());
    zone.map(Some).map_err(|_| {
        D::Error::custom(r#"it is no zone that this system knows: write it as "Europe/Berlin""#)
    })
}

impl ChannelSettings {
    /// The channel of a configuration that names none.
    pub fn console() -> Self {
        Self {
            id: "console".into(),
            kind: channels::console::KIND,
            url: None,
            secret: None,
            token: None,
            chat_id: None,
            message_thread_id: None,
            people: People::default(),
            min_priority: None,
            quiet_hours: None,
            time_zone: None,
            give_up_after: default_give_up_after(),
            digest_wait: default_digest_wait(),
        }
    }

    pub fn kind(&self) -> &'static str {
        self.kind.name
    }

    pub(crate) fn keys(&self) -> KindKeys<'_> {
        KindKeys {
            url: self.url.as_ref(),
            secret: self.secret.as_ref(),
            token: self.token.as_ref(),
            chat_id: self.chat_id.as_ref().map(ServiceId::as_str),
            message_thread_id: self.message_thread_id,
            people: &self.people,
        }
    }

    /// The first key that makes no sense beside the others, and why.
    pub fn validate(&self) -> Option<BadKey> {
        let length = self.id.chars().count();
        if !(1..=64).contains(&length) || self.id.contains(char::is_control) {
            return Some(("id", "an id is one line of 1 to 64 characters"));
        }
        if self.id == Relay::ID || self.id == ChannelRouting::TRADER {
            return Some(("id", "`kafka` and `trader` name queues of slabscout's own"));
        }
        if self.quiet_hours.is_some() && self.time_zone.is_none() {
            return Some((
                "quiet_hours",
                r#"they need `time_zone`, such as "Europe/Berlin""#,
            ));
        }
        self.kind.validate_keys(self.keys())
    }

    /// When the quiet hours end, if `now` is in them.
    pub(crate) fn quiet_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.quiet_hours?.until(now, self.time_zone.as_ref()?)
    }

    /// Whether `status` says that this very destination has been revoked.
    pub fn is_disabled(&self, status: &ChannelStatus) -> bool {
        status
            .disabled
            .as_ref()
            .is_some_and(|revoked| *revoked == self.fingerprint())
    }

    /// Changes when the destination does, and tells nothing about it. A group's topics share one,
    /// as they share its rate and its members.
    pub(crate) fn fingerprint(&self) -> String {
        let keys = self.keys();
        let parts = [
            keys.url.map(|url| url.expose().as_str()),
            keys.token.map(Secret::expose),
            keys.chat_id,
        ];
        match Secret::literal(&parts.map(Option::unwrap_or_default).join(" ")) {
            Ok(destination) => destination.fingerprint(),
            // The console has none of these.
            Err(_) => String::new(),
        }
    }

    /// Checks the destination, and posts nothing to it.
    pub async fn probe(&self, http: &reqwest::Client) -> Result<Probe, SendError> {
        match self.connect(http, ConsoleStyle::default()) {
            Destination::Direct(channel) => channel.probe().await,
            Destination::Chat(chat) => chat.probe().await,
        }
    }

    /// A channel with nowhere else to send prints its alerts, in the style of `console`.
    pub fn connect(&self, http: &reqwest::Client, console: ConsoleStyle) -> Destination {
        match (self.kind.connect)(self.keys(), http) {
            Some(destination) => destination,
            None => Destination::Direct(Arc::new(console)),
        }
    }
}
