//! Reads the printing of each card in a saved page.

use std::path::Path;

use cards::{PrintingView, Slab};
use compact_str::CompactString;
use market::Address;
use serde::Serialize;

use crate::{Result, snapshot::read_page};

#[derive(Serialize)]
pub struct IdentifiedCard {
    pub mint: Address,
    #[serde(flatten)]
    pub printing: PrintingView,
    /// For a person to hold against the reading.
    #[serde(skip)]
    pub title: Option<CompactString>,
}

/// In the page's order, listed or not. `note` hears of the cards that are skipped.
pub fn in_page(path: &Path, note: impl Fn(String)) -> Result<Vec<IdentifiedCard>> {
    let batch = read_page(path, &note)?;
    if batch.foreign_rows > 0 {
        note(format!(
            "rows that are skipped for having no address on Solana: {}",
            batch.foreign_rows
        ));
    }
    let mut identified = Vec::new();
    for seen in batch.observations {
        let card = seen.card.unwrap_or_default();
        identified.push(IdentifiedCard {
            mint: seen.mint,
            printing: Slab::of(&card).printing.view(),
            title: card.name,
        });
    }
    Ok(identified)
}
