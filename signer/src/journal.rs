//! The audit log, which is also the ledger: what has been spent is read back from it at each start.
//!
//! Each line is a hash, a space and a JSON entry. The hash is SHA-256 of the line before's hash and
//! this entry.

use std::{
    collections::HashMap,
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use market::{
    Address, Intent, Operation, Usdc,
    time::{self, Timestamp},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Refusal, Signed, SignerError};

const DAY: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub at: Timestamp,
    pub id: String,
    pub intent: Intent,
    /// The checks that it passed, in order.
    pub checks: Vec<String>,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Signed {
        message: String,
        price_usdc: Usdc,
        signed: Signed,
    },
    Refused(Refusal),
    Approved {
        uid: u32,
    },
}

/// A signature counts whether or not it lands, since the signer cannot know.
#[derive(Default)]
pub(crate) struct Ledger {
    /// Those of this run also by a clock that nobody can set.
    recent: Vec<(Timestamp, Option<Instant>, Usdc)>,
    /// By trade: its message's hash, and the reply.
    pub signed: HashMap<String, (String, Signed)>,
    pub costs: HashMap<Address, Usdc>,
}

impl Ledger {
    fn take(&mut self, entry: Entry, written: Option<Instant>) {
        let Verdict::Signed {
            message,
            price_usdc,
            signed,
        } = entry.verdict
        else {
            return;
        };
        self.recent.push((entry.at, written, price_usdc));
        self.signed.insert(entry.id, (message, signed));
        if entry.intent.operation == Operation::Buy {
            self.costs.insert(entry.intent.mint, price_usdc);
        }
    }

    /// An entry from the future counts, so setting the clock back frees nothing. Nor does setting
    /// it forward.
    pub fn last_day(&self, now: Timestamp) -> (Usdc, u32) {
        let recent = self.recent.iter().filter(|(at, written, _)| {
            time::between(*at, now) < DAY || written.is_some_and(|at| at.elapsed() < DAY)
        });
        recent.fold((Usdc::ZERO, 0), |(sum, count), (.., price)| {
            (sum.saturating_add(*price), count + 1)
        })
    }
}

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    head: String,
    length: u64,
    pub ledger: Ledger,
}

fn link(head: &str, json: &str) -> String {
    hex::encode(
        Sha256::new()
            .chain_update(head)
            .chain_update(json)
            .finalize(),
    )
}

/// Returns the last hash, and how many bytes the whole lines take.
fn replay(
    path: &Path,
    file: &File,
    mut each: impl FnMut(Entry),
) -> Result<(String, u64), SignerError> {
    let (mut reader, mut line, mut head, mut length) =
        (BufReader::new(file), Vec::new(), String::new(), 0);
    for number in 1.. {
        line.clear();
        reader
            .read_until(b'\n', &mut line)
            .map_err(|cause| SignerError::file(path, cause))?;
        // A line that a crash cut short was never synced, so its signature was never released.
        let Some(whole) = line.strip_suffix(b"\n") else {
            break;
        };
        let parts = str::from_utf8(whole)
            .ok()
            .and_then(|line| line.split_once(' '))
            .filter(|(hash, json)| *hash == link(&head, json));
        let Some((hash, Ok(entry))) = parts.map(|(hash, json)| (hash, serde_json::from_str(json)))
        else {
            return Err(SignerError::file(
                path,
                format!(
                    "line {number} does not follow from the lines before it. Restore the log from \
                     a backup"
                ),
            ));
        };
        each(entry);
        (head, length) = (hash.to_owned(), length + line.len() as u64);
    }
    Ok((head, length))
}

/// Returns how many entries and signatures the log has, and its last hash.
pub fn verify_journal(path: &Path) -> Result<(usize, usize, String), SignerError> {
    let (file, mut entries, mut signatures) = (
        File::open(path).map_err(|cause| SignerError::file(path, cause))?,
        0,
        0,
    );
    let (head, _) = replay(path, &file, |entry| {
        entries += 1;
        signatures += usize::from(matches!(entry.verdict, Verdict::Signed { .. }));
    })?;
    Ok((entries, signatures, head))
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self, SignerError> {
        let failed = |cause| SignerError::file(path, cause);
        let file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
            .map_err(failed)?;
        file.try_lock()
            .map_err(|_| SignerError::file(path, "another signer is using this log"))?;
        // Without this, a power cut could take a new file's name, and the spending with it.
        File::open(
            std::path::absolute(path)
                .map_err(failed)?
                .parent()
                .unwrap_or(path),
        )
        .and_then(|folder| folder.sync_all())
        .map_err(failed)?;
        let mut ledger = Ledger::default();
        let (head, length) = replay(path, &file, |entry| ledger.take(entry, None))?;
        Ok(Self {
            path: path.into(),
            file,
            head,
            length,
            ledger,
        })
    }

    /// Returns once the entry is on disk.
    pub fn append(&mut self, entry: Entry) -> Result<(), SignerError> {
        let json = serde_json::to_string(&entry).expect("an entry has text keys");
        let head = link(&self.head, &json);
        let line = format!("{head} {json}\n");
        let mut write = || {
            // Drops what a crash or a full disk left of a line.
            if self.file.metadata()?.len() != self.length {
                self.file.set_len(self.length)?;
            }
            self.file.write_all(line.as_bytes())?;
            self.file.sync_data()
        };
        write().map_err(|cause| SignerError::file(&self.path, cause))?;
        (self.head, self.length) = (head, self.length + line.len() as u64);
        self.ledger.take(entry, Some(Instant::now()));
        Ok(())
    }
}
