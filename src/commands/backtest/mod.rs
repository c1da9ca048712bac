mod events;
mod report;

use std::{
    fs::File,
    io,
    io::{BufWriter, Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use clap::Args;
use engine::{BacktestOptions, MAX_CARDS, RuleSet};
use market::{Alert, AlertKind, Event, Usdc, time::Timestamp};
use rules::RuleSetCache;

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
    #[arg(long, value_name = "SPAN", default_value = "2s", value_parser = net::settings::parse_duration)]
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
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let ago = || {
        Some(market::time::before(
            Timestamp::now(),
            net::settings::parse_duration(text).ok()?,
        ))
    };
    text.parse()
        .ok()
        .or_else(in_utc)
        .or_else(ago)
        .ok_or("write it as 2027-01-31, 2027-01-31T18:00:00Z or 2d")
}

impl Backtest {
    pub async fn execute(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        // With no rules named, the stored history is replayed under the rules that it had.
        let is_draft =
            self.events.is_some() || !self.rules.paths.is_empty() || self.sweep.is_some();
        let rules = is_draft
            .then(|| self.swept(sources.load_rules()?))
            .transpose()?
            .map(Arc::new);
        let all = BacktestOptions::default();
        let terms = BacktestOptions {
            from: self.from.unwrap_or(all.from),
            to: self.to.unwrap_or(all.to),
            reaction: self.reaction,
            max_trade: self.max_trade.unwrap_or(all.max_trade),
            max_daily: self.max_daily.unwrap_or(all.max_daily),
        };
        let (mut study, mut out, mut written) = (
            engine::Backtest::new(rules.clone(), terms),
            BufWriter::with_capacity(1 << 16, io::stdout()),
            Ok(()),
        );
        let mut each = |alert: &Alert| {
            if self.json && written.is_ok() {
                written = write_json_line(&mut out, alert);
            }
        };
        let (events, mut notes) = match &self.events {
            Some(path) => replay_file(path, &mut study, &mut each)?,
            None => {
                let config = sources.config()?;
                let store = config.required_store().await?;
                rules::replay(
                    &mut study,
                    &*config.open_bus(&store).await?,
                    &RuleSetCache::new(store),
                    &mut each,
                    drop,
                )
                .await?;
                (study.events, Vec::new())
            }
        };
        written.and_then(|()| out.flush())?;
        let beyond_feed = rules
            .iter()
            .flat_map(|rules| rules.rules())
            .filter(|rule| ![AlertKind::Listing, AlertKind::Removal].contains(&rule.kind()))
            .count();
        notes.extend((beyond_feed > 0 && self.events.is_some()).then(|| {
            format!(
                "{} cannot match, since this feed has only asks and removals",
                count(beyond_feed, "rule")
            )
        }));
        notes.extend((study.forgotten > 0).then(|| {
            format!(
                "{} quiet cards forgotten to keep at most {MAX_CARDS} in memory",
                study.forgotten
            )
        }));

        let tallies = study.finish();
        let summary = format!(
            "{} from {}",
            count(tallies.iter().map(|tally| tally.alerts).sum(), "alert"),
            count(events, "event")
        );
        if let Some(path) = &self.html {
            std::fs::write(path, report::html(&summary, &tallies))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if !self.json {
            print_table(&report::HEADINGS, tallies.iter().map(report::row))?;
        }
        anstream::eprintln!("{}", [vec![summary], notes].concat().join("; "));
        Ok(())
    }

    fn swept(&self, rules: RuleSet) -> anyhow::Result<RuleSet> {
        let Some(sweep) = &self.sweep else {
            return Ok(rules);
        };
        let (key, values) = sweep
            .split_once('=')
            .context("write --sweep as KEY=A,B,C")?;
        let variants = rules.rules().iter().flat_map(|rule| {
            values.split(',').map(|value| {
                rule.with(key.trim(), value.trim())
                    .map_err(|why| anyhow!("--sweep on rule {}: {why}", rule.id))
            })
        });
        Ok(RuleSet::new(variants.collect::<Result<_, _>>()?)?)
    }
}

/// Returns how many events there were, and what else to say about the file.
fn replay_file(
    path: &Path,
    study: &mut engine::Backtest,
    each: &mut dyn FnMut(&Alert),
) -> anyhow::Result<(usize, Vec<String>)> {
    let name = path.display().to_string();
    let input: Box<dyn Read + Send> = if name == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot read {name}"))?)
    };
    let (chunks, received) = mpsc::sync_channel(8);
    // Decoding costs as much as matching, so it gets a core of its own.
    let reader = std::thread::spawn(move || {
        events::read_events(input, &name, &chunks).with_context(|| format!("cannot read {name}"))
    });
    let mut latest = Timestamp::UNIX_EPOCH;
    for seen in received.into_iter().flatten() {
        latest = latest.max(seen.observed_at);
        study.step(0, seen.observed_at, Event::Observation(seen), each);
    }
    // A delisting at the very end is still waiting to see whether the seller lists again.
    study.step(
        0,
        market::time::after(latest, engine::DELIST_HOLD),
        Event::Tick,
        each,
    );
    let lines = reader
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    if lines.events == 0 {
        bail!(
            "{} has no market events. Each line should be one JSON event from GrailSwap's feed",
            path.display()
        );
    }
    let notes = [
        (lines.other_types > 0).then(|| format!("{} of other types ignored", lines.other_types)),
        (lines.bad > 0).then(|| format!("{} skipped", count(lines.bad, "bad line"))),
    ];
    Ok((lines.events, notes.into_iter().flatten().collect()))
}
