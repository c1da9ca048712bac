//! `import`: prints a rule file for a watchlist, and says how each row was understood.

use std::{collections::HashMap, path::PathBuf};

use clap::Args;
use control::{fits::RuleFit, import::CatalogueCheck};
use engine::watchlist::{Options, Watchlist};
use market::text;

use crate::{
    config::Config,
    terminal::{count, say},
};

#[derive(Args)]
pub struct Import {
    /// An export of Collectr, PSA, TCGplayer or PriceCharting, a CSV file, or one card a line
    file: PathBuf,
    /// Begins each rule's id
    #[arg(long, default_value = "watch")]
    prefix: String,
    /// Take this percentage of each row's amount as its limit
    #[arg(
        long,
        value_name = "N",
        default_value_t = 100,
        value_parser = clap::value_parser!(u16).range(1..=1000)
    )]
    pct: u16,
}

impl Import {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let options = Options {
            prefix: self.prefix,
            pct: self.pct,
        };
        let imported = control::import::import(&config.setup(), &self.file, &options).await?;
        let watchlist = &imported.watchlist;
        report_rows(watchlist);
        match &imported.check {
            CatalogueCheck::Done(fits) => report_fits(watchlist, fits),
            CatalogueCheck::NoCatalogue => report(
                "The rows were not checked against the market's cards, since none are stored. \
                 `slabscout run` stores them.",
            ),
            CatalogueCheck::Failed(error) => report(&format!(
                "The rows were not checked against the market's cards: {error}"
            )),
        }
        say!("{}", watchlist.rule_file.trim_end())?;
        Ok(())
    }
}

fn report_rows(watchlist: &Watchlist) {
    let mut unlimited = 0;
    for (id, entry) in &watchlist.entries {
        report(&format!("line {}, {id}: {entry}", entry.line));
        if !entry.has_limit() {
            unlimited += 1;
        }
    }
    for row in &watchlist.left_out {
        report(&row.to_string());
    }
    let unused = &watchlist.unused_headings;
    if !unused.is_empty() {
        let columns = count(unused.len(), "column");
        report(&format!("{columns} not used: {}", unused.join(", ")));
    }
    if unlimited > 0 {
        let rules = count(unlimited, "rule");
        report(&format!(
            "{rules} will alert at any price. A `max price` column sets a limit."
        ));
    }
}

fn report_fits(watchlist: &Watchlist, fits: &[RuleFit]) {
    let by_rule: HashMap<&str, &RuleFit> =
        fits.iter().map(|fit| (fit.rule.as_str(), fit)).collect();
    let mut fitting = 0;
    for (id, entry) in &watchlist.entries {
        let Some(fit) = by_rule.get(id.as_str()) else {
            continue;
        };
        if fit.cards > 0 {
            fitting += 1;
            continue;
        }
        let card = entry.words.as_deref().unwrap_or("its mint");
        report(&format!(
            "line {}, {id}: no stored card fits {card}",
            entry.line
        ));
        for hint in &fit.hints {
            report(&format!("  {hint}"));
        }
    }
    report(&format!(
        "Stored cards fit {fitting} of {}.",
        count(watchlist.entries.len(), "rule")
    ));
}

/// A line may hold the file's own text.
fn report(line: &str) {
    super::note(text::printable(line));
}
