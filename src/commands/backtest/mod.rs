//! `backtest`: how rules would have done on the stored history or on a file of events.

mod report;

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use clap::Args;
use control::backtest::{self, BacktestReport};
use engine::{BacktestOptions, MAX_CARDS, RuleSet};
use market::{Alert, Usdc, time::Timestamp};
use net::settings::parse_duration;

use super::note;
use crate::{
    RuleFiles,
    config::ConfigFiles,
    terminal::{count, print_table, write_json_line},
};

#[derive(Args)]
pub struct Backtest {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// One GrailSwap event per line, or - for standard input [default: the stored history]
    #[arg(value_name = "EVENTS.jsonl")]
    events: Option<PathBuf>,
    /// Count alerts from this time: a date, an RFC 3339 time, or a span ago such as 2d
    #[arg(long, value_name = "TIME", value_parser = instant)]
    from: Option<Timestamp>,
    /// Stop at this time
    #[arg(long, value_name = "TIME", value_parser = instant)]
    to: Option<Timestamp>,
    /// A deal counts as caught if it lasted this long
    #[arg(long, value_name = "SPAN", default_value = "2s", value_parser = parse_duration)]
    reaction: Duration,
    /// The most that one paper purchase may cost
    #[arg(long, value_name = "USDC")]
    max_trade: Option<Usdc>,
    /// The most that each rule may spend on paper in 24 hours
    #[arg(long, value_name = "USDC")]
    max_daily: Option<Usdc>,
    /// Run each rule once for each value, such as max_price_to_insured_pct=60,70,80
    #[arg(long, value_name = "KEY=VALUES")]
    sweep: Option<String>,
    /// Also write a report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print one JSON alert per line, in place of the table
    #[arg(long)]
    json: bool,
}

fn instant(text: &str) -> Result<Timestamp, &'static str> {
    if let Ok(instant) = text.parse() {
        return Ok(instant);
    }
    if let Ok(without_zone) = text.parse()
        && let Ok(instant) = jiff::tz::Offset::UTC.to_timestamp(without_zone)
    {
        return Ok(instant);
    }
    match parse_duration(text) {
        Ok(span) => Ok(market::time::before(Timestamp::now(), span)),
        Err(_) => Err("write it as 2027-01-31, 2027-01-31T18:00:00Z or 2d"),
    }
}

impl Backtest {
    pub async fn execute(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
        let mut written = Ok(());
        let mut print_alert = |alert: &Alert| {
            if self.json && written.is_ok() {
                written = write_json_line(&mut out, alert);
            }
        };
        let outcome = self.replay(sources, &mut print_alert).await?;
        written?;
        out.flush()?;

        let alerts = outcome.rules.iter().map(|stats| stats.alerts).sum();
        let summary = format!(
            "{} from {}",
            count(alerts, "alert"),
            count(outcome.events, "event")
        );
        if let Some(path) = &self.html {
            let page = report::html(&summary, &outcome.rules)?;
            std::fs::write(path, page)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if !self.json {
            print_table(&report::HEADINGS, outcome.rules.iter().map(report::row))?;
        }
        let mut remarks = vec![summary];
        remarks.extend(caveats(&outcome));
        note(remarks.join("; "));
        Ok(())
    }

    async fn replay(
        &self,
        sources: &ConfigFiles,
        each: &mut (dyn FnMut(&Alert) + Send),
    ) -> anyhow::Result<BacktestReport> {
        let options = self.options();
        if let Some(path) = &self.events {
            let loaded = sources.load_for_saved_data()?;
            let rules = self.swept(loaded.rules.set)?;
            let wallets = &loaded.config.wallets;
            return Ok(backtest::of_file(
                path, rules, wallets, options, each, note,
            )?);
        }
        // With no rules named, the stored history is replayed under the rules that it had.
        let mut draft = None;
        if !self.rules.paths.is_empty() || self.sweep.is_some() {
            draft = Some(self.swept(sources.load_rules()?)?);
        }
        let setup = sources.config()?.setup();
        Ok(backtest::of_history(&setup, draft, options, each).await?)
    }

    fn options(&self) -> BacktestOptions {
        let unlimited = BacktestOptions::default();
        BacktestOptions {
            from: self.from.unwrap_or(unlimited.from),
            to: self.to.unwrap_or(unlimited.to),
            reaction: self.reaction,
            max_trade: self.max_trade.unwrap_or(unlimited.max_trade),
            max_daily: self.max_daily.unwrap_or(unlimited.max_daily),
        }
    }

    fn swept(&self, rules: Arc<RuleSet>) -> anyhow::Result<Arc<RuleSet>> {
        let Some(sweep) = &self.sweep else {
            return Ok(rules);
        };
        let (key, values) = sweep
            .split_once('=')
            .context("write --sweep as KEY=A,B,C")?;
        let values: Vec<_> = values.split(',').map(str::trim).collect();
        Ok(backtest::sweep(&rules, key.trim(), &values)?)
    }
}

/// What the figures leave out.
fn caveats(outcome: &BacktestReport) -> Vec<String> {
    let mut caveats = Vec::new();
    if let Some(file) = &outcome.file {
        if file.lines.other_types > 0 {
            caveats.push(format!("{} of other types ignored", file.lines.other_types));
        }
        if file.lines.bad > 0 {
            caveats.push(format!("{} skipped", count(file.lines.bad, "bad line")));
        }
        if file.rules_beyond_feed > 0 {
            caveats.push(format!(
                "{} cannot match, since this feed has only asks and removals",
                count(file.rules_beyond_feed, "rule")
            ));
        }
    }
    if outcome.forgotten > 0 {
        caveats.push(format!(
            "{} quiet cards forgotten to keep at most {MAX_CARDS} in memory",
            outcome.forgotten
        ));
    }
    caveats
}
