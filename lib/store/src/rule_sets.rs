//! Rule sets by id. The log carries only the id, since a set can run to megabytes.

use jiff::Timestamp;

use crate::{Result, Store, connect::Durability};

impl Store {
    pub async fn save_rule_set(&self, id: &str, body: &str) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        sqlx::query(
            "INSERT INTO rule_sets (id, saved_at, body) VALUES ($1, $2, $3)
             ON CONFLICT (id) DO UPDATE SET saved_at = excluded.saved_at",
        )
        .bind(id)
        .bind(Timestamp::now().as_microsecond())
        .bind(body)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn rule_set(&self, id: &str) -> Result<Option<String>> {
        Ok(
            sqlx::query_scalar("SELECT body FROM rule_sets WHERE id = $1")
                .bind(id)
                .fetch_optional(&self.reader)
                .await?,
        )
    }
}
