//! The request budgets that processes share.

use async_trait::async_trait;
use net::{
    NetError,
    budget::{BudgetLedger, SpendingChange},
};

use crate::Store;

#[async_trait]
impl BudgetLedger for Store {
    async fn update(&self, name: &str, change: SpendingChange<'_>) -> net::Result<()> {
        let updated = self
            .update_checkpoint(&format!("budget:{name}"), change)
            .await;
        updated.map_err(|error| NetError::Ledger(error.into()))
    }
}
