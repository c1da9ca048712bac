//! `explain`: why each rule does or does not match a card.

use std::path::PathBuf;

use clap::Args;
use control::explain;
use engine::Verdict;
use market::{Address, text};
use serde_json::Value;

use super::{book, check, identify, note};
use crate::{RuleFiles, config::ConfigFiles, terminal::say};

#[derive(Args)]
pub struct Explain {
    /// The card's address, or the link in an alert
    #[arg(value_parser = book::mint_or_link)]
    mint: Address,
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Take the card from a saved page of Collector Crypt's /marketplace
    #[arg(long, value_name = "PAGE.json")]
    from: Option<PathBuf>,
}

impl Explain {
    pub async fn execute(&self, sources: ConfigFiles) -> anyhow::Result<()> {
        let loaded = sources.load()?;
        let setup = loaded.config.setup();
        let rules = &loaded.rules.set;
        let explanation = match &self.from {
            Some(path) => explain::in_page(path, self.mint, rules, &setup.wallets, note)?,
            None => explain::on_market(&setup, self.mint, rules, note).await?,
        };
        book::describe(&explanation.state)?;
        let printing = identify::describe(&explanation.printing);
        say!("read as {}", text::printable(&printing))?;
        for verdict in &explanation.verdicts {
            print_verdict(verdict)?;
            if let Some(rule) = rules.get(&verdict.rule) {
                check::print_meanings(rule)?;
            }
        }
        Ok(())
    }
}

fn print_verdict(verdict: &Verdict) -> std::io::Result<()> {
    let outcome = if verdict.matches { "MATCH" } else { "no match" };
    match &verdict.reason {
        Some(reason) => say!("\n{}: {outcome}: {reason}", verdict.rule)?,
        None => say!("\n{}: {outcome}", verdict.rule)?,
    }
    for finding in &verdict.findings {
        let mark = if finding.holds { "ok  " } else { "FAIL" };
        let wanted = plain(&finding.wanted);
        let found = plain(&finding.found);
        say!("  {mark} {} = {wanted}, found {found}", finding.key)?;
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "nothing (unknown)".into(),
        Value::String(value) => text::printable(value),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
