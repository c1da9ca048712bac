//! The settings for Kafka, and the client configuration that they make.

use std::collections::BTreeMap;

use net::Secret;
use rdkafka::ClientConfig;
use serde::Deserialize;

/// The `[kafka]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    brokers: Secret,
    /// Begins the name of each topic and of the consumer group.
    #[serde(default = "our_name")]
    pub(super) prefix: String,
    /// For topics that we create. Without it, the broker's default.
    pub(super) replication: Option<u8>,
    #[serde(default)]
    tls: bool,
    username: Option<Secret>,
    password: Option<Secret>,
    /// Passed to librdkafka last, so they override everything above.
    #[serde(default)]
    options: BTreeMap<String, Secret>,
}

/// What the guarantees rest on.
const FIXED: [&str; 6] = [
    "acks",
    "enable.idempotence",
    "enable.auto.commit",
    "auto.offset.reset",
    "group.id",
    "request.required.acks",
];

fn our_name() -> String {
    "slabscout".into()
}

impl Settings {
    /// The first key that makes no sense beside the others, and why.
    pub fn validate(&self) -> Option<(&'static str, String)> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=200).contains(&self.prefix.len()) || !self.prefix.chars().all(is_plain) {
            return Some((
                "prefix",
                "it takes letters, digits, `.`, `_` and `-`".into(),
            ));
        }
        if self.username.is_some() != self.password.is_some() {
            let given = if self.username.is_some() {
                "username"
            } else {
                "password"
            };
            return Some((given, "SCRAM needs both `username` and `password`".into()));
        }
        for (key, value) in &self.options {
            if let Some(why) = option_refusal(key, value) {
                return Some(("options", format!("{key:?}: {why}")));
            }
        }
        None
    }

    /// `own` holds what one kind of client needs beyond the common settings.
    pub(super) fn client(&self, own: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", self.brokers.expose())
            .set("security.protocol", self.protocol())
            .set("client.id", "slabscout")
            .set("reconnect.backoff.max.ms", "1000")
            .set("socket.nagle.disable", "true");
        if let Some(username) = &self.username
            && let Some(password) = &self.password
        {
            config
                .set("sasl.mechanism", "SCRAM-SHA-512")
                .set("sasl.username", username.expose())
                .set("sasl.password", password.expose());
        }
        for (key, value) in own {
            config.set(*key, *value);
        }
        for (key, value) in &self.options {
            config.set(key, value.expose());
        }
        config
    }

    fn protocol(&self) -> &'static str {
        match &self.username {
            Some(_) if self.tls => "sasl_ssl",
            Some(_) => "sasl_plaintext",
            None if self.tls => "ssl",
            None => "plaintext",
        }
    }
}

/// Why an entry of `options` cannot be used, if it cannot.
fn option_refusal(key: &str, value: &Secret) -> Option<&'static str> {
    if FIXED.contains(&key) {
        return Some("slabscout sets it itself");
    }
    let mut config = ClientConfig::new();
    config.set(key, value.expose());
    if config.create_native_config().is_err() {
        return Some("librdkafka has no such setting, or refuses its value");
    }
    None
}
