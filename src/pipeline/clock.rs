//! Notices when the machine's clock jumps, as after a correction or a sleep.

use std::time::{Duration, Instant};

use ingest::EventPublisher;
use market::{
    Event,
    time::{self, Timestamp},
};
use tokio::time::sleep;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LATEST: &str = "clock:latest";

/// The time of day as it would be if nobody had changed the clock since this was made.
#[derive(Clone, Copy)]
pub struct Steady(Timestamp, Instant);

impl Steady {
    pub fn start() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    pub fn now(self) -> Timestamp {
        time::after(self.0, self.1.elapsed())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the clock has jumped {way} by {}. If nobody meant it, check this machine's time service", time::roughly(*.by))]
pub struct Jump {
    way: &'static str,
    by: Duration,
}

pub async fn next_jump() -> Jump {
    loop {
        let steady = Steady::start();
        sleep(LOOK_EVERY).await;
        let (expected, now) = (steady.now(), Timestamp::now());
        if time::is_ahead(now, expected) {
            return Jump {
                way: "forward",
                by: time::between(expected, now),
            };
        } else if time::is_ahead(expected, now) {
            return Jump {
                way: "back",
                by: time::between(now, expected),
            };
        }
    }
}

/// Has the store and the rules correct what they dated in the future, also if the clock was set
/// back between two runs.
pub async fn mend_after_setbacks(publisher: &EventPublisher) -> ingest::Result<()> {
    let mut saved = publisher
        .store
        .checkpoint(LATEST)
        .await?
        .unwrap_or(Timestamp::MIN);
    loop {
        let now = Timestamp::now();
        let is_set_back = time::is_ahead(saved, now);
        if is_set_back {
            tracing::warn!(
                "the clock is {} behind where it was: correcting what is stored",
                time::roughly(time::between(now, saved))
            );
            publisher.deliver(Event::ClockSetBack).await?;
            publisher.store.rewind(now).await?;
        }
        if is_set_back || time::between(saved, now) > time::CLOCK_SLACK / 2 {
            publisher.store.save_checkpoint(LATEST, &now).await?;
            saved = now;
        }
        sleep(LOOK_EVERY).await;
    }
}
