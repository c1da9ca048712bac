//! Small named values: cursors and request budgets.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::AnyConnection;

use crate::{
    Result, RoutedAlert, Store,
    connect::Durability,
    outbox,
    sql::{from_json, to_json},
};

impl Store {
    pub async fn checkpoint<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value: Option<String> =
            sqlx::query_scalar("SELECT value FROM checkpoints WHERE name = $1")
                .bind(name)
                .fetch_optional(&self.reader)
                .await?;
        value.map_or(Ok(None), |json| from_json(&json, name))
    }

    /// Returns once the value is on disk.
    pub async fn save_checkpoint(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        write(&mut transaction, name, to_json(value)).await?;
        Ok(transaction.commit().await?)
    }

    /// Saves a value together with the alerts that tell of it.
    pub async fn save_and_raise(
        &self,
        name: &str,
        value: &impl Serialize,
        alerts: &[RoutedAlert],
    ) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        write(&mut transaction, name, to_json(value)).await?;
        outbox::enqueue(&mut transaction, alerts).await?;
        self.commit_and_wake(transaction).await
    }

    /// Succeeds if the database takes a write now. Only a real one shows a full disk.
    pub async fn check(&self) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        write(&mut transaction, "store:check", "null".into()).await?;
        sqlx::query("DELETE FROM checkpoints WHERE name = 'store:check'")
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Changes a value while no other process can. A missing one starts as its default.
    pub async fn update_checkpoint<T, R>(
        &self,
        name: &str,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        let mut transaction = self.begin(Durability::Derived).await?;
        // The idle update takes the row's lock.
        let json: String = sqlx::query_scalar(
            "INSERT INTO checkpoints (name, value) VALUES ($1, 'null')
             ON CONFLICT (name) DO UPDATE SET value = checkpoints.value RETURNING value",
        )
        .bind(name)
        .fetch_one(&mut *transaction)
        .await?;
        let mut value = from_json::<Option<T>>(&json, name)?.unwrap_or_default();
        let result = change(&mut value);
        write(&mut transaction, name, to_json(&value)).await?;
        transaction.commit().await?;
        Ok(result)
    }
}

async fn write(connection: &mut AnyConnection, name: &str, json: String) -> Result<()> {
    sqlx::query(
        "INSERT INTO checkpoints (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET \
         value = excluded.value",
    )
    .bind(name)
    .bind(json)
    .execute(connection)
    .await?;
    Ok(())
}
