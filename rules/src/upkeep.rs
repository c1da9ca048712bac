//! Retention, and the gauges that come from the store.

use std::time::Duration;

use market::time::Timestamp;
use store::{BookTotals, ChannelRouting, ParkedBy, Store, StoreError};
use telemetry::METRICS;
use tokio::time::{Instant, sleep};

use crate::clock::SteadyClock;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Totalling reads the whole book, so a larger book is totalled less often.
const REST_PER_ORDER: Duration = Duration::from_micros(250);
const PRUNE_EVERY: Duration = Duration::from_mins(10);

pub struct Upkeep {
    pub store: Store,
    pub routing: ChannelRouting,
    pub log_retention: Duration,
    pub history_retention: Duration,
    /// From the start of the process.
    pub steady_clock: SteadyClock,
}

impl Upkeep {
    pub async fn run(&self) -> Result<(), StoreError> {
        for parked_by in ParkedBy::ALL {
            METRICS.parked.with_label_values(&[parked_by.name()]);
        }
        let mut channels = self.routing.to(None);
        channels.push(ChannelRouting::TRADER.into());
        self.warn_of_missing_channels(&channels).await?;

        let mut totals_due = Instant::now();
        let mut prune_due = Instant::now();
        loop {
            if Instant::now() >= totals_due {
                let orders = self.total_book().await?;
                totals_due = Instant::now() + REST_PER_ORDER * orders;
            }
            self.count_waiting(&channels).await?;
            if Instant::now() >= prune_due {
                // A clock that jumps ahead must not age the history away.
                let now = Timestamp::now().min(self.steady_clock.now());
                self.store
                    .prune(now, self.log_retention, self.history_retention)
                    .await?;
                let shortest = self.log_retention.min(self.history_retention);
                prune_due = Instant::now() + PRUNE_EVERY.min(shortest / 4);
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn warn_of_missing_channels(&self, channels: &[String]) -> Result<(), StoreError> {
        for (channel, waiting) in self.store.count_pending().await? {
            if !channels.contains(&channel) {
                tracing::warn!(
                    "{waiting} alerts wait for channel {channel}, which is not configured: add it \
                     back to deliver them"
                );
            }
        }
        Ok(())
    }

    /// Returns how many listings and bids there are.
    async fn total_book(&self) -> Result<u32, StoreError> {
        let BookTotals {
            listings,
            open_bids,
            funded_depth,
        } = self.store.book_totals().await?;
        METRICS
            .inventory
            .with_label_values(&["listings"])
            .set(listings);
        METRICS
            .inventory
            .with_label_values(&["bids"])
            .set(open_bids);
        METRICS
            .funded_depth
            .set((funded_depth.micro() / 1_000_000) as i64);
        Ok((listings + open_bids) as u32)
    }

    async fn count_waiting(&self, channels: &[String]) -> Result<(), StoreError> {
        METRICS
            .inventory
            .with_label_values(&["parked"])
            .set(self.store.count_parked().await?);
        let pending = self.store.count_pending().await?;
        for channel in channels {
            let waiting = pending.get(channel).copied().unwrap_or(0);
            METRICS
                .outbox_pending
                .with_label_values(&[channel])
                .set(waiting);
        }
        Ok(())
    }
}
