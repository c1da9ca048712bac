//! Tests each configured service, and compares what it sends with what we had to infer about it.

mod chain;
mod trading;
mod venues_api;

use std::fmt::Display;

use serde::Serialize;

use crate::config::Loaded;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Nothing came by that could be compared.
    Unseen,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub status: Status,
    pub detail: String,
}

impl Finding {
    fn new(subject: &'static str, status: Status, detail: impl Display) -> Self {
        Self { subject, status, detail: detail.to_string() }
    }

    fn of(subject: &'static str, outcome: Result<(Status, String), impl Display>) -> Self {
        let (status, detail) = outcome.unwrap_or_else(|error| (Status::Failed, format!("{error:#}")));
        Self { subject, status, detail }
    }
}

pub async fn run(Loaded { config, rules, .. }: &Loaded, http: &reqwest::Client) -> Vec<Finding> {
    let store = config.existing_store().await;
    let database = async {
        Ok::<_, String>(match store.as_ref().map_err(ToString::to_string)? {
            Some(store) => store
                .check()
                .await
                .map(|()| (Status::Ok, format!("{} takes writes", config.database)))
                .map_err(|error| error.to_string())?,
            None => (Status::Ok, format!("`slabscout run` will create {}", config.database)),
        })
    };
    let store = store.as_ref().ok().and_then(Option::as_ref);
    let (database, chain, collectorcrypt, (grailswap, account)) = tokio::join!(
        database,
        chain::check(&config.solana, http),
        venues_api::collectorcrypt(config, http),
        venues_api::grailswap(config, http, store, rules.has(market::AlertKind::TradeMatch)),
    );
    let stored = if let Some(store) = store {
        trader::Caps::stored(store).await.unwrap_or_default()
    } else {
        Default::default()
    };
    let trading = trading::check(config, rules, http, trader::Caps { grailswap: account, ..stored }).await;
    let mut kafka = None;
    if let Some(settings) = config.kafka.clone() {
        let opened = bus::Kafka::open(settings, config.log_retention).await;
        kafka = Some(Finding::of("Kafka", opened.map(|_| (Status::Ok, "it answers, and has the topics".into()))));
    }
    [Finding::of("database", database)]
        .into_iter()
        .chain(kafka)
        .chain(chain)
        .chain(collectorcrypt)
        .chain(grailswap)
        .chain(trading)
        .collect()
}
