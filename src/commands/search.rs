//! `search`: the listings that fit a collector's words, cheapest first.

use std::{
    io::{BufWriter, Write},
    path::PathBuf,
};

use clap::Args;
use control::search::{CardSearch, FoundListing, SearchReport};
use market::text;
use notifier::render::{discount, dollars};

use super::{note, scan::show_progress};
use crate::{
    config::ConfigFiles,
    terminal::{count, print_table, write_json_line},
};

const HEADINGS: [&str; 5] = [">ask", ">insured", ">vs insured", "card", "mint"];

#[derive(Args)]
pub struct Search {
    /// The card as a collector names it, such as "base set zard psa 9+"
    #[arg(required = true)]
    words: Vec<String>,
    /// Read a saved page of Collector Crypt's /marketplace, in place of the live book
    #[arg(long, value_name = "PAGE.json")]
    from: Option<PathBuf>,
    /// Print one line of JSON for each listing
    #[arg(long)]
    json: bool,
}

impl Search {
    pub async fn execute(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        let report = match &self.from {
            Some(path) => {
                sources.load_card_words()?;
                self.read_words()?.in_page(path, note).await?
            }
            None => {
                let setup = sources.config()?.setup();
                self.read_words()?
                    .on_market(&setup, show_progress()?)
                    .await?
            }
        };
        // What a search that broke off has found is shown before the error.
        if report.failure.is_none() || !report.found.is_empty() {
            self.show(&report)?;
        }
        match report.failure {
            Some(failure) => Err(failure.into()),
            None => Ok(()),
        }
    }

    /// Says at once how they were understood, since reading the market takes minutes.
    fn read_words(&self) -> anyhow::Result<CardSearch> {
        let search = CardSearch::new(&self.words.join(" "))?;
        note(format!(
            "looking for: {}",
            text::printable(&search.meaning())
        ));
        Ok(search)
    }

    fn show(&self, report: &SearchReport) -> std::io::Result<()> {
        if self.json {
            let mut out = BufWriter::new(std::io::stdout().lock());
            for found in &report.found {
                write_json_line(&mut out, found)?;
            }
            out.flush()?;
        } else if !report.found.is_empty() {
            print_table(&HEADINGS, report.found.iter().map(row))?;
        }
        let listings = count(report.listings, "listing");
        note(format!("found {} of {listings}", report.found.len()));
        for hint in &report.hints {
            note(hint.clone());
        }
        Ok(())
    }
}

fn row(found: &FoundListing) -> Vec<String> {
    let listing = &found.listing;
    vec![
        listing.price_usdc.map_or("-".into(), dollars),
        listing.insured_value_usdc.map_or("-".into(), dollars),
        listing.price_to_insured_pct.map_or("-".into(), discount),
        listing.name.as_deref().unwrap_or("-").to_owned(),
        listing.mint.to_string(),
    ]
}
