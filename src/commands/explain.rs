use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use engine::Verdict;
use market::{Address, AlertKind, CardState, text, time::Timestamp};
use serde_json::Value;

use super::{book, scan::read_page};
use crate::{RuleFiles, config::ConfigFiles, survey::MarketSnapshot, terminal::say};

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
        let (loaded, mint) = (sources.load()?, self.mint);
        let (state, context) = match (&self.from, loaded.config.existing_store().await?) {
            (Some(path), _) => {
                let (batch, mut survey) = (read_page(path)?, MarketSnapshot::default());
                let card = batch
                    .observations
                    .iter()
                    .find(|seen| seen.mint == mint)
                    .and_then(|seen| seen.card.clone());
                let card = card.with_context(|| format!("there is no card {mint} in that page"))?;
                survey.take_in(batch);
                (
                    survey.engine.card(mint).cloned().unwrap_or(CardState {
                        card,
                        ..CardState::default()
                    }),
                    market::Context::default(),
                )
            }
            // What the running pipeline holds is what explains its alerts.
            (None, Some(store)) if let Some(state) = store.card_state(mint).await? => {
                (state, store.context().await?)
            }
            (None, _) => MarketSnapshot::of_card(&loaded.config, mint).await?,
        };
        book::describe(&state)?;
        for rule in loaded
            .rules
            .rules()
            .iter()
            .filter(|rule| rule.kind() != AlertKind::Proposal)
        {
            let Verdict {
                matches,
                reason,
                findings,
                ..
            } = rule.judge(mint, &state, &context, Timestamp::now());
            say!(
                "\n{}: {}{}",
                rule.id,
                if matches { "MATCH" } else { "no match" },
                reason
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default()
            )?;
            for finding in findings {
                let mark = if finding.holds { "ok  " } else { "FAIL" };
                say!(
                    "  {mark} {} = {}, found {}",
                    finding.key,
                    plain(&finding.wanted),
                    plain(&finding.found)
                )?;
            }
        }
        Ok(())
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "nothing (unknown)".into(),
        Value::String(value) => text::printable(value),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
