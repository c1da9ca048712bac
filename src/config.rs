//! `slabscout.toml`, and the rule files that go with it.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use futures::FutureExt;
use notifier::ChannelSettings;
use rules::{
    Rule, RuleSet,
    file::{Collector, Document, FileError, Spanned},
};
use serde::Deserialize;
use store::{Database, Routes, Store};
use tokio::runtime::Handle;
use venues::{Secret, collectorcrypt, grailswap, settings::duration, solana};

pub const DEFAULT_PATH: &str = "slabscout.toml";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "database")]
    pub database: Database,
    #[serde(deserialize_with = "duration")]
    pub log_retention: Duration,
    /// A source that is down for this long raises an alert.
    #[serde(deserialize_with = "duration")]
    pub stale_after: Duration,
    pub heartbeat_url: Option<venues::Endpoint>,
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
    Secret::deserialize(deserializer)?.expose().parse().map_err(serde::de::Error::custom)
}

impl Config {
    /// The console, if the file names no channel.
    pub fn channels(&self) -> Vec<ChannelSettings> {
        match self.channel.is_empty() {
            true => vec![ChannelSettings::console()],
            false => self.channel.iter().map(|channel| channel.get_ref().clone()).collect(),
        }
    }

    pub fn channel_ids(&self) -> Vec<String> {
        self.channels().into_iter().map(|channel| channel.id).collect()
    }

    pub fn routes(&self) -> Routes {
        Routes { channels: self.channel_ids(), relay: self.kafka.as_ref().map(|_| notifier::Relay::ID.into()) }
    }

    pub fn desk(&self, store: &Store) -> trader::Desk {
        trader::Desk {
            store: store.clone(),
            library: rules::Library::new(store.clone()),
            routes: self.routes(),
            settings: self.trading.clone().into(),
        }
    }

    pub async fn open_bus(&self, store: &Store) -> bus::Result<Arc<dyn bus::Bus>> {
        self.open_bus_on(store, &Handle::current()).await
    }

    /// The embedded log writes on `runtime`.
    pub async fn open_bus_on(&self, store: &Store, runtime: &Handle) -> bus::Result<Arc<dyn bus::Bus>> {
        Ok(match self.kafka.clone() {
            Some(settings) => Arc::new(bus::Kafka::open(settings, self.log_retention).await?),
            None => Arc::new(bus::EmbeddedLog::open(store.clone(), runtime).await?),
        })
    }

    pub fn service(
        &self,
        sources: &Sources,
        store: &Store,
        bus: Arc<dyn bus::Bus>,
        http: reqwest::Client,
    ) -> api::Service {
        let (sources, discovery) =
            (sources.clone(), grailswap::Discovery::new(http.clone(), self.grailswap.url.clone()));
        let checkup = move || {
            let (loaded, http) = (sources.load().ok().filter(|_| sources.config.is_some()), http.clone());
            async move {
                // Without a file these would be the default hosts, which a demo must not reach.
                let loaded = loaded?;
                Some(serde_json::json!(crate::checkup::run(&loaded, &http).await))
            }
            .boxed()
        };
        api::Service::new(self.desk(store), bus, discovery, Box::new(checkup))
    }

    pub fn source_names(&self) -> Vec<&'static str> {
        let sources = [
            (self.solana.enabled, "the chain"),
            (self.collectorcrypt.enabled, "Collector Crypt's API"),
            (self.grailswap.api_key.is_some(), "GrailSwap's feed"),
            (self.grailswap.webhook_listen.is_some(), "GrailSwap's webhooks"),
        ];
        sources.into_iter().filter_map(|(on, name)| on.then_some(name)).collect()
    }

    pub fn grailswap_client(&self, http: &reqwest::Client, store: &Store) -> Option<grailswap::GrailSwap> {
        let key = self.grailswap.api_key.clone()?;
        Some(grailswap::GrailSwap::new(http.clone(), &self.grailswap, key, store))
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
        store.with_context(|| format!("there is no database at {} yet: `slabscout run` creates it", self.database))
    }

    fn validate(&self, document: &Document) -> Result<(), FileError> {
        for (number, channel) in self.channel.iter().enumerate() {
            let taken = self.channel[..number].iter().any(|earlier| earlier.get_ref().id == channel.get_ref().id);
            if let Some((key, why)) = channel.get_ref().flaw().or(taken.then_some(("id", "another channel has it"))) {
                return Err(document.error_at(channel.span().start, key, why));
            }
        }
        let flaw = self
            .grailswap
            .flaw()
            .or_else(|| self.collectorcrypt.flaw())
            .or_else(|| self.solana.flaw())
            .or_else(|| self.api.flaw())
            .or_else(|| self.trading.flaw(self.grailswap.api_key.is_some()));
        let flaw = flaw.map(|(key, why)| (key, why.to_owned())).or_else(|| self.kafka.as_ref()?.flaw());
        flaw.map_or(Ok(()), |(key, why)| Err(document.error_about(key, &why)))
    }

    /// Paths in the file mean the same from whichever folder the command runs.
    fn anchor_paths(&mut self, folder: &Path) {
        let database = if let Database::Sqlite(path) = &mut self.database { Some(path) } else { None };
        self.rule_files
            .iter_mut()
            .chain(database)
            .chain(&mut self.trading.signer_socket)
            .for_each(|path| *path = folder.join(&*path));
    }
}

/// Where the configuration and the rules are read from.
#[derive(Clone)]
pub struct Sources {
    pub config: Option<PathBuf>,
    /// From the command line. They replace the configuration's rules.
    rule_files: Vec<PathBuf>,
}

pub struct Loaded {
    pub config: Config,
    pub rules: RuleSet,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// No file has any rules, so the starter rules apply.
    pub is_starter: bool,
}

impl Sources {
    pub fn new(config: Option<PathBuf>, rule_files: Vec<PathBuf>) -> Self {
        Self { config: config.or_else(|| Some(DEFAULT_PATH.into()).filter(|path: &PathBuf| path.exists())), rule_files }
    }

    pub fn without_config(rule_files: Vec<PathBuf>) -> Self {
        Self { config: None, rule_files }
    }

    pub fn config(&self) -> Result<Config, FileError> {
        Ok(self.read_config()?.map(|(config, _)| config).unwrap_or_default())
    }

    /// For a command that sends nothing, and so does not care which channels a rule names.
    pub fn load(&self) -> Result<Loaded, FileError> {
        self.load_checking(|_| None)
    }

    /// For a command that needs no setting: given rule files, it does not read the configuration at all.
    pub fn load_rules(&self) -> Result<RuleSet, FileError> {
        let config = self.config.clone().filter(|_| self.rule_files.is_empty());
        Ok(Self { config, ..self.clone() }.load()?.rules)
    }

    /// `channels` says which channels a rule may name.
    pub fn load_checking(&self, channels: impl FnOnce(&Config) -> Option<Vec<String>>) -> Result<Loaded, FileError> {
        let (mut config, document) =
            self.read_config()?.map_or((Config::default(), None), |(config, file)| (config, Some(file)));
        let channels = channels(&config);
        let mut collector = channels.as_deref().map_or_else(Collector::default, Collector::for_channels);
        let (mut inline, mut rule_files) = (std::mem::take(&mut config.rule), config.rule_files.clone());
        if !self.rule_files.is_empty() {
            (inline, rule_files) = (Vec::new(), self.rule_files.clone());
        }
        let is_starter = inline.is_empty() && rule_files.is_empty();
        if let Some(document) = &document {
            collector.add(document, inline)?;
        }
        rule_files.iter().try_for_each(|path| collector.add_file(&Document::read(path)?))?;
        if is_starter {
            collector.add_file(&Document::starter())?;
        }
        Ok(Loaded {
            config,
            rules: collector.finish()?,
            files: self.config.iter().cloned().chain(rule_files).collect(),
            is_starter,
        })
    }

    fn read_config(&self) -> Result<Option<(Config, Document)>, FileError> {
        let Some(path) = &self.config else { return Ok(None) };
        let document = Document::read(path)?;
        let mut config: Config = document.parse()?;
        config.validate(&document)?;
        config.anchor_paths(path.parent().unwrap_or(Path::new("")));
        Ok(Some((config, document)))
    }
}
