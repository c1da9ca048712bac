//! `init` and `check`.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::bail;
use market::AlertKind;

use crate::{
    config::{ConfigFiles, DEFAULT_PATH, Loaded},
    terminal::{count, say},
};

const TEMPLATE: &str = include_str!("init-template.toml");

pub fn init(path: Option<&Path>) -> anyhow::Result<()> {
    let path = path.unwrap_or(Path::new(DEFAULT_PATH));
    // Only its owner may read it, since it will come to hold keys.
    let mut file = match OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
    {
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
    Ok(say!(
        "Wrote {}. Edit it, test it with `slabscout check`, and start with `slabscout run`.",
        path.display()
    )?)
}

/// Everything that `run` checks before it touches the database or the network.
pub fn load_for_running(sources: &ConfigFiles) -> anyhow::Result<Loaded> {
    let loaded = sources.load_checking(|config| Some(config.channel_ids()))?;
    if loaded.config.source_names().is_empty() {
        bail!(
            "every source is off, so nothing could alert: enable [solana] or [collectorcrypt], or \
             set up [grailswap]"
        );
    }
    let (config, has_key) = (&loaded.config, loaded.config.grailswap.api_key.is_some());
    for rule in loaded.rules.rules().iter().filter(|_| !loaded.is_starter) {
        let lacks = match rule.kind() {
            AlertKind::Arbitrage if !config.solana.enabled => "the chain: enable [solana]",
            AlertKind::Bid if !config.solana.enabled && !has_key => "the chain: enable [solana]",
            AlertKind::Proposal if !has_key => "`api_key` under [grailswap]",
            _ if rule.needs_holdings()
                && (config.wallets.is_empty() || !config.collectorcrypt.enabled) =>
            {
                "`wallets`, and [collectorcrypt] to read their cards"
            }
            _ => continue,
        };
        tracing::warn!("rule {} needs {lacks}", rule.id);
    }
    Ok(loaded)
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
    say!(
        "ok: {}",
        if files.is_empty() {
            format!("there is no {DEFAULT_PATH}, so the defaults apply")
        } else {
            files.join(", ")
        }
    )?;
    say!("sources:  {}", config.source_names().join(", "))?;
    say!("channels: {}", config.channel_ids().join(", "))?;
    say!(
        "rules:    {}{}",
        count(rules.rules().len(), "rule"),
        if is_starter { " (the starter set)" } else { "" }
    )?;
    Ok(say!("database: {}", config.database)?)
}
