//! `import`: prints a rule file for a watchlist in CSV.

use std::path::Path;

use anyhow::anyhow;

use crate::terminal::{count, say};

pub fn execute(file: &Path, prefix: &str) -> anyhow::Result<()> {
    let watchlist = engine::file::read_text(file)?;
    let (rules, unused) = engine::watchlist::import(&watchlist, prefix)
        .map_err(|why| anyhow!("{}: {why}", file.display()))?;
    if !unused.is_empty() {
        anstream::eprintln!(
            "{} not used: {}",
            count(unused.len(), "column"),
            unused.join(", ")
        );
    }
    say!("{}", rules.trim_end())?;
    Ok(())
}
