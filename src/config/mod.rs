//! `slabscout.toml`: its keys, their defaults and their checks.

mod card_words;
mod files;
mod reloading;
pub mod token;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use control::Setup;
use engine::{
    RuleTables,
    file::{Document, FileError, Spanned},
};
pub use files::{ConfigFiles, Loaded};
use net::{Secret, settings::duration};
use notifier::ChannelSettings;
pub use reloading::WatchedFiles;
use serde::Deserialize;
use store::Database;
use venues::{collectorcrypt, grailswap, solana};

pub const DEFAULT_PATH: &str = "slabscout.toml";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "database")]
    pub database: Database,
    #[serde(deserialize_with = "duration")]
    pub log_retention: Duration,
    /// For alerts, prices and parked records.
    #[serde(deserialize_with = "duration")]
    pub history_retention: Duration,
    /// A source that is down for this long raises an alert.
    #[serde(deserialize_with = "duration")]
    pub stale_after: Duration,
    pub heartbeat_url: Option<net::Endpoint>,
    #[serde(deserialize_with = "duration")]
    pub heartbeat_interval: Duration,
    pub kafka: Option<bus::KafkaSettings>,
    pub rule_files: Vec<PathBuf>,
    /// The file with the user's own sets and nicknames.
    card_words: Option<PathBuf>,
    /// The user's own wallets.
    pub wallets: Vec<market::Address>,
    pub api: api::Settings,
    pub trading: trader::Settings,
    pub solana: solana::Settings,
    pub grailswap: grailswap::Settings,
    pub collectorcrypt: collectorcrypt::Settings,
    channel: Vec<Spanned<ChannelSettings>>,
    rule: RuleTables,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8787).into(),
            database: Database::Sqlite("slabscout.db".into()),
            log_retention: Duration::from_hours(7 * 24),
            history_retention: store::LONGEST_HISTORY,
            rule_files: Vec::new(),
            card_words: None,
            stale_after: Duration::from_secs(60),
            heartbeat_url: None,
            heartbeat_interval: Duration::from_secs(60),
            kafka: None,
            api: api::Settings::default(),
            trading: trader::Settings::default(),
            wallets: Vec::new(),
            solana: solana::Settings::default(),
            grailswap: grailswap::Settings::default(),
            collectorcrypt: collectorcrypt::Settings::default(),
            channel: Vec::new(),
            rule: Vec::new(),
        }
    }
}

fn database<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Database, D::Error> {
    Secret::deserialize(deserializer)?
        .expose()
        .parse()
        .map_err(serde::de::Error::custom)
}

impl Config {
    pub fn setup(&self) -> Setup {
        Setup {
            database: self.database.clone(),
            kafka: self.kafka.clone(),
            log_retention: self.log_retention,
            wallets: self.wallets.clone(),
            trading: self.trading.clone(),
            solana: self.solana.clone(),
            grailswap: self.grailswap.clone(),
            collectorcrypt: self.collectorcrypt.clone(),
            channels: self.channels(),
        }
    }

    /// The console, if the file names no channel.
    pub fn channels(&self) -> Vec<ChannelSettings> {
        if self.channel.is_empty() {
            return vec![ChannelSettings::console()];
        }
        self.channel
            .iter()
            .map(|channel| channel.get_ref().clone())
            .collect()
    }

    pub fn source_names(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        if self.solana.enabled {
            names.push("the chain");
        }
        if self.collectorcrypt.enabled {
            names.push("Collector Crypt's API");
        }
        if self.grailswap.api_key.is_some() {
            names.push("GrailSwap's feed");
        }
        if self.grailswap.webhook_listen.is_some() {
            names.push("GrailSwap's webhooks");
        }
        names
    }

    fn validate(&self, document: &Document) -> Result<(), FileError> {
        self.validate_channels(document)?;
        if self.history_retention > store::LONGEST_HISTORY {
            let why = "it can be at most 30d: `slabscout export` keeps older history";
            return Err(document.error_about("history_retention", why));
        }
        let has_key = self.grailswap.api_key.is_some();
        let flaw = self
            .grailswap
            .validate()
            .or_else(|| self.collectorcrypt.validate())
            .or_else(|| self.solana.validate())
            .or_else(|| self.api.validate())
            .or_else(|| self.trading.validate(has_key));
        if let Some((key, why)) = flaw {
            return Err(document.error_about(key, why));
        }
        if let Some(kafka) = &self.kafka
            && let Some((key, why)) = kafka.validate()
        {
            return Err(document.error_about(key, why));
        }
        Ok(())
    }

    fn validate_channels(&self, document: &Document) -> Result<(), FileError> {
        let mut ids = Vec::new();
        for table in &self.channel {
            let start = table.span().start;
            let channel = table.get_ref();
            if let Some((key, why)) = channel.validate() {
                return Err(document.error_at(start, key, why));
            }
            if ids.contains(&&channel.id) {
                return Err(document.error_at(start, "id", "another channel has it"));
            }
            ids.push(&channel.id);
        }
        Ok(())
    }

    /// Paths in the file mean the same from whichever folder the command runs.
    fn anchor_paths(&mut self, folder: &Path) {
        for path in &mut self.rule_files {
            *path = folder.join(&*path);
        }
        if let Some(path) = &mut self.card_words {
            *path = folder.join(&*path);
        }
        if let Database::Sqlite(path) = &mut self.database {
            *path = folder.join(&*path);
        }
        if let Some(path) = &mut self.trading.signer_socket {
            *path = folder.join(&*path);
        }
    }
}
