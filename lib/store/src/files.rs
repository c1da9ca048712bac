//! The files of a SQLite database. They hold signed transactions, so only their owner may read
//! them.

use std::{
    fs::{File, Permissions},
    io,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

const OWNER_ONLY: u32 = 0o600;

pub(crate) fn lock_path(database: &Path) -> PathBuf {
    database.with_added_extension("lock")
}

/// The write-ahead log and its index, to which SQLite gives the database's own permissions.
fn log_paths(database: &Path) -> [PathBuf; 2] {
    ["-wal", "-shm"].map(|suffix| {
        let mut name = database.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

pub(crate) fn private() -> std::fs::OpenOptions {
    let mut options = File::options();
    options.write(true).mode(OWNER_ONLY);
    options
}

/// SQLite takes a file of one byte for an empty one too.
pub(crate) fn is_empty(database: &Path) -> bool {
    database.metadata().is_ok_and(|about| about.len() <= 1)
}

/// A file that an earlier database has left beside one that is now empty, as after a failed copy or
/// a full disk.
pub(crate) fn trace_of_lost_database(database: &Path) -> Option<PathBuf> {
    if !is_empty(database) {
        return None;
    }
    let [log, index] = log_paths(database);
    let traces = [log, index, lock_path(database)];
    traces.into_iter().find(|path| path.exists())
}

/// Creates the database's file if there is none, and closes an existing one to other users.
pub(crate) fn prepare(database: &Path) -> io::Result<()> {
    // An existing file is never opened here: closing it would release the locks that SQLite holds
    // on it.
    if let Err(error) = private().create_new(true).open(database)
        && error.kind() != io::ErrorKind::AlreadyExists
    {
        return Err(error);
    }
    for path in log_paths(database) {
        close_to_others(&path);
    }
    close_to_others(database);
    Ok(())
}

fn close_to_others(path: &Path) {
    let Ok(about) = path.metadata() else { return };
    let mode = about.permissions().mode();
    let is_open_to_others = mode & 0o077 != 0;
    if !about.is_file() || !is_open_to_others {
        return;
    }
    if let Err(cause) = std::fs::set_permissions(path, Permissions::from_mode(mode & 0o700)) {
        tracing::warn!(
            "other users can read {}, and that cannot be changed: {cause}",
            path.display()
        );
    }
}
