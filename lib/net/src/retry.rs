//! The one retry policy: exponential from a quarter of a second, with jitter, and never sooner than
//! we were told.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

const FIRST: Duration = Duration::from_millis(250);
/// Jitter adds up to as much again.
const LONGEST: Duration = Duration::from_secs(8);

/// What the policy needs to know of an error.
pub trait Failure: std::fmt::Display {
    /// How long the other side has asked us to wait.
    fn retry_after(&self) -> Option<Duration>;

    /// Whether asking again would only get the same answer.
    fn is_final(&self) -> bool;
}

/// The wait after the `failures`-th failure in a row.
pub fn delay(failures: u32, retry_after: Option<Duration>) -> Duration {
    let policy = ExponentialBuilder::new()
        .with_min_delay(FIRST)
        .with_max_delay(LONGEST)
        .with_jitter()
        .without_max_times();
    let backoff = policy
        .build()
        .nth(failures.clamp(1, 16) as usize - 1)
        .unwrap_or(LONGEST);
    backoff.max(retry_after.unwrap_or_default())
}

/// Makes a request up to `tries` times. An answer that cannot change, or a long wait, ends it at
/// once.
pub async fn up_to<T, E, Request>(tries: u32, request: impl Fn() -> Request) -> Result<T, E>
where
    E: Failure,
    Request: Future<Output = Result<T, E>>,
{
    let mut backoff = Backoff::default();
    loop {
        let error = match request().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let wait = backoff.failed(error.retry_after());
        if error.is_final() || backoff.failures() >= tries || wait > LONGEST * 2 {
            return Err(error);
        }
        tokio::time::sleep(wait).await;
    }
}

/// Makes a request again and again, until it succeeds.
pub async fn until_done<T, E, Request>(request: impl Fn() -> Request) -> T
where
    E: Failure,
    Request: Future<Output = Result<T, E>>,
{
    let mut backoff = Backoff::default();
    loop {
        match request().await {
            Ok(value) => return value,
            Err(error) => {
                tracing::debug!("trying again: {error}");
                tokio::time::sleep(backoff.failed(error.retry_after())).await;
            }
        }
    }
}

/// Counts failures in a row.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Records a failure and returns how long to wait.
    pub fn failed(&mut self, retry_after: Option<Duration>) -> Duration {
        self.failures = self.failures.saturating_add(1);
        delay(self.failures, retry_after)
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_within_a_second_levels_off_and_obeys_the_server() {
        let firsts: Vec<_> = (0..20).map(|_| delay(1, None)).collect();
        assert!(firsts.iter().all(|wait| (FIRST..=FIRST * 2).contains(wait)));
        assert!(firsts.iter().any(|wait| *wait != firsts[0]), "no jitter");
        assert!((LONGEST..=LONGEST * 2).contains(&delay(u32::MAX, None)));
        assert_eq!(
            delay(1, Some(Duration::from_secs(2285))),
            Duration::from_secs(2285)
        );
    }
}
