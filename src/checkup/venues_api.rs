use std::time::Duration;

use ingest::Harvest;
use market::{MatchQuery, Percent, Target, Usdc, time::Timestamp};
use store::{Database, Store};
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Scope},
    grailswap::{Account, Discovery, GrailSwap, Selection},
};

use super::{Finding, Status};
use crate::config::Config;

const FEED_POLLS: usize = 4;

pub async fn collectorcrypt(config: &Config, http: &reqwest::Client) -> Option<Finding> {
    let settings = Some(&config.collectorcrypt).filter(|settings| settings.enabled)?;
    let page = CollectorCrypt::new(http.clone(), settings).page(Scope::Listed, 100, None).await;
    let verdict = page.map(|page| match Harvest::of_page(&page, None).parked.first() {
        None => (
            Status::Ok,
            format!("{} answers, and all {} rows of a page can be read", settings.url, page.body.rows.len()),
        ),
        Some(row) => (Status::Warning, format!("a row cannot be read: {}", row.cause)),
    });
    Some(Finding::of("Collector Crypt", verdict))
}

pub async fn grailswap(
    config: &Config,
    http: &reqwest::Client,
    store: Option<&Store>,
    seeks_matches: bool,
) -> (Vec<Finding>, Option<Account>) {
    let (mut findings, mut account) = (Vec::new(), None);
    if seeks_matches {
        findings.push(Finding::of("GrailSwap trade matches", matches(config, http).await));
    }
    let keyed = async {
        // The key's budget lives in the store. Before the first run there is none, and nothing to share it with.
        let folder = tempfile::tempdir()?;
        let store = match store {
            Some(store) => store.clone(),
            None => Store::open(&Database::Sqlite(folder.path().join("budget.db"))).await?,
        };
        let Some(client) = config.grailswap_client(http, &store) else { return Ok(Vec::new()) };
        let mut findings = vec![Finding::of("GrailSwap feed", feed(&client, config.grailswap.poll_interval).await)];
        if config.grailswap.webhook_listen.is_some() {
            let verdict = ingest::subscription_fault(&client).await;
            let verdict =
                verdict.map(|fault| fault.map_or((Status::Ok, "it is active".into()), |fault| (Status::Failed, fault)));
            findings.push(Finding::of("GrailSwap webhook", verdict));
        }
        account = client.account().await.ok();
        anyhow::Ok(findings)
    };
    findings.extend(keyed.await.unwrap_or_else(|error| vec![Finding::new("GrailSwap feed", Status::Failed, error)]));
    (findings, account)
}

async fn matches(config: &Config, http: &reqwest::Client) -> Result<(Status, String), VenueError> {
    let (target, value) = (Target { rule: "doctor".into(), mint: None }, Usdc::from_micro(50_000_000));
    let query =
        MatchQuery { target, value: Some(value), unlisted: true, tolerance: Percent::whole(100), min_grade: None };
    let found =
        Discovery::new(http.clone(), config.grailswap.url.clone()).find_trade_matches(&query, value, None).await?;
    let seen = [
        ("a name", found.iter().any(|found| found.card.name.is_some())),
        ("a value", found.iter().any(|found| found.card.trade_value().is_some())),
        ("an owner", found.iter().any(|found| found.owner.is_some())),
        ("proposal arguments", found.iter().any(|found| found.proposal_arguments.is_some())),
    ];
    Ok(compare(found.len(), "matches", &seen))
}

async fn feed(client: &GrailSwap, interval: Duration) -> Result<(Status, String), VenueError> {
    let (selection, mut cursor, mut harvest) = (Selection::market(None), None::<String>, Harvest::default());
    for _ in 0..FEED_POLLS {
        if cursor.is_some() {
            tokio::time::sleep(interval.min(Duration::from_secs(5))).await;
        }
        let page = client.events(&selection, cursor.as_deref()).await?;
        page.events.iter().for_each(|event| harvest.add_grailswap_event(event.get().as_bytes(), Timestamp::now()));
        cursor = Some(page.next_cursor);
    }
    if let Some(event) = harvest.parked.first() {
        return Ok((Status::Failed, format!("an event cannot be read: {}", event.cause)));
    }
    let asks: Vec<_> = harvest.observations.iter().filter_map(|seen| seen.ask().zip(seen.card.as_ref())).collect();
    let seen = [
        ("`seller`", asks.iter().any(|(ask, _)| ask.seller.is_some())),
        ("`name`", asks.iter().any(|(_, card)| card.name.is_some())),
        ("`set`", asks.iter().any(|(_, card)| card.set.is_some())),
        ("`franchise`", asks.iter().any(|(_, card)| card.franchise.is_some())),
        ("`grade`", asks.iter().any(|(_, card)| card.grade.is_some())),
        ("`grader`", asks.iter().any(|(_, card)| card.grader.is_some())),
        ("`insured_value_usdc`", asks.iter().any(|(_, card)| card.insured_usdc.is_some())),
    ];
    Ok(compare(asks.len(), "asks", &seen))
}

/// Whether each inferred key was in any of the samples.
fn compare(samples: usize, noun: &str, seen: &[(&str, bool)]) -> (Status, String) {
    let missing: Vec<_> = seen.iter().filter(|(_, seen)| !seen).map(|(key, _)| *key).collect();
    match (samples, missing.is_empty()) {
        (0, _) => (Status::Unseen, format!("it answers, but sent no {noun} to compare")),
        (_, true) => (Status::Ok, format!("{samples} {noun} have every key that is inferred")),
        (_, false) => {
            (Status::Warning, format!("none of {samples} {noun} has {} under the inferred key", missing.join(", ")))
        }
    }
}
