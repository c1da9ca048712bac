use std::time::Duration;

use ingest::EventPublisher;
use market::time::Timestamp;
use store::ParkedBy;
use telemetry::METRICS;
use tokio::time::{Instant, sleep};

use super::clock::Steady;
use crate::config::Config;

const UPKEEP_EVERY: Duration = Duration::from_secs(2);
/// Totalling reads the whole book, so a larger book is totalled less often.
const REST_PER_ORDER: Duration = Duration::from_micros(250);
const PRUNE_EVERY: Duration = Duration::from_mins(10);

/// Replays, retention, and the gauges that come from the store.
pub async fn upkeep(
    publisher: &EventPublisher,
    config: &Config,
    steady: Steady,
) -> ingest::Result<()> {
    let (store, channels) = (
        &publisher.store,
        &[
            config.routes().to(None),
            vec![store::ChannelRouting::TRADER.into()],
        ]
        .concat(),
    );
    for origin in ParkedBy::ALL {
        METRICS.parked.with_label_values(&[origin.name()]);
    }
    for (channel, waiting) in store
        .count_pending()
        .await?
        .into_iter()
        .filter(|(channel, _)| !channels.contains(channel))
    {
        tracing::warn!(
            "{waiting} alerts wait for channel {channel}, which is not configured: add it back to \
             deliver them"
        );
    }
    let (mut prune_due, mut totals_due) = (Instant::now(), Instant::now());
    loop {
        ingest::replay_parked(publisher).await?;
        if Instant::now() >= totals_due {
            let totals = store.book_totals().await?;
            METRICS
                .inventory
                .with_label_values(&["listings"])
                .set(totals.listings);
            METRICS
                .inventory
                .with_label_values(&["bids"])
                .set(totals.open_bids);
            METRICS
                .funded_depth
                .set((totals.funded_depth.micro() / 1_000_000) as i64);
            totals_due =
                Instant::now() + REST_PER_ORDER * (totals.listings + totals.open_bids) as u32;
        }
        METRICS
            .inventory
            .with_label_values(&["parked"])
            .set(store.count_parked().await?);
        let pending = store.count_pending().await?;
        for channel in channels {
            METRICS
                .outbox_pending
                .with_label_values(&[channel])
                .set(pending.get(channel).copied().unwrap_or(0));
        }
        if Instant::now() >= prune_due {
            // A clock that jumps ahead must not age the history away.
            store
                .prune(
                    Timestamp::now().min(steady.now()),
                    config.log_retention,
                    config.history_retention,
                )
                .await?;
            prune_due = Instant::now()
                + PRUNE_EVERY.min(config.log_retention.min(config.history_retention) / 4);
        }
        sleep(UPKEEP_EVERY).await;
    }
}
