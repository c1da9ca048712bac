//! Replays the stored history, or a file of GrailSwap events, through rules.

mod events;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::{Arc, mpsc},
};

use engine::{Backtest, BacktestOptions, RuleSet, RuleStats};
pub use events::LineCounts;
use market::{Address, Alert, AlertKind, Event, time::Timestamp};

use crate::{ControlError, Setup};

/// A file is one stream, so one engine sees every card.
const PARTITION: u32 = 0;
const CHUNKS_AHEAD: usize = 8;

pub struct BacktestReport {
    /// The rules with most alerts first.
    pub rules: Vec<RuleStats>,
    pub events: usize,
    /// How many quiet cards were forgotten to bound the memory.
    pub forgotten: usize,
    /// Nothing for the stored history.
    pub file: Option<FileReport>,
}

pub struct FileReport {
    pub lines: LineCounts,
    /// How many rules need more than the asks and removals that the feed has.
    pub rules_beyond_feed: usize,
}

/// Each rule once for each of the values of one key.
pub fn sweep(rules: &RuleSet, key: &str, values: &[&str]) -> Result<Arc<RuleSet>, ControlError> {
    let mut variants = Vec::new();
    for rule in rules.rules() {
        for value in values {
            let variant = rule.with(key, value).map_err(|why| {
                ControlError::invalid(format!("--sweep on rule {}: {why}", rule.id))
            })?;
            variants.push(variant);
        }
    }
    let rules = RuleSet::new(variants).map_err(ControlError::invalid)?;
    Ok(Arc::new(rules))
}

/// Without a draft, the history is replayed under the rules that it had. `each` hears every alert.
pub async fn of_history(
    setup: &Setup,
    draft: Option<Arc<RuleSet>>,
    options: BacktestOptions,
    each: &mut (dyn FnMut(&Alert) + Send),
) -> Result<BacktestReport, ControlError> {
    let store = setup.required_store().await?;
    let bus = setup.open_bus(&store).await?;
    let mut backtest = Backtest::new(draft, options);
    rules::replay(&mut backtest, &*bus, &store, each, |_| {}).await?;
    Ok(BacktestReport {
        events: backtest.events,
        forgotten: backtest.forgotten,
        rules: backtest.finish(),
        file: None,
    })
}

/// A path of `-` is standard input. `each` hears every alert, and `note` of lines that are skipped.
pub fn of_file(
    path: &Path,
    rules: Arc<RuleSet>,
    wallets: &[Address],
    options: BacktestOptions,
    each: &mut dyn FnMut(&Alert),
    note: impl Fn(String) + Send + 'static,
) -> Result<BacktestReport, ControlError> {
    let unreadable = |cause: io::Error| {
        ControlError::invalid(format!("cannot read {}: {cause}", path.display()))
    };
    let input = open(path).map_err(unreadable)?;

    // Decoding costs as much as matching, so it gets a core of its own.
    let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
    let name = path.display().to_string();
    let reader = std::thread::spawn(move || events::read_events(input, &name, &sender, note));

    let rules_beyond_feed = count_beyond_feed(&rules);
    let mut backtest = Backtest::new(Some(rules), options);
    backtest.step(
        PARTITION,
        Timestamp::UNIX_EPOCH,
        Event::Wallets(wallets.to_vec()),
    );
    replay_chunks(&mut backtest, chunks, each);

    let lines = match reader.join() {
        Ok(lines) => lines.map_err(unreadable)?,
        Err(panic) => std::panic::resume_unwind(panic),
    };
    if lines.events == 0 {
        return Err(ControlError::invalid(format!(
            "{} has no market events. Each line should be one JSON event from GrailSwap's feed",
            path.display()
        )));
    }
    Ok(BacktestReport {
        events: lines.events,
        forgotten: backtest.forgotten,
        rules: backtest.finish(),
        file: Some(FileReport {
            lines,
            rules_beyond_feed,
        }),
    })
}

fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        Ok(Box::new(io::stdin()))
    } else {
        Ok(Box::new(File::open(path)?))
    }
}

fn replay_chunks(
    backtest: &mut Backtest,
    chunks: mpsc::Receiver<events::Chunk>,
    each: &mut dyn FnMut(&Alert),
) {
    let mut announce = |alerts: Vec<Alert>| {
        for alert in &alerts {
            each(alert);
        }
    };
    for seen in chunks.into_iter().flatten() {
        announce(backtest.step(PARTITION, seen.observed_at, Event::Observation(seen)));
    }
    announce(backtest.end_events());
}

fn count_beyond_feed(rules: &RuleSet) -> usize {
    let kinds = rules.rules().iter().map(|rule| rule.kind());
    kinds
        .filter(|kind| !matches!(kind, AlertKind::Listing | AlertKind::Removal))
        .count()
}
