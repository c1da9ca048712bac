//! The operating token that is made for an installation that can spend money and has set none.

use std::{
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure};
use net::Secret;
use store::Database;

use super::{Config, ConfigFiles, DEFAULT_PATH};

/// Where it is kept, if this configuration needs one: beside the SQLite database, or else beside
/// the configuration.
pub fn path(config: &Config, sources: &ConfigFiles) -> Option<PathBuf> {
    if config.trading.mode == trader::Mode::Paper || config.api.has_token() {
        return None;
    }
    let beside = match &config.database {
        Database::Sqlite(database) => database,
        Database::Postgres(_) => sources.config.as_deref().unwrap_or(Path::new(DEFAULT_PATH)),
    };
    Some(beside.with_extension("token"))
}

pub fn read_or_make(path: &Path) -> anyhow::Result<Secret> {
    let name = path.display();
    if !path.exists() {
        make(path).map_err(|cause| {
            anyhow!(
                "cannot create the token at {name}: {cause}. Set `operate_token` under [api] in \
                 its place"
            )
        })?;
    }
    let text = engine::file::read_text(path)?;
    let is_private = path.metadata()?.permissions().mode() & 0o077 == 0;
    ensure!(
        is_private,
        "other users can read the token in {name}. Delete the file, and a new one is made"
    );
    match Secret::literal(&text) {
        Ok(token) if token.expose().len() >= api::SHORTEST_TOKEN => Ok(token),
        _ => bail!("{name} holds no token. Delete the file, and a new one is made"),
    }
}

/// The file appears whole or not at all, and only its owner can read it.
fn make(path: &Path) -> std::io::Result<()> {
    let folder = std::path::absolute(path)?
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", uuid::Uuid::new_v4().simple())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        // Another process was quicker.
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(failure) => Err(failure.error),
        Ok(_) => Ok(()),
    }
}
