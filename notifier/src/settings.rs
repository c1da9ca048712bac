//! A `[[channel]]` table.

use crate::Channel;
use crate::Chat;
use crate::ConsoleStyle;
use crate::Probe;
use crate::Relay;
use crate::SendError;
use crate::channels::discord::Discord;
use crate::channels::ntfy;
use crate::channels::probe;
use crate::channels::slack::Slack;
use crate::channels::telegram::Telegram;
use crate::channels::webhook::Webhook;
use crate::message::Message;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use market::Alert;
use market::Priority;
use market::text;
use market::time::Timestamp;
use net::Endpoint;
use net::Secret;
use net::SigningSecret;
use net::settings::duration;
use serde::Deserialize;
use serde::Deserializer;
use serde::de::Error;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use store::ChannelStatus;



#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[channel]] table")]
pub struct ChannelSettings {
    pub id: String,
    kind: Kind,
    url: Option<Endpoint>,
    secret: Option<SigningSecret>,
    token: Option<Secret>,
    chat_id: Option<Id>,
    #[serde(default)]
    people: People,
    pub(crate) min_priority: Option<Priority>,
    quiet_hours: Option<QuietHours>,
    #[serde(default, deserialize_with = "time_zone")]
    time_zone: Option<TimeZone>,
    #[serde(default = "a_day", deserialize_with = "duration")]
    pub(crate) give_up_after: Duration,
    /// Standing matches gather until none has come for this long.
    #[serde(default = "a_few_pages", deserialize_with = "duration")]
    pub(crate) digest_wait: Duration,
}

fn a_day() -> Duration {
    Duration::from_hours(24)
}

fn a_few_pages() -> Duration {
    Duration::from_secs(20)
}

fn time_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
    let zone = TimeZone::get(String::deserialize(deserializer)?.trim());
    zone.map(Some).map_err(|_| {
        D::Error::custom(r#"it is no zone that this system knows: write it as "Europe/Berlin""#)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum Kind {
    Console,
    Webhook,
    Discord,
    Telegram,
    Slack,
    Ntfy,
}

const KINDS: [(Kind, &str); 6] = [
    (Kind::Console, "console"),
    (Kind::Webhook, "webhook"),
    (Kind::Discord, "discord"),
    (Kind::Telegram, "telegram"),
    (Kind::Slack, "slack"),
    (Kind::Ntfy, "ntfy"),
];

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        text::choose(&name, &KINDS)
    }
}

/// A service's id for a chat or a user, written as a number or as text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Id(String);

impl TryFrom<serde_json::Value> for Id {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let id = Secret::try_from(
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from),
        )?
        .expose()
        .to_owned();
        let is_plain = id.len() <= 40
            && id
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_@".contains(c));
        is_plain
            .then_some(Self(id))
            .ok_or_else(|| "write the id that the service gives, such as 123456789".into())
    }
}

/// Teammates by name, each with their id in the channel's service.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct People(BTreeMap<String, Id>);

impl People {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn id_of(&self, name: Option<&str>) -> Option<&str> {
        self.0
            .iter()
            .find(|(known, _)| name.is_some_and(|name| name.eq_ignore_ascii_case(known)))
            .map(|(_, Id(id))| id.as_str())
    }

    pub fn name_of(&self, id: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(_, Id(known))| known == id)
            .map(|(name, _)| name.as_str())
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct QuietHours(Time, Time);

impl TryFrom<String> for QuietHours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim()).ok();
        let hours = text
            .split_once(['-', '–'])
            .and_then(|(from, to)| Some(Self(time(from)?, time(to)?)));
        hours
            .filter(|hours| hours.0 != hours.1)
            .ok_or(r#"write two different times, as "22:00-07:00""#)
    }
}

pub enum Destination {
    Direct(Arc<dyn Channel>),
    Chat(Arc<dyn Chat>),
}

impl Destination {
    /// Sends one alert now, past the outbox.
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        match self {
            Self::Chat(chat) => chat.post(&Message::of(std::slice::from_ref(alert)), None).await.map(drop),
            Self::Direct(channel) => channel.send(&store::Delivery::first_of(alert)).await,
        }
    }
}

impl ChannelSettings {
    /// The channel of a configuration that names none.
    pub fn console() -> Self {
        Self {
            id: "console".into(),
            kind: Kind::Console,
            url: None,
            secret: None,
            token: None,
            chat_id: None,
            people: People::default(),
            min_priority: None,
            quiet_hours: None,
            time_zone: None,
            give_up_after: a_day(),
            digest_wait: a_few_pages(),
        }
    }

    pub fn kind(&self) -> &'static str {
        KINDS[self.kind as usize].1
    }

    /// The first key that makes no sense beside the others, and why.
    pub fn validate(&self) -> Option<(&'static str, &'static str)> {
        let is = |kinds: &[Kind]| kinds.contains(&self.kind);
        let is_plain =
            (1..=64).contains(&self.id.chars().count()) && !self.id.contains(char::is_control);
        let flaws = [
            (!is_plain, "id", "an id is one line of 1 to 64 characters"),
            (
                [Relay::ID, store::ChannelRouting::TRADER].contains(&&*self.id),
                "id",
                "`kafka` and `trader` name queues of slabscout's own",
            ),
            (
                is(&[Kind::Console]) && self.url.is_some(),
                "kind",
                r#"a console channel takes no url: did you mean "webhook"?"#,
            ),
            (
                !is(&[Kind::Console, Kind::Telegram]) && self.url.is_none(),
                "url",
                "this kind of channel needs one",
            ),
            (
                is(&[Kind::Ntfy]) && self.url.as_ref().and_then(ntfy::topic).is_none(),
                "url",
                "it ends in the topic, as https://ntfy.sh/my-topic",
            ),
            (
                is(&[Kind::Telegram]) && (self.token.is_none() || self.chat_id.is_none()),
                "kind",
                "a telegram channel needs `token` and `chat_id`",
            ),
            (
                !is(&[Kind::Webhook]) && self.secret.is_some(),
                "secret",
                "only a webhook channel takes one",
            ),
            (
                !is(&[Kind::Telegram, Kind::Ntfy]) && self.token.is_some(),
                "token",
                "only telegram and ntfy channels take one",
            ),
            (
                !is(&[Kind::Telegram]) && self.chat_id.is_some(),
                "chat_id",
                "only a telegram channel takes one",
            ),
            (
                !is(&[Kind::Discord, Kind::Telegram, Kind::Slack]) && !self.people.is_empty(),
                "people",
                "this kind of channel cannot mention anyone",
            ),
            (
                self.quiet_hours.is_some() && self.time_zone.is_none(),
                "quiet_hours",
                r#"they need `time_zone`, such as "Europe/Berlin""#,
            ),
        ];
        flaws
            .into_iter()
            .find(|(flawed, ..)| *flawed)
            .map(|(_, key, why)| (key, why))
    }

    /// When the quiet hours end, if `now` is in them.
    pub(crate) fn quiet_until(&self, now: Timestamp) -> Option<Timestamp> {
        let (QuietHours(from, to), zone) = self.quiet_hours.zip(self.time_zone.as_ref())?;
        let local = zone.to_datetime(now);
        let (has_begun, has_ended) = (local.time() >= from, local.time() >= to);
        let is_quiet = if from < to {
            has_begun && !has_ended
        } else {
            has_begun || !has_ended
        };
        let day = if has_ended {
            local.date().tomorrow().ok()?
        } else {
            local.date()
        };
        zone.to_timestamp(day.to_datetime(to))
            .ok()
            .filter(|end| is_quiet && *end > now)
    }

    /// Whether `status` says that this very destination has been revoked.
    pub fn is_disabled(&self, status: &ChannelStatus) -> bool {
        status.disabled.as_ref().is_some_and(|revoked| *revoked == self.fingerprint())
    }

    /// Changes when the destination does, and tells nothing about it.
    pub(crate) fn fingerprint(&self) -> String {
        let parts = [
            self.url.as_ref().map(|url| url.expose().as_str()),
            self.token.as_ref().map(Secret::expose),
            self.chat_id.as_ref().map(|id| id.0.as_str()),
        ];
        Secret::try_from(parts.map(Option::unwrap_or_default).join(" "))
            .map(|all| all.fingerprint())
            .unwrap_or_default()
    }

    pub(crate) fn telegram(&self, http: &reqwest::Client) -> Option<Telegram> {
        let (token, Id(chat_id)) = self.token.clone().zip(self.chat_id.clone())?;
        let url = self
            .url
            .clone()
            .unwrap_or_else(|| Endpoint::builtin("https://api.telegram.org"));
        Some(Telegram {
            http: http.clone(),
            url,
            token,
            chat_id,
            people: self.people.clone(),
        })
    }

    /// Checks the destination, and posts nothing to it.
    pub async fn probe(&self, http: &reqwest::Client) -> Result<Probe, SendError> {
        if let Some(telegram) = self.telegram(http) {
            return telegram.probe().await;
        }
        let Some(url) = self.url.clone() else {
            return Ok(Probe::Confirmed);
        };
        let http = http.clone();
        let people = People::default();
        match self.kind {
            Kind::Discord => Discord { http, url, people }.probe().await,
            Kind::Slack => Slack { http, url, people }.probe().await,
            Kind::Ntfy => {
                ntfy::Ntfy {
                    http,
                    url,
                    token: self.token.clone(),
                }
                .probe()
                .await
            }
            Kind::Webhook | Kind::Console | Kind::Telegram => probe::reach(&http, &url).await,
        }
    }

    pub fn connect(&self, http: &reqwest::Client, console: ConsoleStyle) -> Destination {
        if let Some(telegram) = self.telegram(http) {
            return Destination::Chat(Arc::new(telegram));
        }
        let (http, people) = (http.clone(), self.people.clone());
        match (self.kind, self.url.clone()) {
            (Kind::Webhook, Some(url)) => Destination::Direct(Arc::new(Webhook {
                http,
                url,
                secret: self.secret.clone(),
            })),
            (Kind::Discord, Some(url)) => {
                Destination::Chat(Arc::new(Discord { http, url, people }))
            }
            (Kind::Slack, Some(url)) => Destination::Chat(Arc::new(Slack { http, url, people })),
            (Kind::Ntfy, Some(url)) => Destination::Chat(Arc::new(ntfy::Ntfy {
                http,
                url,
                token: self.token.clone(),
            })),
            _ => Destination::Direct(Arc::new(console)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_hours_cross_midnight_and_follow_daylight_saving() {
        let (quiet_hours, time_zone) = (
            "22:00 - 7:00".to_owned().try_into().ok(),
            TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok(),
        );
        let channel = ChannelSettings {
            quiet_hours,
            time_zone,
            ..ChannelSettings::console()
        };
        let until = |now: &str| {
            channel
                .quiet_until(now.parse().unwrap())
                .map(|end| end.to_string())
        };
        assert_eq!(
            (until("2027-03-27T20:59:59Z"), until("2027-03-27T06:00:00Z")),
            (None, None)
        );
        assert_eq!(
            until("2027-03-27T05:59:00Z").unwrap(),
            "2027-03-27T06:00:00Z"
        );
        assert_eq!(
            until("2027-03-27T21:00:00Z").unwrap(),
            "2027-03-28T05:00:00Z"
        );
    }
}
