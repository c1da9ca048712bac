//! Tests each configured service, and compares what it sends with what we had to infer about it.
//!
//! Nothing here spends money, holds a budget or posts a message.

mod chain;
mod dry_runs;
mod trading;
mod transactions;
mod venues_api;

use std::fmt::Display;

use futures::future::join_all;
use notifier::{ChannelSettings, Probe};
use serde::Serialize;
use serde_json::Value;
use store::{Database, Store};

use crate::config::{Config, Loaded};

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
    pub subject: String,
    pub status: Status,
    pub detail: String,
    /// What the user can do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    /// What did not fit, for a report: public data, or the shape of a reply.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub evidence: Value,
}

impl Finding {
    fn new(subject: &str, status: Status, detail: impl Display) -> Self {
        Self {
            subject: subject.into(),
            status,
            detail: detail.to_string(),
            next_step: None,
            evidence: Value::Null,
        }
    }

    fn of(subject: &str, outcome: Result<(Status, String), impl Display>) -> Self {
        match outcome {
            Ok((status, detail)) => Self::new(subject, status, detail),
            Err(error) => Self::new(subject, Status::Failed, format!("{error:#}")),
        }
    }

    fn then(self, next_step: impl Display) -> Self {
        Self {
            next_step: Some(next_step.to_string()),
            ..self
        }
    }

    fn showing(self, evidence: impl Serialize) -> Self {
        Self {
            evidence: serde_json::json!(evidence),
            ..self
        }
    }
}

pub async fn run(Loaded { config, rules, .. }: &Loaded, http: &reqwest::Client) -> Vec<Finding> {
    let store = config.existing_store().await;
    let mut findings = vec![Finding::of(
        "database",
        check_database(config, &store).await,
    )];
    let store = store.ok().flatten();
    let stored_caps = match &store {
        Some(store) => trader::Caps::stored(store).await.unwrap_or_default(),
        None => trader::Caps::default(),
    };
    let signer = trading::signer_status(config, &stored_caps).await;
    let mandate = signer
        .as_ref()
        .and_then(|status| status.as_ref().ok()?.mandate.as_ref().ok());
    let limits = mandate.map(signer::Mandate::limits).unwrap_or_default();

    // The key's budget lives in the store. Before the first run there is none, and nothing to share
    // it with.
    let scratch = tempfile::tempdir();
    let budget_store = match (store, &scratch) {
        (Some(store), _) => Some(store),
        (None, Ok(folder)) => Store::open(&Database::Sqlite(folder.path().join("budget.db")))
            .await
            .ok(),
        (None, Err(_)) => None,
    };
    let grailswap = budget_store.and_then(|store| config.grailswap_client(http, &store));

    let channels = config.channels();
    let (kafka, chain, collectorcrypt, feeds, channels) = tokio::join!(
        check_kafka(config),
        chain::check(&config.solana, http, &limits),
        venues_api::collectorcrypt(config, http),
        venues_api::grailswap(
            config,
            http,
            grailswap.as_ref(),
            rules.has(market::AlertKind::TradeMatch)
        ),
        join_all(channels.iter().map(|channel| check_channel(channel, http))),
    );
    findings.extend(kafka);
    findings.extend(chain.findings);
    findings.extend(collectorcrypt.findings);
    findings.extend(feeds);
    findings.extend(channels);

    let mut account = None;
    if let Some(client) = &grailswap {
        account = client.account().await.ok();
        let orders = [chain.orders, collectorcrypt.orders].concat();
        findings.extend(
            dry_runs::DryRuns {
                config,
                http,
                client,
                account,
                limits: &limits,
                orders,
            }
            .check()
            .await,
        );
    }
    findings.extend(trading::check(config, rules, http, signer, account).await);
    findings
}

/// The findings on one source, and the asks and bids that it showed.
#[derive(Default)]
struct Sample {
    findings: Vec<Finding>,
    orders: Vec<market::Observation>,
}

async fn check_database(
    config: &Config,
    store: &anyhow::Result<Option<Store>>,
) -> Result<(Status, String), String> {
    match store {
        Err(error) => Err(error.to_string()),
        Ok(None) => Ok((
            Status::Ok,
            format!("`slabscout run` will create {}", config.database),
        )),
        Ok(Some(store)) => {
            store.check().await.map_err(|error| error.to_string())?;
            Ok((Status::Ok, format!("{} takes writes", config.database)))
        }
    }
}

async fn check_kafka(config: &Config) -> Option<Finding> {
    let opened = bus::Kafka::open(config.kafka.clone()?, config.log_retention).await;
    Some(Finding::of(
        "Kafka",
        opened.map(|_| (Status::Ok, "it answers, and has the topics".into())),
    ))
}

async fn check_channel(channel: &ChannelSettings, http: &reqwest::Client) -> Finding {
    let subject = format!("channel {}", channel.id);
    match channel.probe(http).await {
        Ok(Probe::Confirmed) => Finding::new(&subject, Status::Ok, "its destination is there"),
        Ok(Probe::Reachable) => Finding::new(
            &subject,
            Status::Unseen,
            "its server answers, and only a message shows more",
        )
        .then(format_args!(
            "Send a sample with `slabscout channel test {}`.",
            channel.id
        )),
        Err(error) => Finding::new(&subject, Status::Failed, error)
            .then("Check the channel's `url` and credentials."),
    }
}
