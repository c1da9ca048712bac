//! The catalogue: the facts of every card that Collector Crypt has shown us.

use std::collections::HashMap;

use market::{Address, Card};

use crate::{
    Result, Store,
    handle::Durability,
    sql::{for_rows, keyed, select_for, to_json},
};

impl Store {
    /// No mint may appear twice.
    pub async fn save_cards(&self, cards: &[(Address, Card)]) -> Result<()> {
        let upsert = "INSERT INTO cards (mint, facts)
            VALUES {rows}
            ON CONFLICT (mint) DO UPDATE SET facts = excluded.facts";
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
        let select = "SELECT mint, facts FROM cards WHERE mint IN ({rows})";
        let rows = select_for(&self.reader, select, mints).await?;
        rows.into_iter().map(keyed).collect()
    }

    /// The next page of the whole catalogue.
    pub async fn cards_after(&self, last: Option<Address>) -> Result<Vec<(Address, Card)>> {
        let select = "SELECT mint, facts FROM cards
            WHERE mint > $1
            ORDER BY mint
            LIMIT 1000";
        let last = last.map(|mint| mint.to_string()).unwrap_or_default();
        let query = sqlx::query_as(select).bind(last);
        let rows = query.fetch_all(&self.reader).await?;
        rows.into_iter().map(keyed).collect()
    }
}
