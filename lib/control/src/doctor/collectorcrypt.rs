//! Collector Crypt's API: a page of listings, and one card by itself.

use ingest::EventBatch;
use market::{
    Address,
    time::{self, Timestamp},
};
use venues::collectorcrypt::{CollectorCrypt, Page, Scope};

use super::finding::{Finding, InferredKeys, Sample};
use crate::Setup;

const SUBJECT: &str = "Collector Crypt";

pub(super) async fn check(setup: &Setup, http: &reqwest::Client) -> Sample {
    let mut sample = Sample::default();
    if !setup.collectorcrypt.enabled {
        return sample;
    }
    let client = CollectorCrypt::new(http.clone(), &setup.collectorcrypt);
    let page = match client.page(Scope::Listed, 100, None).await {
        Ok(page) => page,
        Err(error) => {
            sample.findings.push(Finding::failed(SUBJECT, error));
            return sample;
        }
    };
    let batch = EventBatch::of_page(&page, None);
    sample.findings.push(check_rows(setup, &page, &batch));
    sample.findings.push(check_facts(&batch));
    if let Some(listed) = batch.observations.first() {
        sample
            .findings
            .push(check_look_up(setup, &client, listed.mint).await);
    }
    sample.orders = batch.observations;
    sample
}

fn check_rows(setup: &Setup, page: &Page, batch: &EventBatch) -> Finding {
    if let Some(row) = batch.parked.first() {
        let detail = format!("a row cannot be read: {}", row.cause);
        return Finding::warning(SUBJECT, detail).with_evidence(&row.payload);
    }
    let detail = format!(
        "{} answers, all {} rows of a page can be read, and a page is cached for {}",
        setup.collectorcrypt.url,
        page.body.rows.len(),
        time::roughly(page.cache_life)
    );
    Finding::ok(SUBJECT, detail)
}

fn check_facts(batch: &EventBatch) -> Finding {
    let cards: Vec<_> = batch
        .observations
        .iter()
        .filter_map(|seen| seen.card.as_ref())
        .collect();
    InferredKeys::among(&cards)
        .look_for("a name", |card| card.name.is_some())
        .look_for("an insured value", |card| card.insured_usdc.is_some())
        .look_for("a picture", |card| card.image.is_some())
        .finding("Collector Crypt's facts", "rows")
}

async fn check_look_up(setup: &Setup, client: &CollectorCrypt, mint: Address) -> Finding {
    let subject = "Collector Crypt's cards";
    let card = match client.card(mint).await {
        Ok(card) => card,
        Err(error) => return Finding::failed(subject, error),
    };
    let Some(checked_at) = card.and_then(|card| card.checked_at) else {
        let detail = format!("the listed card {mint} cannot be looked up by itself");
        return Finding::warning(subject, detail);
    };
    let age = time::between(checked_at, Timestamp::now());
    let detail = format!(
        "one card can be looked up, in a reply that is {} old",
        time::roughly(age)
    );
    if age > setup.trading.max_value_age && !setup.is_paper() {
        let detail = format!("{detail}. A sale is skipped on a value older than `max_value_age`");
        return Finding::warning(subject, detail);
    }
    Finding::ok(subject, detail)
}
