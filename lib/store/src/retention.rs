//! Keeps the tables bounded, without touching work that is still to be done.

use crate::Result;
use crate::Store;
use crate::handle::Durability;
use jiff::Timestamp;
use market::time;
use std::time::Duration;



/// Shorter than the life of the engine's tombstones, so that a forgotten listing cannot repeat a
/// stored alert's id.
pub const LONGEST_HISTORY: Duration = Duration::from_hours(30 * 24);

/// Each takes a cut-off time, and deletes a slice small enough that live writes hardly wait. This
/// one also takes the present, so as to look past what a wrong clock has dated in the future.
const READ_RECORDS: &str = "DELETE FROM log WHERE seq IN (
    SELECT seq FROM (SELECT seq, part, written_at FROM log WHERE written_at <= $2 ORDER BY seq \
                            LIMIT 1000) AS oldest
    JOIN partitions ON partitions.part = oldest.part
    WHERE written_at < $1 AND (seq < next_offset OR stream <> 'embedded'))";
const HISTORY_TABLES: [&str; 5] = [
    "DELETE FROM prices WHERE (mint, priced_at) IN (SELECT mint, priced_at FROM prices WHERE \
     priced_at < $1 LIMIT 1000)",
    "DELETE FROM deliveries WHERE state <> 'pending' AND alert_id IN (
        SELECT id FROM alerts JOIN deliveries ON id = alert_id WHERE created_at < $1 AND state <> \
     'pending' LIMIT 1000)",
    "DELETE FROM alerts WHERE id IN (
        SELECT id FROM alerts WHERE created_at < $1 AND NOT EXISTS (SELECT 1 FROM deliveries WHERE \
     alert_id = id) LIMIT 1000)",
    "DELETE FROM parked WHERE id IN (SELECT id FROM parked WHERE parked_at < $1 AND retry = 0 \
     LIMIT 1000)",
     "DELETE FROM rule_sets WHERE saved_at < $1 AND version < (SELECT MAX(version) FROM rule_sets)
        AND NOT EXISTS (SELECT 1 FROM partitions WHERE context LIKE '%' || id || '%')",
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
        let mut total = 0;
        for (delete, keep) in [(READ_RECORDS, log_retention)]
            .into_iter()
            .chain(HISTORY_TABLES.map(|sql| (sql, history_retention)))
        {
            loop {
                let query = sqlx::query(delete).bind(time::before(now, keep).as_microsecond());
                let query = if delete == READ_RECORDS {
                    query.bind(now.as_microsecond())
                } else {
                    query
                };
                let deleted = self.write(Durability::Derived, query).await?;
                total += deleted;
                if deleted == 0 {
                    break;
                }
            }
        }
        Ok(total)
    }

    /// After the clock has been set back, puts new alerts first again and makes waiting deliveries
    /// due.
    pub async fn rewind(&self, now: Timestamp) -> Result<()> {
        for update in [
            "UPDATE alerts SET stored_at = stored_at - ((SELECT MAX(stored_at) FROM alerts) - $1) \
             WHERE stored_at > $1",
            "UPDATE deliveries SET due_at = $1 WHERE state = 'pending' AND due_at > $1",
        ] {
            self.write(
                Durability::Derived,
                sqlx::query(update).bind(now.as_microsecond()),
            )
            .await?;
        }
        Ok(())
    }
}
