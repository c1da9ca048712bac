//! The settings that operations need, and the store, bus and clients that they describe.

use std::{sync::Arc, time::Duration};

use bus::{Bus, EmbeddedLog, Kafka, KafkaSettings};
use health::Installation;
use market::Address;
use notifier::ChannelSettings;
use store::{ChannelRouting, Database, Store};
use tokio::runtime::Handle;
use trader::TradeService;
use venues::{
    collectorcrypt,
    grailswap::{self, GrailSwap},
    solana,
};

use crate::ControlError;

#[derive(Clone)]
pub struct Setup {
    pub database: Database,
    pub kafka: Option<KafkaSettings>,
    pub log_retention: Duration,
    /// The user's own wallets.
    pub wallets: Vec<Address>,
    pub trading: trader::Settings,
    pub solana: solana::Settings,
    pub grailswap: grailswap::Settings,
    pub collectorcrypt: collectorcrypt::Settings,
    pub channels: Vec<ChannelSettings>,
}

impl Setup {
    pub fn channel_ids(&self) -> Vec<String> {
        self.channels
            .iter()
            .map(|channel| channel.id.clone())
            .collect()
    }

    pub fn routing(&self) -> ChannelRouting {
        ChannelRouting {
            channels: self.channel_ids(),
            relay: self.kafka.is_some().then(|| notifier::Relay::ID.into()),
        }
    }

    pub fn trade_service(&self, store: &Store) -> TradeService {
        TradeService {
            store: store.clone(),
            routing: self.routing(),
            settings: Arc::new(self.trading.clone()),
            wallets: self.wallets.clone(),
        }
    }

    pub async fn open_bus(&self, store: &Store) -> bus::Result<Arc<dyn Bus>> {
        self.open_bus_on(store, &Handle::current()).await
    }

    /// The embedded log writes on `runtime`.
    pub async fn open_bus_on(&self, store: &Store, runtime: &Handle) -> bus::Result<Arc<dyn Bus>> {
        Ok(match self.kafka.clone() {
            Some(settings) => Arc::new(Kafka::open(settings, self.log_retention).await?),
            None => Arc::new(EmbeddedLog::open(store.clone(), runtime).await?),
        })
    }

    /// As a process that runs no part of the pipeline sees it.
    pub fn installation(&self, store: &Store) -> Installation {
        Installation {
            store: store.clone(),
            health: Default::default(),
            process: String::new(),
            needs_signer: !self.is_paper(),
        }
    }

    /// Nothing without an API key. The store holds the key's request budget.
    pub fn grailswap_client(&self, http: &reqwest::Client, store: &Store) -> Option<GrailSwap> {
        let key = self.grailswap.api_key.clone()?;
        let budget = Arc::new(store.clone());
        Some(GrailSwap::new(http.clone(), &self.grailswap, key, budget))
    }

    /// For commands that only read: they must not leave an empty database behind.
    pub async fn existing_store(&self) -> Result<Option<Store>, ControlError> {
        match &self.database {
            Database::Sqlite(path) if !path.exists() => Ok(None),
            database => Ok(Some(Store::open(database).await?)),
        }
    }

    pub async fn required_store(&self) -> Result<Store, ControlError> {
        self.existing_store().await?.ok_or_else(|| {
            ControlError::unavailable(format!(
                "there is no database at {} yet: `slabscout run` creates it",
                self.database
            ))
        })
    }

    /// What the rules last knew, with any wallet that has been configured since. Without those the
    /// user's own bid would count.
    pub(crate) async fn stored_context(
        &self,
        store: &Store,
    ) -> Result<market::Context, ControlError> {
        let mut context = store.context().await?;
        for wallet in &self.wallets {
            if !context.wallets.contains(wallet) {
                context.wallets.push(*wallet);
            }
        }
        Ok(context)
    }

    pub(crate) fn is_paper(&self) -> bool {
        self.trading.mode == trader::Mode::Paper
    }
}
