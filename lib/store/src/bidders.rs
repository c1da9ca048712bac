//! How much each wallet has bid in all. Ingest keeps it, for whoever has seen only one of the
//! wallet's bids.

use std::collections::HashMap;

use market::{Address, Usdc};

use crate::{
    Result, Store,
    handle::Durability,
    sql::{for_rows, micro, select_for, usdc},
};

impl Store {
    pub async fn save_commitments(&self, wallets: &[(Address, Usdc)]) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        let upsert = "INSERT INTO bidders (wallet, committed)
            VALUES {rows}
            ON CONFLICT (wallet) DO UPDATE SET committed = excluded.committed";
        for_rows(
            &mut transaction,
            upsert,
            2,
            wallets,
            |query, (wallet, sum)| query.bind(wallet.to_string()).bind(micro(*sum)),
        )
        .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn commitments(&self, wallets: &[Address]) -> Result<HashMap<Address, Usdc>> {
        let select = "SELECT wallet, committed FROM bidders WHERE wallet IN ({rows})";
        let rows: Vec<(String, i64)> = select_for(&self.reader, select, wallets).await?;
        let mut commitments = HashMap::new();
        for (wallet, sum) in rows {
            if let Ok(wallet) = wallet.parse() {
                commitments.insert(wallet, usdc(sum));
            }
        }
        Ok(commitments)
    }
}
