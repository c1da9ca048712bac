//! A backtest takes as long as its history, so it runs beside the requests that ask after it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use engine::{Backtest, BacktestOptions, RuleSet};
use market::{time, time::Timestamp};
use serde_json::{Value, json};
use tokio::{runtime::Handle, sync::watch};

use crate::{Service, registry::Reply, service::Failure};

/// A result that nobody has fetched by then is out of date.
const RESULT_LIFE: Duration = Duration::from_secs(60);

const MOST_RESULTS: usize = 32;

/// The draft's text, and how many hours count.
type Question = (String, Option<u32>);

#[derive(Default)]
pub(crate) struct Progress {
    events: usize,
    end: Option<(Instant, Result<Value, String>)>,
}

type Run = watch::Receiver<Progress>;

/// The run that is under way, and those whose result has yet to be fetched.
#[derive(Default)]
pub(crate) struct Backtests(Mutex<HashMap<Question, Run>>);

impl Backtests {
    fn runs(&self) -> MutexGuard<'_, HashMap<Question, Run>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn join_or_start(
        &self,
        service: &Service,
        rules: RuleSet,
        question: Question,
    ) -> Result<Run, Failure> {
        let mut runs = self.runs();
        let life = if runs.len() < MOST_RESULTS {
            RESULT_LIFE
        } else {
            Duration::ZERO
        };
        runs.retain(|_, run| {
            run.borrow()
                .end
                .as_ref()
                .is_none_or(|(at, _)| at.elapsed() < life)
        });
        if let Some(run) = runs.get(&question) {
            return Ok(run.clone());
        }
        let (turn, service, (progress, run)) = (
            service.heavy_turn()?,
            service.clone(),
            watch::channel(Progress::default()),
        );
        let ago = |hours: u32| time::before(Timestamp::now(), Duration::from_hours(hours.into()));
        let terms = BacktestOptions {
            from: question.1.map_or(Timestamp::MIN, ago),
            ..BacktestOptions::default()
        };
        // On a thread of its own, so that no request waits behind it.
        tokio::task::spawn_blocking(move || {
            let (mut study, mut ignore) = (Backtest::new(Some(Arc::new(rules)), terms), |_: &_| {});
            let note = |events| progress.send_modify(|progress| progress.events = events);
            let replayed = Handle::current().block_on(rules::replay(
                &mut study,
                &*service.bus,
                &service.desk.library,
                &mut ignore,
                note,
            ));
            let result = replayed
                .map(|()| json!(study.finish()))
                .map_err(|error| error.to_string());
            drop(turn);
            progress.send_modify(|progress| progress.end = Some((Instant::now(), result)));
        });
        runs.insert(question, run.clone());
        Ok(run)
    }

    pub async fn report(&self, mut run: Run, wait: Duration) -> Reply {
        let has_died = matches!(
            tokio::time::timeout(wait, run.wait_for(|run| run.end.is_some())).await,
            Ok(Err(_))
        );
        let (events, end) = {
            let progress = run.borrow();
            (
                progress.events,
                progress.end.clone().map(|(_, result)| result),
            )
        };
        let Some(result) = end.or(has_died.then(|| Err("the backtest stopped early".into())))
        else {
            return Ok(json!({"done": false, "events": events, "rules": []}));
        };
        self.runs().retain(|_, kept| !kept.same_channel(&run));
        Ok(json!({"done": true, "events": events, "rules": result.map_err(Failure::unavailable)?}))
    }
}
