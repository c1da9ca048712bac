//! A backtest takes as long as its history, so it runs beside the requests that ask after it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use bus::Bus;
use engine::{Backtest, RuleStats};
use market::Alert;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use store::Store;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, watch},
};

use crate::{ControlError, Result, words::DraftNotes};

/// A result that nobody has fetched by then is out of date.
const RESULT_LIFE: Duration = Duration::from_secs(60);
const MOST_RESULTS: usize = 32;

#[derive(Serialize, JsonSchema)]
pub struct BacktestReport {
    /// Until it is true, ask again with the same draft.
    pub done: bool,
    /// How many events have been replayed.
    pub events: usize,
    /// Empty until it is done.
    pub rules: Vec<RuleStats>,
    #[serde(flatten)]
    pub notes: DraftNotes,
}

/// Requests that ask the same share one run.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub draft: String,
    pub hours: Option<u32>,
}

#[derive(Clone, Default)]
pub(crate) struct Progress {
    events: usize,
    end: Option<End>,
}

#[derive(Clone)]
struct End {
    at: Instant,
    result: Result<Vec<RuleStats>>,
}

pub(crate) type Run = watch::Receiver<Progress>;

/// The run that is under way, and those whose result has yet to be fetched.
#[derive(Default)]
pub(crate) struct BacktestRuns(Mutex<HashMap<Question, Run>>);

impl BacktestRuns {
    pub fn join_or_start(
        &self,
        question: Question,
        start: impl FnOnce() -> Result<Run>,
    ) -> Result<Run> {
        let mut runs = self.0.lock();
        let has_room = runs.len() < MOST_RESULTS;
        runs.retain(|_, run| match &run.borrow().end {
            Some(end) => has_room && end.at.elapsed() < RESULT_LIFE,
            None => true,
        });
        if let Some(run) = runs.get(&question) {
            return Ok(run.clone());
        }
        let run = start()?;
        runs.insert(question, run.clone());
        Ok(run)
    }

    /// Waits up to `wait` for the run's end. A result is handed out once.
    pub async fn report(
        &self,
        mut run: Run,
        wait: Duration,
        notes: DraftNotes,
    ) -> Result<BacktestReport> {
        let ended = run.wait_for(|progress| progress.end.is_some());
        let has_died = matches!(tokio::time::timeout(wait, ended).await, Ok(Err(_)));
        let Progress { events, end } = run.borrow().clone();
        let result = match end {
            Some(end) => end.result,
            None if has_died => Err(ControlError::unavailable("the backtest stopped early")),
            None => {
                return Ok(BacktestReport {
                    done: false,
                    events,
                    rules: Vec::new(),
                    notes,
                });
            }
        };
        self.0.lock().retain(|_, kept| !kept.same_channel(&run));
        Ok(BacktestReport {
            done: true,
            events,
            rules: result?,
            notes,
        })
    }
}

/// Replays the stored history on a thread of its own, so that no request waits behind it.
pub(crate) fn spawn(
    mut backtest: Backtest,
    bus: Arc<dyn Bus>,
    store: Store,
    permit: OwnedSemaphorePermit,
) -> Run {
    let (sender, run) = watch::channel(Progress::default());
    tokio::task::spawn_blocking(move || {
        let mut ignore_alert = |_: &Alert| {};
        let note_events = |events: usize| sender.send_modify(|progress| progress.events = events);
        let replay = rules::replay(&mut backtest, &*bus, &store, &mut ignore_alert, note_events);
        let replayed = Handle::current().block_on(replay);
        let result = match replayed {
            Ok(()) => Ok(backtest.finish()),
            Err(error) => Err(ControlError::from(error)),
        };
        // Whoever sees the end can start the next run at once.
        drop(permit);
        let end = End {
            at: Instant::now(),
            result,
        };
        sender.send_modify(|progress| progress.end = Some(end));
    });
    run
}
