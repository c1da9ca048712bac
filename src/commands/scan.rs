use std::{
    collections::HashMap,
    io::{BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use ingest::{Crawl, EventBatch};
use market::{Alert, AlertKind, Event, time::Timestamp};
use net::retry::Backoff;
use notifier::render;
use venues::{
    collectorcrypt::{CollectorCrypt, PageBody, Scope, Settings},
    solana::Node,
};

use crate::{
    RuleFiles,
    config::{ConfigFiles, Loaded},
    survey::MarketSnapshot,
    terminal::{count, print_table, write_json_line},
};

/// Someone is waiting at the terminal, so a scan does not retry for ever.
const TRIES_PER_PAGE: u32 = 4;

#[derive(Args)]
pub struct Scan {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Read a saved page of Collector Crypt's /marketplace, in place of the live book
    #[arg(long, value_name = "PAGE.json")]
    from: Option<PathBuf>,
    /// Print one JSON alert per line
    #[arg(long)]
    json: bool,
}

impl Scan {
    pub async fn execute(&self, sources: ConfigFiles) -> anyhow::Result<()> {
        let mut survey = MarketSnapshot::default();
        if let Some(path) = &self.from {
            let rules = sources.load_rules()?;
            survey.take_in(read_page(path)?);
            survey.apply(rules, None).await?;
            return self.show(survey);
        }
        let Loaded { config, rules, .. } = sources.load()?;
        survey.step(Event::Wallets(config.wallets.clone()));
        if !config.collectorcrypt.enabled && !config.solana.enabled {
            bail!(
                "a scan reads [collectorcrypt] and [solana], and both are off: enable one, or \
                 give a saved page with --from"
            );
        }
        let mut outcome = if config.collectorcrypt.enabled {
            crawl(&config.collectorcrypt, &mut survey).await
        } else {
            Ok(())
        };
        let node = Node::new(net::http::client()?, &config.solana);
        let mut node = Some(&node).filter(|_| config.solana.enabled);
        if let Some(reachable) = node {
            anstream::eprintln!("reading the chain's asks and bids");
            if let Err(error) = survey.read_chain(reachable, None).await {
                (outcome, node) = (
                    outcome.and(Err(anyhow!(
                        "the scan has no bids, and its asks are not checked on chain: {error}"
                    ))),
                    None,
                );
            }
        }
        if let Some(store) = config.existing_store().await? {
            survey.consult(&store).await?;
        }
        let applied = survey.apply(rules, node).await;
        let outcome = outcome.and(applied.map_err(|error| {
            anyhow!("some matches could not be checked on chain, and are left out: {error}")
        }));
        // The deals of a scan that broke off are still deals, so they are shown before the error.
        if outcome.is_ok() || !survey.output.alerts.is_empty() {
            self.show(survey)?;
        }
        outcome
    }

    fn show(&self, survey: MarketSnapshot) -> anyhow::Result<()> {
        let mut alerts = survey.output.alerts;
        alerts.retain(|alert| alert.kind != AlertKind::Removal);
        let rank = Alert::rank;
        let mut best = HashMap::new();
        for alert in &alerts {
            best.entry(alert.data.mint)
                .and_modify(|best| *best = rank(alert).min(*best))
                .or_insert_with(|| rank(alert));
        }
        alerts.sort_by_key(|alert| (best[&alert.data.mint], alert.data.mint, rank(alert)));
        let deals: Vec<_> = alerts.chunk_by(|a, b| a.data.mint == b.data.mint).collect();
        if self.json {
            let mut out = BufWriter::new(std::io::stdout().lock());
            alerts
                .iter()
                .try_for_each(|alert| write_json_line(&mut out, alert))?;
            out.flush()?;
        } else if !deals.is_empty() {
            let headings = [
                ">ask",
                ">insured",
                ">vs insured",
                ">funded bid",
                ">profit",
                "card",
                "rules",
                "mint",
            ];
            print_table(&headings, deals.iter().map(|deal| row(deal)))?;
        }
        let listings = survey
            .engine
            .cards()
            .filter(|(_, state)| state.best_ask().is_some())
            .count();
        let skipped = format!(
            ", leaving out {} not offered by the owner in USDC on CC",
            survey.skipped
        );
        anstream::eprintln!(
            "{} in {}{}",
            count(deals.len(), "deal"),
            count(listings, "listing"),
            if survey.skipped > 0 { &skipped } else { "" }
        );
        Ok(())
    }
}

/// One card, with every rule that it matches.
fn row(deal: &[Alert]) -> Vec<String> {
    let data = &deal[0].data;
    let mut rules: Vec<_> = deal.iter().map(|alert| alert.data.rule.as_str()).collect();
    rules.dedup();
    let figures = [
        data.price_usdc.map(render::dollars),
        data.insured_value_usdc.map(render::dollars),
        data.price_to_insured_pct.map(render::discount),
        deal.iter()
            .filter_map(|alert| Some(alert.data.bid.as_ref()?.bid_usdc))
            .max()
            .map(render::dollars),
        data.profit_usdc.map(render::dollars),
    ];
    let mint = data.mint.map(|mint| mint.to_string()).unwrap_or_default();
    figures
        .map(|figure| figure.unwrap_or_else(|| "-".into()))
        .into_iter()
        .chain([render::card_name(data), rules.join(", "), mint])
        .collect()
}

pub fn read_page(path: &Path) -> anyhow::Result<EventBatch> {
    let page: PageBody =
        serde_json::from_str(&engine::file::read_text(path)?).map_err(|cause| {
            anyhow!(
                "{} is not a saved page of Collector Crypt's /marketplace: {cause}",
                path.display()
            )
        })?;
    let saved_at = path
        .metadata()?
        .modified()
        .ok()
        .and_then(|at| Timestamp::try_from(at).ok())
        .unwrap_or_else(Timestamp::now);
    let mut batch = EventBatch::default();
    for (number, row) in (1..).zip(&page.rows) {
        batch.add_collectorcrypt_row(row.get(), saved_at, Some(Timestamp::MAX));
        if let Some(parked) = batch.parked.pop() {
            anstream::eprintln!(
                "{}, card {number} is skipped: {}",
                path.display(),
                parked.cause
            );
        }
    }
    // A copy or a download gives a file a new date, so the age of its insured values is unknown.
    for card in batch
        .observations
        .iter_mut()
        .filter_map(|seen| seen.card.as_mut())
    {
        card.checked_at = None;
    }
    if batch.observations.is_empty() && !page.rows.is_empty() {
        bail!("no card in {} can be read", path.display());
    }
    Ok(batch)
}

async fn crawl(settings: &Settings, survey: &mut MarketSnapshot) -> anyhow::Result<()> {
    let mut crawl = Crawl::new(
        CollectorCrypt::new(net::http::client()?, settings),
        Scope::Listed,
        settings.page_size.get(),
    );
    let style = ProgressStyle::with_template(
        "{spinner} reading Collector Crypt's listings {bar:24} {pos}/{len}, {eta} left",
    )?;
    let progress = ProgressBar::no_length()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    progress.enable_steady_tick(std::time::Duration::from_millis(150));
    let note = |line: String| progress.suspend(|| anstream::eprintln!("{line}"));
    let mut backoff = Backoff::default();
    while !crawl.finished {
        match crawl.next_page().await {
            Ok(page) => {
                backoff.reset();
                let batch = EventBatch::of_page(&page, Some(Timestamp::MAX));
                batch
                    .parked
                    .iter()
                    .for_each(|row| note(format!("a card is skipped: {}", row.cause)));
                survey.take_in(batch);
                let expected = crawl.rows_expected.unwrap_or(crawl.rows_read);
                progress.set_length(expected as u64);
                progress.set_position(crawl.rows_read as u64);
                if !std::io::stderr().is_terminal() {
                    note(format!("read {} of {expected} listings", crawl.rows_read));
                }
            }
            Err(error) if backoff.failures() + 1 >= TRIES_PER_PAGE => {
                bail!(
                    "the scan stopped after {}: {error}",
                    count(crawl.rows_read, "listing")
                )
            }
            Err(error) => {
                if backoff.failures() == 0 {
                    note(format!("{error}. Retrying"));
                }
                tokio::time::sleep(backoff.failed(error.retry_after())).await;
            }
        }
    }
    if !crawl.is_covered_by(crawl.rows_read) {
        bail!(
            "the scan is partial: Collector Crypt's pages ended after {} of {} listings",
            crawl.rows_read,
            crawl.rows_expected.unwrap_or_default()
        );
    }
    Ok(())
}
