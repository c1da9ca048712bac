//! GrailSwap's API: its trade matches, its two feeds and the webhook.

use std::time::Duration;

use ingest::EventBatch;
use market::{MatchQuery, Percent, Target, Usdc, time::Timestamp};
use venues::{
    VenueError,
    grailswap::{Discovery, GrailSwap, Selection},
};

use super::finding::{Finding, InferredKeys, Status};
use crate::Setup;

const FEED_POLLS: usize = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) async fn check(
    setup: &Setup,
    http: &reqwest::Client,
    client: Option<&GrailSwap>,
    seeks_matches: bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if seeks_matches {
        findings.push(check_matches(setup, http).await);
    }
    let Some(client) = client else {
        return findings;
    };
    let market_feed = check_feed(client, setup.grailswap.poll_interval).await;
    let does_key_work = market_feed.status != Status::Failed;
    findings.push(market_feed);
    if does_key_work {
        findings.push(check_wallet(client).await);
    }
    if setup.grailswap.webhook_listen.is_some() {
        findings.push(check_webhook(client).await);
    }
    findings
}

async fn check_matches(setup: &Setup, http: &reqwest::Client) -> Finding {
    let subject = "GrailSwap trade matches";
    let value = Usdc::from_micro(50_000_000);
    let query = MatchQuery {
        target: Target {
            rule: "doctor".into(),
            mint: None,
        },
        value: Some(value),
        unlisted: true,
        tolerance: Percent::whole(100),
        min_grade: None,
    };
    let discovery = Discovery::new(http.clone(), setup.grailswap.url.clone());
    let matches = match discovery.find_trade_matches(&query, value, None).await {
        Ok(matches) => matches,
        Err(error) => return Finding::failed(subject, error),
    };
    InferredKeys::among(&matches)
        .look_for("a name", |found| found.card.name.is_some())
        .look_for("a value", |found| found.card.trade_value().is_some())
        .look_for("an owner", |found| found.owner.is_some())
        .look_for("proposal arguments", |found| {
            found.proposal_arguments.is_some()
        })
        .finding(subject, "matches")
}

async fn check_feed(client: &GrailSwap, interval: Duration) -> Finding {
    let subject = "GrailSwap feed";
    let batch = match sample_feed(client, interval).await {
        Ok(batch) => batch,
        Err(error) => return Finding::failed(subject, error),
    };
    if let Some(event) = batch.parked.first() {
        return Finding::failed(subject, format!("an event cannot be read: {}", event.cause));
    }
    let mut asks = Vec::new();
    for seen in &batch.observations {
        if let Some(ask) = seen.ask()
            && let Some(card) = &seen.card
        {
            asks.push((ask, card));
        }
    }
    InferredKeys::among(&asks)
        .look_for("`seller`", |(ask, _)| ask.seller.is_some())
        .look_for("`name`", |(_, card)| card.name.is_some())
        .look_for("`set`", |(_, card)| card.set.is_some())
        .look_for("`franchise`", |(_, card)| card.franchise.is_some())
        .look_for("`grade`", |(_, card)| card.grade.is_some())
        .look_for("`grader`", |(_, card)| card.grader.is_some())
        .look_for("`insured_value_usdc`", |(_, card)| {
            card.insured_usdc.is_some()
        })
        .finding(subject, "asks")
}

async fn sample_feed(client: &GrailSwap, interval: Duration) -> Result<EventBatch, VenueError> {
    let selection = Selection::market(None);
    let mut cursor: Option<String> = None;
    let mut batch = EventBatch::default();
    for _ in 0..FEED_POLLS {
        if cursor.is_some() {
            tokio::time::sleep(interval.min(LONGEST_PAUSE)).await;
        }
        let page = client.events(&selection, cursor.as_deref()).await?;
        for event in &page.events {
            batch.add_grailswap_event(event.get().as_bytes(), Timestamp::now());
        }
        cursor = Some(page.next_cursor);
    }
    Ok(batch)
}

/// The wallet's own feed, and the proposals that wait for it.
async fn check_wallet(client: &GrailSwap) -> Finding {
    let subject = "GrailSwap wallet";
    let page = match client.events(&Selection::wallet(), None).await {
        Ok(page) => page,
        Err(error) => return Finding::failed(subject, error),
    };
    let mut batch = EventBatch::default();
    for event in &page.events {
        batch.add_grailswap_event(event.get().as_bytes(), Timestamp::now());
    }
    if let Some(event) = batch.parked.first() {
        return Finding::warning(subject, format!("an event cannot be read: {}", event.cause));
    }

    let (proposals, unreadable) = match client.pending_proposals().await {
        Ok(pending) => pending,
        Err(error) => {
            // No failure, since only `proposal` rules need them.
            return Finding::warning(subject, format!("its proposals cannot be read: {error}"));
        }
    };
    let events = page.events.len();
    let proposals = proposals.len();
    if unreadable > 0 {
        Finding::warning(
            subject,
            format!("{unreadable} proposals lack an id or a side"),
        )
    } else if events == 0 && proposals == 0 {
        Finding::unseen(
            subject,
            "it answers, but has no event and no proposal to compare",
        )
    } else {
        Finding::ok(
            subject,
            format!("its {events} events and {proposals} proposals can be read"),
        )
    }
}

async fn check_webhook(client: &GrailSwap) -> Finding {
    let subject = "GrailSwap webhook";
    match ingest::subscription_fault(client).await {
        Ok(None) => Finding::ok(subject, "it is active"),
        Ok(Some(fault)) => Finding::failed(subject, fault),
        Err(error) => Finding::failed(subject, error),
    }
}
