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
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let refused = |(key, value): (&String, &Secret)| {
            let is_refused = ClientConfig::new()
                .set(key, value.expose())
                .create_native_config()
                .is_err();
            let why = if FIXED.contains(&key.as_str()) {
                Some("slabscout sets it itself")
            } else {
                is_refused.then_some("librdkafka has no such setting, or refuses its value")
            };
            why.map(|why| ("options", format!("{key:?}: {why}")))
        };
        if !(1..=200).contains(&self.prefix.len()) || !self.prefix.chars().all(plain) {
            Some((
                "prefix",
                "it takes letters, digits, `.`, `_` and `-`".into(),
            ))
        } else if self.username.is_some() != self.password.is_some() {
            Some((
                if self.username.is_some() {
                    "username"
                } else {
                    "password"
                },
                "SCRAM needs both `username` and `password`".into(),
            ))
        } else {
            self.options.iter().find_map(refused)
        }
    }

    pub(super) fn client(&self, own: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let protocol = [["plaintext", "ssl"], ["sasl_plaintext", "sasl_ssl"]]
            [usize::from(self.username.is_some())][usize::from(self.tls)];
        config
            .set("bootstrap.servers", self.brokers.expose())
            .set("security.protocol", protocol)
            .set("client.id", "slabscout");
        config
            .set("reconnect.backoff.max.ms", "1000")
            .set("socket.nagle.disable", "true");
        if let Some((username, password)) = self.username.as_ref().zip(self.password.as_ref()) {
            config
                .set("sasl.mechanism", "SCRAM-SHA-512")
                .set("sasl.username", username.expose())
                .set("sasl.password", password.expose());
        }
        for (key, value) in own.iter().copied().chain(
            self.options
                .iter()
                .map(|(key, value)| (key.as_str(), value.expose())),
        ) {
            config.set(key, value);
        }
        config
    }
}
