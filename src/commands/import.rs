use std::path::Path;

use anyhow::anyhow;

use crate::terminal::{count, say};

pub fn execute(file: &Path, prefix: &str) -> anyhow::Result<()> {
    let (rules, unused) = engine::watchlist::import(&engine::file::read_text(file)?, prefix)
        .map_err(|why| anyhow!("{}: {why}", file.display()))?;
    if !unused.is_empty() {
        anstream::eprintln!(
            "{} not used: {}",
            count(unused.len(), "column"),
            unused.join(", ")
        );
    }
    Ok(say!("{}", rules.trim_end())?)
}
