//! How each channel is doing.

use market::time::Timestamp;
use serde::Deserialize;
use sqlx::FromRow;

use crate::{Result, Store, handle::Durability, sql::Query};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ChannelStatus {
    /// Why the last delivery failed, if it did.
    pub failure: Option<String>,
    /// The one before it failed too.
    pub keeps_failing: bool,
    /// The fingerprint of a destination that has been revoked. Nothing is sent to it.
    pub disabled: Option<String>,
}

pub(crate) fn upsert(id: &str, status: &ChannelStatus) -> Query<'static> {
    let upsert =
        "INSERT INTO channels (id, failure, keeps_failing, disabled) VALUES ($1, $2, $3, $4)
        ON CONFLICT (id) DO UPDATE SET failure = excluded.failure,
            keeps_failing = excluded.keeps_failing, disabled = excluded.disabled";
    sqlx::query(upsert)
        .bind(id)
        .bind(status.failure.clone())
        .bind(i64::from(status.keeps_failing))
        .bind(status.disabled.clone())
}

impl Store {
    pub async fn channel_status(&self, id: &str) -> Result<ChannelStatus> {
        #[derive(Default, FromRow)]
        struct Row {
            failure: Option<String>,
            keeps_failing: i64,
            disabled: Option<String>,
        }
        let select = "SELECT failure, keeps_failing, disabled FROM channels WHERE id = $1";
        let row: Option<Row> = sqlx::query_as(select)
            .bind(id)
            .fetch_optional(&self.reader)
            .await?;
        let Row {
            failure,
            keeps_failing,
            disabled,
        } = row.unwrap_or_default();
        Ok(ChannelStatus {
            failure,
            keeps_failing: keeps_failing == 1,
            disabled,
        })
    }

    pub async fn save_channel_status(&self, id: &str, status: &ChannelStatus) -> Result<()> {
        self.write(Durability::Synced, upsert(id, status)).await?;
        Ok(())
    }

    /// Enables a channel, queues its failed deliveries again and makes its waiting ones due.
    /// Returns how many now wait.
    pub async fn retry_channel(&self, id: &str) -> Result<u64> {
        let mut transaction = self.begin(Durability::Synced).await?;
        upsert(id, &ChannelStatus::default())
            .execute(&mut *transaction)
            .await?;
        let retry = "UPDATE deliveries SET state = 'pending', attempts = 0, due_at = $1
            WHERE channel = $2 AND state IN ('failed', 'pending')";
        let retry = sqlx::query(retry)
            .bind(Timestamp::now().as_microsecond())
            .bind(id);
        let waiting = retry.execute(&mut *transaction).await?.rows_affected();
        self.commit_and_wake(transaction).await?;
        Ok(waiting)
    }
}
