//! The catalogue: the facts of every card that Collector Crypt has shown us.

use crate::Result;
use crate::Store;
use crate::handle::Durability;
use crate::sql::for_rows;
use crate::sql::keyed;
use crate::sql::select_for;
use crate::sql::to_json;
use market::Address;
use market::Card;
use std::collections::HashMap;



impl Store {
    /// No mint may appear twice.
    pub async fn save_cards(&self, cards: &[(Address, Card)]) -> Result<()> {
        let upsert = "INSERT INTO cards (mint, facts) VALUES {rows} ON CONFLICT (mint) DO UPDATE \
                      SET facts = excluded.facts";
        // In slices, so that a live event never waits long for the writer.
        for slice in cards.chunks(64) {
            let mut transaction = self.begin(Durability::Derived).await?;
            for_rows(&mut transaction, upsert, 2, slice, |query, (mint, card)| {
                query.bind(mint.to_string()).bind(to_json(card))
            })
            .await?;
            transaction.commit().await?;
        }
        Ok(())
    }

    pub async fn cards(&self, mints: &[Address]) -> Result<HashMap<Address, Card>> {
        let rows = select_for(&self.reader,
            "SELECT mint, facts FROM cards WHERE mint IN ({rows})",
            mints,
        )
        .await?;
        rows.into_iter().map(keyed).collect()
    }

    /// The next page of the whole catalogue.
    pub async fn cards_after(&self, last: Option<Address>) -> Result<Vec<(Address, Card)>> {
        let page = sqlx::query_as(
            "SELECT mint, facts FROM cards WHERE mint > $1 ORDER BY mint LIMIT 1000",
        );
        let rows = page
            .bind(last.map(|mint| mint.to_string()).unwrap_or_default())
            .fetch_all(&self.reader)
            .await?;
        rows.into_iter().map(keyed).collect()
    }
}
