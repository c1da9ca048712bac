//! Notices when the machine's clock jumps, as after a correction or a sleep.

use std::time::Duration;

use bus::Bus;
use market::{Envelope, Event, time, time::Timestamp};
use store::Store;
use tokio::time::{Instant, sleep};

use crate::ServiceError;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The time of day as it would be if nobody had changed the clock since this was made.
#[derive(Clone, Copy)]
pub struct SteadyClock {
    time_of_day: Timestamp,
    started: Instant,
}

impl SteadyClock {
    pub fn start() -> Self {
        Self {
            time_of_day: Timestamp::now(),
            started: Instant::now(),
        }
    }

    pub fn now(self) -> Timestamp {
        time::after(self.time_of_day, self.started.elapsed())
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the clock has jumped {way} by {}. If nobody meant it, check this machine's time service",
    time::roughly(*.by)
)]
pub struct Jump {
    way: &'static str,
    by: Duration,
}

pub async fn next_jump() -> Jump {
    loop {
        let steady = SteadyClock::start();
        sleep(LOOK_EVERY).await;
        let expected = steady.now();
        let now = Timestamp::now();
        if time::is_ahead(now, expected) {
            return Jump {
                way: "forward",
                by: time::between(expected, now),
            };
        }
        if time::is_ahead(expected, now) {
            return Jump {
                way: "back",
                by: time::between(now, expected),
            };
        }
    }
}

/// Has the store and the engines correct what they dated in the future, also if the clock was set
/// back between two runs.
pub async fn mend_after_setbacks(
    store: &Store,
    bus: &(dyn Bus + 'static),
) -> Result<(), ServiceError> {
    let mut saved = store.latest_time().await?.unwrap_or(Timestamp::MIN);
    loop {
        let now = Timestamp::now();
        let is_set_back = time::is_ahead(saved, now);
        if is_set_back {
            let gap = time::roughly(time::between(now, saved));
            tracing::warn!("the clock is {gap} behind where it was: correcting what is stored");
            bus.publish([Envelope::new(Event::ClockSetBack)]).await?;
            store.rewind(now).await?;
        }
        if is_set_back || time::between(saved, now) > time::CLOCK_SLACK / 2 {
            store.save_latest_time(now).await?;
            saved = now;
        }
        sleep(LOOK_EVERY).await;
    }
}
