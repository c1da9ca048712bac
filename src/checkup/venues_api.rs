//! Collector Crypt's and GrailSwap's APIs.

use std::time::Duration;

use ingest::EventBatch;
use market::{
    MatchQuery, Percent, Target, Usdc,
    time::{self, Timestamp},
};
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Page, Scope},
    grailswap::{Discovery, GrailSwap, Selection},
};

use super::{Finding, Sample, Status};
use crate::config::Config;

const FEED_POLLS: usize = 4;

pub async fn collectorcrypt(config: &Config, http: &reqwest::Client) -> Sample {
    let subject = "Collector Crypt";
    let settings = &config.collectorcrypt;
    if !settings.enabled {
        return Sample::default();
    }
    let client = CollectorCrypt::new(http.clone(), settings);
    let page = match client.page(Scope::Listed, 100, None).await {
        Ok(page) => page,
        Err(error) => {
            return Sample {
                findings: vec![Finding::new(subject, Status::Failed, error)],
                orders: Vec::new(),
            };
        }
    };
    let batch = EventBatch::of_page(&page, None);
    let mut findings = vec![match batch.parked.first() {
        None => Finding::new(subject, Status::Ok, describe(&page, config)),
        Some(row) => Finding::new(
            subject,
            Status::Warning,
            format!("a row cannot be read: {}", row.cause),
        )
        .showing(&row.payload),
    }];
    let cards: Vec<_> = batch
        .observations
        .iter()
        .filter_map(|seen| seen.card.as_ref())
        .collect();
    let seen = [
        ("a name", cards.iter().any(|card| card.name.is_some())),
        (
            "an insured value",
            cards.iter().any(|card| card.insured_usdc.is_some()),
        ),
        ("a picture", cards.iter().any(|card| card.image.is_some())),
    ];
    let (status, detail) = compare(cards.len(), "rows", &seen);
    findings.push(Finding::new("Collector Crypt's facts", status, detail));
    if let Some(listed) = batch.observations.first() {
        findings.push(Finding::of(
            "Collector Crypt's cards",
            look_up(&client, listed.mint, config).await,
        ));
    }
    Sample {
        findings,
        orders: batch.observations,
    }
}

fn describe(page: &Page, config: &Config) -> String {
    format!(
        "{} answers, all {} rows of a page can be read, and a page is cached for {}",
        config.collectorcrypt.url,
        page.body.rows.len(),
        time::roughly(page.cache_life)
    )
}

async fn look_up(
    client: &CollectorCrypt,
    mint: market::Address,
    config: &Config,
) -> Result<(Status, String), VenueError> {
    let Some(checked_at) = client.card(mint).await?.and_then(|card| card.checked_at) else {
        return Ok((
            Status::Warning,
            format!("the listed card {mint} cannot be looked up by itself"),
        ));
    };
    let age = time::between(checked_at, Timestamp::now());
    let detail = format!(
        "one card can be looked up, in a reply that is {} old",
        time::roughly(age)
    );
    if age > config.trading.max_value_age && config.trading.mode != trader::Mode::Paper {
        return Ok((
            Status::Warning,
            format!("{detail}. A sale is skipped on a value older than `max_value_age`"),
        ));
    }
    Ok((Status::Ok, detail))
}

pub async fn grailswap(
    config: &Config,
    http: &reqwest::Client,
    client: Option<&GrailSwap>,
    seeks_matches: bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if seeks_matches {
        findings.push(Finding::of(
            "GrailSwap trade matches",
            matches(config, http).await,
        ));
    }
    let Some(client) = client else {
        return findings;
    };
    let market_feed = Finding::of(
        "GrailSwap feed",
        feed(client, config.grailswap.poll_interval).await,
    );
    let does_key_work = market_feed.status != Status::Failed;
    findings.push(market_feed);
    if does_key_work {
        findings.push(Finding::of("GrailSwap wallet", wallet(client).await));
    }
    if config.grailswap.webhook_listen.is_some() {
        let verdict = ingest::subscription_fault(client).await;
        let verdict = verdict.map(|fault| {
            fault.map_or((Status::Ok, "it is active".into()), |fault| {
                (Status::Failed, fault)
            })
        });
        findings.push(Finding::of("GrailSwap webhook", verdict));
    }
    findings
}

/// The wallet's own feed, and the proposals that wait for it.
async fn wallet(client: &GrailSwap) -> Result<(Status, String), VenueError> {
    let page = client.events(&Selection::wallet(), None).await?;
    let mut batch = EventBatch::default();
    for event in &page.events {
        batch.add_grailswap_event(event.get().as_bytes(), Timestamp::now());
    }
    if let Some(event) = batch.parked.first() {
        return Ok((
            Status::Warning,
            format!("an event cannot be read: {}", event.cause),
        ));
    }
    let events = page.events.len();
    Ok(match client.pending_proposals().await {
        Ok((proposals, 0)) if proposals.is_empty() && events == 0 => (
            Status::Unseen,
            "it answers, but has no event and no proposal to compare".into(),
        ),
        Ok((proposals, 0)) => (
            Status::Ok,
            format!(
                "its {events} events and {} proposals can be read",
                proposals.len()
            ),
        ),
        Ok((_, unreadable)) => (
            Status::Warning,
            format!("{unreadable} proposals lack an id or a side"),
        ),
        // Only `proposal` rules need them.
        Err(error) => (
            Status::Warning,
            format!("its proposals cannot be read: {error}"),
        ),
    })
}

async fn matches(config: &Config, http: &reqwest::Client) -> Result<(Status, String), VenueError> {
    let (target, value) = (
        Target {
            rule: "doctor".into(),
            mint: None,
        },
        Usdc::from_micro(50_000_000),
    );
    let query = MatchQuery {
        target,
        value: Some(value),
        unlisted: true,
        tolerance: Percent::whole(100),
        min_grade: None,
    };
    let found = Discovery::new(http.clone(), config.grailswap.url.clone())
        .find_trade_matches(&query, value, None)
        .await?;
    let seen = [
        (
            "a name",
            found.iter().any(|found| found.card.name.is_some()),
        ),
        (
            "a value",
            found.iter().any(|found| found.card.trade_value().is_some()),
        ),
        ("an owner", found.iter().any(|found| found.owner.is_some())),
        (
            "proposal arguments",
            found.iter().any(|found| found.proposal_arguments.is_some()),
        ),
    ];
    Ok(compare(found.len(), "matches", &seen))
}

async fn feed(client: &GrailSwap, interval: Duration) -> Result<(Status, String), VenueError> {
    let (selection, mut cursor, mut batch) = (
        Selection::market(None),
        None::<String>,
        EventBatch::default(),
    );
    for _ in 0..FEED_POLLS {
        if cursor.is_some() {
            tokio::time::sleep(interval.min(Duration::from_secs(5))).await;
        }
        let page = client.events(&selection, cursor.as_deref()).await?;
        page.events
            .iter()
            .for_each(|event| batch.add_grailswap_event(event.get().as_bytes(), Timestamp::now()));
        cursor = Some(page.next_cursor);
    }
    if let Some(event) = batch.parked.first() {
        return Ok((
            Status::Failed,
            format!("an event cannot be read: {}", event.cause),
        ));
    }
    let asks: Vec<_> = batch
        .observations
        .iter()
        .filter_map(|seen| seen.ask().zip(seen.card.as_ref()))
        .collect();
    let seen = [
        ("`seller`", asks.iter().any(|(ask, _)| ask.seller.is_some())),
        ("`name`", asks.iter().any(|(_, card)| card.name.is_some())),
        ("`set`", asks.iter().any(|(_, card)| card.set.is_some())),
        (
            "`franchise`",
            asks.iter().any(|(_, card)| card.franchise.is_some()),
        ),
        ("`grade`", asks.iter().any(|(_, card)| card.grade.is_some())),
        (
            "`grader`",
            asks.iter().any(|(_, card)| card.grader.is_some()),
        ),
        (
            "`insured_value_usdc`",
            asks.iter().any(|(_, card)| card.insured_usdc.is_some()),
        ),
    ];
    Ok(compare(asks.len(), "asks", &seen))
}

/// Whether each inferred key was in any of the samples.
fn compare(samples: usize, noun: &str, seen: &[(&str, bool)]) -> (Status, String) {
    let missing: Vec<_> = seen
        .iter()
        .filter(|(_, seen)| !seen)
        .map(|(key, _)| *key)
        .collect();
    match (samples, missing.is_empty()) {
        (0, _) => (
            Status::Unseen,
            format!("it answers, but sent no {noun} to compare"),
        ),
        (_, true) => (
            Status::Ok,
            format!("{samples} {noun} have every key that is inferred"),
        ),
        (_, false) => (
            Status::Warning,
            format!(
                "none of {samples} {noun} has {} under the inferred key",
                missing.join(", ")
            ),
        ),
    }
}
