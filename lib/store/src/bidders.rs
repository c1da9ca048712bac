//! How much each wallet has bid in all. Ingest keeps it, for whoever has seen only one of the
//! wallet's bids.

use crate::Result;
use crate::Store;
use crate::handle::Durability;
use crate::sql::for_rows;
use crate::sql::micro;
use crate::sql::select_for;
use crate::sql::usdc;
use market::Address;
use market::Usdc;
use std::collections::HashMap;



impl Store {
    pub async fn save_commitments(&self, wallets: &[(Address, Usdc)]) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        let upsert = "INSERT INTO bidders (wallet, committed) VALUES {rows}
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
        Ok(rows
            .into_iter()
            .filter_map(|(wallet, sum)| Some((wallet.parse().ok()?, usdc(sum))))
            .collect())
    }
}
