//! Starts a worker for each source that the configuration switches on.

use ingest::{Feed, ListedBook, MatchFinder, Sink, WalletFeed, chain::Chain};
use market::{AlertKind, Event};
use rules::Library;
use telemetry::{Health, METRICS};
use venues::{
    collectorcrypt::CollectorCrypt,
    grailswap::{Discovery, Selection},
    solana::Node,
};

use super::stage::{Stage, supervised};
use crate::config::Config;

pub struct Wiring<'a> {
    pub config: &'a Config,
    pub http: &'a reqwest::Client,
    pub node: &'a Node,
    pub sink: &'a Sink,
    pub library: &'a Library,
    pub health: &'a Health,
}

impl Wiring<'_> {
    pub fn start(&self, intake: &mut Stage) {
        for source in market::Source::ALL {
            METRICS.events.with_label_values(&[source.name()]);
        }
        let catalogue = self.sink.catalogue.clone();
        intake.spawn(supervised!("the catalogue", catalogue.warm()));
        self.start_chain(intake);
        self.start_collectorcrypt(intake);
        self.start_grailswap(intake);
    }

    fn start_chain(&self, intake: &mut Stage) {
        let (settings, sink) = (self.config.solana.clone(), self.sink.clone());
        if settings.enabled {
            let chain =
                Chain { node: self.node.clone(), settings, sink, health: self.health.source("solana").required() };
            intake.spawn(supervised!("the chain source", chain.run()));
        } else {
            // An earlier run may have left the rules deferring to the chain.
            intake.spawn(supervised!("the chain source", sink.deliver(Event::Chain { healthy: false })));
        }
    }

    fn start_collectorcrypt(&self, intake: &mut Stage) {
        let (settings, sink) = (self.config.collectorcrypt.clone(), self.sink.clone());
        if !settings.enabled {
            return;
        }
        let (client, health) =
            (CollectorCrypt::new(self.http.clone(), &settings), self.health.source("collectorcrypt"));
        let book = ListedBook {
            client: client.clone(),
            settings,
            wallets: self.config.wallets.clone(),
            sink: sink.clone(),
            health,
        };
        intake.spawn(supervised!("the Collector Crypt crawl", book.run()));
        intake.spawn(supervised!("the card lookup", sink.catalogue.look_up(&client, &sink)));
    }

    fn start_grailswap(&self, intake: &mut Stage) {
        let Self { config, sink, health, .. } = *self;
        let (settings, library) = (&config.grailswap, self.library.clone());
        let finder = MatchFinder {
            client: Discovery::new(self.http.clone(), settings.url.clone()),
            interval: settings.match_interval,
            wallets: config.wallets.clone(),
            sink: sink.clone(),
            health: health.clone(),
        };
        intake.spawn(supervised!("the search for trade matches", finder.run()));
        let Some(client) = config.grailswap_client(self.http, &sink.store) else {
            if settings.webhook_listen.is_some() {
                tracing::warn!(
                    "GrailSwap caps webhooks at 120 a minute: set `api_key`, so that polling finds what they miss"
                );
            }
            return;
        };
        let feed = Feed {
            client: client.clone(),
            selection: Selection::market(settings.filters.as_ref()),
            interval: settings.poll_interval,
            silence_limit: settings.silence_limit,
            sink: sink.clone(),
            health: health.source("grailswap"),
            can_rebuild: config.collectorcrypt.enabled,
        };
        intake.spawn(supervised!("the GrailSwap feed", feed.run()));
        let wallet = WalletFeed {
            client: client.clone(),
            interval: settings.wallet_interval,
            wants_proposals: Box::new(move || library.current().has(AlertKind::Proposal)),
            sink: sink.clone(),
            health: health.source("grailswap_wallet"),
        };
        intake.spawn(supervised!("the wallet's feed", wallet.run()));
        if settings.webhook_listen.is_some() {
            intake.spawn(ingest::watch_subscription(client, health.source("grailswap_webhook")));
        }
    }
}
