//! Tests each configured service, and compares what it sends with what we had to infer about it.
//!
//! Nothing here spends money, holds a budget or posts a message.

mod chain;
mod collectorcrypt;
mod dry_runs;
mod finding;
mod grailswap;
mod trading;
mod transactions;

use dry_runs::DryRuns;
use engine::RuleSet;
pub use finding::{Finding, Status};
use futures::future::join_all;
use market::AlertKind;
use notifier::{ChannelSettings, Probe};
use store::{Database, Store};
use tempfile::TempDir;

use crate::Setup;

const DATABASE: &str = "database";

pub async fn run(setup: &Setup, rules: &RuleSet, http: &reqwest::Client) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut store = None;
    match setup.existing_store().await {
        Ok(existing) => {
            findings.push(check_database(setup, existing.as_ref()).await);
            store = existing;
        }
        Err(error) => findings.push(Finding::failed(DATABASE, error)),
    }
    let signer = trading::ask_signer(setup, store.as_ref()).await;
    let limits = signer.limits();

    // The key's budget lives in the store. Before the first run there is none, and nothing to share
    // it with.
    let scratch = tempfile::tempdir();
    if store.is_none()
        && let Ok(folder) = &scratch
    {
        store = scratch_store(folder).await;
    }
    let grailswap = store.and_then(|store| setup.grailswap_client(http, &store));

    let seeks_matches = rules.has(AlertKind::TradeMatch);
    let channel_checks = setup
        .channels
        .iter()
        .map(|channel| check_channel(channel, http));
    let (kafka, chain, collectorcrypt, feeds, channels) = tokio::join!(
        check_kafka(setup),
        chain::check(&setup.solana, http, &limits),
        collectorcrypt::check(setup, http),
        grailswap::check(setup, http, grailswap.as_ref(), seeks_matches),
        join_all(channel_checks),
    );
    findings.extend(kafka);
    findings.extend(chain.findings);
    findings.extend(collectorcrypt.findings);
    findings.extend(feeds);
    findings.extend(channels);

    let mut key_limits = None;
    if let Some(client) = &grailswap {
        key_limits = client.account().await.ok();
        // Without a wallet the key does not work, which the check of the feed has said.
        if let Some(wallet) = key_limits.and_then(|key| key.wallet) {
            let orders = [chain.orders, collectorcrypt.orders].concat();
            let dry_runs = DryRuns {
                setup,
                http,
                client,
                wallet,
                limits: &limits,
                orders,
            };
            findings.extend(dry_runs.check().await);
        }
    }
    findings.extend(trading::check(setup, rules, http, signer, key_limits).await);
    findings
}

async fn scratch_store(folder: &TempDir) -> Option<Store> {
    let database = Database::Sqlite(folder.path().join("budget.db"));
    Store::open(&database).await.ok()
}

async fn check_database(setup: &Setup, store: Option<&Store>) -> Finding {
    let database = &setup.database;
    let Some(store) = store else {
        return Finding::ok(DATABASE, format!("`slabscout run` will create {database}"));
    };
    match store.check().await {
        Ok(_) => Finding::ok(DATABASE, format!("{database} takes writes")),
        Err(error) => Finding::failed(DATABASE, error),
    }
}

async fn check_kafka(setup: &Setup) -> Option<Finding> {
    let settings = setup.kafka.clone()?;
    Some(
        match bus::Kafka::open(settings, setup.log_retention).await {
            Ok(_) => Finding::ok("Kafka", "it answers, and has the topics"),
            Err(error) => Finding::failed("Kafka", error),
        },
    )
}

async fn check_channel(channel: &ChannelSettings, http: &reqwest::Client) -> Finding {
    let id = &channel.id;
    let subject = format!("channel {id}");
    match channel.probe(http).await {
        Ok(Probe::Confirmed) => Finding::ok(&subject, "its destination is there"),
        Ok(Probe::Reachable) => Finding::unseen(
            &subject,
            "its server answers, and only a message shows more",
        )
        .with_next_step(format!("Send a sample with `slabscout channel test {id}`.")),
        Err(error) => Finding::failed(&subject, error)
            .with_next_step("Check the channel's `url` and credentials."),
    }
}
