//! Where one step leaves a trade, and the ways in which a step ends early.

use std::time::Duration;

use market::TradeState;
use signer::{Refusal, RefusalKind};
use store::{StoreError, Wait};
use telemetry::METRICS;
use venues::VenueError;

use crate::error::TradeError;

const READ_LIMIT: Duration = Duration::from_secs(10);

pub(crate) enum Step {
    /// It is in this state, with this detail.
    To(TradeState, Option<String>),
    /// It stays as it was, and the step is tried again.
    Retry {
        /// Nothing for the usual backoff.
        after: Option<Duration>,
        why: String,
        waiting_for: Option<Wait>,
    },
    Propose(String),
    /// It fails, and trading halts.
    Mismatch(String),
}

impl Step {
    pub fn because(state: TradeState, why: impl ToString) -> Self {
        Self::To(state, Some(why.to_string()))
    }

    pub fn skip(why: impl ToString) -> Self {
        Self::because(TradeState::Skipped, why)
    }

    pub fn retry(after: Option<Duration>, why: impl ToString) -> Self {
        Self::Retry {
            after,
            why: why.to_string(),
            waiting_for: None,
        }
    }

    /// What the signer's refusal calls for. It is counted in the metrics too.
    pub fn after_refusal(Refusal { kind, why }: Refusal) -> Self {
        METRICS.refusals.with_label_values(&[kind.name()]).inc();
        match kind {
            RefusalKind::Mandate => Self::skip(why),
            RefusalKind::NeedsApproval => Self::Propose(why),
            RefusalKind::Mismatch => {
                Self::Mismatch(format!("the signer refused GrailSwap's transaction: {why}"))
            }
            RefusalKind::StaleBlockhash => Self::Retry {
                after: None,
                why,
                waiting_for: Some(Wait::KnownBlockhash),
            },
            RefusalKind::WouldFail | RefusalKind::Unavailable => Self::retry(None, why),
        }
    }
}

/// Why a step did not reach its last line.
pub(crate) enum Stop {
    /// Something on the way has already decided where it leaves the trade.
    Early(Step),
    Error(TradeError),
}

pub(crate) type StepResult<T = Step> = Result<T, Stop>;

impl From<Step> for Stop {
    fn from(step: Step) -> Self {
        Self::Early(step)
    }
}

impl From<TradeError> for Stop {
    fn from(error: TradeError) -> Self {
        Self::Error(error)
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Error(error.into())
    }
}

/// A read that fails has the step tried again, for as long as the trade lives.
pub(crate) async fn read_or_retry<T>(
    read: impl Future<Output = venues::Result<T>>,
) -> StepResult<T> {
    let answer = with_timeout(read).await;
    answer.map_err(|error| Stop::Early(Step::retry(error.retry_after(), error)))
}

/// Trades take their steps in turn, so a read that waits out a rate limit would hold up all of
/// them.
pub(crate) async fn with_timeout<T>(
    read: impl Future<Output = venues::Result<T>>,
) -> venues::Result<T> {
    match tokio::time::timeout(READ_LIMIT, read).await {
        Ok(answer) => answer,
        Err(_) => Err(VenueError::unreachable(
            "a service that the trade needs",
            "no answer within 10 s",
        )),
    }
}
