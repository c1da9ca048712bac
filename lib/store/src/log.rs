//! The table behind the embedded log.

use jiff::Timestamp;

use crate::{
    Result, Store,
    handle::Durability,
    sql::{Query, for_rows, with_rows},
};

/// Each count up to this is a statement to keep prepared.
const ROWS_IN_ONE_TRIP: usize = 32;

#[derive(sqlx::FromRow)]
pub struct LogRow {
    #[sqlx(rename = "seq")]
    pub offset: i64,
    #[sqlx(rename = "part", try_from = "i64")]
    pub partition: u32,
    pub payload: String,
}

impl LogRow {
    fn bind<'q>(&self, query: Query<'q>, written_at: i64) -> Query<'q> {
        query
            .bind(self.offset)
            .bind(i64::from(self.partition))
            .bind(written_at)
            .bind(self.payload.as_str())
    }
}

impl Store {
    /// An offset that no record has had, even if retention has emptied the log.
    pub async fn next_log_offset(&self, stream: &str) -> Result<i64> {
        let highest = "SELECT COALESCE(MAX(next), 0) FROM (
                SELECT MAX(seq) + 1 AS next FROM log
                UNION ALL
                SELECT MAX(next_offset) FROM partitions WHERE stream = $1
            ) AS ends";
        let query = sqlx::query_scalar(highest).bind(stream);
        Ok(query.fetch_one(&self.reader).await?)
    }

    /// Returns once all the rows are on disk.
    pub async fn append_log(&self, rows: &[&LogRow]) -> Result<()> {
        const INSERT: &str = "INSERT INTO log (seq, part, written_at, payload) VALUES {rows}";
        let now = Timestamp::now().as_microsecond();
        if rows.is_empty() || rows.len() > ROWS_IN_ONE_TRIP {
            let mut transaction = self.begin(Durability::Synced).await?;
            for_rows(&mut transaction, INSERT, 4, rows, |query, row| {
                row.bind(query, now)
            })
            .await?;
            transaction.commit().await?;
            return Ok(());
        }
        // One statement commits by itself, which spares an alert two trips to the database's
        // thread.
        let sql = format!("{}{INSERT}", self.durability_setting(Durability::Synced));
        let mut query = sqlx::query(with_rows(&sql, rows.len(), 4, self.is_sqlite()));
        for row in rows {
            query = row.bind(query, now);
        }
        query.execute(&self.writer).await?;
        Ok(())
    }

    pub async fn read_log(&self, from: i64, limit: u32) -> Result<Vec<LogRow>> {
        let select = "SELECT seq, part, payload FROM log
            WHERE seq >= $1
            ORDER BY seq
            LIMIT $2";
        let query = sqlx::query_as(select).bind(from).bind(i64::from(limit));
        Ok(query.fetch_all(&self.reader).await?)
    }
}
