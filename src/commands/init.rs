//! `init` and `check`.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::bail;
use engine::Rule;
use market::AlertKind;

use crate::{
    config::{Config, ConfigFiles, DEFAULT_PATH, Loaded},
    terminal::{count, say},
};

const TEMPLATE: &str = include_str!("init-template.toml");

pub fn init(path: Option<&Path>) -> anyhow::Result<()> {
    let path = path.unwrap_or(Path::new(DEFAULT_PATH));
    // Only its owner may read it, since it will come to hold keys.
    let created = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    let mut file = match created {
        Ok(file) => file,
        Err(_) if path.exists() => {
            bail!(
                "{} exists already: move it away, or name another file with --config",
                path.display()
            )
        }
        Err(cause) => bail!("cannot create {}: {cause}", path.display()),
    };
    write!(file, "{TEMPLATE}\n{}", engine::STARTER_RULES)?;
    say!(
        "Wrote {}. Edit it, test it with `slabscout check`, and start with `slabscout run`.",
        path.display()
    )?;
    Ok(())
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

pub fn check(sources: &ConfigFiles) -> anyhow::Result<()> {
    let Loaded {
        config,
        rules,
        files,
        is_starter,
    } = load_for_running(sources)?;
    let files: Vec<_> = files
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
    let origin = if is_starter { " (the starter set)" } else { "" };
    say!(
        "rules:    {}{origin}",
        count(rules.set.rules().len(), "rule")
    )?;
    say!("database: {}", config.database)?;
    Ok(())
}
