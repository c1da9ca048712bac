//! The table behind the embedded log.

use jiff::Timestamp;

use crate::{Result, Store};

pub struct LogRow {
    pub offset: i64,
    pub partition: u32,
    pub payload: String,
}

impl Store {
    /// An offset that no record has had, even if retention has emptied the log.
    pub async fn next_log_offset(&self, stream: &str) -> Result<i64> {
        let highest = "SELECT COALESCE(MAX(next), 0) FROM (
                           SELECT MAX(seq) + 1 AS next FROM log
                           UNION ALL SELECT MAX(next_offset) FROM partitions WHERE stream = $1) AS \
                       ends";
        Ok(sqlx::query_scalar(highest)
            .bind(stream)
            .fetch_one(&self.reader)
            .await?)
    }

    /// Returns once all the rows are on disk.
    pub async fn append_log(&self, rows: &[&LogRow]) -> Result<()> {
        let now = Timestamp::now().as_microsecond();
        self.insert_synced(
            "INSERT INTO log (seq, part, written_at, payload) VALUES {rows}",
            4,
            rows,
            |query, row| {
                query
                    .bind(row.offset)
                    .bind(i64::from(row.partition))
                    .bind(now)
                    .bind(row.payload.as_str())
            },
        )
        .await
    }

    pub async fn read_log(&self, from: i64, limit: u32) -> Result<Vec<LogRow>> {
        let rows: Vec<(i64, i64, String)> = sqlx::query_as(
            "SELECT seq, part, payload FROM log WHERE seq >= $1 ORDER BY seq LIMIT $2",
        )
        .bind(from)
        .bind(i64::from(limit))
        .fetch_all(&self.reader)
        .await?;
        Ok(rows
            .into_iter()
            .map(|(offset, part, payload)| LogRow {
                offset,
                partition: part as u32,
                payload,
            })
            .collect())
    }
}
