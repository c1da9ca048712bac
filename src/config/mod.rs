//! `slabscout.toml`, and the parts that it describes.

mod files;
pub mod token;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use engine::{
    Rule,
    file::{Document, FileError, Spanned},
};
pub use files::{ConfigFiles, Loaded};
use futures::FutureExt;
use net::{Secret, settings::duration};
use notifier::ChannelSettings;
use serde::Deserialize;
use store::{ChannelRouting, Database, Store};
use tokio::runtime::Handle;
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
    /// The user's own wallets.
    pub wallets: Vec<market::Address>,
    pub api: api::Settings,
    pub trading: trader::Settings,
    pub solana: solana::Settings,
    pub grailswap: grailswap::Settings,
    pub collectorcrypt: collectorcrypt::Settings,
    channel: Vec<Spanned<ChannelSettings>>,
    rule: Vec<Spanned<Rule>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8787).into(),
            database: Database::Sqlite("slabscout.db".into()),
            log_retention: Duration::from_hours(7 * 24),
            history_retention: store::LONGEST_HISTORY,
            rule_files: Vec::new(),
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
    /// The console, if the file names no channel.
    pub fn channels(&self) -> Vec<ChannelSettings> {
        match self.channel.is_empty() {
            true => vec![ChannelSettings::console()],
            false => self
                .channel
                .iter()
                .map(|channel| channel.get_ref().clone())
                .collect(),
        }
    }

    pub fn channel_ids(&self) -> Vec<String> {
        self.channels()
            .into_iter()
            .map(|channel| channel.id)
            .collect()
    }

    pub fn routes(&self) -> ChannelRouting {
        ChannelRouting {
            channels: self.channel_ids(),
            relay: self.kafka.as_ref().map(|_| notifier::Relay::ID.into()),
        }
    }

    pub fn desk(&self, store: &Store) -> trader::TradeService {
        trader::TradeService {
            store: store.clone(),
            library: rules::RuleSetCache::new(store.clone()),
            routes: self.routes(),
            settings: self.trading.clone().into(),
        }
    }

    pub async fn open_bus(&self, store: &Store) -> bus::Result<Arc<dyn bus::Bus>> {
        self.open_bus_on(store, &Handle::current()).await
    }

    /// The embedded log writes on `runtime`.
    pub async fn open_bus_on(
        &self,
        store: &Store,
        runtime: &Handle,
    ) -> bus::Result<Arc<dyn bus::Bus>> {
        Ok(match self.kafka.clone() {
            Some(settings) => Arc::new(bus::Kafka::open(settings, self.log_retention).await?),
            None => Arc::new(bus::EmbeddedLog::open(store.clone(), runtime).await?),
        })
    }

    /// As a process that runs no part of the pipeline sees it.
    pub fn installation(&self, store: &Store) -> api::Installation {
        api::Installation {
            store: store.clone(),
            health: Default::default(),
            process: String::new(),
            needs_signer: self.trading.mode != trader::Mode::Paper,
        }
    }

    pub fn service(
        &self,
        sources: &ConfigFiles,
        installation: api::Installation,
        bus: Arc<dyn bus::Bus>,
        http: reqwest::Client,
    ) -> api::Service {
        let (sources, discovery) = (
            sources.clone(),
            grailswap::Discovery::new(http.clone(), self.grailswap.url.clone()),
        );
        let checkup = move || {
            let (loaded, http) = (
                sources.load().ok().filter(|_| sources.config.is_some()),
                http.clone(),
            );
            async move {
                // Without a file these would be the default hosts, which a demo must not reach.
                let loaded = loaded?;
                Some(serde_json::json!(crate::checkup::run(&loaded, &http).await))
            }
            .boxed()
        };
        api::Service::new(
            self.desk(&installation.store),
            installation,
            bus,
            discovery,
            Box::new(checkup),
        )
    }

    pub fn source_names(&self) -> Vec<&'static str> {
        let sources = [
            (self.solana.enabled, "the chain"),
            (self.collectorcrypt.enabled, "Collector Crypt's API"),
            (self.grailswap.api_key.is_some(), "GrailSwap's feed"),
            (
                self.grailswap.webhook_listen.is_some(),
                "GrailSwap's webhooks",
            ),
        ];
        sources
            .into_iter()
            .filter_map(|(on, name)| on.then_some(name))
            .collect()
    }

    pub fn grailswap_client(
        &self,
        http: &reqwest::Client,
        store: &Store,
    ) -> Option<grailswap::GrailSwap> {
        let key = self.grailswap.api_key.clone()?;
        Some(grailswap::GrailSwap::new(
            http.clone(),
            &self.grailswap,
            key,
            Arc::new(store.clone()),
        ))
    }

    /// For commands that only read: they must not leave an empty database behind.
    pub async fn existing_store(&self) -> anyhow::Result<Option<Store>> {
        match &self.database {
            Database::Sqlite(path) if !path.exists() => Ok(None),
            database => Ok(Some(Store::open(database).await?)),
        }
    }

    pub async fn required_store(&self) -> anyhow::Result<Store> {
        let store = self.existing_store().await?;
        store.with_context(|| {
            format!(
                "there is no database at {} yet: `slabscout run` creates it",
                self.database
            )
        })
    }

    fn validate(&self, document: &Document) -> Result<(), FileError> {
        for (number, channel) in self.channel.iter().enumerate() {
            let taken = self.channel[..number]
                .iter()
                .any(|earlier| earlier.get_ref().id == channel.get_ref().id);
            if let Some((key, why)) = channel
                .get_ref()
                .validate()
                .or(taken.then_some(("id", "another channel has it")))
            {
                return Err(document.error_at(channel.span().start, key, why));
            }
        }
        let too_long = self.history_retention > store::LONGEST_HISTORY;
        let flaw = too_long
            .then_some((
                "history_retention",
                "it can be at most 30d: `slabscout export` keeps older history",
            ))
            .or_else(|| self.grailswap.validate())
            .or_else(|| self.collectorcrypt.validate())
            .or_else(|| self.solana.validate())
            .or_else(|| self.api.validate())
            .or_else(|| self.trading.validate(self.grailswap.api_key.is_some()));
        let flaw = flaw
            .map(|(key, why)| (key, why.to_owned()))
            .or_else(|| self.kafka.as_ref()?.validate());
        flaw.map_or(Ok(()), |(key, why)| Err(document.error_about(key, &why)))
    }

    /// Paths in the file mean the same from whichever folder the command runs.
    fn anchor_paths(&mut self, folder: &Path) {
        let database = if let Database::Sqlite(path) = &mut self.database {
            Some(path)
        } else {
            None
        };
        self.rule_files
            .iter_mut()
            .chain(database)
            .chain(&mut self.trading.signer_socket)
            .for_each(|path| *path = folder.join(&*path));
    }
}
