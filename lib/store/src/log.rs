//! The table behind the embedded log.

use crate::Result;
use crate::Store;
use crate::handle::Durability;
use crate::sql::Query;
use crate::sql::for_rows;
use crate::sql::with_rows;
use jiff::Timestamp;



/// Each count up to this is a statement to keep prepared.
const ROWS_IN_ONE_TRIP: usize = 32;

pub struct LogRow {
    pub offset: i64,
    pub partition: u32,
    pub payload: String,
}

impl LogRow {
    fn bind<'q>(&self, query: Query<'q>, written_at: i64) -> Query<'q> {
        query.bind(self.offset).bind(i64::from(self.partition)).bind(written_at).bind(self.payload.as_str())
    }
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
        const INSERT: &str = "INSERT INTO log (seq, part, written_at, payload) VALUES {rows}";
        let now = Timestamp::now().as_microsecond();
        if rows.is_empty() || rows.len() > ROWS_IN_ONE_TRIP {
            let mut transaction = self.begin(Durability::Synced).await?;
            for_rows(&mut transaction, INSERT, 4, rows, |query, row| row.bind(query, now)).await?;
            return Ok(transaction.commit().await?);
        }
        // One statement commits by itself, which spares an alert two trips to the database's thread.
        let sql = format!("{}{INSERT}", self.durability_setting(Durability::Synced));
        let mut query = sqlx::query(with_rows(&sql, rows.len(), 4, self.is_sqlite()));
        for row in rows {
            query = row.bind(query, now);
        }
        query.execute(&self.writer).await?;
        Ok(())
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
