//! `scan`: the deals in the current book, best first.

use std::{
    io::{BufWriter, IsTerminal, Write},
    path::PathBuf,
    time::Duration,
};

use clap::Args;
use control::scan::{self, Progress, ScanReport};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use market::Alert;
use notifier::render::{card_name, discount, dollars};

use super::note;
use crate::{
    RuleFiles,
    config::ConfigFiles,
    terminal::{count, print_table, write_json_line},
};

const HEADINGS: [&str; 8] = [
    ">ask",
    ">insured",
    ">vs insured",
    ">funded bid",
    ">profit",
    "card",
    "rules",
    "mint",
];
const CRAWL_BAR: &str =
    "{spinner} reading Collector Crypt's listings {bar:24} {pos}/{len}, {eta} left";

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
        let report = match &self.from {
            Some(path) => {
                let loaded = sources.load_for_saved_data()?;
                scan::of_page(path, loaded.rules.set, &loaded.config.wallets, note).await?
            }
            None => {
                let loaded = sources.load()?;
                let setup = loaded.config.setup();
                scan::of_market(&setup, loaded.rules.set, show_progress()?).await?
            }
        };
        // The deals of a scan that broke off are still deals, so they are shown before the error.
        if report.failure.is_none() || !report.deals.is_empty() {
            self.show(&report)?;
        }
        match report.failure {
            Some(failure) => Err(failure.into()),
            None => Ok(()),
        }
    }

    fn show(&self, report: &ScanReport) -> std::io::Result<()> {
        if self.json {
            let mut out = BufWriter::new(std::io::stdout().lock());
            for alert in report.deals.iter().flatten() {
                write_json_line(&mut out, alert)?;
            }
            out.flush()?;
        } else if !report.deals.is_empty() {
            print_table(&HEADINGS, report.deals.iter().map(|deal| row(deal)))?;
        }

        let deals = count(report.deals.len(), "deal");
        let mut summary = format!("{deals} in {}", count(report.listings, "listing"));
        let skipped = report.skipped;
        if skipped > 0 {
            summary += &format!(", leaving out {skipped} not offered by the owner in USDC on CC");
        }
        note(summary);
        Ok(())
    }
}

/// Makes the function that shows how far the reading of the market has come.
pub fn show_progress() -> anyhow::Result<impl FnMut(Progress)> {
    let style = ProgressStyle::with_template(CRAWL_BAR)?;
    let mut bar = ProgressBar::hidden();
    Ok(move |progress| update_bar(&mut bar, &style, progress))
}

fn update_bar(bar: &mut ProgressBar, style: &ProgressStyle, progress: Progress) {
    match progress {
        Progress::CrawlStarted => {
            *bar = ProgressBar::no_length()
                .with_style(style.clone())
                .with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(150));
        }
        Progress::Crawled { read, expected } => {
            bar.set_length(expected as u64);
            bar.set_position(read as u64);
            if !std::io::stderr().is_terminal() {
                note(format!("read {read} of {expected} listings"));
            }
        }
        Progress::CrawlEnded => bar.finish_and_clear(),
        Progress::Note(line) => bar.suspend(|| note(line)),
    }
}

/// One card, with every rule that it matches.
fn row(deal: &[Alert]) -> Vec<String> {
    let data = &deal[0].data;
    let mut rules: Vec<_> = deal.iter().map(|alert| alert.data.rule.as_str()).collect();
    rules.dedup();
    let bids = deal.iter().filter_map(|alert| alert.data.bid.as_ref());
    let best_bid = bids.map(|bid| bid.bid_usdc).max();
    vec![
        data.price_usdc.map_or("-".into(), dollars),
        data.insured_value_usdc.map_or("-".into(), dollars),
        data.price_to_insured_pct.map_or("-".into(), discount),
        best_bid.map_or("-".into(), dollars),
        data.profit_usdc.map_or("-".into(), dollars),
        card_name(data),
        rules.join(", "),
        data.mint.map(|mint| mint.to_string()).unwrap_or_default(),
    ]
}
