//! `identify`: which printing each card of a saved page is.

use std::{
    io::{BufWriter, Write},
    path::PathBuf,
};

use cards::PrintingView;
use clap::Args;
use control::identify::{self, IdentifiedCard};

use super::note;
use crate::{
    config::ConfigFiles,
    terminal::{count, print_table, write_json_line},
};

#[derive(Args)]
pub struct Identify {
    /// A saved page of Collector Crypt's /marketplace
    #[arg(value_name = "PAGE.json")]
    file: PathBuf,
    /// Print one line of JSON for each card
    #[arg(long)]
    json: bool,
}

impl Identify {
    pub fn execute(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        sources.load_card_words()?;
        let cards = identify::in_page(&self.file, note)?;
        if self.json {
            let mut out = BufWriter::new(std::io::stdout().lock());
            for card in &cards {
                write_json_line(&mut out, card)?;
            }
            out.flush()?;
        } else if !cards.is_empty() {
            print_table(&["title", "read as", "mint"], cards.iter().map(row))?;
        }
        let unsure = cards
            .iter()
            .filter(|card| card.printing.card.is_none())
            .count();
        note(format!("{}, {unsure} unsure", count(cards.len(), "card")));
        Ok(())
    }
}

fn row(card: &IdentifiedCard) -> Vec<String> {
    vec![
        card.title.as_deref().unwrap_or("-").to_owned(),
        describe(&card.printing),
        card.mint.to_string(),
    ]
}

/// `Pokemon · 1999 · Base Set · #4 · Charizard · English · 1st Edition`
pub fn describe(printing: &PrintingView) -> String {
    let known = [
        printing.franchise.as_deref().map(String::from),
        printing.year.map(|year| year.to_string()),
        printing.set.as_deref().map(String::from),
        printing.number.as_ref().map(|number| format!("#{number}")),
        printing.name.as_deref().map(String::from),
        printing.language.map(|language| format!("{language:?}")),
    ];
    let mut parts: Vec<String> = known.into_iter().flatten().collect();
    parts.extend(printing.variant.iter().map(ToString::to_string));
    if printing.card.is_none() {
        parts.push("(unsure)".into());
    }
    parts.join(" · ")
}
