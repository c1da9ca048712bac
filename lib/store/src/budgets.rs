//! The request budgets that processes share.

use async_trait::async_trait;
use net::{
    NetError,
    budget::{BudgetLedger, Spending, SpendingChange},
};
use sqlx::AnyConnection;

use crate::{
    Result, Store,
    handle::Durability,
    sql::{from_json, to_json},
};

#[async_trait]
impl BudgetLedger for Store {
    async fn update(&self, name: &str, change: SpendingChange<'_>) -> net::Result<()> {
        let updated = self.update_budget(name, change).await;
        updated.map_err(|error| NetError::Ledger(error.into()))
    }
}

impl Store {
    async fn update_budget(&self, name: &str, change: SpendingChange<'_>) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        // The idle update takes the row's lock.
        let lock = "INSERT INTO request_budgets (name, spending) VALUES ($1, $2)
            ON CONFLICT (name) DO UPDATE SET spending = request_budgets.spending
            RETURNING spending";
        let lock = sqlx::query_scalar(lock)
            .bind(name)
            .bind(to_json(&Spending::default()));
        let json: String = lock.fetch_one(&mut *transaction).await?;
        let mut spending = from_json(&json, "request budget")?;
        change(&mut spending);
        write(&mut transaction, name, &spending).await?;
        Ok(transaction.commit().await?)
    }
}

pub(crate) async fn write(
    connection: &mut AnyConnection,
    name: &str,
    spending: &Spending,
) -> Result<()> {
    let upsert = "INSERT INTO request_budgets (name, spending) VALUES ($1, $2)
        ON CONFLICT (name) DO UPDATE SET spending = excluded.spending";
    sqlx::query(upsert)
        .bind(name)
        .bind(to_json(spending))
        .execute(connection)
        .await?;
    Ok(())
}
