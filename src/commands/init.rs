//! `init`: writes a first configuration.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::bail;

use crate::{config::DEFAULT_PATH, terminal::say};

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
