//! `check`: validates the configuration and the rules, and says which cards each rule is about.

use std::io;

use anyhow::bail;
use clap::Args;
use control::{
    fits::{RuleFit, count_fits},
    words::CardMeaning,
};
use engine::Rule;
use market::{AlertKind, text};

use super::note;
use crate::{
    RuleFiles,
    config::{Config, ConfigFiles, DEFAULT_PATH, Loaded},
    terminal::{count, say},
};

/// Of more rules than this, only those that fit no card are shown.
const MOST_RULES_SHOWN: usize = 100;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Leave the database unread, and so count no cards
    #[arg(long)]
    offline: bool,
}

impl Check {
    pub async fn execute(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        let loaded = load_for_running(sources)?;
        print_settings(&loaded)?;

        let rules = &loaded.rules.set;
        if !self.offline {
            match count_fits(&loaded.config.setup(), rules.clone()).await {
                Ok(Some(fits)) => return Ok(print_fits(rules.rules(), &fits)?),
                Ok(None) => say!("cards:    not counted until `slabscout run` has stored some")?,
                Err(error) => note(text::printable(&format!("cards are not counted: {error}"))),
            }
        }
        Ok(print_uncounted(rules.rules())?)
    }
}

/// Everything that `run` checks before it touches the database or the network.
pub fn load_for_running(sources: &ConfigFiles) -> anyhow::Result<Loaded> {
    let loaded = sources.load_checking(|config| Some(config.setup().channel_ids()))?;
    if loaded.config.source_names().is_empty() {
        bail!(
            "every source is off, so nothing could alert: enable [solana] or [collectorcrypt], or \
             set up [grailswap]"
        );
    }
    if !loaded.is_starter {
        for rule in loaded.rules.set.rules() {
            if let Some(missing) = missing_source(rule, &loaded.config) {
                tracing::warn!("rule {} needs {missing}", rule.id);
            }
        }
    }
    Ok(loaded)
}

/// What must be set up before the rule can match.
fn missing_source(rule: &Rule, config: &Config) -> Option<&'static str> {
    let has_chain = config.solana.enabled;
    let has_key = config.grailswap.api_key.is_some();
    let has_holdings = !config.wallets.is_empty() && config.collectorcrypt.enabled;
    match rule.kind() {
        AlertKind::Arbitrage if !has_chain => Some("the chain: enable [solana]"),
        AlertKind::Bid if !has_chain && !has_key => Some("the chain: enable [solana]"),
        AlertKind::Proposal if !has_key => Some("`api_key` under [grailswap]"),
        _ if rule.needs_holdings() && !has_holdings => {
            Some("`wallets`, and [collectorcrypt] to read their cards")
        }
        _ => None,
    }
}

fn print_settings(loaded: &Loaded) -> io::Result<()> {
    let config = &loaded.config;
    let files: Vec<_> = loaded
        .files
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    if files.is_empty() {
        say!("ok: there is no {DEFAULT_PATH}, so the defaults apply")?;
    } else {
        say!("ok: {}", files.join(", "))?;
    }
    say!("sources:  {}", config.source_names().join(", "))?;
    say!("channels: {}", config.setup().channel_ids().join(", "))?;
    let origin = if loaded.is_starter {
        " (the starter set)"
    } else {
        ""
    };
    let rules = count(loaded.rules.set.rules().len(), "rule");
    say!("rules:    {rules}{origin}")?;
    say!("database: {}", config.database)
}

fn print_fits(rules: &[Rule], fits: &[RuleFit]) -> io::Result<()> {
    let fitting = fits.iter().filter(|fit| fit.cards > 0).count();
    let all = count(rules.len(), "rule");
    say!("cards:    some stored card fits {fitting} of {all}")?;
    for (rule, fit) in rules.iter().zip(fits) {
        let id = text::printable(&rule.id);
        if fit.cards == 0 {
            say!("\n{id}: fits NO stored card")?;
        } else if rules.len() <= MOST_RULES_SHOWN {
            say!("\n{id}: fits {}", count(fit.cards, "card"))?;
        } else {
            continue;
        }
        print_meanings(rule)?;
        for hint in &fit.hints {
            say!("  {hint}")?;
        }
    }
    Ok(())
}

/// The rules that have a `card` key.
fn print_uncounted(rules: &[Rule]) -> io::Result<()> {
    let mut with_words = rules.iter().filter(|rule| rule.searches().next().is_some());
    for rule in with_words.by_ref().take(MOST_RULES_SHOWN) {
        say!("\n{}:", text::printable(&rule.id))?;
        print_meanings(rule)?;
    }
    let left_out = with_words.count();
    if left_out > 0 {
        say!("\nand {left_out} more with a `card` key")?;
    }
    Ok(())
}

/// How each of its `card` values was understood.
pub fn print_meanings(rule: &Rule) -> io::Result<()> {
    for card in CardMeaning::all_of(rule) {
        let line = format!("\"{}\" means {}", card.words, card.meaning);
        say!("  {}", text::printable(&line))?;
    }
    Ok(())
}
