//! The operating token that is made for an installation that can spend money and has set none.

use std::{
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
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
    let fix = "Set `operate_token` under [api] in its place";
    if !path.exists() {
        make(path).map_err(|cause| {
            anyhow!(
                "cannot create the token at {}: {cause}. {fix}",
                path.display()
            )
        })?;
    }
    let text = engine::file::read_text(path)?;
    ensure!(
        path.metadata()?.permissions().mode() & 0o077 == 0,
        "other users can read the token in {}. Delete the file, and a new one is made",
        path.display()
    );
    let token = Secret::literal(&text)
        .ok()
        .filter(|token| token.expose().len() >= api::SHORTEST_TOKEN);
    token.with_context(|| {
        format!(
            "{} holds no token. Delete the file, and a new one is made",
            path.display()
        )
    })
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
        outcome => outcome.map(drop).map_err(|failure| failure.error),
    }
}
