//! Keeps the tables bounded, without touching work that is still to be done.

use std::time::Duration;

use jiff::Timestamp;
use market::time;

use crate::{Result, Store, handle::Durability};

/// Shorter than the life of the engine's tombstones, so that a forgotten listing cannot repeat a
/// stored alert's id.
pub const LONGEST_HISTORY: Duration = Duration::from_hours(30 * 24);

// Each statement takes a cut-off time, and deletes a slice small enough that live writes hardly
// wait.

/// It also takes the present, so as to look past what a wrong clock has dated in the future.
const DELETE_READ_RECORDS: &str = "DELETE FROM log
    WHERE seq IN (
        SELECT seq FROM (
            SELECT seq, part, written_at FROM log
            WHERE written_at <= $2
            ORDER BY seq
            LIMIT 1000
        ) AS oldest
        JOIN partitions ON partitions.part = oldest.part
        WHERE written_at < $1 AND (seq < next_offset OR stream <> 'embedded')
    )";

const DELETE_PRICES: &str = "DELETE FROM prices
    WHERE (mint, priced_at) IN (
        SELECT mint, priced_at FROM prices
        WHERE priced_at < $1
        LIMIT 1000
    )";

const DELETE_DELIVERIES: &str = "DELETE FROM deliveries
    WHERE state NOT IN ('pending', 'sending') AND alert_id IN (
        SELECT id FROM alerts
        JOIN deliveries ON id = alert_id
        WHERE created_at < $1 AND state NOT IN ('pending', 'sending')
        LIMIT 1000
    )";

const DELETE_ALERTS: &str = "DELETE FROM alerts
    WHERE id IN (
        SELECT id FROM alerts
        WHERE created_at < $1 AND NOT EXISTS (SELECT 1 FROM deliveries WHERE alert_id = id)
        LIMIT 1000
    )";

const DELETE_PARKED: &str = "DELETE FROM parked
    WHERE id IN (
        SELECT id FROM parked
        WHERE parked_at < $1 AND retry = 0
        LIMIT 1000
    )";

const DELETE_RULE_SETS: &str = "DELETE FROM rule_sets
    WHERE saved_at < $1
        AND version < (SELECT MAX(version) FROM rule_sets)
        AND NOT EXISTS (SELECT 1 FROM partitions WHERE context LIKE '%' || id || '%')";

/// Deliveries come before alerts, since an alert stays while it has one.
const DELETE_HISTORY: [&str; 5] = [
    DELETE_PRICES,
    DELETE_DELIVERIES,
    DELETE_ALERTS,
    DELETE_PARKED,
    DELETE_RULE_SETS,
];

impl Store {
    /// Removes log records that the rules have read and that are older than `log_retention`, and
    /// history that is older than `history_retention`. Returns how many rows went.
    pub async fn prune(
        &self,
        now: Timestamp,
        log_retention: Duration,
        history_retention: Duration,
    ) -> Result<u64> {
        let log_cutoff = time::before(now, log_retention);
        let history_cutoff = time::before(now, history_retention);
        let mut total = self
            .delete_in_slices(DELETE_READ_RECORDS, &[log_cutoff, now])
            .await?;
        for delete in DELETE_HISTORY {
            total += self.delete_in_slices(delete, &[history_cutoff]).await?;
        }
        Ok(total)
    }

    /// Repeats a statement until it deletes nothing. Returns how many rows went.
    async fn delete_in_slices(&self, delete: &'static str, times: &[Timestamp]) -> Result<u64> {
        let mut total = 0;
        loop {
            let mut query = sqlx::query(delete);
            for at in times {
                query = query.bind(at.as_microsecond());
            }
            let deleted = self.write(Durability::Derived, query).await?;
            if deleted == 0 {
                return Ok(total);
            }
            total += deleted;
        }
    }

    /// After the clock has been set back, puts new alerts first again and makes waiting deliveries
    /// due.
    pub async fn rewind(&self, now: Timestamp) -> Result<()> {
        let move_alerts_back = "UPDATE alerts
            SET stored_at = stored_at - ((SELECT MAX(stored_at) FROM alerts) - $1)
            WHERE stored_at > $1";
        let make_deliveries_due = "UPDATE deliveries
            SET due_at = $1
            WHERE state = 'pending' AND due_at > $1";
        for update in [move_alerts_back, make_deliveries_due] {
            let query = sqlx::query(update).bind(now.as_microsecond());
            self.write(Durability::Derived, query).await?;
        }
        Ok(())
    }
}
