use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
};

use anyhow::{Context, bail};
use clap::Args;
use market::{Alert, AlertKind, Event, Observation, Percent, Usdc, time::Timestamp};
use notifier::render;
use rules::{Engine, Output, RuleSet};
use venues::grailswap::{FeedEvent, decode_event};

use crate::{
    RuleFiles,
    config::Sources,
    terminal::{count, print_table, write_json_line},
};

const MAX_LINE_BYTES: usize = 1 << 20;
/// More than Collector Crypt has ever held. Past it, the quietest cards are forgotten, so memory stays bounded.
const MAX_CARDS: usize = 250_000;
const BAD_LINES_SHOWN: usize = 100;
const EVENTS_PER_CHUNK: usize = 512;

#[derive(Args)]
pub struct Backtest {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// One GrailSwap event per line, or - for standard input
    #[arg(value_name = "EVENTS.jsonl")]
    events: PathBuf,
    /// Print one JSON alert per line, in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Lines {
    events: usize,
    other_types: usize,
    bad: usize,
}

#[derive(Default)]
struct Tally {
    alerts: usize,
    asked: u64,
    /// The sum of insured value less ask, where that is positive.
    under_insured: u64,
    best_ratio: Option<Percent>,
}

impl Backtest {
    pub fn execute(&self, sources: &Sources) -> anyhow::Result<()> {
        let input: Box<dyn Read + Send> = match self.events == Path::new("-") {
            true => Box::new(io::stdin()),
            false => {
                Box::new(File::open(&self.events).with_context(|| format!("cannot read {}", self.events.display()))?)
            }
        };
        let rules = Arc::new(sources.load_rules()?);
        let (chunks, received) = mpsc::sync_channel(8);
        let name = self.events.display().to_string();
        // Decoding costs as much as matching, so it gets a core of its own.
        let reader = std::thread::spawn(move || {
            read_events(input, &name, &chunks).with_context(|| format!("cannot read {name}"))
        });

        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let mut tallies = HashMap::<_, Tally>::new();
        let forgotten = replay(rules.clone(), received.into_iter().flatten(), |alert| {
            tallies.entry(alert.data.rule.clone()).or_default().add(&alert);
            if self.json { write_json_line(&mut out, &alert) } else { Ok(()) }
        })?;
        out.flush()?;
        let lines = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if lines.events == 0 {
            bail!(
                "{} has no market events. Each line should be one JSON event from GrailSwap's feed",
                self.events.display()
            );
        }

        let mut rows: Vec<_> =
            rules.rules().iter().map(|rule| (&rule.id, tallies.remove(&rule.id).unwrap_or_default())).collect();
        rows.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.alerts));
        if !self.json {
            print_table(
                &["rule", ">alerts", ">asks", ">under insured by", ">best"],
                rows.iter().map(|(id, tally)| tally.row(id)),
            )?;
        }
        let alerts = rows.iter().map(|(_, tally)| tally.alerts).sum();
        let mut summary = vec![format!("{} from {}", count(alerts, "alert"), count(lines.events, "event"))];
        summary.extend((lines.other_types > 0).then(|| format!("{} of other types ignored", lines.other_types)));
        summary.extend((lines.bad > 0).then(|| format!("{} skipped", count(lines.bad, "bad line"))));
        summary.extend(
            (forgotten > 0).then(|| format!("{forgotten} quiet cards forgotten to keep at most {MAX_CARDS} in memory")),
        );
        let idle = rules
            .rules()
            .iter()
            .filter(|rule| ![AlertKind::Listing, AlertKind::Removal].contains(&rule.kind()))
            .count();
        summary.extend(
            (idle > 0)
                .then(|| format!("{} cannot match, since this feed has only asks and removals", count(idle, "rule"))),
        );
        anstream::eprintln!("{}", summary.join("; "));
        Ok(())
    }
}

/// Runs the engine on event time. Returns how many cards it had to forget.
fn replay(
    rules: Arc<RuleSet>,
    events: impl Iterator<Item = Box<Observation>>,
    mut on_alert: impl FnMut(Alert) -> io::Result<()>,
) -> io::Result<usize> {
    let (mut engine, mut output) = (Engine::new(rules), Output::default());
    let (mut latest, mut forgotten) = (Timestamp::UNIX_EPOCH, 0);
    for seen in events {
        latest = latest.max(seen.observed_at);
        engine.step(seen.observed_at, Event::Observation(seen), &mut output);
        output.alerts.drain(..).try_for_each(&mut on_alert)?;
        output.touched.clear();
        output.discarded.clear();
        if engine.cards().len() > MAX_CARDS {
            engine.forget_quietest(MAX_CARDS / 4);
            forgotten += MAX_CARDS / 4;
        }
    }
    // A delisting at the very end is still waiting to see whether the seller lists again.
    engine.step(market::time::after(latest, rules::DELIST_HOLD), Event::Tick, &mut output);
    output.alerts.into_iter().try_for_each(on_alert)?;
    Ok(forgotten)
}

type Chunk = Vec<Box<Observation>>;

fn read_events(input: impl Read, name: &str, chunks: &mpsc::SyncSender<Chunk>) -> io::Result<Lines> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut reader = BufReader::with_capacity(1 << 18, text);
    let (mut lines, mut line, mut chunk) = (Lines::default(), Vec::new(), Chunk::new());
    let mut clock = Timestamp::UNIX_EPOCH;
    for number in 1_u64.. {
        line.clear();
        if reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let decoded = match line.trim_ascii() {
            _ if line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n") => {
                reader.skip_until(b'\n')?;
                Err("it is longer than the limit of 1 MiB".to_owned())
            }
            [] => continue,
            [b'[', ..] => Err("it starts a JSON array: `jq -c '.[]'` turns one into lines".to_owned()),
            json => decode_event(json, clock).map_err(|cause| cause.to_string()),
        };
        match decoded {
            Ok(FeedEvent::Market(seen)) => {
                (clock, lines.events) = (seen.observed_at, lines.events + 1);
                chunk.push(seen);
            }
            Ok(_) => lines.other_types += 1,
            Err(cause) => {
                lines.bad += 1;
                if lines.bad <= BAD_LINES_SHOWN {
                    anstream::eprintln!("{name}, line {number} is skipped: {cause}");
                }
            }
        }
        if chunk.len() == EVENTS_PER_CHUNK && chunks.send(std::mem::take(&mut chunk)).is_err() {
            break;
        }
    }
    // If the receiver is gone, it has an error of its own to report.
    let _ = chunks.send(chunk);
    Ok(lines)
}

impl Tally {
    fn add(&mut self, Alert { data, .. }: &Alert) {
        let price = data.price_usdc.or(data.previous_price_usdc);
        let under = price.zip(data.insured_value_usdc).and_then(|(price, value)| value.checked_sub(price));
        self.alerts += 1;
        self.asked = self.asked.saturating_add(price.map_or(0, Usdc::micro));
        self.under_insured = self.under_insured.saturating_add(under.map_or(0, Usdc::micro));
        self.best_ratio = self.best_ratio.into_iter().chain(data.price_to_insured_pct).min();
    }

    fn row(&self, id: &str) -> Vec<String> {
        let [asked, under] = [self.asked, self.under_insured].map(|micro| render::dollars(Usdc::from_micro(micro)));
        vec![id.into(), self.alerts.to_string(), asked, under, self.best_ratio.map_or("-".into(), render::discount)]
    }
}
